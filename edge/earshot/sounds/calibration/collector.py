"""Collects the steps of recordings that alert or nearly do, and selects what to learn from them."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from earshot.errors import EarshotError
from earshot.formatting import format_duration, format_sound_name
from earshot.models.manifest import Sound
from earshot.sample_grid import STEPS_PER_SECOND
from earshot.sounds.calibration.fingerprint import (
    SCORE_HEADROOM,
    WINDOW_STEPS,
    Candidate,
    FingerprintBuilder,
)
from earshot.sounds.calibration.guards import Guards
from earshot.sounds.calibration.storage import Lesson
from earshot.sounds.tracker import SoundTracker, compute_threshold

MAX_LESSON_POINTS = 1024
_MAX_LISTED_RUNS = 5


@dataclass
class CandidateRun:
    """Candidates of one recording, by step, that are at most WINDOW_STEPS apart."""

    recording_index: int
    recording_name: str
    candidates: dict[int, Candidate] = field(default_factory=dict)

    @property
    def peak_margin(self) -> float:
        return max(candidate.margin for candidate in self.candidates.values())

    def format_location(self) -> str:
        peak_step = max(self.candidates, key=lambda step: self.candidates[step].margin)
        return f"{self.recording_name} at {format_duration(peak_step / STEPS_PER_SECOND)}"


class CandidateCollector:
    """Add every step whose margin is at least `min_margin`. Alerts count at `sensitivity`."""

    def __init__(self, sound: Sound, guards: Guards, sensitivity: float) -> None:
        self.sound, self._clear_margin = sound, guards.clear_margin
        self._alert_margin = compute_threshold(sensitivity, 0.0)
        self.min_margin = min(-SCORE_HEADROOM, self._alert_margin - sound.timing.release_margin)
        self.runs: list[CandidateRun] = []
        self._last_position = (-1, 0)

    def add(self, recording_index: int, name: str, step: int, candidate: Candidate) -> None:
        last_index, last_step = self._last_position
        if recording_index != last_index or step - last_step > WINDOW_STEPS:
            self.runs.append(CandidateRun(recording_index, name))
        self.runs[-1].candidates[step] = candidate
        self._last_position = recording_index, step

    def find_clear_runs(self) -> list[CandidateRun]:
        """Return the runs that score as high as the clearest true sounds. They are not learned."""
        return [run for run in self.runs if run.peak_margin >= self._clear_margin]

    def count_alerts(self, penalty: Callable[[Candidate], float] | None) -> int:
        alert_count = 0
        for _, runs in groupby(self.runs, lambda run: run.recording_index):
            tracker = SoundTracker(self._alert_margin, self.sound.timing)
            alert_count += sum(
                tracker.update(step, each.margin - (penalty(each) if penalty else 0))
                for run in runs
                for step, each in run.candidates.items()
            )
        return alert_count

    def build_lesson(self) -> Lesson | None:
        """Return None if nothing came near alerting. Refuse recordings of mostly true sounds."""
        clear_runs = self.find_clear_runs()
        runs = [run for run in self.runs if run.peak_margin < self._clear_margin]
        if len(clear_runs) > sum(run.peak_margin >= 0 for run in runs):
            raise EarshotError(
                f"there seems to be a true {format_sound_name(self.sound.name)} in"
                f" {format_locations(clear_runs)}, so nothing was changed; cut those moments"
                " out and try again"
            )
        min_margin = min(self._alert_margin, 0) - SCORE_HEADROOM
        candidates = [c for run in runs for c in run.candidates.values() if c.margin >= min_margin]
        if not candidates:
            return None
        builder = FingerprintBuilder(MAX_LESSON_POINTS)
        for candidate in candidates:
            builder.add(candidate)
        fingerprint = builder.build(self._clear_margin)
        digest = hashlib.sha256(self.sound.name.encode() + fingerprint.points).hexdigest()
        return Lesson(digest[:16], self.sound.name, fingerprint)


def format_locations(runs: Sequence[CandidateRun]) -> str:
    unlisted_count = len(runs) - _MAX_LISTED_RUNS
    suffix = f" and {unlisted_count} more" if unlisted_count > 0 else ""
    return ", ".join(run.format_location() for run in runs[:_MAX_LISTED_RUNS]) + suffix
