"""Atomic writes and standard directories. The installer imports this: standard library only."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from earshot.errors import UsageError

_VOLATILE_FILESYSTEMS = {"overlay", "tmpfs", "ramfs", "rootfs"}


@contextmanager
def open_atomically(path: Path, *, mode: int | None = None) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path`, durably, if the block raises nothing.

    Without `mode`, the permissions are those of the replaced file, or else follow the umask.
    A symbolic link at `path` is replaced, not followed.
    """
    if mode is None and _is_regular_file(path):
        mode = stat.S_IMODE(path.stat().st_mode)
    temporary_path = path.with_name(f".earshot-{os.urandom(8).hex()}.tmp")
    flags = os.O_RDWR | os.O_CREAT | os.O_EXCL
    try:
        descriptor = os.open(temporary_path, flags, 0o666 if mode is None else mode)
        with os.fdopen(descriptor, "w+b") as file:
            if mode is not None:
                with suppress(PermissionError):  # FAT has no modes
                    os.fchmod(descriptor, mode)
            yield file
            file.flush()
            os.fsync(descriptor)
        temporary_path.replace(path)
    except BaseException as error:
        with suppress(OSError):
            temporary_path.unlink()
        if isinstance(error, OSError) and error.filename == os.fspath(temporary_path):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    _sync_directory(path.parent)


def write_durably(path: Path, content: bytes, *, private: bool = False) -> None:
    """Replace `path` atomically. With `private`, only the owner of its directory can read it."""
    if _is_regular_file(path) and path.read_bytes() == content:
        return
    with open_atomically(path, mode=0o600 if private else 0o644) as file:
        if private and os.geteuid() == 0:  # the service's sandbox refuses even a chown to itself
            directory_status = path.parent.stat()
            os.fchown(file.fileno(), directory_status.st_uid, directory_status.st_gid)
        file.write(content)


def overwrite_in_place(path: Path, content: bytes) -> None:
    """Write over a file's own blocks; replacing it would leave the old ones readable."""
    with path.open("r+b") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def survives_reboot(directory: Path) -> bool:
    """Return False in memory and under an overlay, which is how a Pi's root is made read-only."""
    import subprocess

    command = ["findmnt", "--noheadings", "--output=FSTYPE,SOURCE", "--target", str(directory)]
    mounts = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    filesystem_type, _, source = mounts.splitlines()[-1].partition(" ")
    is_ram_disk = source.strip().startswith(("/dev/zram", "/dev/ram"))
    return filesystem_type not in _VOLATILE_FILESYSTEMS and not is_ram_disk


def get_xdg_directory(variable: str, default: str) -> Path:
    """Return `$variable`/earshot, or ~/`default`/earshot. Raise UsageError with no home."""
    try:
        return Path(os.environ.get(variable) or Path.home() / default) / "earshot"
    except RuntimeError:
        raise UsageError(f"this user has no home directory; set HOME or {variable}") from None


def _is_regular_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _sync_directory(directory: Path) -> None:
    with suppress(PermissionError):  # a directory may be writable but not readable
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
