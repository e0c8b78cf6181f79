"""Reads, writes and locks calibration.bin."""

import fcntl
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from earshot.config.paths import SERVICE_USER_HINT
from earshot.errors import EarshotError
from earshot.filesystem import write_durably
from earshot.sounds.calibration.fingerprint import Fingerprint

FILE_NAME = "calibration.bin"
# Exists once the user has been told that the format 1 lessons do not apply.
NOTIFIED_NAME = "calibration.notified"
# The sensor holds a lock on the directory itself for as long as it runs.
_LOCK_NAME = "calibration.lock"


class Lesson(msgspec.Struct, frozen=True):
    """What one `calibrate` or one marked alert taught."""

    id: str
    sound: str
    fingerprint: Fingerprint


class LegacyLesson(msgspec.Struct, frozen=True):
    id: str
    points: bytes


class Calibration(msgspec.Struct, frozen=True):
    """Lists are oldest first. Format 1 had the first four fields, valid for `bundle` alone."""

    bundle: str
    lessons: list[LegacyLesson]
    cut: float
    cost: float
    taught: list[Lesson] = []


EMPTY = Calibration("", [], 0.0, 0.0)


class DamagedError(EarshotError):
    """The file's contents are not what was written."""


def load_calibration(directory: Path) -> Calibration:
    try:
        content = zlib.decompress((directory / FILE_NAME).read_bytes())  # verifies a checksum
        return msgspec.msgpack.decode(content, type=Calibration)
    except FileNotFoundError:
        return EMPTY
    except OSError as error:
        raise _create_error(directory, "read", error) from error
    except (zlib.error, msgspec.DecodeError) as error:
        raise DamagedError(
            f"the calibration in {directory} is damaged, so not used; calibrate again or reset it"
        ) from error


def save_calibration(directory: Path, calibration: Calibration) -> None:
    """Call this inside `lock_calibration`."""
    if calibration.lessons or calibration.taught:
        content = zlib.compress(msgspec.msgpack.encode(calibration))
        write_durably(directory / FILE_NAME, content, private=True)
    else:
        for name in (FILE_NAME, NOTIFIED_NAME):
            (directory / name).unlink(missing_ok=True)


@contextmanager
def lock_calibration(directory: Path) -> Iterator[None]:
    """Serialize changes between the sensor and terminals, and turn OSError into EarshotError."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(directory / _LOCK_NAME, os.O_CREAT | os.O_NOFOLLOW, 0o600)
        with os.fdopen(descriptor) as lock:
            if os.geteuid() == 0:  # under sudo, the service must still own the file
                status = directory.stat()
                os.fchown(descriptor, status.st_uid, status.st_gid)
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    except OSError as error:
        raise _create_error(directory, "change", error) from error


def _create_error(directory: Path, verb: str, error: OSError) -> EarshotError:
    remedy = f"; {SERVICE_USER_HINT}" if isinstance(error, PermissionError) else ""
    return EarshotError(f"cannot {verb} the calibration in {directory}: {error.strerror}{remedy}")
