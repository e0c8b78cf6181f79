"""Output files that appear whole or not at all, and never replace an input."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from earshot.errors import EarshotError, UsageError
from earshot.filesystem import open_atomically
from earshot.formatting import escape_unprintable


def check_distinct(output_paths: Iterable[Path], input_paths: Iterable[str]) -> None:
    """Raise UsageError if an output is, by any name, an input or another output."""
    file_ids = set(map(_get_file_id, input_paths))
    for path in output_paths:
        if (file_id := _get_file_id(path)) in file_ids:
            raise UsageError(f"{_format_path(path)} is also an input or another output")
        file_ids.add(file_id)


def check_absent(paths: Iterable[Path]) -> None:
    """Raise UsageError if one of `paths` is a file with content."""
    for path in paths:
        if path.is_file() and path.stat().st_size:
            raise UsageError(f"{_format_path(path)} exists; add --force to replace it")


def check_writable(paths: Iterable[Path]) -> None:
    """Raise EarshotError if one of `paths` cannot be created or replaced."""
    for path in paths:
        directory = path.resolve().parent
        if path.exists() and not path.is_file():
            cause = "it is not a regular file"
        elif not directory.is_dir():
            cause = "its directory does not exist"
        elif not os.access(directory, os.W_OK):
            cause = "its directory is not writable"
        else:
            continue
        raise EarshotError(f"{_format_path(path)} cannot be written ({cause})")


def open_output(path: Path) -> AbstractContextManager[BinaryIO]:
    """Open `path`, or the target of a link there, for an atomic write."""
    return open_atomically(path.resolve())


@contextmanager
def open_text_output(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    with open_output(path) as file:
        text_file = io.TextIOWrapper(file, encoding, newline="")
        yield text_file
        text_file.detach()  # flushes, and leaves `file` open for its commit


def _format_path(path: Path) -> str:
    return escape_unprintable(str(path))


def _get_file_id(path: str | Path) -> object:
    try:
        status = Path(path).stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
