"""events.db: its schema, its migration from format 1, and its transactions."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from earshot.config.paths import SERVICE_USER_HINT
from earshot.errors import EarshotError
from earshot.filesystem import write_durably

FILE_NAME = "events.db"
FORMAT_VERSION = 2
_DAMAGED_FILE_NAME = "events.damaged-{}.db"
_SCHEMA = f"""
CREATE TABLE alerts (  -- and mutes, so that both share one order
    number INTEGER PRIMARY KEY,  -- insertion order, which a clock jump cannot change
    id TEXT NOT NULL UNIQUE,
    boot TEXT NOT NULL,
    uptime_s REAL NOT NULL,
    time REAL NOT NULL,
    confidence REAL NOT NULL,
    level_dbfs REAL NOT NULL,
    sound TEXT NOT NULL,  -- a sound's name, 'test' or 'mute'
    source TEXT NOT NULL,
    device_id TEXT NOT NULL,
    duration_s REAL,
    delivery TEXT NOT NULL,
    false_alarm INTEGER NOT NULL DEFAULT 0,
    migrated_at REAL,  -- retention of a format 1 row counts from this Unix time
    bundle_id TEXT NOT NULL,
    fingerprint BLOB  -- last, so that reading the other columns skips its overflow pages
) STRICT;
CREATE INDEX alerts_by_delivery ON alerts (delivery, time);
CREATE INDEX alerts_by_sound ON alerts (sound, source);
CREATE INDEX alerts_by_time ON alerts (time);
CREATE INDEX alerts_with_fingerprint ON alerts (number)
    WHERE fingerprint IS NOT NULL AND migrated_at IS NULL;
CREATE TABLE settings (
    name TEXT NOT NULL,
    source TEXT NOT NULL,
    sound TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (name, source, sound)
) STRICT;
PRAGMA user_version = {FORMAT_VERSION};
"""
# Format 1's tables in the present form. The migration copies these; a reader uses them as views.
_FORMAT_1_ALERTS = """
SELECT number, id, boot, uptime_s, time, confidence, level_dbfs,
    iif(test, 'test', 'scream') AS sound, '' AS source, '' AS device_id, NULL AS duration_s,
    delivery, 0 AS false_alarm, CAST(strftime('%s') AS REAL) AS migrated_at,
    bundle AS bundle_id, embedding AS fingerprint
FROM {alerts}
UNION ALL
SELECT (SELECT coalesce(max(number), 0) + 1 FROM {alerts}), 'a000000000000000',
    json_extract(json, '$[0]'), json_extract(json, '$[1]'), json_extract(json, '$[2]'), 0.0, 0.0,
    'mute', '', '', NULL, 'local', 0, CAST(strftime('%s') AS REAL), '', NULL
FROM {settings}
WHERE name = 'muted_at' AND iif(json_valid(json), json_array_length(json), 0) = 3
"""
_FORMAT_1_SETTINGS = """
SELECT name, '' AS source, iif(name = 'sensitivity', 'scream', '') AS sound, json
FROM {settings} WHERE name != 'muted_at'
"""
_FORMAT_1_VIEWS = f"""
CREATE TEMP VIEW alerts AS {_FORMAT_1_ALERTS};
CREATE TEMP VIEW settings AS {_FORMAT_1_SETTINGS};
""".format(alerts="main.alerts", settings="main.settings")
_MIGRATION = f"""
BEGIN IMMEDIATE;
DROP INDEX alerts_by_delivery;
ALTER TABLE alerts RENAME TO old_alerts;
ALTER TABLE settings RENAME TO old_settings;
{_SCHEMA}
INSERT INTO alerts {_FORMAT_1_ALERTS};
INSERT INTO settings {_FORMAT_1_SETTINGS};
DROP TABLE old_alerts;
DROP TABLE old_settings;
COMMIT;
""".format(alerts="old_alerts", settings="old_settings")


class StoreError(EarshotError):
    """The event store cannot be read or written."""


class DamagedStoreError(StoreError):
    """The event store is truncated or corrupt."""


def has_database(state_directory: Path) -> bool:
    try:
        (state_directory / FILE_NAME).stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except PermissionError:
        raise StoreError(f"{state_directory} belongs to the service; {SERVICE_USER_HINT}") from None
    return True


@contextmanager
def open_database(state_directory: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Run one transaction. Only with `write` is the file created or migrated.

    The default rollback journal, unlike WAL, can be read on a full or read-only disk.
    """
    path = state_directory.absolute() / FILE_NAME
    try:
        if write and not path.exists():
            _create_file(path)
        if path.stat().st_size == 0:  # SQLite would accept it as a new database
            raise DamagedStoreError(f"the event store {path} is damaged: it has 0 bytes")
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=3)) as database:
            database.execute("PRAGMA synchronous = EXTRA")  # a commit survives a power cut
            database.execute("PRAGMA secure_delete = ON")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version == 0:
                raise DamagedStoreError(f"the event store {path} is damaged: it has no format")
            if version == 1:
                database.executescript(_MIGRATION if write else _FORMAT_1_VIEWS)
            elif version != FORMAT_VERSION:
                raise StoreError(
                    f"the event store {path} has format {version},"
                    f" and this Earshot reads up to {FORMAT_VERSION}"
                )
            with database:
                yield database
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise DamagedStoreError(f"the event store {path} is damaged: {error}") from error
        raise StoreError(f"cannot use the event store {path}: {error}") from error
    except OSError as error:
        raise StoreError(f"cannot use the event store {path}: {error.strerror}") from error


def quarantine_database(state_directory: Path) -> None:
    """Rename a damaged file, with its rollback journal, so that it can be recovered."""
    target = state_directory / _DAMAGED_FILE_NAME.format(os.urandom(3).hex())
    for suffix in ("-journal", ""):
        with suppress(FileNotFoundError):
            (state_directory / f"{FILE_NAME}{suffix}").rename(f"{target}{suffix}")


def get_damage_message(state_directory: Path) -> str | None:
    """Return an error message while a quarantined file exists, else None."""
    if path := next(state_directory.glob(_DAMAGED_FILE_NAME.format("*")), None):
        return (
            "the event store was damaged and recreated, so undelivered alerts may be lost;"
            f" move {path} away to clear this"
        )
    return None


def _create_file(path: Path) -> None:
    """Create the file atomically, so that an empty one always indicates damage."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(_SCHEMA)
        write_durably(path, database.serialize(), private=True)
