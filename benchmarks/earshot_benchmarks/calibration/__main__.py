"""Mark every false alarm; count them again from another place and quieter, and count misses."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from earshot.errors import run_command
from earshot.models.bundle import Bundle
from earshot_benchmarks.calibration.takes import Home
from earshot_benchmarks.calibration.trials import (
    SENSITIVITIES,
    Trial,
    find_hard_negatives,
    run_trials,
)
from earshot_benchmarks.harness.intervals import bootstrap_proportion
from earshot_benchmarks.harness.report import (
    Cell,
    Figure,
    Table,
    add_bundle_arguments,
    compute_mean,
    create_parser,
    parse_positive_int,
    write_report,
)
from earshot_training.corpus.split import Split
from earshot_training.recipe import load_recipe

_HEADER = (
    "Sound",
    "Marked",
    "Refused",
    "Repeats that alert, before → after",
    "Left",
    "Misses at 20 dB, points more",
    "In the worst home",
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = create_parser("earshot_benchmarks.calibration", __doc__)
    add_bundle_arguments(parser)
    parser.add_argument("--seeds", type=parse_positive_int, default=8, help="simulated homes")
    parser.add_argument("--taught-with", type=Path, help="the bundle from before an upgrade")
    args = parser.parse_args(argv)
    return run_command(lambda: _run_benchmark(args))


def _run_benchmark(args: argparse.Namespace) -> int:
    bundle, teaching_bundle = Bundle(args.models), Bundle(args.taught_with or args.models)
    split, sounds = Split.open(args.corpus, args.split), load_recipe().sounds
    hard_negatives = find_hard_negatives(Home(split, sounds, 0), teaching_bundle)
    trials = [
        trial
        for seed in tqdm(range(args.seeds), "homes", disable=None)
        for trial in run_trials(Home(split, sounds, seed), bundle, teaching_bundle, hard_negatives)
    ]
    tables = []
    for sensitivity in SENSITIVITIES:
        selected = [trial for trial in trials if trial.sensitivity == sensitivity]
        rows = [
            [name, *summarize_trials([trial for trial in selected if trial.sound_name == name])]
            for name in hard_negatives
        ]
        tables.append(Table(f"Sensitivity {sensitivity}", _HEADER, rows))
    metadata = {"bundle": bundle.manifest.id, "taught_with": teaching_bundle.manifest.id}
    metadata |= {"split": args.split, "seeds": args.seeds}
    write_report(args.output_directory, "calibration", tables, metadata)
    return 0


def summarize_trials(trials: Sequence[Trial]) -> list[Cell]:
    repeats = [outcome for trial in trials for outcome in trial.repeats]
    alerting = [outcome for outcome in repeats if outcome.before]
    remaining = np.array([outcome.after for outcome in alerting], bool)
    rises = [
        100 * compute_mean(each.before and not each.after for each in trial.true_sounds)
        for trial in trials
        if trial.repeats
    ]
    return [
        len(repeats),
        sum(trial.refused_count for trial in trials),
        f"{len(alerting)} → {remaining.sum()}",
        bootstrap_proportion(remaining, [outcome.group for outcome in alerting]),
        Figure(compute_mean(rises), "{:.1f}"),
        Figure(max(rises, default=np.nan), "{:.1f}"),
    ]


if __name__ == "__main__":
    sys.exit(main())
