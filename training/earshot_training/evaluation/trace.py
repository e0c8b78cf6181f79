"""A detector's scores over time, from which its alerts at any threshold follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import msgspec
import numpy as np

from earshot.models.manifest import Timing
from earshot.sample_grid import STEPS_PER_SECOND
from earshot.sounds.tracker import SoundTracker
from earshot_training.evaluation.scenes import HIT_WINDOW_S, Scene, Segment

# Alerts this soon after the last counted one are not counted again.
FALSE_ALARM_HOLDOFF_S = 5.0
_TOLERANCE_S = 1e-5


@dataclass(frozen=True)
class Trace:
    """One sound's score at each decision time in `times_s`."""

    times_s: np.ndarray
    scores: np.ndarray
    # None makes every score at or over the threshold an alert, as a baseline's are.
    timing: Timing | None

    @classmethod
    def from_steps(cls, scores: np.ndarray, timing: Timing) -> Self:
        """`scores[0]` belongs to the step that ends at 0.1 s."""
        times_s = np.arange(1, len(scores) + 1) / STEPS_PER_SECOND
        return cls(times_s, np.asarray(scores, np.float64), timing)

    def select(self, mask: np.ndarray) -> Self:
        return replace(self, times_s=self.times_s[mask], scores=self.scores[mask])

    def find_alert_indices(self, threshold: float) -> np.ndarray:
        """Return the indices at which the product's tracker raises an alert."""
        if self.timing is None:
            return np.flatnonzero(self.scores >= threshold)
        update = SoundTracker(threshold, self.timing).update
        indices = np.flatnonzero(self.scores >= threshold - self.timing.release_margin)
        steps = np.rint(self.times_s[indices] * STEPS_PER_SECOND).astype(int)
        return indices[
            np.fromiter(map(update, steps.tolist(), self.scores[indices].tolist()), bool)
        ]

    def compute_peak_scores(self, threshold: float) -> np.ndarray:
        """Return `scores` with each alert's replaced by the highest score of its event."""
        peaks, indices = self.scores.copy(), self.find_alert_indices(threshold)
        if len(indices):
            # Any score over the threshold before the next alert belongs to this alert's event.
            peaks[indices] = np.maximum.reduceat(self.scores, indices)
        return peaks

    def find_alert_times(self, threshold: float) -> np.ndarray:
        return self.times_s[self.find_alert_indices(threshold)]


def is_hit(times_s: np.ndarray, scene: Scene) -> np.ndarray:
    """Return which alert times are from the sound's onset to `HIT_WINDOW_S` after its end."""
    return (times_s >= scene.onset_s) & (times_s <= scene.end_s + HIT_WINDOW_S + _TOLERANCE_S)


class SceneTrace(NamedTuple):
    scene: Scene  # without its samples
    trace: Trace

    def find_hit_indices(self, threshold: float) -> np.ndarray:
        """Return indices into `trace`. Any after the first is a repeated alert."""
        indices = self.trace.find_alert_indices(threshold)
        return indices[is_hit(self.trace.times_s[indices], self.scene)]


class StreamTrace:
    """The part of a stream's trace that falls in `segments`, which may have gaps between them."""

    def __init__(self, segments: Sequence[Segment], trace: Trace) -> None:
        self.segments = segments
        bounds_s = np.array([(each.start_s, each.end_s) for each in segments]).reshape(-1, 2)
        self.hours = (bounds_s[:, 1] - bounds_s[:, 0]) / 3600
        positions = np.searchsorted(bounds_s.ravel(), trace.times_s - _TOLERANCE_S)
        inside = positions % 2 == 1
        self.trace = replace(trace.select(inside), timing=_limit_holdoff(trace.timing))
        self._segment_indices = positions[inside] // 2

    def find_counted_indices(self, threshold: float) -> np.ndarray:
        """Return the indices into `trace` of the alerts outside `FALSE_ALARM_HOLDOFF_S`."""
        indices = self.trace.find_alert_indices(threshold)
        counted, last_time_s = [], -np.inf
        for index, time_s in zip(indices, self.trace.times_s[indices].tolist(), strict=True):
            if time_s - last_time_s > FALSE_ALARM_HOLDOFF_S + _TOLERANCE_S:
                counted.append(index)
                last_time_s = time_s
        return np.array(counted, int)

    def count_alerts(self, threshold: float) -> np.ndarray:
        """Return the number of counted alerts in each segment."""
        segment_indices = self._segment_indices[self.find_counted_indices(threshold)]
        return np.bincount(segment_indices, minlength=len(self.segments))


def _limit_holdoff(timing: Timing | None) -> Timing | None:
    """An episode's long gap would merge unrelated false alarms of a dense stream into one."""
    return timing and msgspec.structs.replace(
        timing,
        gap_s=min(timing.gap_s, FALSE_ALARM_HOLDOFF_S),
        max_duration_s=min(timing.max_duration_s, Timing().max_duration_s),
    )
