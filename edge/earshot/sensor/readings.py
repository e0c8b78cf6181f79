"""Turns ten steps a second into readings that change seldom enough to publish."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

from earshot.config.schema import COUNT_KEYS
from earshot.events import Speakers
from earshot.models.manifest import Sound
from earshot.pipeline import Step
from earshot.sample_grid import STEPS_PER_SECOND
from earshot.speakers.smoothing import NOBODY, Counts, CountSmoother

WINDOW_S = 5
MIN_LEVEL_CHANGE_DB = 3
MIN_SCORE_CHANGE_PERCENT = 10
LOAD_WINDOW_S = 10


class Readings:
    """One thread updates it, and any may read it."""

    def __init__(self, counts_setting: str, sounds: Mapping[str, Sound]) -> None:
        self.level_dbfs: int | None = None
        self.score_percents = dict.fromkeys(sounds, 0)
        self.load_percent: float | None = None
        self._count_keys, self._sounds = COUNT_KEYS[counts_setting], sounds
        self._smoother = CountSmoother()
        self._counts: Counts | None = NOBODY
        self._window: deque[tuple[float, dict[str, float]]] = deque(
            maxlen=WINDOW_S * STEPS_PER_SECOND
        )
        self._busy_s = self._audio_s = 0.0

    def add_step(self, step: Step) -> None:
        self._window.append((10 ** (step.level_dbfs / 10), step.scores))
        if step.end_s % 1:
            return
        mean_power = sum(power for power, _ in self._window) / len(self._window)
        level_dbfs = round(10 * math.log10(mean_power))
        if self.level_dbfs is None or abs(level_dbfs - self.level_dbfs) >= MIN_LEVEL_CHANGE_DB:
            self.level_dbfs = level_dbfs
        for name, sound in self._sounds.items():
            history = [scores[name] for _, scores in self._window if name in scores]
            percent = round(100 * sound.compute_confidence(max(history))) if history else 0
            if not percent or abs(percent - self.score_percents[name]) >= MIN_SCORE_CHANGE_PERCENT:
                self.score_percents[name] = percent

    def add_speakers(self, window: Speakers) -> bool:
        """Return whether the smoothed counts changed."""
        previous, self._counts = self._counts, self._smoother.update(window)
        return self._counts != previous

    def reset_counts(self) -> None:
        """Make the counts unknown, which differs from zero."""
        if self._counts is not None:
            self._smoother, self._counts = CountSmoother(), None

    def add_processing_time(self, busy_s: float, audio_s: float) -> None:
        self._busy_s += busy_s
        self._audio_s += audio_s
        if self._audio_s >= LOAD_WINDOW_S:
            self.load_percent = round(100 * self._busy_s / self._audio_s, 1)
            self._busy_s = self._audio_s = 0.0

    def get_counts(self, *, are_valid: bool) -> dict[str, Any]:
        """Return only the keys that `detection.counts` publishes."""
        if not are_valid or (counts := self._counts) is None:
            return dict.fromkeys(self._count_keys)
        values = counts._asdict() | {"total": counts.total, "talking": counts.total > 0}
        return {key: values[key] for key in self._count_keys}
