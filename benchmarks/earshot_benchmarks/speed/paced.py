"""CPU time and memory of `listen` on a pipe and on a microphone, beside YAMNet, in real time."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from earshot.cli.bench.startup import read_peak_memory_mib
from earshot.sample_grid import STEP_SAMPLES, STEPS_PER_SECOND
from earshot_benchmarks.harness.broker import Broker
from earshot_benchmarks.harness.report import Cell, Figure, Table
from earshot_benchmarks.harness.sensor_process import SensorProcess
from earshot_benchmarks.harness.virtual_microphone import VirtualMicrophone
from earshot_benchmarks.speed import live_sensor
from earshot_benchmarks.speed.context import Context
from earshot_benchmarks.speed.cpu import RATIO_HEADING, build_cost_cells
from earshot_benchmarks.speed.workloads import split_blocks

_PROCESSES_OF_ROW = {
    "`listen`, 16 kHz pipe": slice(0, 1),
    "`listen`, 48 kHz stereo microphone": slice(1, None),
    "Of that, capture via PulseAudio": slice(2, None),
}


def measure_listen(context: Context, duration_s: int) -> Table:
    samples = context.build_mixed_audio(duration_s)
    with ExitStack() as stack:
        broker = stack.enter_context(Broker())
        hub = stack.enter_context(broker.subscribe("earshot/#"))
        microphone = stack.enter_context(VirtualMicrophone())
        microphone.hiss()
        sensors = [
            stack.enter_context(live_sensor.run_sensor(context, broker, "--id=pipe")),
            stack.enter_context(
                live_sensor.run_sensor(
                    context, broker, "--id=microphone", sound=None, env=microphone.env
                )
            ),
        ]
        sensors[0].wait_for_log("listening to")
        stack.enter_context(_write_in_real_time(sensors[0], samples))
        live_sensor.wait_until_receiving(hub, ["pipe", "microphone"])
        time.sleep(live_sensor.WARM_UP_S)
        microphone.play(context.write_wav("played.wav", samples))
        start_time = time.monotonic()
        pids = [sensors[0].process.pid, *live_sensor.list_process_tree(sensors[1].process.pid)]
        costs = live_sensor.measure_paced(context, pids, samples)
        live_sensor.require_healthy(hub, start_time)
        peaks_mib = np.array([read_peak_memory_mib(pid) for pid in pids])
    rows: list[list[Cell]] = [["YAMNet", *build_cost_cells(costs.yamnet, costs.yamnet), "", ""]]
    for label, processes in _PROCESSES_OF_ROW.items():
        costs_s = costs.processes[processes].sum(axis=0)
        _, worst_ratio = build_cost_cells(costs_s.max(), costs.yamnet)
        mean_cells = build_cost_cells(costs_s.mean(), costs.yamnet)
        rows.append([label, *mean_cells, worst_ratio, Figure(peaks_mib[processes].sum(), "{:.0f}")])
    header = ["Work", "CPU ms per second", RATIO_HEADING, "Worst second, ×", "Peak MiB"]
    return Table(f"In real time for {duration_s} s, with a broker:", header, rows)


@contextmanager
def _write_in_real_time(sensor: SensorProcess, samples: np.ndarray) -> Iterator[None]:
    """Write `samples` repeatedly, a block every 100 ms."""
    stop_event = threading.Event()

    def write_blocks() -> None:
        start_time = time.monotonic()
        for index, block in enumerate(itertools.cycle(split_blocks(samples, STEP_SAMPLES))):
            if stop_event.wait(start_time + index / STEPS_PER_SECOND - time.monotonic()):
                return
            sensor.write_audio(block)

    writer = threading.Thread(target=write_blocks)
    writer.start()
    try:
        yield
    finally:
        stop_event.set()
        writer.join()
