"""Measures how well a bundle counts men and women, on speakers that it was not trained on."""

import argparse
import sys
from collections.abc import Sequence

from earshot.errors import run_command
from earshot.models.bundle import Bundle
from earshot_benchmarks.counting import tables
from earshot_benchmarks.harness.report import (
    add_bundle_arguments,
    create_parser,
    parse_positive_int,
    write_report,
)
from earshot_training.corpus.split import Split

SECTIONS = {
    "conversation": tables.report_conversation,
    "mixtures": tables.report_mixtures,
    "nobody": tables.report_nobody,
    "gain": tables.report_gain,
    "clean": tables.report_clean,
    "others": tables.report_other_voices,
    "hub": tables.report_hub,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = create_parser("earshot_benchmarks.counting", __doc__)
    add_bundle_arguments(parser)
    parser.add_argument(
        "--rounds", type=parse_positive_int, default=10, help="mixtures of each pair"
    )
    parser.add_argument("--only", nargs="+", choices=SECTIONS, help="the sections to run")
    args = parser.parse_args(argv)
    return run_command(lambda: _run_sections(args))


def _run_sections(args: argparse.Namespace) -> int:
    bundle, split = Bundle(args.models), Split.open(args.corpus, args.split)
    directory = args.output_directory
    benchmark = tables.CountingBenchmark(bundle, args.corpus, split, args.rounds, directory)
    directory.mkdir(parents=True, exist_ok=True)
    for section in args.only or SECTIONS:
        metadata = {"bundle": bundle.manifest.id}
        write_report(directory, f"counting-{section}", SECTIONS[section](benchmark), metadata)
    return 0


if __name__ == "__main__":
    sys.exit(main())
