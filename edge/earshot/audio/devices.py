"""Selects a microphone by name, although its ALSA card number changes between boots."""

import re
from typing import NamedTuple

from earshot.errors import EarshotError

NO_DEVICES_MESSAGE = "no microphone found: none is plugged in, or another program holds it"
_SOUND_SERVERS = ("pulse", "pipewire")


class NoMicrophoneError(EarshotError):
    """The microphone is absent, busy or not responding. A retry may succeed."""


class NoPyAudioError(EarshotError):
    """This installation cannot open any microphone."""


class Device(NamedTuple):
    portaudio_index: int  # valid in one process only
    name: str
    channels: int | None  # None for an ALSA plug-in, which provides any number
    rate: int
    is_default: bool


def strip_card_number(name: str) -> str:
    """Return "USB Mic: Audio" for "USB Mic: Audio (hw:1,0)"."""
    return re.sub(r"\s*\((plug)?hw:\d+,\d+\)$", "", name.strip())


def get_selector(device: Device, devices: list[Device]) -> str:
    """Return the name that selects `device`. Identical microphones need their card numbers."""
    name = strip_card_number(device.name)
    match_count = sum(strip_card_number(other.name) == name for other in devices)
    return device.name if match_count > 1 else name


def find_defaults(devices: list[Device]) -> list[Device]:
    """Return the devices that no name selects.

    Without a sound server, ALSA's "default" is a card number, which may pass to another
    microphone. So the only card is selected by its own name.
    """
    cards = _find_direct_cards(devices)
    return cards if len(cards) == 1 else [each for each in devices if each.is_default]


def identify_default(device: Device, devices: list[Device]) -> str:
    """Return a name that changes when the hardware behind the default `device` changes."""
    cards = _find_direct_cards(devices)
    if device in cards or not cards:
        return get_selector(device, devices)
    return f"{device.name} (first card: {strip_card_number(cards[0].name)})"


def select_device(
    devices: list[Device],
    requested: str | None = None,
    pinned: str | None = None,
    previous_default: str | None = None,
) -> tuple[Device, str]:
    """Return the device, and the `pinned` name that from then on matches it and no other."""
    if pinned:
        matches = _match_exactly(devices, pinned)
    elif requested:
        matches = _match_loosely(devices, requested.strip().casefold())
    else:
        previous = _match_exactly(_find_direct_cards(devices), previous_default or "")
        matches = previous or find_defaults(devices) or devices
    if len(matches) == 1:
        return matches[0], pinned or get_selector(matches[0], devices)
    names = ", ".join(repr(get_selector(each, devices)) for each in matches or devices)
    if matches:
        raise NoMicrophoneError(f"more than one microphone could be meant; name one of {names}")
    if not (pinned or requested):
        raise NoMicrophoneError(NO_DEVICES_MESSAGE)
    raise NoMicrophoneError(
        f"microphone {pinned or requested!r} is unplugged or in use (available: {names or 'none'})"
    )


def _find_direct_cards(devices: list[Device]) -> list[Device]:
    """Return the hardware devices, or none if a sound server manages them."""
    if any(each.name in _SOUND_SERVERS for each in devices):
        return []
    return [each for each in devices if strip_card_number(each.name) != each.name.strip()]


def _match_exactly(devices: list[Device], name: str) -> list[Device]:
    return [each for each in devices if name in (each.name, strip_card_number(each.name))]


def _match_loosely(devices: list[Device], name: str) -> list[Device]:
    stripped = strip_card_number(name)
    return (
        [each for each in devices if each.name.casefold() == name]
        or [each for each in devices if strip_card_number(each.name).casefold() == stripped]
        or [each for each in devices if stripped and stripped in each.name.casefold()]
    )
