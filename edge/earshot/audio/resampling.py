"""Any rate to 16 kHz: for files at the least cost, for a microphone with the least delay.

Both take and return (frames, channels), and pad the signal with its own first and last frames:
with zero padding, a DC offset would become a click.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from earshot.errors import UsageError
from earshot.sample_grid import SAMPLE_RATE, STEP_SAMPLES

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 4_000, 768_000
# soxr's impulse response is 90 dB down this many periods of the lower rate from its centre.
_FILTER_RADIUS_PERIODS = 80


def check_sample_rate(sample_rate: object) -> int:
    """Return `sample_rate` as an int, or raise UsageError."""
    if not (
        isinstance(sample_rate, int | float | np.integer | np.floating)
        and MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE
        and sample_rate == int(sample_rate)
    ):
        raise UsageError(
            f"sample_rate must be a whole number from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz, "
            f"not {sample_rate!r}"
        )
    return int(sample_rate)


class _Ratio:
    def __init__(self, rate: int) -> None:
        divisor = math.gcd(rate, SAMPLE_RATE)
        # The two sample grids coincide once in each period.
        self.period_in, self.period_out = rate // divisor, SAMPLE_RATE // divisor
        radius = math.ceil(_FILTER_RADIUS_PERIODS * rate / min(rate, SAMPLE_RATE))
        self.radius_in = 0 if rate == SAMPLE_RATE else radius
        period_count = math.ceil(self.radius_in / self.period_in)
        self.padding_in = period_count * self.period_in
        self.padding_out = period_count * self.period_out


def resample_stream(blocks: Iterable[np.ndarray], rate: int, channels: int) -> Iterator[np.ndarray]:
    """Preserve duration and timing. No block may be empty."""
    if rate == SAMPLE_RATE:
        yield from blocks
        return
    ratio, stream = _Ratio(rate), soxr.ResampleStream(rate, SAMPLE_RATE, channels)
    input_count, output_count = 0, -ratio.padding_out
    for block in blocks:
        padding = block[:1].repeat(0 if input_count else ratio.padding_in, axis=0)
        input_count += len(block)
        resampled = stream.resample_chunk(np.concatenate([padding, block]))
        yield resampled[max(-output_count, 0) :]
        output_count += len(resampled)
    if input_count:
        resampled = stream.resample_chunk(block[-1:].repeat(ratio.radius_in, axis=0), last=True)
        expected_count = round(input_count * SAMPLE_RATE / rate)
        yield resampled[max(-output_count, 0) : expected_count - output_count]


class StepResampler:
    """Yields a step as soon as each 100 ms has been pushed, delayed by the filter's radius.

    soxr's stream works in large transforms, and buffers up to 40 ms at 44.1 kHz and 120 ms at
    8 kHz. So each step is resampled alone, with enough context to be continuous with the next.
    """

    def __init__(self, rate: int) -> None:
        self._rate = check_sample_rate(rate)
        self._ratio = _Ratio(self._rate)
        self._buffer: np.ndarray | None = None
        self._step_start = self._ratio.padding_out  # an index into `_buffer`, at 16 kHz

    def push(self, frames: np.ndarray) -> Iterator[np.ndarray]:
        ratio = self._ratio
        if self._buffer is None:
            self._buffer = frames[:1].repeat(ratio.padding_in + ratio.radius_in, axis=0)
        self._buffer = np.concatenate([self._buffer, frames])
        while True:
            end = self._step_start + STEP_SAMPLES
            required_count = end * self._rate // SAMPLE_RATE + ratio.radius_in
            if len(self._buffer) < required_count:
                return
            step = self._resample(self._buffer[:required_count])[self._step_start : end]
            period_count = (end - ratio.padding_out) // ratio.period_out
            self._buffer = self._buffer[period_count * ratio.period_in :]
            self._step_start = end - period_count * ratio.period_out
            yield step

    def flush(self) -> Iterator[np.ndarray]:
        """Yield the incomplete last step, if there is one. Nothing may be pushed afterwards."""
        if self._buffer is not None:
            radius = self._ratio.radius_in
            end = (len(self._buffer) - radius) * SAMPLE_RATE // self._rate
            if end > self._step_start:
                yield self._resample(self._buffer)[self._step_start : end]

    def _resample(self, frames: np.ndarray) -> np.ndarray:
        if self._rate == SAMPLE_RATE:
            return frames
        return soxr.resample(frames, self._rate, SAMPLE_RATE)
