"""Lets a workstation run 64-bit Arm programs."""

import os
import platform
from pathlib import Path

from earshot.errors import EarshotError
from earshot_deploy import tools

# A prefix for a command: its mounts are its own, and they and its children end when it does.
ISOLATED = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
# Before version 8.1 QEMU shows the host's processor, and LiteRT crashes on reading that.
CORTEX_A53_CPUINFO = """\
processor\t: 0
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd03
CPU revision\t: 4

"""
NEEDED = platform.machine() != "aarch64"
_BINFMT = Path("/proc/sys/fs/binfmt_misc")
_QEMU_RULE = Path("/usr/lib/binfmt.d/qemu-aarch64.conf")


def require_available() -> None:
    if NEEDED and not (_QEMU_RULE.exists() or (_BINFMT / "qemu-aarch64").exists()):
        raise EarshotError("Arm programs cannot run here; install qemu-user-static")


def enable() -> None:
    """Call it under `ISOLATED`. A host with systemd has registered QEMU already."""
    if NEEDED:
        # QEMU's default processor signs pointers, which makes Trixie's programs crawl.
        os.environ["QEMU_CPU"] = "cortex-a53"
        tools.run("mount", "-t", "binfmt_misc", "none", _BINFMT)
        if not (_BINFMT / "qemu-aarch64").exists():
            (_BINFMT / "register").write_text(_QEMU_RULE.read_text().strip())
