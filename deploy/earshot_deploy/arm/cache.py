"""A cache of slow downloads, outside the repository. Delete the directory to rebuild it."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from earshot_deploy import tools
from earshot_deploy.target import SUITE

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "earshot-arm"


def get_or_create(name: str, create: Callable[[Path], object]) -> Path:
    """Call `create(path)` unless `name` is cached. A failed call leaves nothing in the cache."""
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            Path(scratch).chmod(0o755)  # apt downloads as a user of its own
            create(Path(scratch, name))
            Path(scratch, name).rename(path)
    return path


def unpack_debian(root: Path, packages: str) -> None:
    """Debian's arm64 packages with their dependencies, unpacked and not configured."""
    merge_lib = '--setup-hook=mkdir -p "$1/usr/lib" && ln -s usr/lib "$1/lib"'
    tools.run(
        *("mmdebstrap", "--variant=extract", "--arch=arm64", f"--include={packages}"),
        *(merge_lib, SUITE, root),
    )
