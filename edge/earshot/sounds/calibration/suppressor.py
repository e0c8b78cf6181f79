"""Decides whether a candidate step is one of the taught sounds."""

from collections.abc import Sequence

import numpy as np

from earshot.sounds.calibration.fingerprint import Candidate, Fingerprint, normalize
from earshot.sounds.calibration.guards import Guards

# The share of the guards that all of a sound's lessons together may suppress.
MAX_LOSS = 0.01
# A less similar sound is never suppressed. One home's sounds share a room and a background, so they
# are more alike than the guards show.
MIN_SIMILARITY = 0.77
# Above this, a repeat of the taught audio would no longer match.
MAX_SIMILARITY = 0.95
# The similarity required for a sound that has too few guards to measure MAX_LOSS on.
_UNGUARDED_SIMILARITY = 0.8
_MIN_GUARD_COUNT = 20
# Enough logits to put a score below the release margin at every sensitivity.
_PENALTY = 40.0
_CHUNK_GUARDS = 16  # compared at once, which keeps a fit within a few megabytes


class Suppressor:
    """Maps a candidate to the logits to subtract from its score."""

    def __init__(self, fingerprints: Sequence[Fingerprint], guards: Guards) -> None:
        """Fit `min_similarity`: the lowest that suppresses at most MAX_LOSS of `guards`."""
        self._points = np.concatenate([each.decode_points() for each in fingerprints])
        self._max_margins = np.repeat(
            [each.max_margin for each in fingerprints], [each.point_count for each in fingerprints]
        )
        guard_count = len(guards.points)
        # A guard is lost only if every one of its steps matches. Its score does not protect it,
        # since true sounds in an unfamiliar home may score as low as the taught one.
        similarities = np.zeros(max(guard_count, 1))
        for start in range(0, guard_count, _CHUNK_GUARDS):
            rows = slice(start, start + _CHUNK_GUARDS)
            cosines = normalize(guards.points[rows]) @ self._points.T
            similarities[rows] = cosines.max(axis=2).min(axis=1)
        floor = MIN_SIMILARITY if guard_count >= _MIN_GUARD_COUNT else _UNGUARDED_SIMILARITY
        affordable = np.sort(similarities)[-1 - int(MAX_LOSS * guard_count)]
        self.min_similarity = max(float(affordable) + 1e-4, floor)
        self.loss = float(np.mean(similarities >= self.min_similarity))

    @property
    def is_effective(self) -> bool:
        return self.min_similarity <= MAX_SIMILARITY

    def __call__(self, candidate: Candidate) -> float:
        is_similar = self._points @ candidate.point >= self.min_similarity
        return _PENALTY if (is_similar & (candidate.margin <= self._max_margins)).any() else 0.0
