"""Reads the CNN-LSTM's output as counts that agree with each other."""

import numpy as np

from earshot.sample_grid import FRAMES_PER_SECOND, HOP_SAMPLES, LEAD_SAMPLES

MAX_TALKERS = 10
WINDOW_SECONDS = 2
# The network gives a probability to each of these (men, women) pairs.
PAIRS = np.array(
    [(men, total - men) for total in range(MAX_TALKERS + 1) for men in range(total + 1)]
)
_FIRST_OF_TOTAL = np.searchsorted(PAIRS.sum(axis=1), range(MAX_TALKERS + 1))


def count_window_frames(seconds: float) -> int:
    """How many frames rest on a window's own samples alone."""
    return round(seconds * FRAMES_PER_SECOND) + LEAD_SAMPLES // -HOP_SAMPLES


def round_men(men: float, women: float, total: int) -> int:
    """The men in the split of `total` that is nearest to the two estimates."""
    return min(max(round((total + men - women) / 2), 0), total)


def read_counts(probabilities: np.ndarray) -> tuple[float, float, int]:
    """Expected men and women, and the median total, moved as little as makes them round to it."""
    men, women = (probabilities @ PAIRS).tolist()
    total = int(np.add.reduceat(probabilities, _FIRST_OF_TOTAL).cumsum().searchsorted(0.5))
    split = round_men(men, women, total)
    return _clip_near(men, split), _clip_near(women, total - split), total


def _clip_near(estimate: float, whole: int) -> float:
    return round(min(max(estimate, whole - 0.49), whole + 0.49), 2)
