"""Discards what C libraries write to descriptor 2 when they have no option to disable it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()


@contextmanager
def suppress_native_logging() -> Iterator[None]:
    with _lock:
        saved_stderr, null_descriptor = os.dup(2), os.open(os.devnull, os.O_WRONLY)
        os.dup2(null_descriptor, 2)
        try:
            yield
        finally:
            os.dup2(saved_stderr, 2)
            os.close(saved_stderr)
            os.close(null_descriptor)
