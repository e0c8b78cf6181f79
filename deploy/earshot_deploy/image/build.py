"""Builds in a scratch directory beside the output, which appears only once it is whole."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from earshot.errors import EarshotError
from earshot_deploy import tools
from earshot_deploy.image import emulation, manifest
from earshot_deploy.image.disk import Disk
from earshot_deploy.install import BOOT_CONFIG

_GROWTH_MIB = 768
_XZ_MAGIC = b"\xfd7zXZ\x00"


def get_manifest_path(output: Path) -> Path:
    image = output.with_suffix("") if output.suffix.lower() == ".xz" else output
    return image.with_suffix(manifest.SUFFIX)


def build(source: Path, output: Path, url: str, boot_files: dict[str, Path], private: bool) -> None:
    """`boot_files` maps names on the boot partition to the files to put there."""
    with tempfile.TemporaryDirectory(prefix=".earshot-image-", dir=output.parent) as directory:
        scratch = Path(directory)
        tools.log_progress(f"Unpacking {source.name}")
        disk = Disk.open(_unpack(source, scratch / "card.img"))
        disk.grow_root_partition(_GROWTH_MIB)
        boot = scratch / "boot"
        boot.mkdir()
        boot_file_names = disk.list_boot_files()
        for name in boot_file_names & {"cmdline.txt", BOOT_CONFIG.name}:
            disk.copy_from_boot(name, boot)
        _install_inside(disk)
        for name, file in boot_files.items():
            shutil.copyfile(file, boot / name)
        for file in boot.iterdir():
            disk.copy_to_boot(file)
        download = disk.path
        if output.suffix.lower() == ".xz":
            tools.log_progress("Compressing")
            tools.run("xz", "--keep", "--threads=0", disk.path)
            download = scratch / "card.img.xz"
        listing = scratch / "manifest"
        listing.write_text(
            json.dumps(manifest.build_manifest(disk.path, download, url, boot_file_names), indent=2)
            + "\n"
        )
        _move_to_output(listing, get_manifest_path(output), 0o644)
        _move_to_output(download, output, 0o600 if private else 0o644)


def _unpack(source: Path, copy: Path) -> Path:
    with source.open("rb") as stream:
        compressed = stream.read(len(_XZ_MAGIC)) == _XZ_MAGIC
    if compressed:
        packed = copy.with_suffix(".img.xz")
        packed.symlink_to(source.absolute())
        # --force follows the link, and what xz then removes is the link.
        tools.run("xz", "--decompress", "--force", "--threads=0", packed)
    else:
        tools.run("cp", "--sparse=always", "--no-preserve=mode", source.absolute(), copy)
    copy.chmod(0o600)
    return copy


def _install_inside(disk: Disk) -> None:
    command = [*emulation.ISOLATED, sys.executable, "-Pm", "earshot_deploy.image.inside"]
    result = subprocess.run([*command, disk.path], stderr=subprocess.PIPE, text=True)
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2].removeprefix("earshot: ")
        raise EarshotError(cause or f"the install ended with status {result.returncode}")


def _move_to_output(file: Path, destination: Path, mode: int) -> None:
    file.chmod(mode)
    # Imager runs as the person who typed sudo, and must be able to read it.
    os.chown(file, int(os.environ.get("SUDO_UID", -1)), int(os.environ.get("SUDO_GID", -1)))
    file.replace(destination)
