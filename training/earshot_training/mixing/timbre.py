"""Moves a sound's broad spectral shape towards another's, and leaves its pitch and melody."""

import numpy as np

from earshot.sample_grid import SAMPLE_RATE
from earshot_training.mixing.filters import CURVE_HZ

_FRAME = 256
_WINDOW = np.hanning(_FRAME)
# Wide enough to blur single harmonics, so that the pitch is left alone.
_WIDTHS_HZ = 120 + 0.18 * CURVE_HZ
_BLUR = np.exp(
    -0.5 * ((np.fft.rfftfreq(_FRAME, 1 / SAMPLE_RATE)[:, None] - CURVE_HZ) / _WIDTHS_HZ) ** 2
)
_BLUR /= _BLUR.sum(axis=0)
_FLOOR = 1e-4
_MAX_DB = 14


def compute_envelope(samples: np.ndarray, speed: float = 1.0) -> np.ndarray:
    """The mean spectrum at that speed, as a tone curve that peaks near 0 dB."""
    frames = np.pad(samples, (0, -len(samples) % _FRAME)).reshape(-1, _FRAME)[::2]
    power = (np.abs(np.fft.rfft(frames * _WINDOW)) ** 2).sum(axis=0) @ _BLUR
    return np.interp(
        CURVE_HZ / speed, CURVE_HZ, 10 * np.log10(power / (power.max() + 1e-20) + _FLOOR)
    )


def compute_transfer_curve(target: np.ndarray, current: np.ndarray, share: float) -> np.ndarray:
    """The tone curve that takes one envelope this share of the way to another."""
    return (share * (target - current)).clip(-_MAX_DB, _MAX_DB)
