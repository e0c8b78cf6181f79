"""Checks, for `earshot doctor`, whether a broker can carry one source's alerts."""

from earshot.alerts import TEST, Alert
from earshot.config.schema import Config
from earshot.hub.client import BrokerError
from earshot.hub.connection import Ack, Connection
from earshot.hub.identity import Identity, get_installation_id
from earshot.hub.payloads import build_alert_payload, encode_json
from earshot.hub.publisher import ASSUMED_MAX_PACKET_BYTES
from earshot.hub.session import REFUSAL_PREFIX, format_refusal
from earshot.hub.twins import format_twin_error, parse_state
from earshot.timestamps import Timestamp

PROBE_EXPIRY_S = 5


def diagnose_broker(config: Config, identity: Identity) -> list[str]:
    """Return one message for each fault. Raise as `connect` does if there is no connection.

    MQTT has no query for access rules, so each alert topic gets one `test` marked as a probe.
    """
    with Connection(config.mqtt) as connection:
        messages = connection.limits.get_error_messages()
        if (limit := connection.limits.max_packet_bytes) < ASSUMED_MAX_PACKET_BYTES:
            messages.append(f"the broker's packet limit of {limit:g} bytes is under 4 KiB")
        try:
            messages += _probe_topics(connection, config, identity)
        except BrokerError:
            messages.append("the broker disconnects a client that uses QoS 1 or retained messages")
        connection.disconnect()
    return messages


def _probe_topics(connection: Connection, config: Config, identity: Identity) -> list[str]:
    alert = Alert(Timestamp.now(), 0.0, 0.0, sound=TEST, device_id=identity.id)
    probe = encode_json(build_alert_payload(alert) | {"probe": True})
    topics = [identity.get_topic(leaf) for leaf in ("scream", "sound")]
    availability_topic, state_topic = map(identity.get_topic, ("availability", "state"))
    for topic in (*topics, availability_topic, state_topic):
        connection.subscribe(topic)
    acks: list[Ack] = []
    for topic in topics:
        connection.publish(topic, probe, expiry_s=PROBE_EXPIRY_S, on_ack=acks.append)
    received = connection.flush()
    # What the subscriptions bring arrives within one more round trip. This stores nothing.
    connection.publish(identity.get_topic("doctor"), b"", retain=True)
    received += connection.flush()
    payloads = {message.topic: bytes(message.payload) for message in received}
    messages = []
    for topic, ack in zip(topics, acks, strict=True):
        if ack.error:
            messages.append(format_refusal(topic, ack.error))
        elif not connection.is_mqtt5 and topic not in payloads:  # 3.1.1 acknowledges a refusal
            messages.append(format_refusal(topic, "a probe did not come back"))
    if payloads.get(availability_topic) == b"online":
        messages += _check_running_sensor(payloads.get(state_topic, b""), config, identity)
    return list(dict.fromkeys(messages))


def _check_running_sensor(state_payload: bytes, config: Config, identity: Identity) -> list[str]:
    """A running sensor also finds refusals of the retained topics, which a probe would corrupt."""
    if not (state := parse_state(state_payload)):
        return []
    fault, twin_error = state.fault or "", format_twin_error(identity.id)
    if twin_error in fault or not state.instance.startswith(get_installation_id(config)):
        return [twin_error]
    return [each for each in fault.split("; ") if each.startswith(REFUSAL_PREFIX)]
