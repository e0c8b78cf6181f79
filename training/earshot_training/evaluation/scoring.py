"""Misses, delays and false alarms at a threshold, and the threshold that a rate allows."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from earshot_training.evaluation.scenes import EVERYDAY_KINDS, Segment
from earshot_training.evaluation.trace import SceneTrace, StreamTrace, Trace

# The false alarms an hour over which misses are averaged to compare models.
MEAN_MISS_RATES = (1, 2, 3, 5, 10, 20, 30)
_THRESHOLD_OFFSET = 1e-5


@dataclass(frozen=True)
class SoundTraces:
    """One detector's traces for one sound. Misses are fractions, from 0 to 1."""

    scenes: Sequence[SceneTrace]
    # For each seed, the negative stream without the segments that may hold the sound.
    streams: Sequence[StreamTrace]
    # For each seed, the segments whose label is ambiguous for the sound.
    ambiguous_streams: Sequence[StreamTrace] = ()
    _counts: dict[float, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def segments(self) -> list[Segment]:
        return [segment for stream in self.streams for segment in stream.segments]

    @cached_property
    def segment_hours(self) -> np.ndarray:
        return np.concatenate([stream.hours for stream in self.streams])

    @cached_property
    def everyday_mask(self) -> np.ndarray:
        return np.array([segment.clip.kind in EVERYDAY_KINDS for segment in self.segments], bool)

    def compute_delays_s(self, threshold: float) -> np.ndarray:
        """Return each scene's time from onset to first hit, and NaN for a miss."""
        delays_s = np.full(len(self.scenes), np.nan)
        for index, traced in enumerate(self.scenes):
            if len(hits := traced.find_hit_indices(threshold)):
                delays_s[index] = traced.trace.times_s[hits[0]] - traced.scene.onset_s
        return delays_s

    def compute_misses(self, threshold: float) -> float:
        return float(np.isnan(self.compute_delays_s(threshold)).mean())

    def compute_misses_at_rate(self, max_rate: float) -> float:
        return self.compute_misses(self.find_threshold(max_rate))

    def compute_median_delay_s(self, threshold: float) -> float:
        delays_s = self.compute_delays_s(threshold)
        return math.nan if np.isnan(delays_s).all() else float(np.nanmedian(delays_s))

    def compute_mean_misses(self) -> float:
        return float(self.compute_scene_mean_misses().mean())

    def compute_scene_mean_misses(self) -> np.ndarray:
        """Return, for each scene, the fraction of `MEAN_MISS_RATES` at which it is missed."""
        thresholds = map(self.find_threshold, MEAN_MISS_RATES)
        return np.isnan([self.compute_delays_s(threshold) for threshold in thresholds]).mean(axis=0)

    def count_false_alarms(self, threshold: float) -> np.ndarray:
        """Return the number of false alarms in each of `segments`."""
        if threshold not in self._counts:
            counts = [stream.count_alerts(threshold) for stream in self.streams]
            self._counts[threshold] = np.concatenate(counts)
        return self._counts[threshold]

    def compute_false_alarm_rate(self, threshold: float, everyday: bool = False) -> float:
        """Return false alarms an hour, on the everyday part if `everyday`; 0 without audio."""
        mask = self.everyday_mask if everyday else slice(None)
        hours = self.segment_hours[mask].sum()
        return float(self.count_false_alarms(threshold)[mask].sum() / hours) if hours else 0.0

    def collect_alert_scores(self, threshold: float, peak: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores of each scene's first hit, and those of the false alarms.

        Each is the highest score of its event if `peak`, else the score that raised the alert.
        """

        def get_scores(trace: Trace) -> np.ndarray:
            return trace.compute_peak_scores(threshold) if peak else trace.scores

        true = [get_scores(s.trace)[s.find_hit_indices(threshold)[:1]] for s in self.scenes]
        false = [get_scores(s.trace)[s.find_counted_indices(threshold)] for s in self.streams]
        return np.concatenate([[], *true]), np.concatenate(false)

    def find_threshold(
        self, max_rate: float, max_everyday_rate: float = math.inf, floor: float = -math.inf
    ) -> float:
        """Return the lowest threshold, at least `floor`, within both false alarm rates."""

        def exceeds_limits(threshold: float) -> bool:
            return (
                self.compute_false_alarm_rate(threshold) > max_rate
                or self.compute_false_alarm_rate(threshold, everyday=True) > max_everyday_rate
            )

        candidates = self._descending_thresholds
        candidates = candidates[candidates > floor]
        if math.isfinite(floor) or not len(candidates):
            candidates = np.append(candidates, floor)
        # Search from the top: far below, alerts merge into long events and their count falls.
        end = 1
        while end < len(candidates) and not exceeds_limits(candidates[end]):
            end *= 2
        index = bisect.bisect(
            candidates, False, end // 2, min(end, len(candidates)), key=exceeds_limits
        )
        return float(candidates[index - 1])

    @cached_property
    def _descending_thresholds(self) -> np.ndarray:
        """A threshold just over each distinct score of the negative streams."""
        scores = np.concatenate([stream.trace.scores for stream in self.streams])
        return np.unique(scores)[::-1].astype(np.float64) + _THRESHOLD_OFFSET
