"""Marks every false alarm of one home, and replays those clips and the true sounds."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earshot.errors import EarshotError
from earshot.events import SoundEvent
from earshot.models.bundle import Bundle
from earshot.models.manifest import Sound
from earshot.pipeline import Pipeline
from earshot.sounds.calibration.manager import CalibrationManager
from earshot.sounds.tracker import DEFAULT_SENSITIVITY
from earshot_benchmarks.calibration.takes import Home, Take, record_take
from earshot_export.references import read_excerpt
from earshot_training.corpus.labels import may_hold_sound
from earshot_training.corpus.manifest import Clip

SENSITIVITIES = (DEFAULT_SENSITIVITY, 75)
TAUGHT_SNR_DB, REPEAT_SNR_DB, TRUE_SNR_DB = 25, 17, 20


class Outcome(NamedTuple):
    """Whether one take alerts without the calibration and with it."""

    group: str
    before: bool
    after: bool


class Trial(NamedTuple):
    sound_name: str
    sensitivity: float
    refused_count: int
    repeats: list[Outcome]  # one for each marked clip
    true_sounds: list[Outcome]


def run_trials(
    home: Home, bundle: Bundle, teaching_bundle: Bundle, hard_negatives: dict[str, list[Clip]]
) -> Iterator[Trial]:
    """`teaching_bundle` raises the alerts that are marked, and `bundle` hears the replays."""
    for sound in bundle.manifest.sounds:
        if sound.name not in hard_negatives:
            continue
        true_takes = [
            (clip, record_take(bundle, _render_clip(home, clip, index % 2, TRUE_SNR_DB)))
            for index, clip in enumerate(home.select_positive_clips(sound.name))
        ]
        taught = {c: _render_clip(home, c, 0, TAUGHT_SNR_DB) for c in hard_negatives[sound.name]}
        for sensitivity in SENSITIVITIES:
            with tempfile.TemporaryDirectory() as directory:
                teacher = CalibrationManager(Path(directory), teaching_bundle)
                repeats, refused_count = [], 0
                for clip, samples in taught.items():
                    if events := _detect_events(teaching_bundle, sound.name, sensitivity, samples):
                        refused_count += not _mark_events(teacher, str(clip.path), events)
                        repeat = _render_clip(home, clip, 1, REPEAT_SNR_DB)
                        repeats.append((clip, record_take(bundle, repeat)))
                manager = CalibrationManager(Path(directory), bundle)
                manager.refresh()
            outcomes = (
                _replay_takes(t, sound, sensitivity, manager) for t in (repeats, true_takes)
            )
            yield Trial(sound.name, sensitivity, refused_count, *outcomes)


def find_hard_negatives(home: Home, bundle: Bundle) -> dict[str, list[Clip]]:
    """Return, for each sound, the clips without it that alert at the highest sensitivity."""
    sounds = [sound for sound in bundle.manifest.sounds if sound.name in home.sounds]
    matches: dict[str, list[Clip]] = {sound.name: [] for sound in sounds}
    for clip in home.split.of_kind("event", "scream", "music", "speech", "noise"):
        take = record_take(bundle, _render_clip(home, clip, 0, TAUGHT_SNR_DB))
        for sound in sounds:
            if take.raises_alert(sound, max(SENSITIVITIES)) and not may_hold_sound(
                clip, home.sounds[sound.name]
            ):
                matches[sound.name].append(clip)
    return matches


def _render_clip(home: Home, clip: Clip, position_index: int, snr_db: float) -> np.ndarray:
    return home.render_take(read_excerpt(home.split, clip), position_index, snr_db)


def _detect_events(
    bundle: Bundle, sound_name: str, sensitivity: float, samples: np.ndarray
) -> list[SoundEvent]:
    ended: list[SoundEvent] = []
    pipeline = Pipeline(bundle, only=sound_name, sensitivity=sensitivity)
    pipeline.on_step = lambda step: ended.extend(step.ended)
    pipeline.feed(samples)
    return ended + pipeline.get_active_events()


def _mark_events(manager: CalibrationManager, prefix: str, events: Sequence[SoundEvent]) -> bool:
    """Return False if one of `events` is refused."""
    try:
        for index, event in enumerate(events):
            manager.mark_false_alarm(f"{prefix}-{index}", event.type, "", event.fingerprint)
    except EarshotError:
        return False
    return True


def _replay_takes(
    takes: list[tuple[Clip, Take]], sound: Sound, sensitivity: float, manager: CalibrationManager
) -> list[Outcome]:
    penalties = None, manager.penalties.get(sound.name)
    return [
        Outcome(clip.group, *(take.raises_alert(sound, sensitivity, each) for each in penalties))
        for clip, take in takes
    ]
