"""CPU time per second of audio when the audio is processed as fast as possible."""

import time
from collections.abc import Sequence

import numpy as np

from earshot.pipeline import Pipeline
from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.harness.report import Cell, Figure, Table
from earshot_benchmarks.speed.context import Context
from earshot_benchmarks.speed.meter import measure_command
from earshot_benchmarks.speed.workloads import measure_pipeline, measure_yamnet

RATIO_HEADING = "× YAMNet"
_WORST_SECOND_AUDIO_S = 240


def build_cost_cells(cost_s: float, yamnet_cost_s: float) -> list[Cell]:
    return [Figure(1000 * cost_s, "{:.2f}"), Figure(cost_s / yamnet_cost_s, "{:.2f}")]


def find_worst_second(rounds: Sequence[np.ndarray]) -> float:
    """Return the maximum over the seconds of audio, of each one's median cost over the rounds."""
    return float(np.median(rounds, axis=0).max())


def measure_cpu(context: Context, round_count: int) -> Table:
    samples, mixed = context.everyday, context.build_mixed_audio(_WORST_SECOND_AUDIO_S)
    duration_s = len(samples) // SAMPLE_RATE
    long_path = context.write_wav("long.wav", samples)
    short_path = context.write_wav("short.wav", samples[:SAMPLE_RATE])

    def measure_analyze(*flags: str) -> float:
        long_s, short_s = (
            measure_command(context.build_analyze_arguments(*flags, path)).cpu_s
            for path in (long_path, short_path)
        )
        return (long_s - short_s) / (duration_s - 1)

    yamnet_s, analyze_s, screams_s, live_s = [], [], [], []
    for _ in range(round_count):
        yamnet_s.append(measure_yamnet(context.yamnet_path, samples, time.process_time))
        analyze_s.append(measure_analyze())
        screams_s.append(measure_analyze("--only=screams"))
        live_s.append(measure_pipeline(Pipeline(context.bundle), mixed, time.process_time))
    costs_s = {
        "YAMNet": np.median(yamnet_s),
        "`analyze`, less start-up": np.median(analyze_s),
        "`analyze --only screams`": np.median(screams_s),
        "100 ms blocks, mean second": np.median(np.mean(live_s, axis=1)),
        "100 ms blocks, worst second": find_worst_second(live_s),
    }
    rows = [
        [name, *build_cost_cells(float(cost_s), float(costs_s["YAMNet"]))]
        for name, cost_s in costs_s.items()
    ]
    title = f"At full speed, median of {round_count} rounds:"
    return Table(title, ["Work", "CPU ms per second", RATIO_HEADING], rows)
