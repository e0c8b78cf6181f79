"""The Home Assistant entities of one source, as discovery components."""

from collections.abc import Sequence
from typing import Any

from earshot.alerts import TEST
from earshot.config.schema import COUNT_KEYS, Config
from earshot.events import SCREAM
from earshot.formatting import format_sound_name
from earshot.hub.commands import define_commands
from earshot.hub.identity import Identity
from earshot.hub.payloads import LATE_SUFFIX, get_alert_topic
from earshot.models.manifest import Sound

Component = dict[str, Any]

SCREAMING_DURATION_S = 15
MAX_SEEN_IDS = 1000
_MAX_STATE_LENGTH = 255
_DIAGNOSTIC = {"entity_category": "diagnostic"}
# An event entity fires on every message, so it drops the ids that it has seen. It keeps their
# suffixes in an attribute, which Home Assistant restores on restart and records only under 16 KiB.
_EVENT_TEMPLATE = (
    "{% set seen = this.attributes.get('seen', '').split() %}"
    "{% set tag = value_json.id[-10:] %}"
    "{% if value_json.event_type in EVENT_TYPES and 'probe' not in value_json"
    " and tag not in seen %}"
    f"{{{{ dict(value_json, seen=(seen + [tag])[-{MAX_SEEN_IDS}:] | join(' ')) | to_json }}}}"
    "{% endif %}"
)


def build_components(
    config: Config, identity: Identity, sounds: Sequence[Sound]
) -> dict[str, Component]:
    """Return the components by key. One with only a platform removes its entity."""
    components = _build_device_components(identity)
    for key, definition in define_commands(sound.name for sound in sounds).items():
        if definition.entity:
            components[key] = definition.entity | {
                "command_topic": identity.get_topic(f"set/{key}")
            }
    for sound in sounds:
        for key, component in _build_sound_components(identity, sound).items():
            # A custom sound may have the name of another entity, such as "fault".
            components[f"sound-{key}" if key in components else key] = component
    for key, component in components.items():
        component["unique_id"] = f"earshot_{identity.id}_{key}"
        if "value_template" in component:
            component.setdefault("state_topic", identity.get_topic("state"))
    removed_keys = set(COUNT_KEYS["all"]) - set(COUNT_KEYS[config.detection.counts])
    if not (config.evidence.enabled and config.evidence.send_to_hub):
        removed_keys |= {"spectrogram", "clip"}
    for key in removed_keys:
        components[key] = {"platform": components[key]["platform"]}
    return components


def _build_sound_components(identity: Identity, sound: Sound) -> dict[str, Component]:
    name, label = sound.name, format_sound_name(sound.name).capitalize()
    path, topic = f"sounds['{name}']", get_alert_topic(identity.id, name)
    event_types = [name, name + LATE_SUFFIX, *([TEST] if name == SCREAM else [])]
    components: dict[str, Component] = {
        name: {
            "platform": "event",
            "name": label,
            "icon": "mdi:account-alert" if name == SCREAM else "mdi:waveform",
            "state_topic": topic,
            "event_types": event_types,
            "value_template": _EVENT_TEMPLATE.replace("EVENT_TYPES", repr(event_types)),
        },
        f"{name}_duration": _build_duration(f"{path}.duration_s", f"{label} duration"),
        "score" if name == SCREAM else f"{name}_score": (
            _build_measurement(f"{path}.score_percent", f"{label} score", "mdi:gauge", "%")
            | _DIAGNOSTIC
        ),
    }
    if sound.timing.episode:
        components[f"{name}_active"] = _build_sound_flag(f"{path}.active", f"{label} active")
    return components


def _build_device_components(identity: Identity) -> dict[str, Component]:
    def build_problem(key: str, name: str, *more_keys: str) -> Component:
        paths = {"cause": key} | {each: each for each in more_keys}
        attributes = ", ".join(f"'{each}': value_json.{path}" for each, path in paths.items())
        return {
            "platform": "binary_sensor",
            "name": name,
            "device_class": "problem",
            "value_template": f"{{{{ 'ON' if value_json.{key} else 'OFF' }}}}",
            "json_attributes_topic": identity.get_topic("state"),
            "json_attributes_template": f"{{{{ {{{attributes}}} | to_json }}}}",
        }

    def build_image(key: str, content_type: str) -> Component:
        return {
            "platform": "image",
            "name": key.capitalize(),
            "image_topic": identity.get_topic(key),
            "content_type": content_type,
        }

    return {
        "screaming": {
            "platform": "binary_sensor",
            "name": "Screaming",
            "device_class": "sound",
            "state_topic": get_alert_topic(identity.id, SCREAM),
            "value_template": f"{{{{ 'ON' if value_json.event_type == '{SCREAM}' else '' }}}}",
            "off_delay": SCREAMING_DURATION_S,
        },
        "recent": _build_sensor("alerts | count", "Recent alerts", icon="mdi:history")
        | dict.fromkeys(("state_topic", "json_attributes_topic"), identity.get_topic("recent")),
        "spectrogram": build_image("spectrogram", "image/png"),
        # Home Assistant has no MQTT audio entity, but serves an SVG, which may embed a player.
        "clip": build_image("clip", "image/svg+xml"),
        "last_scream": _build_sensor("last_scream", "Last scream", device_class="timestamp"),
        "men": _build_measurement("men", "Men talking", "mdi:face-man"),
        "women": _build_measurement("women", "Women talking", "mdi:face-woman"),
        "total": _build_measurement("total", "People talking", "mdi:account-group"),
        "talking": _build_sound_flag("talking", "Talking"),
        "level": _build_measurement("level_dbfs", "Sound level", "mdi:volume-high", "dBFS"),
        "muted_until": _build_sensor("muted_until", "Muted until", device_class="timestamp"),
        # The blueprint watches this entity for mutes too.
        "microphone_problem": build_problem(
            "microphone_problem", "Microphone problem", "muted_until"
        ),
        "fault": build_problem("fault", "Fault"),
        "load": _build_measurement("load_percent", "Load", "mdi:chip", "%") | _DIAGNOSTIC,
        "dropped": _build_duration("dropped_s", "Dropped audio") | _DIAGNOSTIC,
        "calibration": _build_text("calibration", "Calibration", "mdi:school"),
        "calibration_reply": _build_text("calibration_reply", "Calibration reply", "mdi:reply"),
        "version": _build_text("version", "Version", "mdi:tag"),
    }


def _build_sensor(path: str, name: str, **options: Any) -> Component:
    template = f"{{{{ value_json.{path} }}}}"
    return {"platform": "sensor", "name": name, "value_template": template, **options}


def _build_measurement(path: str, name: str, icon: str, unit: str | None = None) -> Component:
    return _build_sensor(path, name, icon=icon, state_class="measurement", unit_of_measurement=unit)


def _build_duration(path: str, name: str) -> Component:
    return _build_sensor(path, name, device_class="duration", unit_of_measurement="s")


def _build_text(path: str, name: str, icon: str) -> Component:
    template = f"{{{{ (value_json.{path} or 'none')[:{_MAX_STATE_LENGTH}] }}}}"
    return _build_sensor(path, name, icon=icon, value_template=template, **_DIAGNOSTIC)


def _build_sound_flag(path: str, name: str) -> Component:
    return {
        "platform": "binary_sensor",
        "name": name,
        "device_class": "sound",
        "value_template": f"{{{{ {{true: 'ON', false: 'OFF'}}.get(value_json.{path}) }}}}",
    }
