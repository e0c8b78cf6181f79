"""Cuts blocks of any size into steps, and keeps recent samples and frames for the models."""

from collections.abc import Iterator

import numpy as np

from earshot.features.spectrum import (
    MEL_BANDS,
    SILENT_LOG_MEL,
    Features,
    compute_step_features,
    create_lead_in,
)
from earshot.sample_grid import BATCH_SAMPLES, LEAD_SAMPLES, STEP_FRAMES, STEP_SAMPLES

HISTORY_STEPS = 25

# glibc hands free memory back to the system once there is twice as much as the largest block ever
# freed. Without this block, each batch would fault its arrays in afresh, which doubles its cost.
np.empty(4 << 20, np.uint8)


class SlidingBuffer:
    """An array that grows at its end and keeps `history_rows` rows from before each write."""

    def __init__(self, history_rows: int, row_shape: tuple[int, ...], fill_value: float) -> None:
        self._rows = np.full((4 * history_rows, *row_shape), fill_value, np.float32)
        self._history_rows = self._end = history_rows
        self.row_count = 0

    def write(self, rows: np.ndarray) -> None:
        if self._end + len(rows) > len(self._rows):
            self._rows[: self._history_rows] = self._rows[
                self._end - self._history_rows : self._end
            ]
            self._end = self._history_rows
        self._rows[self._end : self._end + len(rows)] = rows
        self._end += len(rows)
        self.row_count += len(rows)

    def read_before(self, position: int, count: int) -> np.ndarray:
        end = self._end - (self.row_count - position)
        return self._rows[end - count : end]


class FeatureStream:
    """Steps are numbered from 1: step n ends at sample n * STEP_SAMPLES."""

    def __init__(self) -> None:
        self._steps = 0
        self._samples = SlidingBuffer(HISTORY_STEPS * STEP_SAMPLES, (), 0.0)
        self._log_mel = SlidingBuffer(HISTORY_STEPS * STEP_FRAMES, (MEL_BANDS,), SILENT_LOG_MEL)

    def push(self, block: np.ndarray) -> Iterator[tuple[int, Features]]:
        """Yield batches of finished steps, each with the number of its first.

        Floats are ±1 at full scale, and signed integers are PCM.
        """
        buffer = self._samples
        for start in range(0, len(block), BATCH_SAMPLES):
            samples = convert_to_float(block[start : start + BATCH_SAMPLES])
            if not buffer.row_count:
                buffer.read_before(0, LEAD_SAMPLES)[:] = create_lead_in(samples)
            buffer.write(samples)
            previous_steps, self._steps = self._steps, buffer.row_count // STEP_SAMPLES
            if new_samples := (self._steps - previous_steps) * STEP_SAMPLES:
                batch = buffer.read_before(self._steps * STEP_SAMPLES, LEAD_SAMPLES + new_samples)
                features = compute_step_features(batch)
                self._log_mel.write(features.log_mel.reshape(-1, MEL_BANDS))
                yield previous_steps + 1, features

    def get_log_mel(self, step: int, frames: int) -> np.ndarray:
        """The frames up to the end of `step`, which must be in the latest batch."""
        return self._log_mel.read_before(step * STEP_FRAMES, frames)

    def get_samples(self, step: int, count: int) -> np.ndarray:
        """Return at most `count` samples up to the end of `step`, none before the first."""
        return self.get_padded_samples(step, min(count, step * STEP_SAMPLES))

    def get_padded_samples(self, step: int, count: int) -> np.ndarray:
        """Return `count` samples up to the end of `step`, with the lead-in before the first."""
        return self._samples.read_before(step * STEP_SAMPLES, count)


def convert_to_float(block: np.ndarray) -> np.ndarray:
    if block.dtype.kind == "f":
        return block
    # Python's own integers become int64, which no PCM uses: read them as 16-bit.
    bits = 16 if block.itemsize == 8 else 8 * block.itemsize
    return block * np.float32(2.0 ** (1 - bits))
