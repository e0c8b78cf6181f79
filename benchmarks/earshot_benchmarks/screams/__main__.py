"""Measures the detection of each named sound: misses, delay and false alarms, beside YAMNet."""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from earshot.errors import UsageError, run_command
from earshot.events import SCREAM
from earshot.models.bundle import Bundle
from earshot_benchmarks.baselines.yamnet import Yamnet
from earshot_benchmarks.harness.report import (
    Table,
    add_bundle_arguments,
    create_parser,
    parse_positive_int,
    write_report,
)
from earshot_benchmarks.screams import comparison, defaults, robustness
from earshot_benchmarks.screams.ablation import report_ablation
from earshot_benchmarks.screams.benchmark import Benchmark
from earshot_benchmarks.screams.enhancement import report_enhancer
from earshot_benchmarks.screams.paper_experiment import report_paper
from earshot_benchmarks.screams.signals import report_signals
from earshot_training.corpus.preparation import OTHER_KINDS
from earshot_training.corpus.split import Split
from earshot_training.recipe import load_recipe

SECTIONS: dict[str, Callable[[Benchmark], list[Table]]] = {
    "defaults": defaults.report_defaults,
    "comparison": comparison.report_comparison,
    "causes": defaults.report_causes,
    "sensitivity": defaults.report_sensitivity,
    "confidence": defaults.report_confidence,
    "camera": comparison.report_camera,
    "long-hours": robustness.report_long_hours,
    "deaf-spells": robustness.report_deaf_spells,
    "gain": robustness.report_gain,
    "signals": report_signals,
    "enhancer": report_enhancer,
    "paper": report_paper,
    "ablation": report_ablation,
}
# The ablation informs a choice of model, so it runs on the test split only when it is named.
_DEFAULT_SECTIONS = {"val": list(SECTIONS), "test": [s for s in SECTIONS if s != "ablation"]}


def main(argv: Sequence[str] | None = None) -> int:
    parser = create_parser("earshot_benchmarks.screams", __doc__)
    add_bundle_arguments(parser)
    parser.add_argument("--seeds", type=parse_positive_int, default=2, help="scene seeds")
    parser.add_argument("--peer", type=Path, metavar="YAMNET", help="yamnet.tflite")
    parser.add_argument("--recipe", default="shipped", help="defines the sounds' labels")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, help="the sections to run")
    args = parser.parse_args(argv)
    return run_command(lambda: _run_sections(args))


def _run_sections(args: argparse.Namespace) -> int:
    benchmark = Benchmark(
        yamnet=Yamnet(args.peer) if args.peer else None,
        bundle=Bundle(args.models),
        corpus=args.corpus,
        split=Split.open(args.corpus, args.split),
        sounds=load_recipe(args.recipe).sounds,
        seed_count=args.seeds,
        output_directory=args.output_directory,
    )
    if SCREAM not in benchmark.measured_sounds or not benchmark.split.of_kind(*OTHER_KINDS):
        raise UsageError(f"the {args.split} split needs both screams and other sounds")
    args.output_directory.mkdir(parents=True, exist_ok=True)
    for section in args.only or _DEFAULT_SECTIONS[args.split]:
        start_time = time.process_time()
        tables = SECTIONS[section](benchmark)
        cpu_s = round(time.process_time() - start_time)
        metadata = {"bundle": benchmark.bundle.manifest.id, "cpu_s": cpu_s}
        write_report(args.output_directory, f"screams-{section}", tables, metadata)
    return 0


if __name__ == "__main__":
    sys.exit(main())
