"""Keeps one microphone open, restarting the capture process after any fault."""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from earshot.audio.capture import CaptureRequest, StreamInfo
from earshot.audio.capture_process import OPEN_TIMEOUT_S, CaptureProcess
from earshot.audio.samples import Chunk, check_channel, scale_to_float, select_channel
from earshot.audio.source import STALL_TIMEOUT_S
from earshot.audio.threaded_source import ThreadedSource
from earshot.filesystem import write_durably

# From the start of one attempt to the start of the next.
RETRY_INTERVAL_S = 2.0
# A driver that returns only zeros may recover when it is reopened.
REOPEN_INTERVAL_S = 8.0
DEFAULT_DEVICE_FILE = "default-microphone.txt"


class MicrophoneSource(ThreadedSource):
    _max_backlog_s = 10.0
    _rate_advice = ": its driver runs at the wrong sample rate"

    def __init__(
        self,
        device: str | None = None,
        channel: int | None = None,
        state_directory: Path | None = None,
    ) -> None:
        super().__init__(device or "the default microphone")
        self._device, self._channel = device, channel
        self._pinned: str | None = None
        self._process: CaptureProcess | None = None
        self._default_path = state_directory / DEFAULT_DEVICE_FILE if state_directory else None
        self._previous_default: str | None = None
        self._change_messages: list[str] = []
        if self._default_path and not device:
            with suppress(OSError, UnicodeError):
                self._previous_default = self._default_path.read_text("utf-8") or None
        self._start()

    @property
    def error_messages(self) -> list[str]:
        return super().error_messages + self._change_messages

    def _interrupt(self) -> None:
        if process := self._process:
            process.kill()

    def _run(self) -> None:
        while not self._closed.is_set():
            retry_time = time.monotonic() + RETRY_INTERVAL_S
            request = CaptureRequest(
                self._device, self._pinned, self._previous_default, self._channel
            )
            try:
                with CaptureProcess(request) as self._process:
                    if not self._closed.is_set():
                        self._receive(self._process)
            except Exception as error:  # ending this thread would leave the sensor deaf
                if not self._closed.is_set():
                    self._report_failure(error)
                    self._closed.wait(retry_time - time.monotonic())

    def _receive(self, process: CaptureProcess) -> None:
        """Return when the stream should be reopened."""
        info: StreamInfo = process.receive(OPEN_TIMEOUT_S)
        self.name, self._pinned = info.name, info.pinned
        check_channel(self._channel, info.channel_count, f"microphone {self.name!r}")
        if not self._device:
            self._record_default(info.identity)
        self._first_attempt_done.set()
        reopen_time = time.monotonic() + REOPEN_INTERVAL_S
        while not self._signal.is_dead or time.monotonic() < reopen_time:
            message = process.receive(STALL_TIMEOUT_S)
            if isinstance(message, float):
                self.dropped_s += message
                continue
            frames = np.frombuffer(message, "i4").reshape(-1, info.channel_count)
            frames = select_channel(frames, self._channel, self.name)
            self._push(Chunk(scale_to_float(frames), info.rate))

    def _record_default(self, identity: str) -> None:
        """Save `identity`, and report it until the next start if it is not the previous default."""
        self._previous_default = self._previous_default or identity
        self._change_messages = []
        if identity != self._previous_default:
            self._change_messages = [
                f"the default microphone changed from {self._previous_default!r} to {identity!r}: "
                "restart to accept it, or set microphone.name"
            ]
        if self._default_path:
            with suppress(OSError):  # the sensor reports an unwritable state directory
                self._default_path.parent.mkdir(exist_ok=True)
                write_durably(self._default_path, identity.encode())
