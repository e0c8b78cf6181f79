"""The list behind the retained `recent` topic."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

from earshot.alerts import Alert
from earshot.hub.payloads import encode_json, get_alert_fields

MAX_AGE_S = 86_400.0
# Keeps the list under the 16 KiB of attributes that Home Assistant records.
MAX_ALERTS = 50


class RecentAlerts:
    def __init__(self) -> None:
        self.is_dirty = True  # changed since `encode`
        self._alerts: dict[str, Alert] = {}
        self._notified_ids: set[str] = set()

    def add(self, alert: Alert, *, notified: bool = False) -> None:
        self._alerts.setdefault(alert.id, alert)
        if notified:
            self._notified_ids.add(alert.id)
        if len(self._alerts) > MAX_ALERTS:
            alerts = self._get_current_alerts()
            while len(alerts) > MAX_ALERTS:
                alerts.remove(_select_eviction(alerts))
            self._alerts = {each.id: each for each in alerts}
            self._notified_ids.intersection_update(self._alerts)
        self.is_dirty = True

    def update(self, alert_id: str, **changes: Any) -> None:
        if alert := self._alerts.get(alert_id):
            self._alerts[alert_id] = replace(alert, **changes)
            self.is_dirty = True

    def clear_false_alarm_marks(self) -> None:
        for alert_id in self._alerts:
            self.update(alert_id, false_alarm=False)

    def mark_notified(self, alert_id: str) -> Alert | None:
        """Return the alert if it is listed and was not yet marked."""
        if alert_id in self._notified_ids or alert_id not in self._alerts:
            return None
        self.add(self._alerts[alert_id], notified=True)
        return self._alerts[alert_id]

    def encode(self, max_bytes: float = math.inf) -> bytes:
        self.is_dirty = False
        alerts = self._get_current_alerts()
        while True:
            payload = encode_json({"alerts": [self._build_entry(alert) for alert in alerts]})
            if len(payload) <= max_bytes or not alerts:
                return payload
            alerts.remove(_select_eviction(alerts))

    def _get_current_alerts(self) -> list[Alert]:
        alerts = (each for each in self._alerts.values() if each.timestamp.age_s < MAX_AGE_S)
        return sorted(alerts, key=lambda alert: alert.timestamp.sort_key)

    def _build_entry(self, alert: Alert) -> dict[str, Any]:
        flags = {"notified": alert.id in self._notified_ids, "false_alarm": alert.false_alarm}
        true_flags = {name: True for name, value in flags.items() if value}
        return get_alert_fields(alert) | {"duration_s": alert.duration_s} | true_flags


def _select_eviction(alerts: list[Alert]) -> Alert:
    """Return the oldest alert of the most frequent sound, so that barks never evict a scream."""
    ((sound_name, _),) = Counter(alert.sound for alert in alerts).most_common(1)
    return next(alert for alert in alerts if alert.sound == sound_name)
