"""The time and peak memory of a command, with all its descendants.

Linux starts a child's peak at its parent's, so this file, run as a script, is a small parent.
"""

import ctypes
import os
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

_PR_SET_CHILD_SUBREAPER = 36


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mib: float  # of the largest process


def measure_command(arguments: Sequence[object]) -> Usage:
    """Run `python` with `arguments`. Raise ChildProcessError if it fails."""
    command = [sys.executable, "-IS", __file__, sys.executable, *map(str, arguments)]
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=env)
    if result.returncode:
        raise ChildProcessError(f"{' '.join(command[4:7])} failed: {result.stderr.strip()}")
    return Usage(*map(float, result.stdout.split()))


def _run_and_print_usage(command: list[str]) -> int:
    # Adopt orphans such as multiprocessing's fork server, or its workers would not be counted.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    start_time = time.perf_counter()
    exit_code = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    wall_s = time.perf_counter() - start_time
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
    return exit_code


if __name__ == "__main__":
    sys.exit(_run_and_print_usage(sys.argv[1:]))
