"""The commands under `set/`. Each definition gives both its parser and its hub entity."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from earshot.events import SCREAM
from earshot.formatting import format_sound_name
from earshot.hub.recent import MAX_ALERTS

_ALERT_ID = re.compile(r"[0-9a-f]{16}")
_MAX_PAYLOAD_BYTES = 32 * MAX_ALERTS


class Command(NamedTuple):
    """A parsed command."""

    action: str
    sound: str | None  # set for the actions "sensitivity" and "enabled"
    value: Any


class CommandDefinition(NamedTuple):
    action: str
    parse: Callable[[str], Any]  # raises ValueError
    entity: dict[str, Any] | None
    sound: str | None = None


def define_commands(sound_names: Iterable[str]) -> dict[str, CommandDefinition]:
    """Return the definitions by the last level of their topics."""
    mute = _build_switch("Mute", "mute") | {"icon": "mdi:microphone-off"}
    reset = _build_button("Reset calibration", "mdi:restore") | {"entity_category": "config"}
    common = [
        CommandDefinition("mute", _parse_switch, mute),
        CommandDefinition("test", _parse_press, _build_button("Send test alert", "mdi:bell-ring")),
        CommandDefinition(
            "not_a_scream", _parse_target, _build_button("That was not a scream", "mdi:thumb-down")
        ),
        CommandDefinition(
            "undo_not_a_scream", _parse_target, _build_button("Undo last mark", "mdi:undo")
        ),
        CommandDefinition("reset_calibration", _parse_press, reset),
        CommandDefinition("notified", _parse_ids, None),
    ]
    definitions = {definition.action: definition for definition in common}
    for name in sound_names:
        label, path = format_sound_name(name).capitalize(), f"sounds['{name}']"
        slider = {
            "platform": "number",
            "name": "Sensitivity" if name == SCREAM else f"{label} sensitivity",
            "icon": "mdi:tune",
            "min": 0,
            "max": 100,
            "mode": "slider",
            "entity_category": "config",
            "value_template": f"{{{{ value_json.{path}.sensitivity }}}}",
        }
        sensitivity = CommandDefinition("sensitivity", _parse_percentage, slider, name)
        if name == SCREAM:
            # Screams have no switch, which would be a mute that never expires.
            definitions["sensitivity"] = sensitivity
        else:
            switch = _build_switch(f"{label} enabled", f"{path}.enabled")
            definitions[f"{name}_sensitivity"] = sensitivity
            definitions[f"{name}_enabled"] = CommandDefinition(
                "enabled", _parse_switch, switch | {"entity_category": "config"}, name
            )
    return definitions


def parse_command(
    definitions: Mapping[str, CommandDefinition], key: str, payload: bytes
) -> Command:
    """Raise ValueError for an invalid command. Its message repeats none of the input."""
    if not (definition := definitions.get(key)):
        raise ValueError(f"its name is not one of {', '.join(definitions)}")
    try:
        if len(payload) > _MAX_PAYLOAD_BYTES:
            raise ValueError(len(payload))
        value = definition.parse(payload.decode("ascii").strip().lower())
    except ValueError:
        raise ValueError(f"its payload is not valid for {key}") from None
    return Command(definition.action, definition.sound, value)


def _parse_percentage(text: str) -> float:
    if not 0 <= (value := float(text)) <= 100:
        raise ValueError(text)
    return value


def _parse_switch(text: str) -> bool:
    if text not in ("on", "true", "1", "off", "false", "0"):
        raise ValueError(text)
    return text in ("on", "true", "1")


def _parse_press(text: str) -> None:
    if text != "press":
        raise ValueError(text)


def _parse_target(text: str) -> str | None:
    """Return an alert's id, or None for the newest."""
    if text == "press":
        return None
    (alert_id,) = _parse_ids(text)
    return alert_id


def _parse_ids(text: str) -> list[str]:
    alert_ids = text.split()
    if not alert_ids or not all(map(_ALERT_ID.fullmatch, alert_ids)):
        raise ValueError(text)
    return alert_ids


def _build_button(name: str, icon: str) -> dict[str, Any]:
    return {"platform": "button", "name": name, "icon": icon}


def _build_switch(name: str, state_path: str) -> dict[str, Any]:
    template = f"{{{{ 'ON' if value_json.{state_path} else 'OFF' }}}}"
    return {"platform": "switch", "name": name, "value_template": template}
