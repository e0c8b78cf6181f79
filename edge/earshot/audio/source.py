"""The interface of every source that `listen` reads."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

# Longer than any buffering delay of a working device.
STALL_TIMEOUT_S = 3.0


class AudioSource(ABC):
    """Gives 16 kHz mono float32 blocks of at most one step. Read it from one thread."""

    # For logs and topics; it never holds credentials.
    name: str
    # True if the audio is captured now, so that its end is a fault. For a pipe it is measured,
    # so check it after EOFError.
    is_live: bool = True
    # Audio discarded so far because the reader or the machine fell behind.
    dropped_s: float = 0.0

    @abstractmethod
    def read(self, timeout_s: float) -> np.ndarray | None:
        """Return the next block, or None after `timeout_s`.

        A file or pipe raises EOFError at its end, or EarshotError if it is damaged.
        """

    @property
    def error_messages(self) -> list[str]:
        """One line for each current fault. The text of a line is constant while its fault lasts."""
        return []

    @property
    def has_signal(self) -> bool:
        """False while a microphone, stream or pipe has given only zeros, a constant or ±1 LSB."""
        return True

    @property
    def backlog_s(self) -> float:
        """Seconds since the end of the block that `read` last returned was captured."""
        return 0.0

    def wait_until_open(self) -> None:
        """Block until the first attempt to open has ended, and raise its EarshotError if any.

        Calling it is optional: the source keeps retrying either way.
        """
        return

    def close(self) -> None:
        """Return within a second, in any state of the device."""
        return

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
