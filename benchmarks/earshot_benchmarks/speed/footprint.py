"""Start-up time and memory of `listen`, with a microphone and a broker."""

import time

import numpy as np

from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.harness.broker import Broker
from earshot_benchmarks.harness.report import Figure, Table, tabulate_figures
from earshot_benchmarks.harness.virtual_microphone import VirtualMicrophone
from earshot_benchmarks.speed.context import Context
from earshot_benchmarks.speed.live_sensor import read_peaks_mib, run_sensor

_PLAYED_S = 4


def measure_footprint(context: Context, round_count: int) -> Table:
    screams_path = context.write_wav("screams.wav", context.screams[: _PLAYED_S * SAMPLE_RATE])
    start_times_s = []
    with Broker() as broker, VirtualMicrophone() as microphone:
        microphone.hiss()
        for round_index in range(round_count):
            start_time = time.monotonic()
            with run_sensor(context, broker, "--id=a", sound=None, env=microphone.env) as sensor:
                sensor.wait_for_log("listening to")
                start_times_s.append(time.monotonic() - start_time)
                if round_index == 0:
                    microphone.play(screams_path).wait()
                    sensor_mib, *capture_mib = read_peaks_mib(sensor)
    figures = {
        "Start-up, median": Figure(np.median(start_times_s), "{:.2f} s"),
        "Peak resident, sensor process": Figure(sensor_mib, "{:.1f} MiB"),
        "Peak resident, capture process": Figure(sum(capture_mib), "{:.1f} MiB"),
        "Their sum": Figure(sensor_mib + sum(capture_mib), "{:.1f} MiB"),
    }
    return tabulate_figures("`listen`, with a microphone and a broker:", figures)
