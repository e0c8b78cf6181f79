"""How long a message takes from this device, through the broker, to a subscriber."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack

from paho.mqtt.client import Client

from earshot.config.schema import Config
from earshot.hub.client import BrokerError, build_client, connect, poll_client
from earshot.hub.identity import get_identities

_MESSAGE_COUNT = 100
_TIMEOUT_S = 5.0
# In hexadecimal, this is about the size of an alert.
_TOKEN_BYTES = 75


def measure_delivery(config: Config) -> list[float]:
    """Time messages at an alert's QoS, on a topic that no automation subscribes to."""
    topic = get_identities(config)[0].get_topic("bench")
    with ExitStack() as stack:
        sender, receiver = clients = build_client(config.mqtt), build_client(config.mqtt)
        for client in clients:
            connect(client, config.mqtt)
            stack.callback(client.disconnect)
        acknowledgements: list[object] = []
        receiver.on_subscribe = lambda *arguments: acknowledgements.append(arguments)
        receiver.subscribe(topic, qos=1)
        _wait_until(receiver, topic, lambda: bool(acknowledgements))
        return [time_delivery(sender, receiver, topic) for _ in range(_MESSAGE_COUNT)]


def time_delivery(sender: Client, receiver: Client, topic: str) -> float:
    """Time one message. `receiver` has subscribed to `topic`, and may be `sender` itself."""
    token = os.urandom(_TOKEN_BYTES).hex().encode()
    payloads: list[bytes] = []
    receiver.on_message = lambda _client, _data, message: payloads.append(bytes(message.payload))
    start_time = time.perf_counter()
    sender.publish(topic, token, qos=1)
    _wait_until(receiver, topic, lambda: token in payloads)
    elapsed_s = time.perf_counter() - start_time
    poll_client(sender, 0)  # for the acknowledgement
    return elapsed_s


def _wait_until(client: Client, topic: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _TIMEOUT_S
    while not condition():
        if not client.socket() or time.monotonic() > deadline:
            raise BrokerError(f"a message to {topic} did not come back")
        poll_client(client, 0.1)
