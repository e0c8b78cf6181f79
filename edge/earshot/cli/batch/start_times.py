"""`--start-time`: the wall-clock time of each recording's first sample."""

import re
from collections.abc import Sequence
from datetime import datetime

from earshot.errors import UsageError
from earshot.formatting import escape_unprintable

_EXAMPLE_PATTERN = "%Y%m%d_%H%M%S"
_DIRECTIVE_REGEXES = {
    "%Y": r"\d{4}",
    "%z": r"(?:Z|[+-]\d\d:?\d\d)",
    **dict.fromkeys(["%y", "%m", "%d", "%H", "%M", "%S"], r"\d\d"),
}


def parse_start_times(text: str, paths: Sequence[str]) -> list[datetime]:
    """`text` is an ISO 8601 time, or a strptime pattern to search for in each path.

    A time without an offset stays without one, so the machine's time zone has no effect.
    """
    if "%" in text:
        regex = _compile_pattern(text)
        return [_extract_time(path, text, regex) for path in paths]
    try:
        start_time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(
            f"--start-time must be a time such as 2027-01-08T22:00:00, or a pattern such as"
            f" {_EXAMPLE_PATTERN}; got {text!r}"
        ) from None
    if len(paths) > 1:
        raise UsageError(
            f"--start-time is one time, but there are {len(paths)} files; give a pattern such as"
            f" {_EXAMPLE_PATTERN}, which reads each file's time from its path"
        )
    return [start_time] * len(paths)


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    directives = re.findall("%.?", pattern)
    if (
        len(set(directives)) < len(directives)
        or not _DIRECTIVE_REGEXES.keys() >= set(directives) >= {"%m", "%d", "%H"}
        or {"%Y", "%y"}.isdisjoint(directives)
    ):
        raise UsageError(
            "a --start-time pattern needs %Y (or %y), %m, %d and %H, and may have %M, %S and %z,"
            f" each once; got {pattern!r}"
        )
    parts = re.split("(%.)", pattern)
    regex = "".join(_DIRECTIVE_REGEXES.get(part, re.escape(part)) for part in parts)
    return re.compile(rf"(?<!\d){regex}" if pattern.startswith("%") else regex)


def _extract_time(path: str, pattern: str, regex: re.Pattern[str]) -> datetime:
    """Use the first match in the last path component that has one."""
    component_starts = [0, *(match.end() for match in re.finditer("/", path))]
    for start in reversed(component_starts):
        for match in regex.finditer(path, start):
            try:
                return datetime.strptime(match[0], pattern)
            except ValueError:
                continue
    raise UsageError(f"{escape_unprintable(path)} has no time that matches --start-time {pattern}")
