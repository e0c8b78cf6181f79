"""Decoded samples at their own rate, and their conversion to 16 kHz mono."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from earshot.audio.downmix import Downmix
from earshot.audio.resampling import (
    MAX_SAMPLE_RATE,
    MIN_SAMPLE_RATE,
    StepResampler,
    resample_stream,
)
from earshot.errors import EarshotError, UsageError
from earshot.sample_grid import BATCH_SAMPLES, SAMPLE_RATE, STEP_SAMPLES

MAX_CHANNELS = 256
# Some programs write floats at the scale of 32-bit integers.
MAX_MAGNITUDE = 2.0**31
_MAX_CHUNK_VALUES = 2**19


class Chunk(NamedTuple):
    frames: np.ndarray  # (frames, channels), never empty
    rate: int


def check_format(rate: int, channel_count: int) -> None:
    """Raise an EarshotError whose message is a predicate, to follow the input's name."""
    if not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE:
        raise EarshotError(
            f"has a sample rate of {rate} Hz, outside {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE}"
        )
    if channel_count > MAX_CHANNELS:
        raise EarshotError(f"has {channel_count} channels; the limit is {MAX_CHANNELS}")


def check_channel(channel: int | None, channel_count: int, input_name: str) -> None:
    if channel is not None and not 1 <= channel <= channel_count:
        raise UsageError(
            f"{input_name} has no channel {channel}: it has {channel_count}, counted from 1"
        )


def select_channel(frames: np.ndarray, channel: int | None, input_name: str) -> np.ndarray:
    """Return all columns of `frames`, or only column `channel`, counted from 1."""
    check_channel(channel, frames.shape[1], input_name)
    return frames if channel is None else frames[:, channel - 1 : channel]


def scale_to_float(frames: np.ndarray) -> np.ndarray:
    """Return float32 whose full scale is ±1."""
    if frames.dtype.kind == "f":
        return frames.astype(np.float32, copy=False)
    scale = np.float32(2.0 ** (1 - 8 * frames.itemsize))
    scaled = np.multiply(frames, scale, dtype=np.float32, casting="unsafe")
    return scaled - np.float32(1) if frames.dtype.kind == "u" else scaled


def is_in_range(frames: np.ndarray) -> bool:
    """Return whether all samples are finite and within ±`MAX_MAGNITUDE`."""
    if frames.dtype.kind != "f":
        return True
    return float(frames.min()) >= -MAX_MAGNITUDE and float(frames.max()) <= MAX_MAGNITUDE


def get_chunk_length(rate: int, channel_count: int) -> int:
    """Return a frame count that bounds memory both before and after resampling."""
    max_duration_s = _MAX_CHUNK_VALUES / (channel_count * max(rate, SAMPLE_RATE))
    return round(rate * min(max_duration_s, BATCH_SAMPLES / SAMPLE_RATE))


def convert_chunks(chunks: Iterable[Chunk]) -> Iterator[np.ndarray]:
    """Convert float32 `chunks`, whose format may change, to non-empty blocks of 16 kHz mono."""

    def convert_runs() -> Iterator[np.ndarray]:
        for (rate, count), run in groupby(chunks, lambda each: (each.rate, each.frames.shape[1])):
            resampled = resample_stream((chunk.frames for chunk in run), rate, count)
            yield from map(Downmix(count), _split_in_multiples(resampled, STEP_SAMPLES))

    return _split_in_multiples(convert_runs(), BATCH_SAMPLES)


class StepConverter:
    """Converts float32 chunks of one format to 16 kHz mono steps, with the least delay."""

    def __init__(self, rate: int, channel_count: int) -> None:
        self.format = rate, channel_count
        self._resampler, self._downmix = StepResampler(rate), Downmix(channel_count)

    def push(self, frames: np.ndarray) -> Iterator[np.ndarray]:
        return map(self._downmix, self._resampler.push(frames))

    def flush(self) -> Iterator[np.ndarray]:
        return map(self._downmix, self._resampler.flush())


def _split_in_multiples(blocks: Iterable[np.ndarray], unit: int) -> Iterator[np.ndarray]:
    """Yield the same frames in blocks whose lengths, but for the last, are multiples of `unit`."""
    remainder = None
    for block in blocks:
        frames = block if remainder is None else np.concatenate([remainder, block])
        length = len(frames) - len(frames) % unit
        remainder = frames[length:] if length < len(frames) else None
        if length:
            yield frames[:length]
    if remainder is not None:
        yield remainder
