"""Measures CPU time, memory, latency and Arm instructions. Its times need an idle machine."""

import argparse
import compileall
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import earshot
import earshot_benchmarks.speed
from earshot.cli.bench.hardware import describe_hardware
from earshot.errors import UsageError, run_command
from earshot.models.bundle import Bundle
from earshot.native_logging import suppress_native_logging
from earshot_benchmarks.baselines.yamnet import Yamnet
from earshot_benchmarks.harness.report import (
    Table,
    add_bundle_arguments,
    create_parser,
    parse_positive_int,
    write_report,
)
from earshot_benchmarks.live.tables import measure_alerts
from earshot_benchmarks.speed.context import Context
from earshot_benchmarks.speed.cpu import measure_cpu
from earshot_benchmarks.speed.footprint import measure_footprint
from earshot_benchmarks.speed.instructions import count_instructions
from earshot_benchmarks.speed.paced import measure_listen
from earshot_benchmarks.speed.streams import measure_streams
from earshot_training.corpus.split import Split

_SECTIONS: dict[str, Callable[[Context, argparse.Namespace], Table]] = {
    "cpu": lambda context, args: measure_cpu(context, args.rounds),
    "paced": lambda context, args: measure_listen(context, 3 * args.seconds),
    "footprint": lambda context, args: measure_footprint(context, args.rounds),
    "streams": lambda context, args: measure_streams(context, args.seconds),
    "latency": lambda context, args: measure_alerts(context.bundle, context.split, args.screams)[1],
    "instructions": lambda context, args: count_instructions(context, args.qemu),
}
_SECTIONS_WITHOUT_YAMNET = {"footprint", "latency"}


def main(argv: Sequence[str] | None = None) -> int:
    parser = create_parser("earshot_benchmarks.speed", __doc__)
    add_bundle_arguments(parser)
    add = parser.add_argument
    add("--only", nargs="+", choices=_SECTIONS, help="default: all; instructions only with --qemu")
    add("--peer", type=Path, metavar="YAMNET", help="yamnet.tflite")
    add("--qemu", type=Path, help="a qemu-aarch64 with plugin support, for instructions")
    add("--rounds", type=parse_positive_int, default=5, help="for cpu and footprint")
    add(
        "--seconds",
        type=parse_positive_int,
        default=20,
        help="of each stream count; paced takes 3 times it",
    )
    add("--screams", type=parse_positive_int, default=20, help="played in real time, for latency")
    args = parser.parse_args(argv)
    return run_command(lambda: _run_sections(args))


def _run_sections(args: argparse.Namespace) -> int:
    names = args.only or [name for name in _SECTIONS if args.qemu or name != "instructions"]
    _validate_arguments(args, set(names))
    bundle, split = Bundle(args.models), Split.open(args.corpus, args.split)
    metadata = {"bundle": bundle.manifest.id, "split": args.split, "hardware": describe_hardware()}
    print(*metadata.values(), sep="; ", end="\n\n")
    with tempfile.TemporaryDirectory() as scratch_directory:
        context = Context(bundle, split, args.peer, Path(scratch_directory))
        _compile_bytecode()
        for name in names:
            write_report(
                args.output_directory, f"speed-{name}", [_SECTIONS[name](context, args)], metadata
            )
    return 0


def _compile_bytecode() -> None:
    """An installed sensor has bytecode; without it, start-up and memory include the compiler."""
    for package in (earshot, earshot_benchmarks.speed):
        compileall.compile_dir(package.__path__[0], quiet=1)


def _validate_arguments(args: argparse.Namespace, names: set[str]) -> None:
    if needs_yamnet := sorted(names - _SECTIONS_WITHOUT_YAMNET):
        if not args.peer:
            raise UsageError(f"--peer is required for {', '.join(needs_yamnet)}")
        with suppress_native_logging():
            Yamnet(args.peer)  # verifies the checksum
    if "instructions" in names and not (args.qemu and args.qemu.is_file()):
        raise UsageError("instructions needs the path of a QEMU as --qemu; see docs/speed.md")
    args.output_directory.mkdir(parents=True, exist_ok=True)


if __name__ == "__main__":
    sys.exit(main())
