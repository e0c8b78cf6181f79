"""Room responses: measured, simulated from mirror images, and drawn as decaying noise."""

from typing import BinaryIO

import numpy as np

from earshot.sample_grid import SAMPLE_RATE
from earshot_training.corpus.cache import get_cached_file
from earshot_training.corpus.split import Split

MAX_RESPONSE_SAMPLES = 3 * SAMPLE_RATE // 2
_SIMULATED_SAMPLES = SAMPLE_RATE // 2


def align_response(response: np.ndarray) -> np.ndarray:
    """Starting at the direct sound, so that a room delays nothing, and with unit energy."""
    start = max(int(np.argmax(np.abs(response) > 0.3 * np.abs(response).max())) - 8, 0)
    trimmed = response[start : start + MAX_RESPONSE_SAMPLES].astype(np.float32)
    return trimmed / np.linalg.norm(trimmed)


def load_measured_rooms(split: Split) -> list[np.ndarray]:
    return [align_response(split.audio(clip)) for clip in split.of_kind("rir")]


def load_simulated_rooms(count: int, seed: int) -> list[np.ndarray]:
    """Rooms of a home, with the source and the microphone anywhere in them."""

    def write(file: BinaryIO) -> None:
        rng = np.random.default_rng(seed)
        np.save(file, np.array([_simulate_room(rng) for _ in range(count)], np.float16))

    return [
        align_response(room)
        for room in np.load(get_cached_file(f"rooms-{count}-{seed}.npy", write))
    ]


def _simulate_room(rng: np.random.Generator) -> np.ndarray:
    size_m, rt60_s = rng.uniform([2.5, 2.5, 2.3], [8, 7, 3.4]), rng.uniform(0.18, 0.7)
    source_m, microphone_m = size_m * rng.uniform(0.1, 0.9, 3), size_m * rng.uniform(0.05, 0.95, 3)
    (response,) = simulate_responses(size_m, rt60_s, [source_m], microphone_m, max_order=32)
    return np.pad(response, (0, _SIMULATED_SAMPLES))[:_SIMULATED_SAMPLES]


def simulate_responses(
    size_m: np.ndarray,
    rt60_s: float,
    sources_m: list[np.ndarray],
    microphone_m: np.ndarray,
    max_order: int,
) -> list[np.ndarray]:
    """Return each source's aligned response in a rectangular room, by the image-source method."""
    import pyroomacoustics

    absorption, order = pyroomacoustics.inverse_sabine(rt60_s, size_m)
    room = pyroomacoustics.ShoeBox(
        size_m,
        fs=SAMPLE_RATE,
        materials=pyroomacoustics.Material(absorption),
        max_order=min(order, max_order),
    )
    for source_m in sources_m:
        room.add_source(source_m)
    room.add_microphone(microphone_m)
    room.compute_rir()
    return [align_response(response) for response in room.rir[0]]


def generate_diffuse_room(
    rng: np.random.Generator, decay_s: float, direct_ratio_db: float
) -> np.ndarray:
    """A direct path, sparse early reflections, and a tail whose high frequencies decay first."""
    time_s = np.arange(min(int(decay_s * SAMPLE_RATE), MAX_RESPONSE_SAMPLES), dtype=np.float32)
    time_s /= SAMPLE_RATE
    density = np.minimum(0.01 + (time_s / rng.uniform(0.01, 0.08)) ** 2, 1)
    noise = rng.standard_normal(len(time_s), np.float32) / np.sqrt(density)
    noise *= rng.random(len(time_s), np.float32) < density
    low_band = np.convolve(noise, np.full(3, 1 / 3, np.float32), "same")
    log_decay = time_s * float(np.log(1e-3) / decay_s)
    tail = low_band * np.exp(log_decay)
    tail += (noise - low_band) * np.exp(log_decay * rng.uniform(1, 2.2))
    tail[: rng.integers(16, 160)] = 0
    tail[0] = np.linalg.norm(tail) * 10 ** (direct_ratio_db / 20)
    return tail / np.linalg.norm(tail)
