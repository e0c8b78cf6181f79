"""Changes a sound's speed, tempo, tone and room."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from earshot.sample_grid import SAMPLE_RATE

# A tone curve is a gain in dB at each of these frequencies.
CURVE_HZ = np.concatenate([np.geomspace(30, 2000, 40), np.linspace(2100, SAMPLE_RATE / 2, 60)])
_OCTAVES = np.log2(CURVE_HZ / 1000)
_VOCODER_FRAME, _VOCODER_OVERLAP = 384, 288


def render(
    samples: np.ndarray,
    speed: float = 1.0,
    curve_db: np.ndarray | None = None,
    room: np.ndarray | None = None,
) -> np.ndarray:
    """`speed` moves pitch and length together, to within 2%. The room's tail is kept."""
    tail = 0 if room is None else len(room) - 1
    if speed == 1 and curve_db is None and room is None:
        return samples
    size_out = fft.next_fast_len(int(len(samples) / speed) + tail + 256, real=True)
    size_in = fft.next_fast_len(round(size_out * speed), real=True)
    spectrum = fft.rfft(samples, size_in)[: size_out // 2 + 1]
    if curve_db is not None:
        bins = CURVE_HZ * size_out / SAMPLE_RATE
        gains = np.interp(np.arange(len(spectrum)), bins, 10 ** (curve_db / 20))
        spectrum *= gains.astype(np.float32)
    if room is not None:
        spectrum *= fft.rfft(room, size_out)[: len(spectrum)]
    return fft.irfft(spectrum, size_out)[: len(samples) * size_out // size_in + tail]


def stretch_time(samples: np.ndarray, factor: float) -> np.ndarray:
    """Multiply the duration by `factor` and keep the pitch, with a phase vocoder."""
    framing = {"nperseg": _VOCODER_FRAME, "noverlap": _VOCODER_OVERLAP}
    spectra = signal.stft(np.pad(samples, (0, _VOCODER_FRAME)), **framing)[2]
    indices = np.arange(0, spectra.shape[1] - 1, 1 / factor).astype(int)
    magnitudes, phases = np.abs(spectra)[:, indices], np.angle(spectra)
    accumulated = np.diff(phases, prepend=np.float32(0))[:, indices].cumsum(axis=1)
    # Each bin keeps its phase relative to the strongest bin nearby, or partials would cancel.
    neighbours = sliding_window_view(np.pad(magnitudes, ((2, 2), (0, 0))), 5, axis=0)
    bins = np.arange(len(spectra))[:, None]
    peaks = (bins + neighbours.argmax(axis=2) - 2).clip(0, len(spectra) - 1)
    rotations = np.take_along_axis(accumulated - phases[:, indices], peaks, axis=0)
    stretched = spectra[:, indices] * (np.cos(rotations) + 1j * np.sin(rotations))
    return signal.istft(stretched, **framing)[1][: round(len(samples) * factor) + 1]


def cut_into_pulses(rng: np.random.Generator, samples: np.ndarray) -> np.ndarray:
    """Give `samples` the rhythm of a laugh: 5 to 11 pulses a second, slightly uneven."""
    time_s = np.arange(len(samples)) / SAMPLE_RATE
    rate_hz = rng.uniform(5, 11)
    starts_s = np.cumsum(rng.uniform(0.85, 1.15, int(2 * rate_hz * time_s[-1]) + 2)) / rate_hz
    phase = np.interp(time_s + starts_s[0], starts_s, np.arange(len(starts_s))) % 1
    gains = np.sin(np.pi * np.minimum(phase / rng.uniform(0.4, 0.8), 1))
    return (samples * (gains + rng.uniform(0, 0.1))).astype(np.float32)


def draw_tone_curve(rng: np.random.Generator, depth_db: float) -> np.ndarray:
    """A tilt and a few broad bumps."""
    knots = np.interp(_OCTAVES, np.linspace(-4, 3, 9), rng.normal(0, depth_db / 2, 9))
    return knots + _OCTAVES.clip(min=-3) * rng.normal(0, depth_db / 4)


def compute_low_pass(corner_hz: float, order: float) -> np.ndarray:
    return -10 * np.log10(1 + (CURVE_HZ / corner_hz) ** (2 * order))


def compute_high_pass(corner_hz: float, order: float) -> np.ndarray:
    return -10 * np.log10(1 + (corner_hz / CURVE_HZ) ** (2 * order))
