"""Alerts and mutes: the values that the sensor passes to both the store and the hub."""

import os
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum

from earshot.events import SCREAM
from earshot.timestamps import Timestamp

# The types of history entry that are not sounds.
TEST = "test"
MUTE = "mute"


def generate_id() -> str:
    """The leading letter keeps a spreadsheet or template from parsing 12e345 as a number."""
    return "a" + os.urandom(8).hex()[1:]


class Delivery(StrEnum):
    """An alert's delivery state. The values are stored in events.db."""

    LOCAL = "local"  # raised with no broker configured, and never published
    PENDING = "pending"  # not acknowledged by the broker
    UNCONFIRMED = "unsure"  # acknowledged while the hub was, or may have been, offline
    ACKNOWLEDGED = "sent"  # acknowledged, with no sign that the hub was offline
    CONFIRMED = "heard"  # acknowledged while the hub was online
    EXPIRED = "expired"  # never received by a subscriber, and no longer published

    @property
    def is_owed(self) -> bool:
        """Whether the alert must still be published."""
        return self in (Delivery.PENDING, Delivery.UNCONFIRMED)


@dataclass(frozen=True, slots=True)
class Alert:
    timestamp: Timestamp
    confidence: float
    level_dbfs: float
    _: KW_ONLY
    sound: str = SCREAM  # a sound's name, or TEST
    source: str = ""  # `Config.get_source_key`
    device_id: str = ""  # the id in its topics; "" if it was stored in format 1
    duration_s: float | None = None  # None until the sound ends
    false_alarm: bool = False  # the user's mark
    bundle_id: str = ""
    # `SoundEvent.fingerprint`. It never leaves the device.
    fingerprint: bytes | None = field(default=None, repr=False)
    id: str = field(default_factory=generate_id)

    @property
    def is_test(self) -> bool:
        return self.sound == TEST


@dataclass(frozen=True, slots=True)
class Mute:
    timestamp: Timestamp
    _: KW_ONLY
    source: str = ""
    device_id: str = ""
    duration_s: float | None = None  # None until it is cancelled or expires
    id: str = field(default_factory=generate_id)

    def is_active(self, max_duration_s: float) -> bool:
        return self.duration_s is None and self.timestamp.age_s < max_duration_s
