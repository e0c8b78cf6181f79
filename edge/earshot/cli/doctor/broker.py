"""Checks that the broker carries each source's alerts, and names the first step that fails."""

import socket
from collections.abc import Iterator
from dataclasses import replace

from paho.mqtt.client import Client

from earshot.cli.bench.delivery import time_delivery
from earshot.cli.doctor.finding import Finding
from earshot.config.schema import Config
from earshot.config.urls import Broker
from earshot.errors import UsageError
from earshot.hub.client import CONNECT_TIMEOUT_S, BrokerError, build_client, connect
from earshot.hub.diagnosis import diagnose_broker
from earshot.hub.identity import Identity, get_identities

_UNREACHABLE_REMEDY = (
    "check mqtt.url (an IP address rules out name look-up), the network, and that the broker "
    "listens beyond its own machine: Mosquitto needs `listener 1883`"
)
_TLS_REMEDY = (
    "set mqtt.ca_file to the certificate that signed the broker's, use the host name in that "
    "certificate and the broker's TLS port, and check this device's date"
)
_LOGIN_REMEDY = "correct [mqtt] in the config; the broker's own log says why it refused"
_ALERTS_REMEDY = (
    "give each sensor its own id, and a broker with retain, QoS 1, packets of 4 KiB and the "
    "access rules in docs/privacy-and-security.md"
)


def check_broker(config: Config) -> Iterator[Finding]:
    broker = config.mqtt.broker
    if not broker:
        yield Finding("broker", "none is set, so no alert is sent", "set mqtt.url in the config")
        return
    yield (port := _check_port(broker))
    if not port.ok:
        return
    try:
        client = build_client(config.mqtt)
        connect(client, config.mqtt)
    except UsageError as error:
        yield Finding("TLS", str(error), "give the path of a PEM file that this user can read")
        return
    except BrokerError as error:
        # `connect` keeps the reason for a failed handshake as the context of its own error.
        if broker.tls and isinstance(error.__context__, OSError):
            yield Finding("TLS", str(error), _TLS_REMEDY)
        else:
            yield Finding("login", str(error), _LOGIN_REMEDY)
        return
    yield Finding("TLS", "the broker's certificate is trusted" if broker.tls else "not in use")
    yield Finding("login", f"accepted as {config.mqtt.username or 'an anonymous client'}")
    identities = get_identities(config)
    yield _check_round_trip(client, identities[0].get_topic("doctor"))
    client.disconnect()
    for source, identity in zip(config.get_sources(), identities, strict=True):
        for finding in _check_alerts(config, identity):
            yield replace(finding, source=config.get_source_key(source) or None)


def _check_port(broker: Broker) -> Finding:
    try:
        socket.create_connection((broker.host, broker.port), CONNECT_TIMEOUT_S).close()
    except OSError as error:
        detail = f"cannot reach {broker}: {error.strerror or 'no answer'}"
        return Finding("broker", detail, _UNREACHABLE_REMEDY)
    return Finding("broker", f"{broker} answers")


def _check_round_trip(client: Client, topic: str) -> Finding:
    client.subscribe(topic, qos=1)
    try:
        return Finding("round trip", f"{1000 * time_delivery(client, client, topic):.0f} ms")
    except BrokerError as error:
        remedy = f"let this login read and write {topic} at QoS 1 in the broker's settings"
        return Finding("round trip", str(error), remedy)


def _check_alerts(config: Config, identity: Identity) -> list[Finding]:
    try:
        messages = diagnose_broker(config, identity)
    except BrokerError as error:
        messages = [str(error)]
    failures = [Finding("alerts", message, _ALERTS_REMEDY) for message in messages]
    return failures or [Finding("alerts", f"the broker accepts {identity.get_topic('scream')}")]
