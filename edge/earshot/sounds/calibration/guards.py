"""The true occurrences of a sound, kept in a bundle, on which a calibration's cost is measured."""

from typing import NamedTuple, Self

import numpy as np

from earshot.features.spectrum import MEL_BANDS
from earshot.models.bundle import Bundle

GUARD_STEPS = 4
# The share of the guards that count as unmistakable.
_CLEAR_SHARE = 0.6


class Guards(NamedTuple):
    """Each guard is a scene that alerts, as `GUARD_STEPS` of its steps above the threshold."""

    points: np.ndarray  # (guards, GUARD_STEPS, MEL_BANDS), int8
    margins: np.ndarray  # (guards, GUARD_STEPS), logits above the default threshold

    @classmethod
    def load(cls, bundle: Bundle, sound_name: str) -> Self:
        """Points depend on no network, so a format 1 bundle uses the shipped bundle's."""
        source = Bundle() if bundle.manifest.cascade else bundle
        names = [f"guard_{field}_{sound_name}" for field in cls._fields]
        if f"{names[0]}.npy" not in source.manifest.sha256:
            return cls(np.empty((0, GUARD_STEPS, MEL_BANDS), np.int8), np.empty((0, GUARD_STEPS)))
        return cls(*map(source.load_array, names))

    def get_arrays(self, sound_name: str) -> dict[str, np.ndarray]:
        """Return the arrays by their names in a bundle."""
        return {f"guard_{field}_{sound_name}": array for field, array in self._asdict().items()}

    @property
    def clear_margin(self) -> float:
        """A sound in an unlabelled recording that reaches this margin is taken to be true."""
        if not len(self.margins):
            return np.inf
        return float(np.quantile(self.margins.max(axis=1), 1 - _CLEAR_SHARE))
