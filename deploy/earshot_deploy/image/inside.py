"""The part of a build that mounts the image. It runs in a mount namespace of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from earshot.errors import run_command
from earshot_deploy import install, tools
from earshot_deploy.image import emulation
from earshot_deploy.image.disk import Disk
from earshot_deploy.target import BOOT, Target


def customise(disk: Disk, scratch: Path) -> None:
    """`scratch`/boot stands in for the boot partition."""
    target = Target(scratch / "root")
    target.root.mkdir()
    _mount_grown(disk, target.root)
    if target.path(BOOT).is_dir():
        tools.run("mount", "--bind", scratch / "boot", target.path(BOOT))
    target.require_supported()
    _prepare_chroot(target, scratch)
    install.install(target)
    # Not in the installer, where it would cut short a journal that someone already has.
    target.path(install.LOG_LIMITS).parent.mkdir(exist_ok=True)
    shutil.copyfile(tools.FILES / "journald.conf", target.path(install.LOG_LIMITS))
    tools.run("umount", "--recursive", target.root)


def _mount_grown(disk: Disk, root: Path) -> None:
    device = tools.run("losetup", "--find", "--show", f"--offset={disk.root_offset}", disk.path)
    device = device.strip()
    with Path(device).open("rb"):
        # Detaching an open device takes effect when its last user goes, however that happens.
        tools.run("losetup", "--detach", device)
        # Its status also reports mere repairs. What it cannot repair, resize2fs refuses.
        subprocess.run(["e2fsck", "-fp", device], capture_output=True)
        tools.run("resize2fs", device)
        tools.run("mount", device, root)


def _prepare_chroot(target: Target, scratch: Path) -> None:
    emulation.enable()
    # What apt downloads stays out of the image, and no disk of the host's shows in /dev.
    for directory in ("/dev", "/run", "/tmp", "/var/cache/apt", "/var/lib/apt/lists"):
        tools.run("mount", "-t", "tmpfs", "none", target.path(directory))
    for device in ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"):
        target.path(device).touch()
        tools.run("mount", "--bind", device, target.path(device))
    tools.run("mount", "-t", "proc", "none", target.path("/proc"))
    _mount_host_resolver(target)
    if emulation.NEEDED:
        (scratch / "cpuinfo").write_text(emulation.CORTEX_A53_CPUINFO)
        tools.run("mount", "--bind", scratch / "cpuinfo", target.path("/proc/cpuinfo"))


def _mount_host_resolver(target: Target) -> None:
    resolver = target.path("/etc/resolv.conf")
    if resolver.is_symlink():  # into /run, which is ours for now
        resolver = target.path(os.path.normpath("/etc" / resolver.readlink()))
        resolver.parent.mkdir(parents=True, exist_ok=True)
    if not resolver.exists():
        resolver.touch()
    tools.run("mount", "--bind", "-o", "ro", "/etc/resolv.conf", resolver)


def _run(image: Path) -> int:
    customise(Disk.open(image), image.parent)
    return 0


if __name__ == "__main__":
    sys.exit(run_command(lambda: _run(Path(sys.argv[1]))))
