"""Finds the subcommand, and imports only that one."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from earshot.errors import run_command
from earshot.version import __version__

# Each is a module in `commands`, with `add_arguments(parser)` and `run(args) -> int`.
COMMANDS = {
    "listen": "run the sensor: microphone in, MQTT out",
    "analyze": "detect sounds and count talkers in recordings",
    "enhance": "write a recording's scream track",
    "devices": "list the microphones",
    "doctor": "check the models, microphone, broker, disk and speed",
    "bench": "measure whether this device keeps up",
    "events": "list and export past alerts",
    "calibrate": "teach the detector which of your sounds are false alarms",
}


def main(argv: Sequence[str] | None = None) -> int:
    # The matrices are tiny: a BLAS thread pool would only add start-up time and spinning.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return run_command(lambda: _dispatch(list(sys.argv[1:] if argv is None else argv)))


def _dispatch(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="earshot", description="Detects sounds, counts talkers.")
    parser.add_argument("--version", action="version", version=f"earshot {__version__}")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subcommands.add_parser(name, help=summary, description=summary)
        if arguments[:1] == [name]:
            command = import_module(f"earshot.cli.commands.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
    args = parser.parse_args(arguments)
    return int(args.run(args))
