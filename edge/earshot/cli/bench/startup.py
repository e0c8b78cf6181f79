"""The start-up time and peak memory of a real `earshot listen` process."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earshot.config.schema import Detection
from earshot.errors import EarshotError


class Startup(NamedTuple):
    duration_s: float
    peak_mib: float


def measure_startup(settings: Detection, samples: np.ndarray) -> Startup:
    """Pipe `samples` to a `listen` with no config, which affects no running sensor and no hub."""
    command = [sys.executable, "-P", "-m", "earshot", "listen", "--input=-"]
    command += [f"--config={os.devnull}", f"--method={settings.method}"]
    command += [f"--models={settings.models}"] if settings.models else []
    with tempfile.TemporaryDirectory() as state_directory:
        start_time = time.perf_counter()
        with subprocess.Popen(
            [*command, f"--state-dir={state_directory}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as sensor:
            assert sensor.stdin and sensor.stderr
            last_line = ""
            while b"listening to" not in (line := sensor.stderr.readline()):
                if not line:
                    raise EarshotError(f"listen did not start: {last_line}")
                last_line = line.decode(errors="replace").strip()
            duration_s = time.perf_counter() - start_time
            sensor.stdin.write((samples * 2**15).astype("<i2").tobytes())
            sensor.stdin.flush()
            peak_mib = read_peak_memory_mib(sensor.pid)
            sensor.communicate()
    return Startup(duration_s, peak_mib)


def read_peak_memory_mib(pid: int) -> float:
    """Read a running process's peak. The value from `wait4` includes its parent's peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
