"""Whole recordings through the models, at full speed. The result depends on the arguments alone."""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import BinaryIO, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from earshot.audio.file_source import read_array, read_blocks
from earshot.errors import EarshotError, UsageError
from earshot.events import Event, SoundEvent, Speakers
from earshot.models.bundle import Bundle
from earshot.paper.enhancer import Enhancer
from earshot.pipeline import Pipeline, Step, parse_only
from earshot.sounds.tracker import DEFAULT_SENSITIVITY

type FilePath = str | PathLike[str]
type AudioInput = FilePath | BinaryIO | ArrayLike
type Method = Literal["fused", "paper"]


def analyze(
    path: AudioInput,
    *,
    sample_rate: int | None = None,
    channel: int | None = None,
    models: Bundle | FilePath | None = None,
    only: str | Iterable[str] | None = None,
    sensitivity: float | Mapping[str, float] | None = None,
    method: Method | None = None,
    state_dir: FilePath | None = None,
    config: FilePath | None = None,
) -> Iterator[Event]:
    """Yield a recording's events in the order of their decisions, each with its final `end`.

    `path` is a path, a binary file object, or an array of samples at `sample_rate`.
    A damaged file yields the events of its readable part, and then raises EarshotError.
    """
    settings = AnalysisSettings(models, only, sensitivity, method, state_dir, config)
    if settings.calibration_error:
        warnings.warn(settings.calibration_error, stacklevel=2)
    blocks = _read_input(path, sample_rate, channel)
    for events in finalize_events(settings.create_pipeline(), blocks):
        yield from events


def enhance(
    path: AudioInput,
    *,
    sample_rate: int | None = None,
    channel: int | None = None,
    models: Bundle | FilePath | None = None,
) -> np.ndarray:
    """Return a recording's scream track as 16 kHz mono float32. `path` is as for `analyze`."""
    track = load_enhancer(models).stream(_read_input(path, sample_rate, channel))
    return np.concatenate([np.empty(0, np.float32), *track])


class AnalysisSettings:
    """The set-up that `earshot analyze` and `earshot.analyze` share.

    An argument overrides `config`. No config or calibration is read unless it is named.
    """

    def __init__(
        self,
        models: Bundle | FilePath | None = None,
        only: str | Iterable[str] | None = None,
        sensitivity: float | Mapping[str, float] | None = None,
        method: Method | None = None,
        state_dir: FilePath | None = None,
        config_path: FilePath | None = None,
    ) -> None:
        config = None
        if config_path:
            from earshot.config.loader import load_config

            config = load_config(config_path)
            models = models or config.detection.models
            method = method or config.detection.method
            state_dir = state_dir or config.state_dir
        self.bundle = load_bundle(models)
        self.method: Method = method or "fused"
        names = [sound.name for sound in self.bundle.manifest.sounds]
        if config:
            config.check_sound_names(names)
        enabled_sounds, self.counting = parse_only(only, names)
        if config and only is None:
            enabled_sounds = set(filter(config.is_sound_enabled, names))
        self.sound_names = [name for name in names if name in enabled_sounds]
        self.sensitivities = {
            name: config.get_sensitivity(name) if config else DEFAULT_SENSITIVITY for name in names
        }
        if isinstance(sensitivity, Mapping):
            self.sensitivities |= sensitivity
        elif sensitivity is not None:
            self.sensitivities = dict.fromkeys(names, sensitivity)
        self._load_calibration(state_dir)

    def create_pipeline(self) -> Pipeline:
        """Raise UsageError if `method` or a sensitivity is invalid."""
        only = [*self.sound_names, Speakers.type] if self.counting else self.sound_names
        pipeline = Pipeline(
            self.bundle, only=only, sensitivity=self.sensitivities, method=self.method
        )
        if self._calibration_manager:
            pipeline.penalties = self._calibration_manager.penalties
        return pipeline

    def _load_calibration(self, state_dir: FilePath | None) -> None:
        self._calibration_manager = None
        self.calibration_summary: str | None = None
        self.calibration_error: str | None = None
        if state_dir:
            from earshot.sounds.calibration.manager import CalibrationManager

            manager = self._calibration_manager = CalibrationManager(Path(state_dir), self.bundle)
            manager.refresh()
            self.calibration_summary = manager.summary and f"{state_dir} ({manager.summary})"
            self.calibration_error = manager.error_message
            manager.acknowledge_stale_lessons()


def load_bundle(models: Bundle | FilePath | None) -> Bundle:
    if isinstance(models, Bundle):
        return models
    return Bundle(models) if models else _load_shipped_bundle()


def load_enhancer(models: Bundle | FilePath | None) -> Enhancer:
    return Enhancer(load_bundle(models).load_network("enhancer"))


def finalize_events(pipeline: Pipeline, blocks: Iterable[np.ndarray]) -> Iterator[list[Event]]:
    """Yield, after each block and at the end, the events whose `end` has become final.

    Events stay in the order of their decisions, so each waits for the sounds that alerted before
    it to end. The longest `Timing.max_duration_s` therefore bounds the queue.
    """
    queue: deque[Event] = deque()
    ended: dict[tuple[str, float], SoundEvent] = {}
    on_step = pipeline.on_step

    def record_ended(events: Iterable[SoundEvent]) -> None:
        ended.update(((event.type, event.decided_at), event) for event in events)

    def handle_step(step: Step) -> None:
        if step.ended:
            record_ended(step.ended)
        if on_step:
            on_step(step)

    def pop_final_events() -> Iterator[Event]:
        while queue:
            event = queue[0]
            if isinstance(event, SoundEvent):
                if (key := (event.type, event.decided_at)) not in ended:
                    return
                event = ended.pop(key)
            queue.popleft()
            yield event

    pipeline.on_step = handle_step
    read_error = None
    try:
        for block in blocks:
            queue += pipeline.feed(block)
            yield list(pop_final_events())
    except EarshotError as error:
        read_error = error
    finally:
        pipeline.on_step = on_step
    record_ended(pipeline.get_active_events())
    yield list(pop_final_events())
    if read_error:
        raise read_error


@cache
def _load_shipped_bundle() -> Bundle:
    """Cached, since loading takes longer than analyzing a short file."""
    return Bundle()


def _read_input(
    audio: AudioInput, sample_rate: int | None, channel: int | None
) -> Iterator[np.ndarray]:
    if isinstance(audio, bytes | bytearray):
        raise UsageError("bytes are ambiguous; pass io.BytesIO(content) or an array of samples")
    if isinstance(audio, str | PathLike) or hasattr(audio, "read"):
        if sample_rate is not None:
            raise UsageError("sample_rate is only for an array; a file states its own rate")
        return read_blocks(cast("FilePath", audio), channel)
    if sample_rate is None:
        raise UsageError("an array of samples needs sample_rate")
    return read_array(cast("ArrayLike", audio), sample_rate, channel)
