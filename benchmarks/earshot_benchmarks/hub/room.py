"""Endless generated audio in real time, for a sensor's standard input or as an HTTP stream."""

import queue
import struct
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress

import numpy as np

from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.demo.sounds import noise
from earshot_benchmarks.harness.sensor_process import encode_pcm
from earshot_benchmarks.hub.http_server import QuietHandler, serve_http

_BLOCK_SAMPLES = SAMPLE_RATE // 10
# 16-bit mono PCM of unknown length.
_WAV_HEADER = struct.pack(
    "<4si8sIHHIIHH4si",
    *(b"RIFF", -1, b"WAVEfmt ", 16, 1, 1, SAMPLE_RATE, 2 * SAMPLE_RATE, 2, 16, b"data", -1),
)


class Room:
    def __init__(self) -> None:
        self.background = noise(1)
        self._sounds: queue.SimpleQueue[np.ndarray] = queue.SimpleQueue()

    def play(self, sound: np.ndarray) -> None:
        self._sounds.put(sound)

    def generate_pcm(self) -> Iterator[bytes]:
        due_time = time.monotonic()
        while True:
            sound = self.background if self._sounds.empty() else self._sounds.get()
            for start in range(0, len(sound), _BLOCK_SAMPLES):
                block = sound[start : start + _BLOCK_SAMPLES]
                due_time += len(block) / SAMPLE_RATE
                time.sleep(max(0, due_time - time.monotonic()))
                yield encode_pcm(block)

    def serve_stream(self) -> AbstractContextManager[str]:
        room = self

        class StreamHandler(QuietHandler):
            def do_GET(self) -> None:
                self.send_response(200)
                self.send_header("Content-Type", "audio/wav")
                self.end_headers()
                with suppress(ConnectionError):
                    self.wfile.write(_WAV_HEADER)
                    self.wfile.writelines(room.generate_pcm())

        return serve_http(StreamHandler)
