"""Plays real screams into a virtual microphone, and times their alerts at a Mosquitto subscriber.
It runs in real time, about 7 s a scream, and its times need an idle machine."""

import argparse
import sys
from collections.abc import Sequence

from earshot.errors import run_command
from earshot.models.bundle import Bundle
from earshot_benchmarks.harness.report import (
    add_bundle_arguments,
    create_parser,
    parse_positive_int,
    write_report,
)
from earshot_benchmarks.live.tables import measure_alerts
from earshot_training.corpus.split import Split


def main(argv: Sequence[str] | None = None) -> int:
    parser = create_parser("earshot_benchmarks.live", __doc__)
    add_bundle_arguments(parser)
    parser.add_argument("--screams", type=parse_positive_int, default=55, help="at most this many")
    args = parser.parse_args(argv)
    return run_command(lambda: _run_benchmark(args))


def _run_benchmark(args: argparse.Namespace) -> int:
    bundle = Bundle(args.models)
    tables = measure_alerts(bundle, Split.open(args.corpus, args.split), args.screams)
    write_report(
        args.output_directory, "live", tables, {"bundle": bundle.manifest.id, "split": args.split}
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
