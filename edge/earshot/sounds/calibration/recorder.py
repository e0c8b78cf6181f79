"""Builds the fingerprint of each of one sound's events."""

import msgspec

from earshot.sounds.calibration.fingerprint import WINDOW_STEPS, Candidate, FingerprintBuilder


class FingerprintRecorder:
    """A fingerprint covers an event's candidates, and those that led up to its alert."""

    def __init__(self) -> None:
        self._builder, self._last_step = FingerprintBuilder(), 0
        self._encoded: bytes | None = None

    def add(self, step: int, candidate: Candidate, is_event_active: bool) -> None:
        if not is_event_active and step - self._last_step > WINDOW_STEPS:
            self.clear()
        self._builder.add(candidate)
        self._last_step, self._encoded = step, None

    def clear(self) -> None:
        self._builder = FingerprintBuilder()

    def encode(self) -> bytes:
        """Call this only after `add`."""
        self._encoded = self._encoded or msgspec.msgpack.encode(self._builder.build())
        return self._encoded
