"""Keeps two sensors off one state directory, where each would publish the other's alerts."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from earshot.errors import EarshotError


class StateDirectoryLockedError(EarshotError):
    """Another process holds the lock."""


@contextmanager
def lock_state_directory(state_directory: Path) -> Iterator[None]:
    """Create the directory if necessary, and flock it, which writes nothing."""
    with ExitStack() as stack:
        try:
            state_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(state_directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StateDirectoryLockedError(
                f"another sensor is running on {state_directory};"
                " stop it, or give this one a --state-dir"
            ) from None
        except OSError:
            pass  # live alerts need no disk, and StoreWriter reports the error
        yield
