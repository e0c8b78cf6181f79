"""Runs the system's own programs, and turns their failure into one line."""

import os
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

from earshot.errors import EarshotError

FILES = Path(__file__).parent / "files"


def run(*arguments: str | Path, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """Return the standard output; raise EarshotError if the exit status is not 0."""
    result = subprocess.run(
        arguments,
        input=stdin,
        env={**os.environ, "LC_ALL": "C.UTF-8", **(env or {})},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode:
        last_lines = (result.stderr.strip() or result.stdout.strip()).splitlines()[-2:]
        cause = " ".join(line.strip() for line in last_lines) or f"exit {result.returncode}"
        raise EarshotError(f"{Path(arguments[0]).name} failed: {cause}")
    return result.stdout


def log_progress(step: str) -> None:
    print(step, flush=True)


def raise_on_termination_signals() -> None:
    """Raise KeyboardInterrupt on SIGTERM and SIGHUP, so that cleanup handlers run."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
