"""Describes a sound by points: the fine structure of its spectrum, averaged over 1.2 to 2.5 s.

A point depends on no network, so it stays valid when the bundle changes. It holds no phase, level
or spectral envelope, and averages several syllables, so no recording can be rebuilt from it.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from earshot.features.spectrum import MEL_BANDS
from earshot.features.stream import HISTORY_STEPS, FeatureStream
from earshot.models.manifest import Timing
from earshot.sample_grid import STEP_FRAMES, STEPS_PER_SECOND

# The shortest window. Stored calibrations depend on it, on _FLOOR and on _ENVELOPE_BANDS.
WINDOW_STEPS = 12
_WINDOW_LAG_S = 0.3  # the longest `Timing.lag_s` that WINDOW_STEPS covers
MAX_ALERT_POINTS = 128
# Another take of a sound may score this many logits above the taught one, so steps this far below
# the threshold are taught too.
SCORE_HEADROOM = 4.0
# Bands more than 35 dB below the strongest hold mostly background noise.
_FLOOR = 3e-4
# The envelope, which the room and the microphone alter, is a Gaussian mean of this many bands.
_ENVELOPE_BANDS = 6.0
# A point this similar to a selected one is redundant.
_REDUNDANT_SIMILARITY = 0.98
_FULL_SCALE = 127


def _create_lifter() -> np.ndarray:
    bands = np.arange(MEL_BANDS)
    weights = np.exp(-0.5 * ((bands[:, None] - bands) / _ENVELOPE_BANDS) ** 2)
    return (np.eye(MEL_BANDS) - weights / weights.sum(axis=0)).astype(np.float32)


_LIFTER = _create_lifter()


class Candidate(NamedTuple):
    """A step whose score is near the threshold or above it."""

    margin: float  # logits above the sound's default threshold
    point: np.ndarray  # a unit vector
    embedding: np.ndarray | None = None  # only a format 1 calibration reads it


class Fingerprint(msgspec.Struct, frozen=True):
    # Rows of MEL_BANDS signed bytes, in no order of time.
    points: bytes
    # A step with a higher `Candidate.margin` is never suppressed by these points.
    max_margin: float
    # Every step of the sound is at least this similar to one of `points`.
    coverage: float = 1.0

    def __post_init__(self) -> None:
        if not self.points or len(self.points) % MEL_BANDS:
            raise ValueError(f"points must be one or more rows of {MEL_BANDS} bytes")

    @property
    def point_count(self) -> int:
        return len(self.points) // MEL_BANDS

    def decode_points(self) -> np.ndarray:
        return normalize(np.frombuffer(self.points, np.int8).reshape(-1, MEL_BANDS))


class FingerprintBuilder:
    """Collects one sound's candidates in bounded memory."""

    def __init__(self, max_point_count: int = MAX_ALERT_POINTS) -> None:
        self._max_point_count = max_point_count
        self._points: list[np.ndarray] = []
        self._peak_margin, self._coverage = -np.inf, 1.0

    def add(self, candidate: Candidate) -> None:
        self._points.append(candidate.point)
        self._peak_margin = max(self._peak_margin, candidate.margin)
        if len(self._points) >= 4 * self._max_point_count:
            points, self._coverage = self._select_points()
            self._points = list(points)

    def build(self, max_margin: float = np.inf) -> Fingerprint:
        points, coverage = self._select_points()
        max_margin = min(self._peak_margin + SCORE_HEADROOM, max_margin)
        return Fingerprint(quantize_points(points).tobytes(), float(max_margin), coverage)

    def _select_points(self) -> tuple[np.ndarray, float]:
        points = np.array(self._points)
        indices, coverage = select_diverse_points(points, self._max_point_count, len(points) - 1)
        return points[indices], min(coverage, self._coverage)


def compute_point(stream: FeatureStream, step: int, timing: Timing) -> np.ndarray:
    """A score that lags more stays high longer after its sound, so its window is longer too."""
    extra_steps = max(round((timing.lag_s - _WINDOW_LAG_S) * STEPS_PER_SECOND), 0)
    frame_count = min(WINDOW_STEPS + extra_steps, HISTORY_STEPS) * STEP_FRAMES
    power = np.exp(stream.get_log_mel(step, frame_count)).sum(axis=0)
    return normalize(np.log(power / power.max() + _FLOOR) @ _LIFTER)


def select_diverse_points(
    points: np.ndarray, max_count: int, first_index: int
) -> tuple[list[int], float]:
    """Return indices by farthest-point sampling, and the lowest similarity of a point to them."""
    indices, similarities = [first_index], points @ points[first_index]
    while len(indices) < max_count and similarities.min() < _REDUNDANT_SIMILARITY:
        indices.append(int(similarities.argmin()))
        np.maximum(similarities, points @ points[indices[-1]], out=similarities)
    return indices, float(similarities.min())


def quantize_points(points: np.ndarray) -> np.ndarray:
    peaks = np.abs(points).max(axis=-1, keepdims=True) + 1e-12
    return np.round(points * (_FULL_SCALE / peaks)).astype(np.int8)


def normalize(vectors: np.ndarray) -> np.ndarray:
    """Return float32 vectors of unit length along the last axis."""
    vectors = vectors.astype(np.float32, copy=False)
    return vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True) + 1e-12)
