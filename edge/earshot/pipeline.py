"""The path from a block of samples to events. It has no clock: time is the sample count."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from earshot.errors import EarshotError, UsageError
from earshot.events import SCREAM, Event, SoundEvent, Speakers, get_event_class
from earshot.features.stream import FeatureStream, convert_to_float
from earshot.models.bundle import Bundle
from earshot.models.gmm import GmmPair
from earshot.paper.enhancer import Enhancer
from earshot.paper.gmm_detector import Method4
from earshot.sample_grid import SAMPLE_RATE, STEP_FRAMES, STEPS_PER_SECOND
from earshot.sounds.calibration.fingerprint import SCORE_HEADROOM, Candidate, compute_point
from earshot.sounds.calibration.recorder import FingerprintRecorder
from earshot.sounds.cascade import Cascade
from earshot.sounds.detector import StreamingDetector
from earshot.sounds.heads import EmbeddingSpace, load_heads
from earshot.sounds.tracker import DEFAULT_SENSITIVITY, NO_SCORE, SoundTracker, compute_threshold
from earshot.speakers.counter import WINDOW_SECONDS, read_counts

SILENT_DBFS = -160.0
_MAX_MAGNITUDE = 2.0**32
_WINDOW_STEPS = WINDOW_SECONDS * STEPS_PER_SECOND


class Step(NamedTuple):
    """The state after one 100 ms step, for meters, plots and benchmarks."""

    end_s: float
    level_dbfs: float
    scores: dict[str, float]  # of each enabled sound; compare with `Pipeline.get_threshold`
    embedding: np.ndarray | None
    alerts: list[SoundEvent]  # raised at this step
    # Earlier alerts that ended at this step, with final `end`, `confidence` and `fingerprint`.
    ended: list[SoundEvent]


class Pipeline:
    """Takes mono samples in blocks of any size; the events do not depend on that size."""

    def __init__(
        self,
        models: Bundle | str | PathLike[str] | None = None,
        *,
        sample_rate: int = SAMPLE_RATE,
        only: str | Iterable[str] | None = None,
        sensitivity: float | Mapping[str, float] = DEFAULT_SENSITIVITY,
        method: Literal["fused", "paper"] = "fused",
        on_step: Callable[[Step], None] | None = None,
    ) -> None:
        if method not in ("fused", "paper"):
            raise UsageError(f"method must be 'fused' or 'paper', not {method!r}")
        self.bundle = models if isinstance(models, Bundle) else Bundle(models)
        manifest = self.bundle.manifest
        self.sounds = {sound.name: sound for sound in manifest.sounds}
        self._uses_paper = method == "paper"
        if self._uses_paper:
            self.sounds[SCREAM] = manifest.paper
        # A caller may change these three between blocks.
        self.enabled_sounds, self.counting = parse_only(only, self.sounds)
        # For each calibrated sound, a function from a candidate step to the logits to subtract.
        self.penalties: Mapping[str, Callable[[Candidate], float]] = {}
        self.on_step = on_step
        self.level_dbfs = SILENT_DBFS
        self._resampler = None
        if sample_rate != SAMPLE_RATE:
            from earshot.audio.resampling import StepResampler

            self._resampler = StepResampler(sample_rate)
        self.stream = FeatureStream()
        self._detector = self._create_detector()
        self._speech_threshold = manifest.detector.speech_threshold if manifest.detector else None
        self._trackers = {
            name: SoundTracker(sound.threshold, sound.timing) for name, sound in self.sounds.items()
        }
        self._heads = load_heads(self.bundle)
        self._space = EmbeddingSpace.load(self.bundle) if self._heads else None
        self._recorders = {name: FingerprintRecorder() for name in self.sounds}
        self._applied_penalties: dict[str, Callable[[Candidate], float] | None] = {}
        self._active: dict[str, SoundEvent] = {}
        self._step = self._last_audible_step = self._last_speech_step = -_WINDOW_STEPS
        if not isinstance(sensitivity, Mapping):
            sensitivity = dict.fromkeys(self.sounds, sensitivity)
        for name, value in sensitivity.items():
            self.set_sensitivity(name, value)

    def feed(self, samples: ArrayLike) -> list[Event]:
        """Return the events that this block completes. Full scale is ±1, or that of the PCM."""
        events: list[Event] = []
        for block in self._resample(_validate_samples(samples)):
            for first_step, features in self.stream.push(block):
                for self._step, powers in enumerate(features.mean_square.tolist(), first_step):
                    events += self._process_step(sum(powers) / STEP_FRAMES)
        return events

    def set_sensitivity(self, sound_name: str, sensitivity: float) -> None:
        """A higher `sensitivity`, from 0 to 100, gives fewer misses and more false alarms."""
        if sound_name not in self.sounds:
            raise UsageError(f"{sound_name!r} is not one of the sounds {', '.join(self.sounds)}")
        if not 0 <= sensitivity <= 100:
            raise UsageError(f"sensitivity must be from 0 to 100, not {sensitivity}")
        threshold = compute_threshold(sensitivity, self.sounds[sound_name].threshold)
        self._trackers[sound_name].threshold = threshold

    def get_threshold(self, sound_name: str) -> float:
        return self._trackers[sound_name].threshold

    def get_active_events(self) -> list[SoundEvent]:
        """Return the alerts whose sounds may still continue, with their values so far."""
        return [self._update_event(event) for event in self._active.values()]

    def _process_step(self, power: float) -> list[Event]:
        step = self._step
        self.level_dbfs = max(10 * math.log10(power), SILENT_DBFS)
        if self.level_dbfs > SILENT_DBFS:
            self._last_audible_step = step
        audible = step - self._last_audible_step < _WINDOW_STEPS
        ended = [
            self._end_event(name)
            for name in list(self._active)
            if not self._trackers[name].is_active(step)
        ]
        scores, embedding = self._score_sounds(audible)
        alerts = [
            self._create_alert(name, score)
            for name, score in scores.items()
            if self._trackers[name].update(step, score)
        ]
        if self.on_step:
            end_s = step / STEPS_PER_SECOND
            self.on_step(Step(end_s, self.level_dbfs, scores, embedding, alerts, ended))
        if self.counting and step >= _WINDOW_STEPS and step % STEPS_PER_SECOND == 0:
            return [*alerts, self._count_speakers(audible)]
        return [*alerts]

    def _score_sounds(self, audible: bool) -> tuple[dict[str, float], np.ndarray | None]:
        names = [name for name in self.sounds if name in self.enabled_sounds]
        gates_counter = self.counting and self._speech_threshold is not None
        if not (audible and (names or gates_counter)):
            return dict.fromkeys(names, NO_SCORE), None
        outputs, embedding = self._detector.score_step(self._step)
        if self._speech_threshold is not None and outputs[-1] >= self._speech_threshold:
            self._last_speech_step = self._step
        direction = None if embedding is None or not self._space else self._space.project(embedding)
        scores = {}
        for name in names:
            sound = self.sounds[name]
            if name == SCREAM and self._uses_paper:
                scores[name] = self._score_method4(self._step)
                continue
            score = 0.0 if sound.output is None else outputs[sound.output]
            if direction is not None and name in self._heads:
                score += float(self._heads[name].compute_scores(direction))
            max_shortfall = max(sound.timing.release_margin, SCORE_HEADROOM)
            if score >= self._trackers[name].threshold - max_shortfall:
                score -= self._calibrate_candidate(name, score - sound.threshold, embedding)
            scores[name] = score
        return scores, embedding

    def _calibrate_candidate(self, name: str, margin: float, embedding: np.ndarray | None) -> float:
        """Add this step to the sound's fingerprint, and return its penalty."""
        point = compute_point(self.stream, self._step, self.sounds[name].timing)
        candidate = Candidate(margin, point, embedding)
        self._recorders[name].add(self._step, candidate, name in self._active)
        # A lesson must not cut short the event that it came from, whose fingerprint is incomplete.
        if name not in self._active:
            self._applied_penalties[name] = self.penalties.get(name)
        penalty = self._applied_penalties.get(name)
        return penalty(candidate) if penalty else 0.0

    def _encode_fingerprint(self, name: str) -> bytes | None:
        return None if name == SCREAM and self._uses_paper else self._recorders[name].encode()

    def _create_alert(self, name: str, score: float) -> SoundEvent:
        now_s = self._step / STEPS_PER_SECOND
        alert = self._active[name] = get_event_class(name)(
            type=name,
            start=self._trackers[name].start_s,
            decided_at=now_s,
            end=now_s,
            confidence=round(self.sounds[name].compute_confidence(score), 3),
            level_dbfs=round(self.level_dbfs, 1),
            fingerprint=self._encode_fingerprint(name),
        )
        return alert

    def _end_event(self, name: str) -> SoundEvent:
        event = self._update_event(self._active.pop(name))
        self._recorders[name].clear()
        return event

    def _update_event(self, event: SoundEvent) -> SoundEvent:
        tracker = self._trackers[event.type]
        confidence = self.sounds[event.type].compute_confidence(tracker.peak_score)
        fingerprint = self._encode_fingerprint(event.type)
        return replace(
            event, end=tracker.end_s, confidence=round(confidence, 3), fingerprint=fingerprint
        )

    def _count_speakers(self, audible: bool) -> Speakers:
        now_s = self._step / STEPS_PER_SECOND
        may_hold_speech = (
            self._speech_threshold is None or self._step - self._last_speech_step < _WINDOW_STEPS
        )
        if not (audible and may_hold_speech):
            return Speakers(now_s - WINDOW_SECONDS, now_s, 0.0, 0.0, 0)
        counter = self.bundle.load_network("counter")
        window = self.stream.get_log_mel(self._step, counter.input_length)
        return Speakers(now_s - WINDOW_SECONDS, now_s, *read_counts(counter(window)))

    def _create_detector(self) -> StreamingDetector | Cascade:
        manifest = self.bundle.manifest
        if manifest.detector:
            return StreamingDetector(self.bundle, manifest.detector, self.stream)
        assert manifest.cascade
        return Cascade(self.bundle, manifest.cascade, self.stream, self._score_method4)

    @cached_property
    def _method4(self) -> Method4:
        enhancer = Enhancer(self.bundle.load_network("enhancer"))
        return Method4(enhancer, GmmPair(self.bundle.load_array("method4")))

    def _score_method4(self, step: int) -> float:
        return self._method4(self.stream.get_samples(step, self._method4.input_length))

    def _resample(self, block: np.ndarray) -> Iterable[np.ndarray]:
        if not (self._resampler and len(block)):
            return [block]
        frames = convert_to_float(block).astype(np.float32, copy=False)[:, None]
        return (step[:, 0] for step in self._resampler.push(frames))


def parse_only(
    only: str | Iterable[str] | None, sound_names: Iterable[str]
) -> tuple[set[str], bool]:
    """Return the sounds that `only` selects, and whether it selects counting."""
    choices = [*sound_names, Speakers.type]
    selected = [only] if isinstance(only, str) else choices if only is None else only
    names = {SCREAM if name == "screams" else name for name in selected}
    if unknown := names.difference(choices):
        raise UsageError(f"only must be one of {', '.join(choices)}, not {unknown.pop()!r}")
    return names - {Speakers.type}, Speakers.type in names


def _validate_samples(samples: ArrayLike) -> np.ndarray:
    block = np.asarray(samples)
    if block.ndim != 1 or block.dtype.kind not in "fi":
        raise EarshotError(
            f"expected mono floats or signed integers, not {block.dtype} of shape {block.shape}"
        )
    if block.dtype.kind == "f" and len(block):
        low, high = float(block.min()), float(block.max())
        if not -_MAX_MAGNITUDE < low <= high < _MAX_MAGNITUDE:
            raise EarshotError(
                f"samples must be finite with magnitude below 2**32; got min={low}, max={high}"
            )
    return block
