"""Runs this checkout's Python on an emulated Cortex-A53, with the libraries that a Pi gets.

python -m earshot_deploy.arm.cortex_a53 -m earshot analyze a.wav
"""

import hashlib
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import earshot
from earshot.errors import EarshotError, run_command
from earshot_deploy.arm.cache import get_or_create, unpack_debian
from earshot_deploy.image.emulation import CORTEX_A53_CPUINFO
from earshot_deploy.release import REQUIREMENTS, unpack_wheels
from earshot_deploy.target import PYTHON_VERSION, SUITE

_QEMU_PROGRAMS = ("qemu-aarch64-static", "qemu-aarch64", "qemu-execve-aarch64")


def build_python_command(
    qemu: str | Path | None = None, qemu_options: Sequence[str] = ()
) -> list[str]:
    """Return the arguments that replace `python`. The first call downloads what it needs.

    `qemu_options` can load a plugin, if `qemu` was built with plugin support.
    """
    qemu = qemu or next(filter(None, map(shutil.which, _QEMU_PROGRAMS)), None)
    if qemu is None:
        raise EarshotError("install qemu-user-static and mmdebstrap")
    root = get_or_create(f"python-{SUITE}", _create_root)
    pins_digest = hashlib.sha256(REQUIREMENTS.read_bytes()).hexdigest()[:8]
    wheels = get_or_create(f"wheels-{pins_digest}", unpack_wheels)
    return [
        *("env", "-u", "PYTHONDONTWRITEBYTECODE", "OPENBLAS_NUM_THREADS=1", "PYTHONHASHSEED=0"),
        f"PYTHONPATH={wheels}{os.pathsep}{Path(earshot.__file__).parents[1]}",
        f"PYTHONPYCACHEPREFIX={root}/bytecode",
        *(str(qemu), "-cpu", "cortex-a53", "-L", str(root), *qemu_options),
        *(f"{root}/usr/bin/python{PYTHON_VERSION}", "-S"),
    ]


def _create_root(root: Path) -> None:
    unpack_debian(root, "python3,libstdc++6")
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text(CORTEX_A53_CPUINFO)


def _exec_python(arguments: list[str]) -> int:
    command = [*build_python_command(), *arguments]
    os.execvp(command[0], command)


if __name__ == "__main__":
    sys.exit(run_command(lambda: _exec_python(sys.argv[1:])))
