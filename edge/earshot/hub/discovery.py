"""Publishes the retained messages that make a source one device in Home Assistant."""

from collections.abc import Callable, Sequence

from earshot.config.schema import Config
from earshot.hub.connection import Ack, Connection
from earshot.hub.entities import build_components
from earshot.hub.identity import Identity
from earshot.hub.payloads import encode_json
from earshot.models.manifest import Sound
from earshot.version import __version__


class Discovery:
    def __init__(self, config: Config, identity: Identity, sounds: Sequence[Sound]) -> None:
        self._config, self._identity, self._sounds = config, identity, sounds
        self._prefix = config.mqtt.discovery_prefix
        self.device_topic = f"{self._prefix}/device/{identity.id}/config"

    def publish(self, connection: Connection, on_ack: Callable[[Ack], None]) -> None:
        """Publish one message for the device or, if that is too large, one for each entity."""
        messages = {self.device_topic: self.build_device_payload()}
        if len(messages[self.device_topic]) > connection.get_max_payload_bytes(self.device_topic):
            messages = self.build_entity_payloads()
        for topic, payload in messages.items():
            connection.publish(topic, payload, retain=True, on_ack=on_ack)

    def build_device_payload(self) -> bytes:
        components = build_components(self._config, self._identity, self._sounds)
        return encode_json(self._build_shared_options() | {"components": components})

    def build_entity_payloads(self) -> dict[str, bytes]:
        """Return the payloads by topic. An empty one removes its entity."""
        payloads = {}
        for key, options in build_components(self._config, self._identity, self._sounds).items():
            topic = f"{self._prefix}/{options.pop('platform')}/{self._identity.id}/{key}/config"
            payloads[topic] = (
                encode_json(self._build_shared_options() | options) if options else b""
            )
        return payloads

    def _build_shared_options(self) -> dict[str, object]:
        return {
            "device": {
                "identifiers": [f"earshot_{self._identity.id}"],
                "name": self._identity.name,
                "manufacturer": "Earshot",
                "model": "Sound sensor",
                "sw_version": __version__,
            },
            "origin": {"name": "Earshot", "sw_version": __version__},
            "availability_topic": self._identity.get_topic("availability"),
            "qos": 1,
        }
