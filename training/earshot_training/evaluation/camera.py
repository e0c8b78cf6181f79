"""The audio channel of a network camera: 8 kHz G.711."""

import numpy as np
from scipy.signal import resample_poly

# G.711 mu-law works on 14-bit magnitudes, offset so that each segment starts at a power of two.
_FULL_SCALE, _BIAS, _MAX_BIASED = 8192, 33, 8191


def apply_camera_channel(samples: np.ndarray) -> np.ndarray:
    """Return `samples`, an even number of them, after a round trip through 8 kHz mu-law."""
    return resample_poly(quantize_mu_law(resample_poly(samples, 1, 2)), 2, 1).astype(np.float32)


def quantize_mu_law(samples: np.ndarray) -> np.ndarray:
    biased = np.minimum(np.floor(np.abs(samples) * _FULL_SCALE) + _BIAS, _MAX_BIASED)
    mantissa, exponent = np.frexp(biased)
    decoded = np.ldexp((np.floor(mantissa * 32) + 0.5) / 32, exponent) - _BIAS
    return np.copysign(decoded / _FULL_SCALE, samples)
