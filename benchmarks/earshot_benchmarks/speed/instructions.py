"""Instructions per second of audio on an emulated Cortex-A53, with a Pi's libraries."""

import json
from pathlib import Path

import numpy as np

from earshot_benchmarks.harness.report import Cell, Figure, Table
from earshot_benchmarks.speed import workloads
from earshot_benchmarks.speed.context import Context
from earshot_benchmarks.speed.cpu import RATIO_HEADING
from earshot_deploy import tools
from earshot_deploy.arm.cortex_a53 import build_python_command

_DURATION_S = 40
# A Zero 2 W runs at 1 GHz. One to two cycles an instruction is an assumption, not a measurement.
_ZERO_2_HZ, _CYCLES_PER_INSTRUCTION = 1e9, (1, 2)
_LABELS = {"yamnet": "YAMNet", "mean": "100 ms blocks, mean second", "worst": "Worst second"}


def count_instructions(context: Context, qemu: Path) -> Table:
    plugin_path, samples_path, count_path = (
        context.scratch_directory / name for name in ("instructions.so", "samples.npy", "count")
    )
    tools.run("cc", "-O2", "-shared", "-fPIC", Path(__file__).with_suffix(".c"), "-o", plugin_path)
    np.save(samples_path, context.build_mixed_audio(_DURATION_S))
    output = tools.run(
        *build_python_command(qemu, ["-plugin", str(plugin_path)]),
        *("-P", workloads.__file__, context.yamnet_path, context.bundle.directory, samples_path),
        env={"INSTRUCTION_COUNT": str(count_path)},
    )
    counts = json.loads(output)
    rows: list[list[Cell]] = [
        [
            label,
            Figure(counts[key] / 1e6, "{:.1f}"),
            Figure(counts[key] / counts["yamnet"], "{:.2f}"),
            " to ".join(f"{counts[key] * n / _ZERO_2_HZ:.0%}" for n in _CYCLES_PER_INSTRUCTION),
        ]
        for key, label in _LABELS.items()
    ]
    header = ["Work", "Million instructions", RATIO_HEADING, "Of a Zero 2 W core, estimated"]
    return Table(f"Emulated Cortex-A53, per second of {_DURATION_S} s of audio:", header, rows)
