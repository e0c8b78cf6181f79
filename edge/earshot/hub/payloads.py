"""An alert as MQTT messages carry it."""

import json
import math
from typing import Any

from earshot.alerts import TEST, Alert
from earshot.events import SCREAM
from earshot.hub.identity import get_topic
from earshot.timestamps import format_iso_time

LATE_AFTER_S = 60.0
LATE_SUFFIX = "_late"


def encode_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def get_alert_topic(device_id: str, sound_name: str) -> str:
    return get_topic(device_id, "scream" if sound_name in (SCREAM, TEST) else "sound")


def is_late(alert: Alert) -> bool:
    """The length of a power cut is unknown, so an earlier boot's alert is always late."""
    return alert.timestamp.age_s > LATE_AFTER_S or not alert.timestamp.in_this_boot


def get_expiry_s(payload: dict[str, Any]) -> int | None:
    """Return the seconds until a live payload turns late, or None if it cannot go stale."""
    if payload["event_type"] == TEST or payload["event_type"].endswith(LATE_SUFFIX):
        return None
    return max(math.ceil(LATE_AFTER_S - payload["delay_s"]), 1)


def get_alert_fields(alert: Alert) -> dict[str, Any]:
    """Return the keys that the alert topics and `recent` share."""
    return {
        "event_type": alert.sound,
        "id": alert.id,
        "device_id": alert.device_id,
        "time": format_iso_time(alert.timestamp.time),
        "confidence": alert.confidence,
        "level_dbfs": alert.level_dbfs,
    }


def build_alert_payload(alert: Alert, *, repeat: bool = False) -> dict[str, Any]:
    """Return the message for an alert topic, as of now."""
    payload = get_alert_fields(alert) | {"delay_s": round(alert.timestamp.age_s, 1)}
    if is_late(alert) and not alert.is_test:
        payload["event_type"] = alert.sound + LATE_SUFFIX
    return payload | {"repeat": True} if repeat else payload
