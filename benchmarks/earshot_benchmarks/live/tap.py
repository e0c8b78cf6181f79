"""A second recorder on the virtual microphone, which timestamps each read."""

import os
import subprocess
import threading
import time
from typing import Self

import numpy as np
import soxr

from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.harness.virtual_microphone import VirtualMicrophone

RATE = 48_000
_BYTES_PER_SECOND = 4 * RATE


class Tap:
    def __init__(self, microphone: VirtualMicrophone) -> None:
        command = ["parec", "-d", "room.monitor", "--latency-msec=5", "--format=float32le"]
        command += [f"--rate={RATE}", "--channels=1"]
        self._process = subprocess.Popen(
            command, stdout=subprocess.PIPE, env={**os.environ, **microphone.env}, bufsize=0
        )
        self._pcm = bytearray()
        self._reads: list[tuple[float, float]] = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def seconds(self) -> float:
        return len(self._pcm) / _BYTES_PER_SECOND

    def get_reads(self) -> np.ndarray:
        """A row for each read: its time.monotonic(), and the seconds read so far."""
        return np.array(self._reads)

    def get_samples(self) -> np.ndarray:
        recorded = np.frombuffer(self._pcm, "<f4", len(self._pcm) // 4)
        return soxr.resample(recorded, RATE, SAMPLE_RATE)

    def _read(self) -> None:
        assert self._process.stdout
        while chunk := self._process.stdout.read(1 << 16):
            now_s = time.monotonic()
            self._pcm += chunk
            self._reads.append((now_s, self.seconds))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._reader.join()
        self._process.communicate()
