"""Events as text for a terminal."""

import re
from collections.abc import Mapping
from typing import Any

from earshot.events import Event, SoundEvent, Speakers
from earshot.formatting import escape_unprintable, format_count, format_duration, format_sound_name


def format_event(event: Event) -> str:
    """Return a description of `event` without its time."""
    if isinstance(event, SoundEvent):
        return _format_sound(event.as_dict())
    return f"talking: {format_talkers(event)}" if event.total else "nobody talking"


def format_talkers(event: Speakers) -> str:
    men = format_count(round(event.men), "man", "men")
    return f"{men}, {format_count(round(event.women), 'woman', 'women')}"


def format_sound_record(record: Mapping[str, Any]) -> str:
    interval = f"{format_duration(record['start'])} to {format_duration(record['end'])}"
    if "start_time" in record:
        interval += f" ({record['start_time']})"
    return f"{escape_unprintable(record['file'])}: {interval}  {_format_sound(record)}"


def format_sound_counts(counts: Mapping[str, int]) -> list[str]:
    """Return "0 screams", "2 baby cries" and so on. A zero is given for the first sound only."""
    return [
        format_count(count, format_sound_name(name), _pluralize(format_sound_name(name)))
        for index, (name, count) in enumerate(counts.items())
        if count or not index
    ]


def _format_sound(record: Mapping[str, Any]) -> str:
    name = format_sound_name(record["type"]).upper()
    confidence = min(record["confidence"], 0.99)  # rounding must not claim certainty
    return f"{name}, confidence {confidence:.0%}, level {record['level_dbfs']:.0f} dBFS"


def _pluralize(noun: str) -> str:
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("s", "x", "z", "ch", "sh")) else f"{noun}s"
