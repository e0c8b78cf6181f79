"""Applies a format 1 calibration, whose points are embeddings of one cascade bundle's verifier."""

import numpy as np

from earshot.formatting import format_count
from earshot.models.bundle import Bundle
from earshot.sounds.calibration.fingerprint import Candidate, normalize
from earshot.sounds.calibration.storage import Calibration

_POINT_LENGTH = 32
_NEIGHBOR_COUNT = 5
_MIN_DISTANCE = 0.1
_LOGITS_PER_LOG_RATIO = 6.0
# No penalty suppresses a score as high as this share of the guards that alert.
_CLEAR_SHARE = 0.6


class LegacySuppressor:
    """Penalizes a step that is nearer to a taught point than to the bundle's example screams."""

    def __init__(self, calibration: Calibration, bundle: Bundle) -> None:
        self._center, self._projection, examples, guard_scores = (
            bundle.load_array(f"calibration_{name}")
            for name in ("centre", "projection", "examples", "guard_scores")
        )
        points = np.frombuffer(b"".join(each.points for each in calibration.lessons), np.int8)
        self._screams = normalize(examples)
        self._taught = normalize(points.reshape(-1, _POINT_LENGTH))
        self._min_log_ratio = calibration.cut
        margins = np.sort(guard_scores.max(axis=1)) - np.float32(
            bundle.manifest.sounds[0].threshold
        )
        margins = margins[margins >= 0]
        index = int(len(margins) * (1 - _CLEAR_SHARE))
        self._max_penalty = float(margins[index]) if len(margins) else 0.0

    def __call__(self, candidate: Candidate) -> float:
        if candidate.embedding is None:
            return 0.0
        direction = normalize((candidate.embedding - self._center) @ self._projection)
        scream_distance = 1 + 1e-4 - np.sort(self._screams @ direction)[-_NEIGHBOR_COUNT:].mean()
        taught_distance = 1 + _MIN_DISTANCE - (self._taught @ direction).max()
        excess = float(np.log(scream_distance / taught_distance)) - self._min_log_ratio
        return min(max(_LOGITS_PER_LOG_RATIO * excess, 0.0), self._max_penalty)


def describe_legacy_lessons(calibration: Calibration) -> str:
    """Return what was taught, such as "2 recordings and the sound of alert a67"."""
    alert_ids = [each.id for each in calibration.lessons if len(each.points) == _POINT_LENGTH]
    parts = []
    if recording_count := len(calibration.lessons) - len(alert_ids):
        parts.append(format_count(recording_count, "recording", "recordings"))
    if alert_ids:
        alerts = format_count(len(alert_ids), "marked alert", "marked alerts")
        parts.append(f"{alerts} (newest: {', '.join(alert_ids[:-4:-1])})")
    return " and ".join(parts)
