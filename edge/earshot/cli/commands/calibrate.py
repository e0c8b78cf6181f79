"""`earshot calibrate`: learn from recordings which local sounds must not alert."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from earshot.audio.factory import open_source
from earshot.audio.file_source import Recording
from earshot.audio.source import STALL_TIMEOUT_S, AudioSource
from earshot.cli.progress import ProgressBar
from earshot.config.loader import load_config
from earshot.config.schema import Config, Source
from earshot.errors import EarshotError, UsageError, print_error
from earshot.events import SCREAM
from earshot.formatting import escape_unprintable, format_count, format_duration, format_sound_name
from earshot.models.bundle import Bundle
from earshot.models.manifest import Sound
from earshot.pipeline import Pipeline, Step
from earshot.sample_grid import SAMPLE_RATE, STEPS_PER_SECOND
from earshot.sounds.calibration.collector import CandidateCollector, format_locations
from earshot.sounds.calibration.fingerprint import Candidate, compute_point
from earshot.sounds.calibration.manager import CalibrationManager
from earshot.sounds.calibration.storage import lock_calibration

_MAX_MINUTES = 24 * 60
# Each flag, and the config key that it overrides.
_CONFIG_KEYS = {"state_dir": "state_dir", "models": "detection.models"}

# Each recording's name and blocks.
Recordings = Iterable[tuple[str, Iterable[np.ndarray]]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE", nargs="*", help="recordings that do not hold the sound")
    action = parser.add_mutually_exclusive_group().add_argument
    action("--minutes", metavar="N", type=float, help="listen to the source instead")
    action("--status", action="store_true", help="print what has been learned")
    action("--undo", action="store_true", help="remove the last lesson")
    action("--reset", action="store_true", help="remove every lesson")
    add("--sound", metavar="NAME", default=SCREAM, help="the alert to prevent (default: scream)")
    add("--source", metavar="ID", help="the [[source]] to calibrate, if the config has several")
    add("--device", metavar="NAME", help="a microphone from `earshot devices`")
    add("--channel", metavar="N", type=int, help="use this channel alone; 1 is the first")
    add("--sensitivity", metavar="0-100", type=float, help="count before and after at this one")
    add("--models", metavar="DIR", help="a model bundle (default: the shipped one)")
    add("--state-dir", metavar="DIR", help="where the calibration is kept")
    add("--config", metavar="FILE", help="a TOML config, which these flags override")


def run(args: argparse.Namespace) -> int:
    _validate_arguments(args)
    overrides = {key: getattr(args, flag) for flag, key in _CONFIG_KEYS.items()}
    config = load_config(args.config, overrides)
    source, bundle = _select_source(config, args.source), Bundle(config.detection.models)
    directory = config.get_source_directory(config.get_source_key(source))
    manager = CalibrationManager(directory, bundle)
    manager.refresh()
    if args.undo or args.reset:
        print(manager.undo() if args.undo else manager.reset())
    elif args.status:
        manager.acknowledge_stale_lessons()
        if manager.error_message:
            raise EarshotError(manager.error_message)
        print(f"calibration in {directory}: {manager.summary or 'none'}")
    else:
        sound = _select_sound(config, bundle, args.sound)
        with lock_calibration(directory):
            pass  # an unwritable directory is reported before the audio is read
        sensitivity = args.sensitivity
        if sensitivity is None:
            sensitivity = config.get_sensitivity(sound.name, source)
        collector = CandidateCollector(sound, manager.get_guards(sound.name), sensitivity)
        recordings = _read_files(args) if args.files else _read_source(args, source, directory)
        duration_s = sum(
            _collect_candidates(collector, bundle, index, *recording)
            for index, recording in enumerate(recordings)
        )
        run_count = format_count(len(collector.runs), "sound", "sounds")
        print(f"heard {format_duration(duration_s)}, with {run_count} near the threshold or above")
        _learn_candidates(manager, collector, directory)
    return 0


def _validate_arguments(args: argparse.Namespace) -> None:
    if bool(args.files) == (args.minutes is not None or args.status or args.undo or args.reset):
        raise UsageError("give either files or one of --minutes, --status, --undo and --reset")
    if args.minutes is not None and not 0 < args.minutes <= _MAX_MINUTES:
        raise UsageError(f"--minutes must be more than 0 and at most {_MAX_MINUTES}")
    if args.sensitivity is not None and not 0 <= args.sensitivity <= 100:
        raise UsageError(f"--sensitivity must be from 0 to 100, not {args.sensitivity}")
    if args.channel is not None and args.channel < 1:
        raise UsageError(f"--channel must be 1 or more, not {args.channel}")


def _select_source(config: Config, source_id: str | None) -> Source:
    sources = config.get_sources()
    matches = [source for source in sources if source_id in (None, source.id)]
    if len(matches) != 1:
        source_ids = ", ".join(source.id for source in sources if source.id) or "it has none"
        raise UsageError(f"--source must be the id of a source in the config: {source_ids}")
    return matches[0]


def _select_sound(config: Config, bundle: Bundle, name: str) -> Sound:
    sounds = {sound.name: sound for sound in bundle.manifest.sounds}
    if name not in sounds:
        raise UsageError(f"--sound must be one of {', '.join(sounds)}, not {name!r}")
    if name == SCREAM and config.detection.method != "fused":
        raise UsageError('detection.method is "paper", and only "fused" can be calibrated')
    return sounds[name]


def _read_files(args: argparse.Namespace) -> Recordings:
    with ProgressBar(args.files) as progress:
        for index, path in enumerate(args.files):
            with Recording(path, args.channel) as recording:
                yield escape_unprintable(path), progress.read_blocks(recording, index)


def _read_source(args: argparse.Namespace, source: Source, directory: Path) -> Recordings:
    with open_source(
        None if args.device else source.url,
        device=args.device or source.device,
        channel=args.channel or source.channel,
        username=source.username,
        password=source.password,
        state_directory=None if args.device else directory,
    ) as audio:
        audio.wait_until_open()
        excluded = format_sound_name(args.sound)
        print(f"listening to {audio.name}: make your sounds, but no {excluded}", file=sys.stderr)
        yield "the recording", _read_blocks(audio, round(60 * args.minutes * SAMPLE_RATE))


def _read_blocks(audio: AudioSource, sample_count: int) -> Iterator[np.ndarray]:
    layout = "{percentage:3.0f}%|{bar}| {remaining} left"
    with tqdm(total=sample_count, bar_format=layout, leave=False, disable=None) as bar:
        while sample_count > 0:
            block = audio.read(2 * STALL_TIMEOUT_S)
            if block is None or audio.error_messages:
                reason = "; ".join(audio.error_messages) or f"no sound arrives from {audio.name}"
                raise EarshotError(f"nothing was learned: {reason}")
            bar.update(min(len(block), sample_count))
            yield block[:sample_count]
            sample_count -= len(block)


def _collect_candidates(
    collector: CandidateCollector,
    bundle: Bundle,
    recording_index: int,
    recording_name: str,
    blocks: Iterable[np.ndarray],
) -> float:
    """Return the recording's duration in seconds."""
    sound = collector.sound

    def add_step(step: Step) -> None:
        if (margin := step.scores[sound.name] - sound.threshold) >= collector.min_margin:
            number = round(step.end_s * STEPS_PER_SECOND)
            embedding = step.embedding if bundle.manifest.cascade else None
            point = compute_point(pipeline.stream, number, sound.timing)
            candidate = Candidate(margin, point, embedding)
            collector.add(recording_index, recording_name, number, candidate)

    pipeline, sample_count = Pipeline(bundle, only=sound.name, on_step=add_step), 0
    for block in blocks:
        pipeline.feed(block)
        sample_count += len(block)
    return sample_count / SAMPLE_RATE


def _learn_candidates(
    manager: CalibrationManager, collector: CandidateCollector, directory: Path
) -> None:
    sound_name = collector.sound.name
    lesson = collector.build_lesson()
    manager.refresh()
    if manager.error_message:
        print_error(EarshotError(manager.error_message))
        manager.acknowledge_stale_lessons()
    count_before = collector.count_alerts(manager.penalties.get(sound_name))
    if not lesson:
        print("nothing to learn")
    elif not manager.learn(lesson):
        print("these sounds were learned before")
    if clear_runs := collector.find_clear_runs():
        locations = format_locations(clear_runs)
        print(f"left out, as too much like a {format_sound_name(sound_name)}: {locations}")
    count_after = collector.count_alerts(manager.penalties.get(sound_name))
    print(f"alerts on this sound: {count_before} before, {count_after} after")
    if lesson:
        print(f"calibration in {directory}: {manager.summary}")
        print("to take it back: earshot calibrate --undo")
