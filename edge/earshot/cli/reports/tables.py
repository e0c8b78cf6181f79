"""Events as rows, for spreadsheets and for Audacity."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from earshot.cli.reports.event_text import format_event
from earshot.events import Event, SoundEvent
from earshot.formatting import escape_spreadsheet_cell, escape_unprintable

# With a byte order mark, Excel reads the file as UTF-8.
CSV_ENCODING = "utf-8-sig"
_HEADER_START = '"file","type","start","end",'.encode(CSV_ENCODING)


def format_csv_row(values: Iterable[object]) -> str:
    """Quote all text, so that a spreadsheet that splits at ";" finds no formula either."""
    cells = (
        escape_spreadsheet_cell(escape_unprintable(value)) if isinstance(value, str) else value
        for value in values
    )
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="").writerow(cells)
    return line.getvalue()


def is_event_table(path: Path) -> bool:
    """Return whether `path` is a table that `--csv` wrote."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HEADER_START)) == _HEADER_START


class EventTable:
    def __init__(self, file: TextIO, columns: Sequence[str]) -> None:
        self._file, self._columns = file, columns
        file.write(f"{format_csv_row(columns)}\r\n")

    def add_records(self, records: Iterable[Mapping[str, Any]]) -> None:
        for record in records:
            self._file.write(f"{format_csv_row(map(record.get, self._columns))}\r\n")


class AudacityLabels:
    """A region for each sound, and one for each run of windows with the same talkers."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._talk_region: tuple[float, float, str] | None = None

    def add_event(self, event: Event) -> None:
        text = format_event(event)
        if isinstance(event, SoundEvent):
            self._write_region(event.start, event.end, text)
            return
        # Windows overlap, so each stands for its middle second.
        start_s, end_s = event.start + 0.5, event.end - 0.5
        if self._talk_region and self._talk_region[2] == text:
            start_s = self._talk_region[0]
        else:
            self.flush()
        self._talk_region = (start_s, end_s, text) if event.total else None

    def flush(self) -> None:
        if self._talk_region:
            self._write_region(*self._talk_region)
        self._talk_region = None

    def _write_region(self, start_s: float, end_s: float, text: str) -> None:
        self._file.write(f"{start_s:.6f}\t{end_s:.6f}\t{text}\n")
