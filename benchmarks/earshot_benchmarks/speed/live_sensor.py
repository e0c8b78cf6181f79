"""Runs real `listen` processes, and reads their CPU time and memory while they run."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import numpy as np

from earshot.cli.bench.startup import read_peak_memory_mib
from earshot.errors import EarshotError
from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.harness.broker import Broker, Subscriber, wait_until
from earshot_benchmarks.harness.sensor_process import SensorProcess
from earshot_benchmarks.speed.context import Context
from earshot_benchmarks.speed.workloads import YAMNET_WINDOW_SAMPLES, load_yamnet, split_blocks

_YAMNET_PERIOD_S = YAMNET_WINDOW_SAMPLES / SAMPLE_RATE
_CPUCLOCK_SCHED = 2
# Until the counter has run, so that every network is loaded.
WARM_UP_S = 2


class PacedCosts(NamedTuple):
    """CPU seconds per second."""

    yamnet: float
    processes: np.ndarray  # a row for each process, a column for each of YAMNet's periods


@contextmanager
def run_sensor(
    context: Context, broker: Broker, *flags: str, **options: Any
) -> Iterator[SensorProcess]:
    directory = Path(mkdtemp(dir=context.scratch_directory))
    flags += (f"--mqtt={broker.url}", f"--models={context.bundle.directory}")
    with SensorProcess(directory, *flags, **options) as sensor:
        yield sensor
        if sensor.stop():
            raise EarshotError(f"listen failed: {sensor.log.strip()}")


def wait_until_receiving(hub: Subscriber, device_ids: Sequence[str]) -> None:
    def is_receiving(device_id: str) -> bool:
        states = [message.json for message in hub.get_messages(f"earshot/{device_id}/state")[-1:]]
        return any(s["level_dbfs"] is not None and not s["microphone_problem"] for s in states)

    wait_until(lambda: all(map(is_receiving, device_ids)), f"audio from {', '.join(device_ids)}")


def require_healthy(hub: Subscriber, since_time: float) -> None:
    """Raise if a source lost audio or shed load, since it would then use too little CPU."""
    for message in hub.get_messages("earshot/+/state"):
        errors = {key: message.json[key] for key in ("microphone_problem", "fault", "dropped_s")}
        if message.arrived_s > since_time and any(errors.values()):
            raise EarshotError(f"the measurement is invalid: {message.topic} reported {errors}")


def list_process_tree(pid: int) -> list[int]:
    """Return `pid` followed by its descendants."""
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(each for child in children.split() for each in list_process_tree(int(child)))]


def read_cpu_s(pid: int) -> float:
    """Read the clock that clock_getcpuclockid(3) returns; /proc counts only 10 ms ticks."""
    return time.clock_gettime(~pid << 3 | _CPUCLOCK_SCHED)


def read_peaks_mib(sensor: SensorProcess) -> list[float]:
    return [read_peak_memory_mib(pid) for pid in list_process_tree(sensor.process.pid)]


def measure_paced(context: Context, pids: Sequence[int], samples: np.ndarray) -> PacedCosts:
    """Run YAMNet on `samples` in real time, and read each process's CPU time after each window."""
    classify_window = load_yamnet(context.yamnet_path)
    windows = split_blocks(samples, YAMNET_WINDOW_SAMPLES)
    classify_window(windows[0])
    start_time, yamnet_cpu_s = time.monotonic(), 0.0
    readings = [list(map(read_cpu_s, pids))]
    for index, window in enumerate(windows, 1):
        start_cpu_s = time.thread_time()
        classify_window(window)
        time.sleep(max(start_time + index * _YAMNET_PERIOD_S - time.monotonic(), 0))
        yamnet_cpu_s += time.thread_time() - start_cpu_s
        readings.append(list(map(read_cpu_s, pids)))
    return PacedCosts(
        yamnet_cpu_s / len(windows) / _YAMNET_PERIOD_S,
        np.diff(readings, axis=0).T / _YAMNET_PERIOD_S,
    )
