"""Checks that a freshly installed version can run, before the installer switches to it."""

import sys
from importlib import import_module

import numpy as np

from earshot.errors import run_command
from earshot.pipeline import Pipeline
from earshot.sample_grid import SAMPLE_RATE

_REQUIRED_MODULES = (
    "pyaudio",
    "av",
    "tomli_w",
    "soxr",
    "earshot.cli.commands.listen",
    "earshot.boot.intake",
)


def main() -> int:
    for module in _REQUIRED_MODULES:
        import_module(module)
    Pipeline().feed(np.random.default_rng(0).normal(0, 0.1, 2 * SAMPLE_RATE))
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main))
