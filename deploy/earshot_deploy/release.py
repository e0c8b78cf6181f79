"""One version of Earshot with its libraries, in a directory of its own beside the running one."""

import shutil
import sys
import tempfile
from pathlib import Path

import earshot
from earshot_deploy import tools
from earshot_deploy.target import PYTHON_VERSION, Target

REQUIREMENTS = tools.FILES / "requirements.txt"
UNITS = ("earshot.service", "earshot-config.service")
_GLIBC_MINOR = 41  # Trixie's
_PLATFORMS = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, _GLIBC_MINOR + 1))]
WHEEL_OPTIONS = (
    "--no-deps",
    f"--requirement={REQUIREMENTS}",
    "--only-binary=:all:",
    f"--python-version={PYTHON_VERSION}",
    *(f"--platform={platform}_aarch64" for platform in _PLATFORMS),
)
_LAUNCHER = """\
#!{python} -I
import sys

from earshot.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
"""


def stage_release(target: Target, release: Path) -> None:
    """Install into `release`, a path on the target, and run the self-test there."""
    python = release / "bin/python"
    site = release / f"lib/python{PYTHON_VERSION}/site-packages"
    # The system's packages are included for Debian's PyAudio, which has no wheel.
    target.run("python3", "-m", "venv", "--without-pip", "--system-site-packages", release)
    tools.log_progress("Fetching the Python libraries")
    unpack_wheels(target.path(site))
    shutil.copytree(
        Path(earshot.__file__).parent,
        target.path(site / "earshot"),
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for unit in UNITS:
        shutil.copyfile(tools.FILES / unit, target.path(release / unit))
    launcher = target.path(release / "bin/earshot")
    launcher.write_text(_LAUNCHER.format(python=python))
    launcher.chmod(0o755)
    tools.log_progress("Compiling and testing")
    # The service cannot write its own bytecode, and starts several times slower without it.
    target.run(python, "-Im", "compileall", "-q", "-x", "/(tests|f2py)/", site)
    tools.run("chmod", "-R", "u=rwX,go=rX", target.path(release))
    target.run(python, "-Im", "earshot.boot.selftest")


def unpack_wheels(site: Path) -> None:
    """Install the pinned Arm wheels with this machine's pip, so nothing is emulated or compiled."""
    # Not in /tmp, which on Trixie is a share of a Pi Zero's 512 MB of memory.
    with tempfile.TemporaryDirectory(dir=site.parent) as scratch:
        tools.run(
            *(sys.executable, "-Pm", "pip", "install", "-q", "--no-compile", "--no-cache-dir"),
            *(*WHEEL_OPTIONS, f"--target={site}"),
            env={"TMPDIR": scratch, "PIP_ROOT_USER_ACTION": "ignore"},
        )
    # The libraries' own commands name this machine's Python, which an image must not reveal.
    shutil.rmtree(site / "bin", ignore_errors=True)
