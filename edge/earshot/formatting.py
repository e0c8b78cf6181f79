"""Counts, durations and names as text."""


def format_count(count: int, singular: str, plural: str) -> str:
    return f"{count} {singular if count == 1 else plural}"


def format_duration(seconds: float) -> str:
    """Return text such as "1:05.3" or "2:01:05.3"."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    prefix = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{prefix}:{tenths / 10:04.1f}"


def format_sound_name(sound_name: str) -> str:
    """Return "baby cry" for "baby_cry"."""
    return sound_name.replace("_", " ")


def escape_unprintable(text: str) -> str:
    """Return `text` on one line, with control characters and undecodable bytes escaped."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def escape_spreadsheet_cell(text: str) -> str:
    """Prefix an apostrophe to `text` that a spreadsheet would evaluate as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
