"""What `listen` prints, on its own thread, so that a full pipe cannot stop detection.

It writes to descriptors, since a buffer's lock held by a blocked thread would abort Python's exit.
Off a terminal, plain lines may go to a log on an SD card, so counts are never among them.
"""

import json
import logging
import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TextIO

from earshot.cli.display import StatusLine
from earshot.cli.reports.event_text import format_event
from earshot.events import Event, Speakers
from earshot.pipeline import Step
from earshot.sensor.jobs import JobThread

# Hours of counts. Beyond this, nobody is reading, and counts are dropped.
MAX_QUEUED_LINES = 20_000


class Console(logging.Handler):
    """Implements `sensor.output.Output`. As a logging handler, it keeps messages in order."""

    def __init__(self, *, as_json: bool, allow_meter: bool) -> None:
        super().__init__()
        self.jobs = JobThread("console", 2 * MAX_QUEUED_LINES)
        self.write_error: OSError | None = None
        is_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self.has_meter = allow_meter and is_terminal and not as_json
        self._as_json = as_json
        self._status_line = StatusLine()
        self._stdout_fd = sys.stdout.fileno()
        # A duplicate, since `suppress_native_logging` redirects descriptor 2 at times.
        self._stderr_fd = os.dup(sys.stderr.fileno())

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        self.jobs.submit(partial(self._print_line if self.has_meter else self._print_message, text))

    def show_step(self, step: Step, thresholds: Mapping[str, float]) -> None:
        if not self.jobs.queued_count:
            self._status_line.update_meters(step, thresholds)
            self.jobs.submit(partial(self._print, ""))

    def show_deafness(self, is_deaf: bool) -> None:
        if self.has_meter:
            self._status_line.is_deaf = is_deaf
            self.jobs.submit(partial(self._print, ""))

    def show_event(
        self, event: Event, fields: dict[str, Any], prepare: Callable[[], object] | None = None
    ) -> None:
        if isinstance(event, Speakers) and self.jobs.queued_count > MAX_QUEUED_LINES:
            return
        if prepare:
            self.jobs.submit(prepare)
        if self._as_json:
            self.jobs.submit(partial(self._print, json.dumps(fields) + "\n"))
        elif not isinstance(event, Speakers):
            prefix = f"{fields['device_id']}: " if "device_id" in fields else ""
            self.jobs.submit(partial(self._print_line, prefix + format_event(event)))
        elif self.has_meter:
            self._status_line.talkers = format_event(event)

    def stop(self) -> None:
        if self.has_meter:
            self.jobs.submit(partial(self._print, "", width=1))
        self.jobs.stop()

    def _print_line(self, text: str) -> None:
        self._print(f"{time.strftime('%H:%M:%S')}  {text}\n")

    def _print(self, text: str, width: int | None = None) -> None:
        try:
            if self.has_meter:
                width = width or os.get_terminal_size(self._stdout_fd).columns or 80
                text = self._status_line.render(text, width)
            _write_all(self._stdout_fd, text, sys.stdout)
        except OSError as error:
            self.write_error = error

    def _print_message(self, text: str) -> None:
        with suppress(OSError):
            _write_all(self._stderr_fd, f"earshot: {text}\n", sys.stderr)


def _write_all(descriptor: int, text: str, stream: TextIO) -> None:
    data = text.encode(stream.encoding, "backslashreplace")
    while data:
        data = data[os.write(descriptor, data) :]
