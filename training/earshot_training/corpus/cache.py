"""The cache of derived data. Anything in it can be deleted."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from earshot.filesystem import get_xdg_directory, open_atomically


def get_cached_file(name: str, write: Callable[[BinaryIO], object]) -> Path:
    """Return the path of the cache file `name`, calling `write` first if it does not exist."""
    path = get_xdg_directory("XDG_CACHE_HOME", ".cache") / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomically(path) as file:
            write(file)
    return path
