"""Files, file objects and arrays as blocks of 16 kHz mono float32."""

import os
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from os import PathLike
from typing import IO, Self

import numpy as np
from numpy.typing import ArrayLike

from earshot.audio.resampling import check_sample_rate
from earshot.audio.samples import (
    MAX_CHANNELS,
    Chunk,
    convert_chunks,
    get_chunk_length,
    is_in_range,
    scale_to_float,
    select_channel,
)
from earshot.audio.segments import ByteReader
from earshot.audio.source import AudioSource
from earshot.errors import EarshotError
from earshot.formatting import escape_unprintable
from earshot.sample_grid import SAMPLE_RATE, STEP_SAMPLES

type AudioFile = str | PathLike[str] | IO[bytes]


class Recording:
    """An open file. `channel` counts from 1; by default all channels are mixed.

    A file object is read from its current position, and is left open.
    """

    def __init__(self, file: AudioFile, channel: int | None = None) -> None:
        from earshot.audio.decoder import Decoder  # imports PyAV

        path = file if isinstance(file, str | PathLike) else getattr(file, "name", None)
        self.path = os.fspath(path) if isinstance(path, str | PathLike) else "<file object>"
        self.name = escape_unprintable(self.path)
        self._size = 0
        with ExitStack() as stack, self._convert_os_error():
            if isinstance(file, str | PathLike):
                file = stack.enter_context(open(file, "rb", 0))  # noqa: PTH123
                self._size = os.fstat(file.fileno()).st_size
            self._file = file
            if not isinstance(file.read(0), bytes):
                raise EarshotError(f"{self.name} must be opened in binary mode")
            reader = ByteReader(file)
            if not reader.peek(1):
                raise EarshotError(f"{self.name} is empty")
            self._decoder = stack.enter_context(closing(Decoder(reader, self.name, channel)))
            self._stack = stack.pop_all()

    @property
    def duration_s(self) -> float | None:
        """The header's duration, which may be stale. None for WAV, MP3, AAC and Ogg."""
        return self._decoder.stated_duration_s

    @property
    def progress(self) -> float:
        """The share of the file's bytes that has been read; 0 for a pipe or a file object."""
        return min(self._file.tell() / self._size, 1.0) if self._size else 0.0

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield non-empty blocks. A damaged file yields all that it can, and then raises."""
        with self._convert_os_error():
            yield from convert_chunks(self._decoder.read_chunks())
        self._decoder.check_complete()

    @contextmanager
    def _convert_os_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise EarshotError(f"{self.name} cannot be read ({error.strerror or error})") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


def read_blocks(file: AudioFile, channel: int | None = None) -> Generator[np.ndarray]:
    """Open `file` and yield its `Recording.blocks`."""
    with Recording(file, channel) as recording:
        yield from recording.blocks()


def read_array(
    samples: ArrayLike, sample_rate: int, channel: int | None = None
) -> Iterator[np.ndarray]:
    """Yield the blocks of (frames,) or (frames, channels) floats or integer PCM."""
    rate, frames = check_sample_rate(sample_rate), np.asarray(samples)
    if frames.ndim not in (1, 2) or frames.dtype.kind not in "fiu":
        raise EarshotError(
            "samples must be floats or integers of shape (frames,) or (frames, channels), "
            f"not {frames.dtype} of shape {frames.shape}"
        )
    if not frames.size:
        raise EarshotError("samples is empty")
    frames = frames.reshape(len(frames), -1)
    if frames.shape[1] > MAX_CHANNELS:
        raise EarshotError(
            f"samples must have shape (frames, channels) with at most {MAX_CHANNELS} channels, "
            f"not {frames.shape}"
        )
    frames = select_channel(frames, channel, "samples")
    if not is_in_range(frames):
        raise EarshotError(
            "samples must be finite with magnitude at most 2**31; "
            f"got min={frames.min()}, max={frames.max()}"
        )
    length = get_chunk_length(rate, frames.shape[1])
    yield from convert_chunks(
        Chunk(scale_to_float(frames[start : start + length]), rate)
        for start in range(0, len(frames), length)
    )


class FileSource(AudioSource):
    """Plays a file in real time, from the first read. A slow reader loses nothing."""

    is_live = False

    def __init__(self, path: str | PathLike[str], channel: int | None = None) -> None:
        self.name = escape_unprintable(os.fspath(path))
        self._blocks = read_blocks(path, channel)
        first_block = next(self._blocks)  # so that an unusable file is refused at once
        self._steps = (
            block[start : start + STEP_SAMPLES]
            for block in chain([first_block], self._blocks)
            for start in range(0, len(block), STEP_SAMPLES)
        )
        self._next_step: np.ndarray | None = None
        self._last_due_time: float | None = None

    def read(self, timeout_s: float) -> np.ndarray | None:
        if self._next_step is None:
            self._next_step = next(self._steps, None)
        if self._next_step is None:
            raise EOFError
        now = time.monotonic()
        if self._last_due_time is None:
            self._last_due_time = now
        due_time = self._last_due_time + len(self._next_step) / SAMPLE_RATE
        time.sleep(min(max(due_time - now, 0), timeout_s))
        if due_time - now > timeout_s:
            return None
        step, self._next_step, self._last_due_time = self._next_step, None, due_time
        return step

    @property
    def backlog_s(self) -> float:
        if self._last_due_time is None:
            return 0.0
        return max(time.monotonic() - self._last_due_time, 0)

    def close(self) -> None:
        self._blocks.close()
