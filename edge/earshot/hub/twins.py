"""Detects another sensor that publishes under the same id."""

import math
import time
from contextlib import suppress

import msgspec

# The fault outlasts the twin, whose death would otherwise be hidden behind this sensor.
FAULT_DURATION_S = 86_400.0


class PublishedState(msgspec.Struct):
    """The keys of a `state` message that other processes read."""

    version: str
    instance: str = ""  # the first release sends none
    fault: str | None = None


def parse_state(payload: bytes) -> PublishedState | None:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(payload, type=PublishedState)
    return None


def format_twin_error(device_id: str) -> str:
    return f"another sensor uses the id {device_id}; give each its own id, then restart both"


class TwinDetector:
    def __init__(self, device_id: str, instance_id: str) -> None:
        self._device_id, self._instance_id = device_id, instance_id
        self._detected_at = -math.inf

    def on_state(self, payload: bytes) -> None:
        """Call with each message on the `state` topic that is not a retained one."""
        if (state := parse_state(payload)) and state.instance != self._instance_id:
            self._detected_at = time.monotonic()

    @property
    def error_message(self) -> str | None:
        is_detected = time.monotonic() - self._detected_at < FAULT_DURATION_S
        return format_twin_error(self._device_id) if is_detected else None
