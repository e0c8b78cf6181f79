"""Removes a source's device from the hub, and its retained messages from the broker."""

from collections.abc import Sequence

from earshot.config.schema import Config
from earshot.hub.client import BrokerError
from earshot.hub.connection import Ack, Connection
from earshot.hub.discovery import Discovery
from earshot.hub.identity import Identity
from earshot.hub.session import MEDIA_LEAVES
from earshot.models.manifest import Sound


def remove_device(config: Config, identity: Identity, sounds: Sequence[Sound]) -> None:
    discovery = Discovery(config, identity, sounds)
    required_topics = [discovery.device_topic, *map(identity.get_topic, ("state", "availability"))]
    # Access rules that deny one of these also kept the sensor from publishing to it.
    optional_topics = [*map(identity.get_topic, ("recent", *MEDIA_LEAVES))]
    optional_topics += discovery.build_entity_payloads()
    acks: list[Ack] = []
    with Connection(config.mqtt) as connection:
        for topic in required_topics:
            connection.publish(topic, b"", retain=True, on_ack=acks.append)
        for topic in optional_topics:
            connection.publish(topic, b"", retain=True)
        connection.flush()
        connection.disconnect()
    if error := next((ack.error for ack in acks if ack.error), None):
        raise BrokerError(f"{config.mqtt.broker} refused the removal of {identity.id}: {error}")
