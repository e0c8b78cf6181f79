"""One connection to the broker, which keeps within the broker's limits. Use it from one thread.

Each has its own paho client: a reused one would flush its old queue on reconnecting, with alerts
that have since become late.
"""

import math
import socket
import struct
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from paho.mqtt.client import MQTTMessage, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from earshot.config.schema import Mqtt
from earshot.hub.client import BrokerError, build_client, connect, poll_client, set_socket_option

# A connection that drops packets is abandoned after this long, well before an alert turns late.
ACK_TIMEOUT_S = 15.0
MAX_IN_FLIGHT = 10
# An upper bound on a PUBLISH packet's bytes besides its topic and payload.
_PACKET_OVERHEAD_BYTES = 16


class Ack(NamedTuple):
    """The outcome of one publication. MQTT 3.1.1 and QoS 0 always report success."""

    error: str | None = None
    has_subscriber: bool = True


@dataclass
class BrokerLimits:
    supports_retain: bool = True
    max_qos: int = 1
    max_in_flight: int = MAX_IN_FLIGHT
    max_packet_bytes: float = math.inf

    def get_error_messages(self) -> list[str]:
        """Return a message for each limit under which an alert can be lost."""
        messages = {
            "the broker does not retain messages, so a hub that restarts can miss alerts": (
                not self.supports_retain
            ),
            "the broker allows only QoS 0, so a lost alert goes unnoticed": self.max_qos == 0,
        }
        return [message for message, applies in messages.items() if applies]


class _Publication(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    retain: bool
    properties: Properties | None
    on_ack: Callable[[Ack], None] | None


class Connection:
    """Connects on construction. `will_topic` gets "offline" if the connection is lost."""

    def __init__(self, settings: Mqtt, client_id: str = "", will_topic: str | None = None) -> None:
        self.limits = BrokerLimits()
        self._settings = settings
        self._queue: deque[_Publication] = deque()
        self._in_flight: dict[int, tuple[_Publication, float]] = {}
        self._acks: deque[tuple[int, ReasonCode]] = deque()
        self._messages: list[MQTTMessage] = []
        self._read_limits(self._connect(client_id, will_topic))
        self._transport = self._client.socket()
        self._client.on_message = lambda _client, _data, message: self._messages.append(message)
        self._client.on_publish = lambda _client, _data, mid, reason, _: self._acks.append(
            (mid, reason)
        )
        # Reset on close, so that the kernel does not deliver an abandoned alert later as live.
        self._set_reset_on_close(True)

    @property
    def is_mqtt5(self) -> bool:
        return self._client.protocol == MQTTv5

    @property
    def has_capacity(self) -> bool:
        """Whether a publication would be sent at once, and not queued."""
        return not self._queue and len(self._in_flight) < self.limits.max_in_flight

    @property
    def is_idle(self) -> bool:
        return not (self._queue or self._in_flight)

    def get_max_payload_bytes(self, topic: str) -> float:
        return self.limits.max_packet_bytes - len(topic.encode()) - _PACKET_OVERHEAD_BYTES

    def subscribe(self, topic: str, *, keep_retain_flag: bool = False) -> None:
        if self.is_mqtt5:
            options = SubscribeOptions(retainAsPublished=keep_retain_flag)
            self._client.subscribe(topic, options=options)
        else:
            self._client.subscribe(topic)

    def publish(
        self,
        topic: str,
        payload: bytes,
        *,
        qos: int = 1,
        retain: bool = False,
        expiry_s: int | None = None,
        on_ack: Callable[[Ack], None] | None = None,
    ) -> None:
        """Send in order. `on_ack` is called by `dispatch`, or here if `payload` is too large."""
        if len(payload) > self.get_max_payload_bytes(topic):
            if on_ack:
                on_ack(Ack(f"Packet too large, limit {self.limits.max_packet_bytes:g} bytes"))
            return
        properties = None
        if expiry_s and self.is_mqtt5:
            properties = Properties(PacketTypes.PUBLISH)
            properties.MessageExpiryInterval = expiry_s
        qos, retain = min(qos, self.limits.max_qos), retain and self.limits.supports_retain
        self._queue.append(_Publication(topic, payload, qos, retain, properties, on_ack))
        self._send_queued()

    def poll(self, timeout_s: float, *wakeup_fds: int) -> None:
        """Wait for the broker or `wakeup_fds`. Raise BrokerError if the connection has failed."""
        if self._acks or self._messages:
            timeout_s = 0
        elif not self._client.socket():
            raise BrokerError(f"lost the connection to {self._settings.broker}")
        elif any(time.monotonic() - at > ACK_TIMEOUT_S for _, at in self._in_flight.values()):
            raise BrokerError(f"{self._settings.broker} has stopped responding")
        poll_client(self._client, timeout_s, *wakeup_fds)

    def dispatch(self) -> list[MQTTMessage]:
        """Call the `on_ack` of each acknowledged publication, and return the messages received."""
        while self._acks:
            message_id, reason = self._acks.popleft()
            publication, _ = self._in_flight.pop(message_id)
            if publication.on_ack:
                error = str(reason) if reason.is_failure else None
                publication.on_ack(Ack(error, str(reason) == "Success"))
        self._send_queued()
        messages, self._messages = self._messages, []
        return messages

    def flush(self) -> list[MQTTMessage]:
        """Block until every publication is acknowledged, and return the messages received."""
        messages = []
        while not self.is_idle:
            self.poll(0.1)
            messages += self.dispatch()
        return messages

    def disconnect(self) -> None:
        """Disconnect cleanly, so that the broker discards the will."""
        self._set_reset_on_close(False)
        self._client.disconnect()

    def _connect(self, client_id: str, will_topic: str | None) -> Properties:
        """A broker refuses a will that exceeds its limits, so lower them and try again."""
        while True:
            self._client = build_client(self._settings, client_id)
            limits = self.limits
            if will_topic:
                self._client.will_set(will_topic, "offline", limits.max_qos, limits.supports_retain)
            try:
                return connect(self._client, self._settings)
            except BrokerError as error:
                if error.reason == "Retain not supported" and limits.supports_retain:
                    limits.supports_retain = False
                elif error.reason == "QoS not supported" and limits.max_qos:
                    limits.max_qos = 0
                else:
                    raise

    def _read_limits(self, properties: Any) -> None:
        limits = self.limits
        limits.supports_retain &= bool(getattr(properties, "RetainAvailable", True))
        limits.max_qos = min(limits.max_qos, getattr(properties, "MaximumQoS", 1))
        limits.max_in_flight = min(MAX_IN_FLIGHT, getattr(properties, "ReceiveMaximum", 65_535))
        limits.max_packet_bytes = getattr(properties, "MaximumPacketSize", math.inf)

    def _send_queued(self) -> None:
        while self._queue and len(self._in_flight) < self.limits.max_in_flight:
            publication = self._queue.popleft()
            message_id = self._client.publish(*publication[:5]).mid
            self._in_flight[message_id] = (publication, time.monotonic())

    def _set_reset_on_close(self, enabled: bool) -> None:
        linger = struct.pack("ii", enabled, 0)
        set_socket_option(self._client, socket.SOL_SOCKET, socket.SO_LINGER, linger)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._transport:
            self._transport.close()
