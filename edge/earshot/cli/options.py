"""Options that `analyze` and `enhance` share."""

import argparse
from collections.abc import Callable
from pathlib import Path


def add_file_options(parser: argparse.ArgumentParser, plot_description: str) -> None:
    add = parser.add_argument
    plot_type = require_suffix(".png", ".svg", ".pdf")
    add("--plot", metavar="PNG", type=plot_type, help=f"draw {plot_description}")
    add("--channel", metavar="N", type=int, help="use this channel alone (1 is the first)")
    add("--models", metavar="DIR", help="a model bundle of your own")
    add("--force", action="store_true", help="replace existing recordings and label files")


def require_suffix(*suffixes: str) -> Callable[[str], Path]:
    """Return a type for an output path. It refuses the recording that `--csv *.wav` passes."""

    def parse_path(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise argparse.ArgumentTypeError(f"{text!r} must end in {' or '.join(suffixes)}")
        return Path(text)

    return parse_path


def resolve_input_path(path: str) -> str:
    return "/dev/stdin" if path == "-" else path
