"""Turns one sound's score at each step into one alert for each occurrence."""

from earshot.models.manifest import Timing
from earshot.sample_grid import STEPS_PER_SECOND

DEFAULT_SENSITIVITY = 50
# How many logits the threshold moves between the default sensitivity and 0 or 100.
SENSITIVITY_SPAN = 3.0
# The score of a step that no model scored.
NO_SCORE = -20.0


def compute_threshold(sensitivity: float, default_threshold: float) -> float:
    return default_threshold - SENSITIVITY_SPAN * (sensitivity / DEFAULT_SENSITIVITY - 1)


class SoundTracker:
    """A threshold with hysteresis. Steps are numbered from 1."""

    def __init__(self, threshold: float, timing: Timing) -> None:
        self.threshold = threshold
        self._release_margin = timing.release_margin
        self._gap_steps, self._max_steps, self._lag_steps = (
            round(seconds * STEPS_PER_SECOND)
            for seconds in (timing.gap_s, timing.max_duration_s, timing.lag_s)
        )
        # The highest score of the last alert's sound so far.
        self.peak_score = NO_SCORE
        self._rise_step = 0
        self._candidate_step = self._alert_step = self._active_step = -self._max_steps - 1

    def update(self, step: int, score: float) -> bool:
        """Return whether `step` raises an alert. Steps below the release margin may be omitted."""
        if score < self.threshold - self._release_margin:
            return False
        if step - self._candidate_step > max(self._lag_steps, 1):
            self._rise_step = step
        self._candidate_step = step
        if self.is_active(step):
            self._active_step, self.peak_score = step, max(self.peak_score, score)
        elif score >= self.threshold:
            self._rise_step = max(self._rise_step, self._active_step + self._lag_steps)
            self._alert_step = self._active_step = step
            self.peak_score = score
            return True
        return False

    def is_active(self, step: int) -> bool:
        """Return whether the last alert's sound may still continue at `step`."""
        return (
            step - self._active_step <= self._gap_steps
            and step - self._alert_step < self._max_steps
        )

    @property
    def start_s(self) -> float:
        """The estimated onset of the sound that now scores within the release margin."""
        start_step = min(self._rise_step - self._lag_steps, self._candidate_step - 1)
        return max(start_step, 0) / STEPS_PER_SECOND

    @property
    def end_s(self) -> float:
        """The estimated end, so far, of the last alert's sound."""
        return max(self._active_step - self._lag_steps, self._alert_step, 0) / STEPS_PER_SECOND
