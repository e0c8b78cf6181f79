"""Generated sounds at 16 kHz, for the demo and the tests. They say nothing about accuracy."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from earshot.audio.file_source import read_blocks
from earshot.cli.bench.signals import generate_pink_noise, scale_to_level
from earshot.sample_grid import SAMPLE_RATE

# An open mouth saying "ah": (centre, bandwidth, gain), in Hz.
_FORMANTS = ((1150, 350, 1.0), (1750, 450, 0.8), (3000, 600, 0.45), (4100, 800, 0.2))


def scream(seconds: float = 1.5, dbfs: float = -18, seed: int = 0) -> np.ndarray:
    """A rough, unsteady voice that rises and falls in pitch, through an open mouth."""
    random = np.random.default_rng(seed)
    count = round(seconds * SAMPLE_RATE)
    time_s = np.arange(count) / SAMPLE_RATE

    def random_curve(per_second: float) -> np.ndarray:
        knots = random.standard_normal(round(seconds * per_second) + 2)
        return np.interp(time_s * per_second, np.arange(len(knots)), knots)

    arc = (1 - np.exp(-time_s / 0.06)) * (1 - 0.45 * (time_s / seconds) ** 4)
    pitch_hz = (700 + 600 * arc) * (1 + 0.02 * random_curve(12) + 0.02 * random_curve(250))
    phase = 2 * np.pi * np.cumsum(pitch_hz) / SAMPLE_RATE
    voice = sum(np.sin(k * phase) * (k * pitch_hz < 7600) / k for k in range(1, 11))
    voice = voice * (1 + 0.3 * random_curve(140) + 0.15 * random_curve(8))
    breath = 0.15 * random.standard_normal(count)
    hz = np.fft.rfftfreq(count, 1 / SAMPLE_RATE)
    response = sum(gain / (1 + 2j * (hz - centre) / width) for centre, width, gain in _FORMANTS)
    sound = np.fft.irfft(np.fft.rfft(voice + breath) * response, count)
    return scale_to_level(
        sound * np.minimum(time_s / 0.05, (seconds - time_s) / 0.2).clip(max=1), dbfs
    )


def speech(
    text: str = "The kettle is on, and dinner will be ready at seven.",
    voice: str = "en-us",
    dbfs: float = -26,
) -> np.ndarray:
    """Spoken by espeak-ng. "en-us+f3" is a woman's voice."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "speech.wav"
        subprocess.run(["espeak-ng", "-v", voice, "-w", path], input=text.encode(), check=True)
        return scale_to_level(np.concatenate(list(read_blocks(path))), dbfs)


def noise(seconds: float, dbfs: float = -50, seed: int = 0) -> np.ndarray:
    return generate_pink_noise(seconds, dbfs, seed)


def scene(
    seconds: float,
    screams_at: Sequence[float] = (),
    others: Sequence[tuple[float, np.ndarray]] = (),
) -> np.ndarray:
    """Room noise, with a scream at each of those times and each other sound at its own."""
    mix = noise(seconds)
    for start_s, sound in [*((start_s, scream()) for start_s in screams_at), *others]:
        segment = mix[round(start_s * SAMPLE_RATE) :][: len(sound)]
        segment += sound[: len(segment)]
    return mix
