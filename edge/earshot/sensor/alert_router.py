"""Passes one source's alerts, and later facts about them, to the store and the hub."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from earshot.alerts import Alert, Delivery
from earshot.store.queries import SavedState, StoredAlert
from earshot.store.writer import StoreWriter

if TYPE_CHECKING:
    from earshot.hub.publisher import MqttPublisher


class AlertRouter:
    """Safe from any thread. No method waits for the disk or the network."""

    def __init__(self, source_key: str, device_id: str, store: StoreWriter) -> None:
        self.source_key, self.device_id = source_key, device_id
        self.publisher: MqttPublisher | None = None
        # The newest alert of each sound, and of tests.
        self.latest: dict[str, Alert] = {}
        self._store = store

    def restore(self, saved: SavedState, other_source_keys: set[str] | None) -> None:
        """With `other_source_keys`, also take the owed alerts of every source not among them."""
        for alert in saved.latest:
            if alert.source == self.source_key:
                self.latest.setdefault(alert.sound, alert)
        if not self.publisher:
            return
        if other_source_keys is None:
            owed = [each for each in saved.owed if each.alert.source == self.source_key]
        else:
            owed = [each for each in saved.owed if each.alert.source not in other_source_keys]
        recent = [
            each
            for each in saved.recent
            if each.alert.source == self.source_key
            and each.alert.device_id in ("", self.device_id)
            and each.delivery is not Delivery.LOCAL
        ]
        self.publisher.restore(self._fill_device_ids(owed), self._fill_device_ids(recent))

    def add_alert(self, alert: Alert) -> None:
        # Queued for the store first, so that the broker's acknowledgement cannot overtake it.
        self._store.save_alert(alert, Delivery.PENDING if self.publisher else Delivery.LOCAL)
        self.latest[alert.sound] = alert
        if self.publisher:
            self.publisher.publish_alert(alert)

    def get_newest_alert(self) -> Alert | None:
        alerts = list(self.latest.values())
        return max(alerts, key=lambda alert: alert.timestamp.sort_key, default=None)

    def end_alert(
        self, alert: Alert, duration_s: float, confidence: float, fingerprint: bytes | None
    ) -> None:
        """`confidence` and `fingerprint` are the whole sound's, and replace the alert's."""
        self._store.save_duration(alert.id, duration_s, confidence, fingerprint)
        self.latest[alert.sound] = replace(alert, duration_s=duration_s)
        if self.publisher:
            self.publisher.update_alert(alert.id, duration_s=duration_s, confidence=confidence)

    def set_false_alarm_mark(self, alert_id: str, is_marked: bool) -> None:
        self._store.save_false_alarm_mark(alert_id, is_marked)
        if self.publisher:
            self.publisher.update_alert(alert_id, false_alarm=is_marked)

    def clear_false_alarm_marks(self) -> None:
        self._store.clear_false_alarm_marks(self.source_key)
        if self.publisher:
            self.publisher.clear_false_alarm_marks()

    def notify_state_change(self) -> None:
        if self.publisher:
            self.publisher.wake()

    def _fill_device_ids(self, stored: Iterable[StoredAlert]) -> list[StoredAlert]:
        """An alert stored in format 1 has none."""
        return [
            StoredAlert(replace(alert, device_id=alert.device_id or self.device_id), delivery)
            for alert, delivery in stored
        ]
