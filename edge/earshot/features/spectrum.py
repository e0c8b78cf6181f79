"""One spectrum a frame, and from it log-mel bands, MFCCs and the level."""

from typing import NamedTuple

import numpy as np

from earshot.features.filterbank import BIN_HZ, FFT_SIZE, LOWEST_HZ, cosines, etsi_bank, mel_bank
from earshot.sample_grid import (
    FRAME_SAMPLES,
    HOP_SAMPLES,
    LEAD_SAMPLES,
    SAMPLE_RATE,
    STEP_FRAMES,
    STEP_SAMPLES,
)

MEL_BANDS = 64
ETSI_BANDS = 23
MFCCS = 12
PRE_EMPHASIS = 0.97
# The power gain of the pre-emphasis at each FFT bin.
EMPHASIS_GAIN = np.abs(1 - PRE_EMPHASIS * np.exp(-2j * np.pi * BIN_HZ / SAMPLE_RATE)) ** 2
# Far below any microphone's own noise, so that the features do not depend on gain.
POWER_FLOOR = 1e-20
SILENT_LOG_MEL = float(np.log(POWER_FLOOR))

# A bundle is only valid for the settings that it was trained with.
SETTINGS = {
    "sample_rate": SAMPLE_RATE,
    "frame_samples": FRAME_SAMPLES,
    "hop_samples": HOP_SAMPLES,
    "step_frames": STEP_FRAMES,
    "fft_size": FFT_SIZE,
    "lowest_hz": LOWEST_HZ,
    "pre_emphasis": PRE_EMPHASIS,
    "mel_bands": MEL_BANDS,
    "etsi_bands": ETSI_BANDS,
    "mfccs": MFCCS,
}

# NumPy transforms rows four at a time, if it need not pad them, and rounds the leftovers
# differently on Arm. So each step is padded with silent rows, and every frame takes one path.
_ROWS = STEP_FRAMES + -STEP_FRAMES % 4
_HAMMING = np.hamming(FRAME_SAMPLES).astype(np.float32)
_WINDOWS = np.tile(np.pad(_HAMMING, (0, FFT_SIZE - FRAME_SAMPLES)), (_ROWS, 1))
_AVERAGE = np.full((FFT_SIZE, 1), 1 / FRAME_SAMPLES, np.float32)
_COSINES = cosines(ETSI_BANDS, range(1, MFCCS + 1)).astype(np.float32)


def _compute_mean_square_weights() -> np.ndarray:
    """Parseval's sum with the window and the pre-emphasis undone."""
    return (BIN_HZ > LOWEST_HZ / 2) * 2 / (EMPHASIS_GAIN * FFT_SIZE * np.sum(_HAMMING**2))


# The transform is scaled by 1 / FFT_SIZE, which keeps NumPy in single precision; undone here.
_MEL_BANK = FFT_SIZE**2 * np.column_stack(
    [mel_bank(MEL_BANDS), _compute_mean_square_weights()]
).astype(np.float32)
_ETSI_BANK = FFT_SIZE**2 * etsi_bank(ETSI_BANDS).astype(np.float32)


class Features(NamedTuple):
    """The leading axes are (steps, STEP_FRAMES), or (frames,) for a clip."""

    log_mel: np.ndarray  # (..., MEL_BANDS)
    mean_square: np.ndarray
    power: np.ndarray  # (..., FFT bins)

    @property
    def mfcc(self) -> np.ndarray:
        """(..., MFCCS), computed on each access, since only the GMMs need them."""
        return np.log(self.power @ _ETSI_BANK + POWER_FLOOR) @ _COSINES


def compute_step_features(samples: np.ndarray) -> Features:
    """Analyze LEAD_SAMPLES of context and then the whole steps of float32 `samples`.

    Each step gets matrix products of its own, so its bits do not depend on its neighbors.
    """
    step_count = (len(samples) - LEAD_SAMPLES) // STEP_SAMPLES
    emphasized = samples[1:] - PRE_EMPHASIS * samples[:-1]
    size = emphasized.itemsize
    frames = np.zeros((step_count, _ROWS, FFT_SIZE), np.float32)
    frames[:, :STEP_FRAMES, :FRAME_SAMPLES] = np.ndarray(
        (step_count, STEP_FRAMES, FRAME_SAMPLES),
        np.float32,
        emphasized,
        strides=(STEP_SAMPLES * size, HOP_SAMPLES * size, size),
    )
    frames -= frames @ _AVERAGE
    frames *= _WINDOWS
    squares = np.fft.rfft(frames, norm="forward").view(np.float32)
    squares *= squares
    power = squares[:, :STEP_FRAMES, ::2] + squares[:, :STEP_FRAMES, 1::2]
    bands = power @ _MEL_BANK
    bands += POWER_FLOOR
    return Features(np.log(bands)[..., :MEL_BANDS], bands[..., MEL_BANDS], power)


def create_lead_in(samples: np.ndarray) -> np.ndarray:
    """Return the samples before the first: copies of it, so that a DC offset is no click."""
    return np.full(LEAD_SAMPLES, samples[0], np.float32)


def compute_clip_features(samples: np.ndarray) -> Features:
    """Return a whole clip's features as the pipeline would compute them, frame by frame."""
    padded = np.concatenate([create_lead_in(samples), samples], dtype=np.float32)
    return Features(*(part.reshape(-1, *part.shape[2:]) for part in compute_step_features(padded)))
