"""The fixed matrices of the front end."""

import numpy as np

from earshot.sample_grid import SAMPLE_RATE

FFT_SIZE = 512
LOWEST_HZ = 64.0
BIN_HZ = np.arange(FFT_SIZE // 2 + 1) * SAMPLE_RATE / FFT_SIZE


def _corner_hz(bands: int) -> np.ndarray:
    low, high = 2595 * np.log10(1 + np.array([LOWEST_HZ, SAMPLE_RATE / 2]) / 700)
    return 700 * (10 ** (np.linspace(low, high, bands + 2) / 2595) - 1)


def _triangles(axis: np.ndarray, low: np.ndarray, peak: np.ndarray, high: np.ndarray) -> np.ndarray:
    rising = (axis[:, None] - low) / (peak - low)
    falling = (high - axis[:, None]) / (high - peak)
    return np.minimum(rising, falling).clip(min=0)


def mel_bank(bands: int) -> np.ndarray:
    """Triangles on the mel scale, (bins, bands)."""
    return build_triangular_bank(_corner_hz(bands))


def build_triangular_bank(corners_hz: np.ndarray) -> np.ndarray:
    """Return (bins, bands) weights; each band spans three consecutive corners."""
    return _triangles(BIN_HZ, corners_hz[:-2], corners_hz[1:-1], corners_hz[2:])


def etsi_bank(bands: int) -> np.ndarray:
    """ETSI ES 201 108's triangles: corners rounded to bins, and nonzero on both of them."""
    corners = np.round(_corner_hz(bands) / BIN_HZ[1])
    return _triangles(np.arange(len(BIN_HZ)), corners[:-2] - 1, corners[1:-1], corners[2:] + 1)


def cosines(bands: int, orders: range) -> np.ndarray:
    """The DCT-II from log bands to cepstral coefficients, (bands, orders)."""
    return np.cos(np.outer(2 * np.arange(bands) + 1, orders) * np.pi / (2 * bands)) / bands**0.5
