"""A subscriber that comes and goes, and the audit of what it received."""

import json
import threading
import time
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from earshot_benchmarks.harness.broker import wait_until

LATE_AFTER_S = 60
# Mosquitto counts message expiry in whole seconds, and the message must then reach this process.
_TOLERANCE_S = 2
_STATUS_TOPIC = "homeassistant/status"

# "hub" publishes birth and will messages; "persistent" keeps its session; "plain" does neither.
Role = Literal["hub", "plain", "persistent"]


class LiveCopy(NamedTuple):
    """One message on the `scream` topic."""

    id: str
    event_type: str
    age_s: float  # on arrival, by this process's clock


class Audit(NamedTuple):
    lost_count: int
    stale_count: int
    repeat_count: int


def audit_delivery(
    raised_ids: Collection[str], copies: Sequence[LiveCopy], recent_ids: Collection[str]
) -> Audit:
    """Count alerts on neither topic, live copies that are too old, and second live copies."""
    copy_counts = Counter(copy.id for copy in copies)
    return Audit(
        lost_count=len(set(raised_ids) - set(copy_counts) - set(recent_ids)),
        stale_count=sum(
            copy.event_type == "scream" and copy.age_s > LATE_AFTER_S + _TOLERANCE_S
            for copy in copies
        ),
        repeat_count=len(copies) - len(copy_counts),
    )


class AlertSubscriber:
    """Connects on entering `with`, and reconnects by itself unless it was stopped."""

    def __init__(self, port: int, role: Role, topics: Sequence[str] = ("scream", "recent")) -> None:
        self.role, self._port = role, port
        self._subscriptions = [(f"earshot/+/{topic}", 1) for topic in topics]
        self._copies: list[LiveCopy] = []
        self._recent_ids: set[str] = set()
        self._subscribed = threading.Event()
        self._client: Client | None = None

    def start(self) -> None:
        self._subscribed.clear()
        client = Client(
            CallbackAPIVersion.VERSION2, self.role, clean_session=self.role != "persistent"
        )
        if self.role == "hub":
            client.will_set(_STATUS_TOPIC, "offline")
        client.reconnect_delay_set(1, 1)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.connect("127.0.0.1", self._port)
        client.loop_start()
        self._client = client
        wait_until(self._subscribed.is_set, f"the {self.role} subscription")

    def stop(self) -> None:
        if client := self._client:
            if self.role == "hub":
                client.publish(_STATUS_TOPIC, "offline")
            client.disconnect()
            client.loop_stop()
        self._client = None

    def publish_birth(self) -> None:
        if self._client:
            self._client.publish(_STATUS_TOPIC, "online")

    def audit(self, raised_ids: Collection[str]) -> Audit:
        return audit_delivery(raised_ids, self._copies.copy(), self._recent_ids.copy())

    def _on_connect(self, client: Client, *_: object) -> None:
        client.subscribe(self._subscriptions)

    def _on_subscribe(self, client: Client, *_: object) -> None:
        if self.role == "hub":
            client.publish(_STATUS_TOPIC, "online")
        self._subscribed.set()

    def _on_message(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        payload = json.loads(message.payload)
        if message.topic.endswith("/recent"):
            self._recent_ids.update(alert["id"] for alert in payload["alerts"])
        else:
            age_s = time.time() - datetime.fromisoformat(payload["time"]).timestamp()
            self._copies.append(LiveCopy(payload["id"], payload["event_type"], age_s))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
