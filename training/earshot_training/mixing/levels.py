"""A sound's level, onset and end: those of its 10 ms frames within 15 dB of the loudest."""

import numpy as np

from earshot.sample_grid import HOP_SAMPLES

ACTIVE_WITHIN_DB = 15.0


def db_to_amplitude(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def compute_frame_powers(samples: np.ndarray) -> np.ndarray:
    if len(samples) < HOP_SAMPLES:
        samples = np.pad(samples, (0, HOP_SAMPLES - len(samples)))
    frames = samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)
    return np.einsum("ij,ij->i", frames, frames) / HOP_SAMPLES


def find_active_frames(powers: np.ndarray, within_db: float = ACTIVE_WITHIN_DB) -> np.ndarray:
    return powers >= powers.max() * db_to_amplitude(-within_db) ** 2


def find_active_span(samples: np.ndarray) -> tuple[int, int]:
    """The onset and the end, in samples."""
    active = np.flatnonzero(find_active_frames(compute_frame_powers(samples)))
    return int(active[0]) * HOP_SAMPLES, (int(active[-1]) + 1) * HOP_SAMPLES


def scale_to_level(samples: np.ndarray, level_dbfs: float) -> np.ndarray:
    powers = compute_frame_powers(samples)
    return _scale(samples, float(powers[find_active_frames(powers)].mean()), level_dbfs)


def scale_to_rms(samples: np.ndarray, level_dbfs: float) -> np.ndarray:
    return _scale(samples, float(samples @ samples) / len(samples), level_dbfs)


def _scale(samples: np.ndarray, power: float, level_dbfs: float) -> np.ndarray:
    return samples * (db_to_amplitude(level_dbfs) / (power + 1e-20) ** 0.5)


def add_at(track: np.ndarray, sound: np.ndarray, start: int) -> None:
    """Add `sound` into `track`, dropping whatever falls outside it."""
    first, last = max(start, 0), min(start + len(sound), len(track))
    if last > first:
        track[first:last] += sound[first - start : last - start]
