"""Lists past alerts and mutes, in the order in which they happened."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from earshot.alerts import Delivery
from earshot.store.database import has_database, open_database
from earshot.store.evidence import EVIDENCE_DIRECTORY
from earshot.timestamps import format_iso_time

# The database is closed between pages, so that a pager left open never blocks the sensor.
_PAGE_ROWS = 5000
_MATCHING = f"""FROM alerts WHERE +time >= :since AND +time < :until AND confidence >= :confidence
    AND (:type IS NULL OR sound = :type) AND (:source IS NULL OR :source IN (source, device_id))
    AND (NOT :undelivered OR delivery IN ('{Delivery.PENDING}', '{Delivery.EXPIRED}'))"""
_DELIVERED = {Delivery.UNCONFIRMED, Delivery.ACKNOWLEDGED, Delivery.CONFIRMED}


class Filter(NamedTuple):
    since: float = -math.inf
    until: float = math.inf
    confidence: float = 0.0
    type: str | None = None
    undelivered: bool = False
    last: int | None = None
    source: str | None = None


class Entry(NamedTuple):
    """One line of `earshot events --json`. The field order is that of the CSV columns."""

    time: str
    type: str
    id: str
    confidence: float
    level_dbfs: float
    delivered: bool
    evidence: str | None
    source: str | None
    duration_s: float | None
    false_alarm: bool


def read_history(state_directory: Path, selection: Filter) -> Iterator[Entry]:
    if not has_database(state_directory):
        return
    # An absolute path cannot be parsed as a spreadsheet formula.
    evidence_directory = state_directory.absolute() / EVIDENCE_DIRECTORY
    clips = {path.name: str(path) for path in evidence_directory.glob("*")}
    values: dict[str, Any] = selection._asdict() | {"after": 0}
    if selection.last is not None:
        with open_database(state_directory) as database:
            query = f"SELECT number {_MATCHING} ORDER BY number DESC LIMIT 1 OFFSET :last"
            (values["after"],) = database.execute(query, values).fetchone() or (0,)
    # The unary + in _MATCHING keeps SQLite off the time index, which would sort for every page.
    query = f"""SELECT number, time, sound, id, confidence, level_dbfs, delivery,
        coalesce(nullif(source, ''), nullif(device_id, '')), duration_s, false_alarm
        {_MATCHING} AND number > :after ORDER BY number LIMIT {_PAGE_ROWS}"""
    while True:
        with open_database(state_directory) as database:
            rows = database.execute(query, values).fetchall()
        if not rows:
            return
        values["after"] = rows[-1][0]
        for _, time, sound, alert_id, confidence, level, delivery, source, duration, marked in rows:
            yield Entry(
                format_iso_time(time),
                sound,
                alert_id,
                confidence,
                level,
                delivery in _DELIVERED,
                clips.get(alert_id),
                source,
                duration,
                bool(marked),
            )
