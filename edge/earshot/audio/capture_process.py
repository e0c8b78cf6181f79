"""The parent's end of the capture process."""

import os
import select
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any, Self

from earshot.audio.capture import CaptureRequest, run_capture_process
from earshot.audio.devices import Device, NoMicrophoneError
from earshot.errors import EarshotError

# A Pi Zero that is still booting needs seconds to start Python and enumerate ALSA's devices.
OPEN_TIMEOUT_S = 8.0
_SCRIPT = f"from {run_capture_process.__module__} import *; {run_capture_process.__name__}()"


class CaptureProcess:
    def __init__(self, request: CaptureRequest | None) -> None:
        self._connection, child_connection = Pipe()
        with child_connection:
            self._connection.send(request)
            descriptor = child_connection.fileno()
            # Not multiprocessing.Process, which would import the main module and start a tracker.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _SCRIPT, str(descriptor)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # ALSA and JACK log every absent device
                pass_fds=[descriptor],
                env={**os.environ, "JACK_NO_START_SERVER": "1"},
            )

    def receive(self, timeout_s: float) -> Any:
        """Return the next message. Raise an EarshotError for a failure or after `timeout_s`."""
        try:
            if not select.select([self._connection], [], [], timeout_s)[0]:
                raise NoMicrophoneError("the microphone has stopped answering")
            message = self._connection.recv()
        except (EOFError, OSError):
            raise NoMicrophoneError("the microphone's driver ended unexpectedly") from None
        if isinstance(message, EarshotError):
            raise message
        return message

    def kill(self) -> None:
        """End a waiting `receive`. Any thread may call it."""
        self._process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._connection.close()
        with suppress(subprocess.TimeoutExpired):  # a process in uninterruptible sleep exits later
            self._process.wait(0.5)


def list_devices() -> list[Device]:
    """Return the inputs that are not in use."""
    with CaptureProcess(None) as process:
        devices: list[Device] = process.receive(OPEN_TIMEOUT_S)
        return devices
