"""Standard input or a named pipe: raw 16 kHz mono s16le, or audio with a header such as WAV."""

import os
import select
import time
from collections.abc import Iterator
from contextlib import closing
from types import SimpleNamespace
from typing import IO, cast

import numpy as np

from earshot.audio.samples import Chunk, check_channel, scale_to_float
from earshot.audio.segments import ByteReader, has_header
from earshot.audio.threaded_source import ThreadedSource
from earshot.errors import EarshotError
from earshot.formatting import escape_unprintable
from earshot.sample_grid import SAMPLE_RATE, STEP_SAMPLES

_POLL_INTERVAL_S = 0.2
_MIN_LIVE_S = 2.0
# Raw 48 kHz stereo of 32 bits is 12 times the expected data rate. A decoded file is far faster.
_MAX_LIVE_RATIO = 16


class PipeSource(ThreadedSource):
    """A fast writer waits for the reader, so nothing is dropped."""

    is_live = False
    _drops_audio = False
    _rate_advice = ": raw input must be 16 kHz mono s16le, and any other needs a WAV header"

    def __init__(self, pipe: int | str, channel: int | None = None) -> None:
        """`pipe` is the descriptor of standard input, or a path."""
        super().__init__("standard input" if isinstance(pipe, int) else escape_unprintable(pipe))
        # O_NONBLOCK, because opening a named pipe would wait for its writer.
        flags = os.O_RDONLY | os.O_NONBLOCK
        self._descriptor = os.dup(pipe) if isinstance(pipe, int) else os.open(pipe, flags)
        self._channel = channel
        self._first_read_time: float | None = None
        self._received_s = self._waited_s = 0.0
        self._first_attempt_done.set()
        self._start()

    def _run(self) -> None:
        try:
            for chunk in self._read_chunks():
                self._received_s += len(chunk.frames) / chunk.rate
                self._push(chunk)
                if self._closed.is_set():
                    break
        except OSError as error:
            self._finish(EarshotError(f"{self.name} cannot be read ({error.strerror})"))
        except Exception as error:  # raised again by `read`
            self._finish(error)
        else:
            self._finish(EOFError())
        finally:
            os.close(self._descriptor)

    def _read_chunks(self) -> Iterator[Chunk]:
        reader = ByteReader(cast(IO[bytes], SimpleNamespace(read=self._read_bytes)))
        if has_header(reader):
            from earshot.audio.decoder import Decoder  # imports PyAV

            with closing(Decoder(reader, self.name, self._channel, is_live=True)) as decoder:
                yield from decoder.read_chunks()
                decoder.check_complete()
            return
        check_channel(self._channel, 1, f"raw audio on {self.name}")
        while len(data := reader.read(2 * STEP_SAMPLES)) > 1:
            samples = np.frombuffer(data, "<i2", len(data) // 2)
            yield Chunk(scale_to_float(samples[:, None]), SAMPLE_RATE)

    def _read_bytes(self, size: int) -> bytes:
        start_time = time.monotonic()
        while not select.select([self._descriptor], [], [], _POLL_INTERVAL_S)[0]:
            if self._closed.is_set():
                return b""
        now = time.monotonic()
        if self._first_read_time is None:
            self._first_read_time = now
        else:
            self._waited_s += now - start_time
        # A recorder makes the reader wait; a file does not.
        elapsed_s = now - self._first_read_time
        is_paced = self._waited_s > max(elapsed_s / 2, _MIN_LIVE_S)
        if is_paced and self._received_s < _MAX_LIVE_RATIO * elapsed_s:
            self.is_live = True
        return os.read(self._descriptor, size)
