"""Times `earshot analyze` beside YAMNet, and measures peak memory. It needs an idle machine."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from earshot.cli.bench.hardware import describe_hardware
from earshot.errors import run_command
from earshot.models.bundle import Bundle
from earshot.native_logging import suppress_native_logging
from earshot_benchmarks.baselines.yamnet import Yamnet
from earshot_benchmarks.files import yamnet_command
from earshot_benchmarks.files.inputs import write_inputs
from earshot_benchmarks.harness.report import Cell, Figure, Table, parse_positive_int, write_report
from earshot_benchmarks.speed.meter import Usage, measure_command

# No further round of a workload starts once its rounds have taken this long.
_WORKLOAD_BUDGET_S = 30
_HEADER = [
    "Input",
    "Rounds",
    "Wall s",
    "YAMNet's wall s",
    "CPU s",
    "YAMNet's CPU s",
    "Peak MiB",
    "YAMNet's peak MiB",
]
_TITLE = "Whole commands, with start-up and decoding. Medians; memory is the largest process's:"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m earshot_benchmarks.files", description=__doc__)
    add = parser.add_argument
    add("yamnet", type=Path, help="yamnet.tflite")
    add("out", type=Path, help="the directory for files.md and files.json")
    add("--models", type=Path, help="a model bundle (default: the shipped one)")
    add("--files", type=parse_positive_int, default=1000, help="the number of short files")
    add("--video-minutes", type=parse_positive_int, default=600, help="the long video's duration")
    add("--rounds", type=parse_positive_int, default=7, help="the maximum for each input")
    args = parser.parse_args(argv)
    return run_command(lambda: _run_benchmark(args))


def _run_benchmark(args: argparse.Namespace) -> int:
    with suppress_native_logging():
        Yamnet(args.yamnet)  # verifies the checksum
    bundle = Bundle(args.models)
    args.out.mkdir(parents=True, exist_ok=True)
    commands: list[list[object]] = [
        ["-m", "earshot", "analyze", "--json", f"--models={bundle.directory}"],
        ["-m", yamnet_command.__name__, args.yamnet],
    ]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as directory:
        inputs = write_inputs(Path(directory), args.files, args.video_minutes)
        for command in commands:  # compiles the modules, and fills the page cache
            measure_command([*command, *next(iter(inputs.values()))])
        rows = [
            [label, *_measure_workload([[*command, *paths] for command in commands], args.rounds)]
            for label, paths in inputs.items()
        ]
    metadata = {
        "bundle": bundle.manifest.id,
        "hardware": describe_hardware(),
        "cores": os.process_cpu_count(),
    }
    write_report(args.out, "files", [Table(_TITLE, _HEADER, rows)], metadata)
    return 0


def _measure_workload(commands: list[list[object]], max_rounds: int) -> list[Cell]:
    """Alternate the commands, so that a change in the machine's load affects each alike."""
    rounds: list[list[Usage]] = []
    elapsed_s = 0.0
    while len(rounds) < max_rounds and elapsed_s < _WORKLOAD_BUDGET_S:
        rounds.append([measure_command(command) for command in commands])
        elapsed_s += sum(usage.wall_s for usage in rounds[-1])
    wall_s, cpu_s, peak_mib = np.median(rounds, axis=0).T
    return [
        len(rounds),
        *(Figure(time_s, "{:.2f}") for time_s in (*wall_s, *cpu_s)),
        *(Figure(memory_mib, "{:.0f}") for memory_mib in peak_mib),
    ]


if __name__ == "__main__":
    sys.exit(main())
