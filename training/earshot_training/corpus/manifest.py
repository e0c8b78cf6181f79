"""Reads manifest.csv, also as a spreadsheet saves it, and writes one."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from earshot.errors import UsageError

KINDS = ("scream", "speech", "event", "music", "noise", "rir")
SPLITS = ("train", "val", "test")
SEXES = ("f", "m", "child")
_SPELLINGS = {f"{kind}s": kind for kind in KINDS}
_SPELLINGS |= {"training": "train", "validation": "val", "valid": "val", "testing": "test"}
_SPELLINGS |= dict.fromkeys(("female", "females", "woman", "women"), "f")
_SPELLINGS |= dict.fromkeys(("male", "males", "man", "men"), "m") | {"children": "child"}
_COLUMNS = ("path", "kind", "label", "split", "group", "sex", "source")


@dataclass(frozen=True, slots=True)
class Clip:
    path: Path
    kind: str
    label: str = ""
    split: str = ""
    group: str = ""  # the speaker or the original recording
    sex: str = ""
    source: str = ""


def read_manifest(path: Path) -> list[Clip]:
    """Only `path` and `kind` are required. Paths are relative to the manifest."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from error
    lines = io.StringIO(text).readlines()
    start, separator, header = _find_header(path, lines)
    rows = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    clips = []
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise ValueError(f"it has more cells than the header: quote any {separator!r}")
            fields = dict(zip(header, cells, strict=False))
            # A row with neither a file nor a kind is a remark, or holds units or sums.
            if (fields.get("kind") or Path(fields.get("path", "")).suffix) and _normalize_cells(
                cells
            ) != header:
                clips.append(_parse_row(path.parent, fields))
    except (ValueError, csv.Error) as error:
        raise UsageError(f"{path}, line {start + 1 + rows.line_num}: {error}") from error
    return clips


def write_manifest(path: Path, clips: Iterable[Clip]) -> None:
    def escape_formula(cell: str) -> str:
        return f"'{cell}" if cell.startswith(tuple("=+-@\t\r")) else cell

    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        table = csv.writer(file)
        table.writerow(_COLUMNS)
        for clip in clips:
            cells = (escape_formula(getattr(clip, column)) for column in _COLUMNS[1:])
            table.writerow([clip.path.absolute(), *cells])


def normalize_keyword(word: str) -> str:
    """Return the canonical spelling of a kind, split or sex."""
    normalized = _normalize_text(word).rstrip(".")
    return _SPELLINGS.get(normalized, normalized)


def normalize_label(label: str) -> str:
    """Return `label` as the recipes' patterns spell it: "Crying baby" becomes "crying_baby"."""
    return re.sub(r"(?<=\w)[ -]+(?=\w)", "_", _normalize_text(label).rstrip("."))


def _normalize_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _normalize_cells(cells: list[str]) -> list[str]:
    return [_normalize_text(cell) for cell in cells]


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:50]):
        for separator in ",;\t|":
            header = _normalize_cells(next(csv.reader([line[:10_000]], delimiter=separator), []))
            if {"path", "kind"} <= set(header):
                if duplicates := [name for name in _COLUMNS if header.count(name) > 1]:
                    raise UsageError(f"{path} has two columns named {duplicates[0]}")
                return index, separator, header
    raise UsageError(f"{path} has no header row with the columns path and kind")


def _parse_row(directory: Path, row: dict[str, str]) -> Clip:
    def parse_choice(column: str, allowed: tuple[str, ...]) -> str:
        value = normalize_keyword(row.get(column, ""))
        if value not in allowed:
            choices = ", ".join(filter(None, allowed))
            raise ValueError(f"{column} is {row.get(column, '')!r}, not one of {choices}")
        return value

    relative = row.get("path", "").replace("\\", "/")
    if not relative:
        raise ValueError("the path is empty")
    kind = parse_choice("kind", KINDS)
    return Clip(
        path=directory / relative,
        kind=kind,
        label=normalize_label(row.get("label", "")) or kind,
        split=parse_choice("split", (*SPLITS, "")),
        group=_normalize_text(row.get("group", "")) or relative,
        sex=parse_choice("sex", (*SEXES, "")),
        source=row.get("source", ""),
    )
