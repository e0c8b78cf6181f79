"""`earshot events`: lists the history of alerts and mutes, and marks false alarms."""

import argparse
import csv
import math
import re
import sys
import time
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from earshot.alerts import MUTE, TEST, Alert
from earshot.config.loader import load_config
from earshot.config.schema import Config
from earshot.errors import EarshotError, UsageError
from earshot.events import SCREAM
from earshot.formatting import escape_spreadsheet_cell, escape_unprintable, format_duration
from earshot.store import queries
from earshot.store.database import get_damage_message, has_database, open_database
from earshot.store.history import Entry, Filter, read_history

if TYPE_CHECKING:
    from earshot.sounds.calibration.manager import CalibrationManager

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LAST = "last"
_ROW = "{:27}{:13}{:>10}  {:10}{:>8}  {:18}{:12}  {}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--since", metavar="WHEN", help="an age (30m, 12h, 7d) or a time (2027-01-31 18:00)")
    add("--until", metavar="WHEN", help="likewise; a date alone includes that day")
    add("--type", metavar="NAME", type=str.lower, help=f"a sound's name, {TEST} or {MUTE}")
    add("--source", metavar="ID", help="only this source's")
    add("--min-confidence", type=float, default=0.0, metavar="0-1")
    add("--undelivered", action="store_true", help="only those that the broker did not deliver")
    add("--last", "--limit", type=int, metavar="N", help="only the newest N that match")
    action = parser.add_mutually_exclusive_group().add_argument
    action("--json", action="store_true", help="print one entry a line")
    action("--csv", action="store_true", help="print CSV with a header")
    alert_id: dict[str, Any] = {"nargs": "?", "const": _LAST, "metavar": "ID", "type": str.lower}
    action("--false-alarm", **alert_id, help="mark this alert (default: the last), and learn it")
    action("--not-a-scream", **alert_id, help="likewise, for a scream alert")
    action("--undo-false-alarm", **alert_id, help="remove this mark (default: the newest alert's)")
    action("--reset-calibration", action="store_true", help="remove all marks and calibration")
    add("--state-dir", metavar="DIR", help="the sensor's state directory")
    add("--config", metavar="FILE", help="the config that names that directory")


def run(args: argparse.Namespace) -> int:
    if args.state_dir and not Path(args.state_dir).is_dir():
        raise UsageError(f"there is no directory {args.state_dir}")
    selection = _build_filter(args)
    alert_ids = (args.false_alarm, args.not_a_scream, args.undo_false_alarm)
    if args.reset_calibration or any(each is not None for each in alert_ids):
        if selection._replace(source=None) != Filter():
            raise UsageError("filters are for listing; name the alert by its ID")
        print(_change_marks(load_config(args.config, {"state_dir": args.state_dir}), args))
        return 0
    directory = Path(args.state_dir) if args.state_dir else load_config(args.config).state_path
    entries = read_history(directory, selection)
    if args.json:
        lines = (msgspec.json.encode(entry._asdict()) + b"\n" for entry in entries)
        sys.stdout.buffer.writelines(lines)
    elif args.csv:
        _print_csv(entries)
    elif not _print_table(entries):
        print(f"no such alerts in {directory}", file=sys.stderr)
    if message := get_damage_message(directory):
        print(message, file=sys.stderr)
    return 0


def _change_marks(config: Config, args: argparse.Namespace) -> str:
    """Return the reply. A running sensor reloads the calibration by itself."""
    source_key = None if args.source is None else _find_source_key(config, args.source)
    if args.reset_calibration:
        return _reset_calibration(config, source_key)
    is_undo = args.undo_false_alarm is not None
    alert = _find_alert(config.state_path, args, source_key)
    manager = _open_calibration(config, alert.source)
    # The mark is the user's statement, so it is kept even if the sound cannot be learned.
    with open_database(config.state_path, write=True) as database:
        queries.save_false_alarm_mark(database, alert.id, not is_undo)
    if is_undo:
        return manager.unmark_false_alarm(alert.id)
    return manager.mark_false_alarm(alert.id, alert.sound, alert.bundle_id, alert.fingerprint)


def _find_source_key(config: Config, source_id: str) -> str:
    for source in config.get_sources():
        if source.id == source_id:
            return config.get_source_key(source)
    raise UsageError(f"--source: the config has no source with the id {source_id!r}")


def _find_alert(state_directory: Path, args: argparse.Namespace, source_key: str | None) -> Alert:
    typed_id = args.false_alarm or args.not_a_scream or args.undo_false_alarm or ""
    alert_id = None if typed_id == _LAST else typed_id
    sound = None if args.not_a_scream is None else SCREAM
    # An id needs no mark: format 1 stored marks in the calibration alone.
    marked = True if args.undo_false_alarm == _LAST else None
    if has_database(state_directory):
        with open_database(state_directory) as database:
            if alert := queries.find_alert(
                database, alert_id, sound=sound, source=source_key, false_alarm=marked
            ):
                return alert
    kind = "marked alert" if marked else f"{sound} alert" if sound else "alert"
    name = "" if alert_id is None else f" {alert_id!r}"
    raise EarshotError(f"there is no {kind}{name} in {state_directory}")


def _reset_calibration(config: Config, source_key: str | None) -> str:
    all_keys = [config.get_source_key(source) for source in config.get_sources()]
    for key in all_keys if source_key is None else [source_key]:
        reply = _open_calibration(config, key).reset()
        if has_database(config.state_path):
            with open_database(config.state_path, write=True) as database:
                queries.clear_false_alarm_marks(database, key)
    return reply


def _open_calibration(config: Config, source_key: str) -> "CalibrationManager":
    from earshot.models.bundle import Bundle  # listing needs no NumPy
    from earshot.sounds.calibration.manager import CalibrationManager

    directory = config.get_source_directory(source_key)
    return CalibrationManager(directory, Bundle(config.detection.models))


def _build_filter(args: argparse.Namespace) -> Filter:
    if not 0 <= args.min_confidence <= 1:
        raise UsageError("--min-confidence must be from 0 to 1")
    if args.last is not None and not 0 < args.last < 2**63:
        raise UsageError("--last must be a count of 1 or more")
    if args.type is not None and not re.fullmatch(r"[a-z][a-z0-9_]*", args.type):
        raise UsageError(f"--type must be a name such as {SCREAM}, {TEST} or {MUTE}")
    since = _parse_time(args.since, "--since") if args.since else -math.inf
    until = _parse_time(args.until, "--until") if args.until else math.inf
    if since > until:
        raise UsageError("--since is later than --until")
    source = args.source and escape_unprintable(args.source)
    return Filter(since, until, args.min_confidence, args.type, args.undelivered, args.last, source)


def _parse_time(text: str, flag: str) -> float:
    """Return Unix time. Without an offset the time is local; a repeated hour is included whole."""
    text = text.strip()
    if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.lower()):
        return time.time() - float(age[1]) * _UNIT_SECONDS[age[2]]
    is_end = flag == "--until"
    try:
        whole_day = timedelta(days=is_end and len(text) <= len("2027-01-31"))
        return (datetime.fromisoformat(text.upper()) + whole_day).replace(fold=is_end).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(
            f"{flag} must be an age such as 12h or a time such as 2027-01-31 18:00, not {text!r}"
        ) from None


def _print_csv(entries: Iterable[Entry]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(Entry._fields)
    for entry in entries:
        writer.writerow(entry._replace(source=escape_spreadsheet_cell(entry.source or "")))


def _print_table(entries: Iterable[Entry]) -> int:
    """Return the number of rows printed."""
    row_count = 0
    for row_count, entry in enumerate(entries, 1):
        if row_count == 1:
            headings = ("type", "confidence", "level", "duration", "id", "source", "notes")
            print(_ROW.format("local time", *headings))
        sys.stdout.write(_format_row(entry) + "\n")
    return row_count


def _format_row(entry: Entry) -> str:
    is_sound = entry.type not in (TEST, MUTE)
    notes = [
        "false alarm" if entry.false_alarm else None,
        None if entry.delivered or entry.type == MUTE else "not delivered",
        entry.evidence,
    ]
    return _ROW.format(
        datetime.fromisoformat(entry.time).astimezone().isoformat(" ", "seconds"),
        entry.type,
        f"{min(entry.confidence, 0.99):.0%}" if is_sound else "",  # never rounded up to 100%
        f"{entry.level_dbfs:3.0f} dBFS" if is_sound else "",
        "" if entry.duration_s is None else format_duration(entry.duration_s),
        entry.id,
        escape_unprintable(entry.source or ""),
        "  ".join(filter(None, notes)),
    ).rstrip()
