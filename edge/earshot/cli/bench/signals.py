"""Generated audio to time the pipeline on, identical on every device."""

import numpy as np

from earshot.sample_grid import SAMPLE_RATE

_DURATION_S = 10
_SYLLABLE_SAMPLES = SAMPLE_RATE // 4
# The first three formants of five vowels, in Hz.
_VOWELS = np.array(
    [[730, 1090, 2440], [530, 1840, 2480], [270, 2290, 3010], [570, 840, 2410], [300, 870, 2240]]
)
_FORMANT_WIDTH_HZ = 120


def generate_pink_noise(duration_s: float, dbfs: float, seed: int = 0) -> np.ndarray:
    sample_count = round(duration_s * SAMPLE_RATE)
    spectrum = np.fft.rfft(np.random.default_rng(seed).standard_normal(sample_count))
    spectrum /= np.sqrt(np.fft.rfftfreq(sample_count, 1 / SAMPLE_RATE) + 50)
    return scale_to_level(np.fft.irfft(spectrum, sample_count), dbfs)


def generate_quiet() -> np.ndarray:
    """Return the background noise of a quiet room."""
    return generate_pink_noise(_DURATION_S, -55)


def generate_talk() -> np.ndarray:
    """Return vowels of a low and a high voice in turn, over that noise."""
    random = np.random.default_rng(1)
    time_s = np.arange(_SYLLABLE_SAMPLES) / SAMPLE_RATE
    hz = np.fft.rfftfreq(_SYLLABLE_SAMPLES, 1 / SAMPLE_RATE)
    syllables = []
    for index in range(_DURATION_S * SAMPLE_RATE // _SYLLABLE_SAMPLES):
        pitch_hz = (115, 210)[index // 10 % 2] * random.uniform(0.9, 1.15) * (1 - 0.3 * time_s)
        sawtooth = (np.cumsum(pitch_hz) / SAMPLE_RATE % 1 - 0.5) * np.hanning(_SYLLABLE_SAMPLES)
        formants_hz = random.choice(_VOWELS)[:, None]
        response = (1 / (1 + 2j * (hz - formants_hz) / _FORMANT_WIDTH_HZ)).sum(axis=0)
        syllables.append(np.fft.irfft(np.fft.rfft(sawtooth) * response))
    return scale_to_level(np.concatenate(syllables), -26) + generate_quiet()


def scale_to_level(samples: np.ndarray, dbfs: float) -> np.ndarray:
    return (samples * 10 ** (dbfs / 20) / np.sqrt(np.mean(samples**2))).astype(np.float32)
