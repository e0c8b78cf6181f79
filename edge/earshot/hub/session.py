"""What one source publishes and receives over one connection."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from paho.mqtt.client import MQTTMessage

from earshot.alerts import Alert, Delivery
from earshot.config.schema import Config
from earshot.hub.client import KEEPALIVE_S
from earshot.hub.commands import Command, CommandDefinition, parse_command
from earshot.hub.connection import Ack, Connection
from earshot.hub.discovery import Discovery
from earshot.hub.identity import Identity
from earshot.hub.outbox import Outbox
from earshot.hub.payloads import build_alert_payload, encode_json, get_alert_topic, get_expiry_s
from earshot.hub.recent import MAX_AGE_S, RecentAlerts
from earshot.hub.twins import TwinDetector

HEARTBEAT_INTERVAL_S = 60.0
MIN_STATE_INTERVAL_S = 0.2
POLL_INTERVAL_S = 1.0
INVALID_COMMAND_LOG_INTERVAL_S = 60.0
# By then the broker has published the will of any earlier process that lost power.
STALE_WILL_TIMEOUT_S = 2 * KEEPALIVE_S
REFUSAL_PREFIX = "the broker refuses"
MEDIA_LEAVES = ("spectrogram", "clip")
# A change of these alone does not cause a state message.
_PASSIVE_STATE_KEYS = {"load_percent": None}


def format_refusal(topic: str, error: str) -> str:
    return f"{REFUSAL_PREFIX} {topic}: {error}"


class Device(Protocol):
    """A source, as its publisher's thread calls it. No method may block."""

    def get_state(self) -> dict[str, Any]: ...

    def handle_command(self, command: Command) -> None: ...

    def save_delivery(self, alert: Alert, delivery: Delivery) -> None: ...


@dataclass(kw_only=True)
class SessionContext:
    """What outlasts a connection."""

    config: Config
    identity: Identity
    instance_id: str
    device: Device
    commands: dict[str, CommandDefinition]
    discovery: Discovery
    outbox: Outbox
    twin_detector: TwinDetector
    log_message: Callable[[str], None]
    recent: RecentAlerts = field(default_factory=RecentAlerts)
    # The unsent payload of each of MEDIA_LEAVES.
    media: dict[str, bytes] = field(default_factory=dict)


class Session:
    def __init__(self, context: SessionContext, connection: Connection) -> None:
        self.is_established = False  # the broker has acknowledged the announcement
        self._context, self._connection = context, connection
        self._get_topic = context.identity.get_topic
        settings = context.config.mqtt
        # Home Assistant's birth topic does not follow its discovery prefix unless it is set too.
        default_topics = {"homeassistant/status", f"{settings.discovery_prefix}/status"}
        self._birth_topics = {settings.birth_topic} if settings.birth_topic else default_topics
        self._refusals: dict[str, str] = {}
        self._state: dict[str, Any] = {}
        self._recent_payload = b""
        self._state_at = self._heartbeat_at = self._timers_at = self._logged_at = -math.inf
        self._announce_at = -math.inf
        self._announced_at = -math.inf
        self._reassert_online_at = time.monotonic() + STALE_WILL_TIMEOUT_S
        context.outbox.supports_expiry = connection.is_mqtt5
        context.outbox.on_connect(time.monotonic())
        connection.subscribe(self._get_topic("set/+"), keep_retain_flag=True)
        for topic in (*self._birth_topics, *map(self._get_topic, ("state", "availability"))):
            connection.subscribe(topic)

    def get_error_messages(self) -> list[str]:
        topics_by_error: dict[str, list[str]] = {}
        for topic, error in sorted(self._refusals.items()):
            topics_by_error.setdefault(error, []).append(topic)
        return self._connection.limits.get_error_messages() + [
            format_refusal(", ".join(topics), error) for error, topics in topics_by_error.items()
        ]

    def update(self) -> float:
        """Handle what has arrived, publish what is due, and return the seconds until more is."""
        for message in self._connection.dispatch():
            self._handle_message(message)
        now, outbox = time.monotonic(), self._context.outbox
        if now >= self._announce_at:
            self._announce(now)
        if now - self._timers_at >= MIN_STATE_INTERVAL_S:
            self._timers_at = now
            outbox.run_timers(now)
        while self._connection.has_capacity and (item := outbox.take_next(now)):
            self._publish_alert(*item)
        if now >= self._reassert_online_at:
            self._reassert_online_at = math.inf
            self._publish_availability(b"online")
        if now - self._state_at < MIN_STATE_INTERVAL_S:
            return MIN_STATE_INTERVAL_S
        self._publish_retained(now, is_heartbeat=now - self._heartbeat_at > HEARTBEAT_INTERVAL_S)
        self._publish_media()
        return POLL_INTERVAL_S

    def close(self) -> None:
        """Queue the final messages."""
        self._publish_retained(time.monotonic(), is_heartbeat=False)
        self._publish_media()
        self._publish_availability(b"offline")

    def _announce(self, now: float) -> None:
        """State precedes availability, so that the hub never shows an old state as current."""
        self._announce_at, self._announced_at = math.inf, now
        context = self._context
        if context.config.mqtt.discovery:
            context.discovery.publish(self._connection, partial(self._record_ack, "discovery"))
        self._recent_payload = b""
        self._publish_retained(now, is_heartbeat=True)
        self._publish_availability(b"online")

    def _publish_alert(self, alert: Alert, repeat: bool) -> None:
        topic = get_alert_topic(alert.device_id, alert.sound)

        def on_ack(ack: Ack) -> None:
            self._record_ack(topic, ack)
            self._context.outbox.on_ack(alert, ack, time.monotonic())

        payload = build_alert_payload(alert, repeat=repeat)
        self._connection.publish(
            topic, encode_json(payload), expiry_s=get_expiry_s(payload), on_ack=on_ack
        )

    def _publish_retained(self, now: float, *, is_heartbeat: bool) -> None:
        context, connection = self._context, self._connection
        if is_heartbeat:
            self._heartbeat_at = now
        if is_heartbeat or context.recent.is_dirty:
            topic = self._get_topic("recent")
            payload = context.recent.encode(connection.get_max_payload_bytes(topic))
            if payload != self._recent_payload or topic in self._refusals:
                self._recent_payload, self._state_at = payload, now
                connection.publish(topic, payload, retain=True, on_ack=self._on_recent_ack)
        state = context.device.get_state() | {"instance": context.instance_id}
        if is_heartbeat or state | _PASSIVE_STATE_KEYS != self._state | _PASSIVE_STATE_KEYS:
            self._state, self._state_at = state, now
            connection.publish(self._get_topic("state"), encode_json(state), qos=0, retain=True)

    def _publish_media(self) -> None:
        for leaf in list(self._context.media):
            self._connection.publish(
                topic := self._get_topic(leaf),
                self._context.media.pop(leaf),
                retain=True,
                expiry_s=round(MAX_AGE_S),
                on_ack=partial(self._record_ack, topic),
            )

    def _publish_availability(self, payload: bytes) -> None:
        def on_ack(ack: Ack) -> None:
            self.is_established = True
            self._record_ack(topic, ack)

        topic = self._get_topic("availability")
        self._connection.publish(topic, payload, retain=True, on_ack=on_ack)

    def _on_recent_ack(self, ack: Ack) -> None:
        self._record_ack(self._get_topic("recent"), ack)
        self._context.outbox.recent_has_subscriber = ack.has_subscriber and not ack.error

    def _record_ack(self, topic: str, ack: Ack) -> None:
        if ack.error:
            self._refusals[topic] = ack.error
        else:
            self._refusals.pop(topic, None)

    def _handle_message(self, message: MQTTMessage) -> None:
        now, payload = time.monotonic(), bytes(message.payload)
        if message.topic in self._birth_topics:
            if payload == b"offline":
                self._context.outbox.on_hub_offline(now, retained=message.retain)
            elif payload == b"online":
                self._context.outbox.on_hub_online(now, retained=message.retain)
                if not message.retain:
                    self._announce_at = self._announced_at + MIN_STATE_INTERVAL_S
        elif message.topic == self._get_topic("state"):
            if not message.retain:
                self._context.twin_detector.on_state(payload)
        elif message.topic == self._get_topic("availability"):
            if payload == b"offline" and not message.retain:  # a twin's, or an earlier process's
                self._publish_retained(now, is_heartbeat=True)
                self._publish_availability(b"online")
        else:
            self._handle_command(message.topic.rpartition("/")[2], payload, message.retain)

    def _handle_command(self, key: str, payload: bytes, is_retained: bool) -> None:
        context = self._context
        try:
            if is_retained:
                raise ValueError("it is retained, and would act again at every start")
            command = parse_command(context.commands, key, payload)
        except ValueError as error:
            if time.monotonic() - self._logged_at > INVALID_COMMAND_LOG_INTERVAL_S:
                self._logged_at = time.monotonic()
                context.log_message(f"ignored a command: {error}")
            return
        if command.action != "notified":
            context.device.handle_command(command)
            return
        for alert_id in command.value:
            listed_alert = context.recent.mark_notified(alert_id)
            if alert := context.outbox.remove(alert_id) or listed_alert:
                context.device.save_delivery(alert, Delivery.CONFIRMED)
