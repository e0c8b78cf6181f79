"""The SQL statements on events.db. Each function runs in its caller's transaction."""

import json
import sqlite3
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from earshot.alerts import MUTE, TEST, Alert, Delivery, Mute
from earshot.config.schema import Config
from earshot.timestamps import JUMP_S, Timestamp, get_boot_id, get_boot_time

DAY_S = 86_400.0
MAX_RECENT_ALERTS = 1000
# A fingerprint takes several KiB, so only the newest alerts keep theirs.
MAX_FINGERPRINTS = 2000
_COLUMNS = (
    "id, boot, uptime_s, time, confidence, level_dbfs, sound, source, device_id, duration_s,"
    " false_alarm, bundle_id, delivery"
)
_IS_OWED = f"delivery IN {tuple(each.value for each in Delivery if each.is_owed)}"


class SettingKey(NamedTuple):
    name: str
    source: str = ""
    sound: str = ""  # if set, `name` is "sensitivity" or "enabled"


class StoredAlert(NamedTuple):
    alert: Alert
    delivery: Delivery


@dataclass(frozen=True)
class SavedState:
    """The state left by earlier runs. Lists are oldest first, and alerts have no fingerprint."""

    settings: dict[SettingKey, Any] = field(default_factory=dict)
    owed: list[StoredAlert] = field(default_factory=list)
    # The last day's alerts in any delivery state, up to MAX_RECENT_ALERTS.
    recent: list[StoredAlert] = field(default_factory=list)
    # The newest alert of each source and sound, tests included.
    latest: list[Alert] = field(default_factory=list)
    # By source, the mute whose end is not recorded; it may have expired.
    mutes: dict[str, Mute] = field(default_factory=dict)


def load_state(database: sqlite3.Connection, config: Config) -> SavedState:
    recent = f"""number IN (SELECT number FROM alerts WHERE time > ? AND sound != '{MUTE}'
        ORDER BY number DESC LIMIT {MAX_RECENT_ALERTS})"""
    newest = "number IN (SELECT max(number) FROM alerts GROUP BY sound, source)"
    latest = [alert for alert, _ in _select_alerts(database, newest)]
    return SavedState(
        _load_settings(database, config)[0],
        _select_alerts(database, _IS_OWED),
        _select_alerts(database, recent, time.time() - DAY_S),
        [alert for alert in latest if alert.sound != MUTE],
        {
            row.source: Mute(row.timestamp, source=row.source, device_id=row.device_id, id=row.id)
            for row in latest
            if row.sound == MUTE and row.duration_s is None
        },
    )


def find_alert(
    database: sqlite3.Connection,
    alert_id: str | None = None,
    *,
    sound: str | None = None,
    source: str | None = None,
    false_alarm: bool | None = None,
) -> Alert | None:
    """Return the newest matching alert, with its fingerprint. Tests and mutes never match."""
    values = {"id": alert_id, "sound": sound, "source": source, "false_alarm": false_alarm}
    values = {column: value for column, value in values.items() if value is not None}
    conditions = [f"sound NOT IN ('{TEST}', '{MUTE}')", *(f"{key} = :{key}" for key in values)]
    row = database.execute(
        f"SELECT {_COLUMNS}, fingerprint FROM alerts WHERE {' AND '.join(conditions)}"
        " ORDER BY number DESC LIMIT 1",
        values,
    ).fetchone()
    return _decode_row(*row).alert if row else None


def save_alert(database: sqlite3.Connection, alert: Alert, delivery: Delivery) -> None:
    """Insert the alert, or update its delivery state and, if it is set, its duration."""
    timestamp = alert.timestamp
    database.execute(
        f"INSERT INTO alerts ({_COLUMNS}, fingerprint) VALUES ({', '.join('?' * 14)})"
        " ON CONFLICT (id) DO UPDATE SET delivery = excluded.delivery,"
        " duration_s = coalesce(excluded.duration_s, duration_s)",
        (
            *(alert.id, timestamp.boot, timestamp.uptime_s, timestamp.time),
            *(alert.confidence, alert.level_dbfs, alert.sound, alert.source, alert.device_id),
            *(alert.duration_s, alert.false_alarm, alert.bundle_id, delivery.value),
            alert.fingerprint,
        ),
    )


def save_mute(database: sqlite3.Connection, mute: Mute) -> None:
    fields: dict[str, Any] = {
        name: getattr(mute, name) for name in ("source", "device_id", "duration_s", "id")
    }
    save_alert(database, Alert(mute.timestamp, 0.0, 0.0, sound=MUTE, **fields), Delivery.LOCAL)


def save_duration(
    database: sqlite3.Connection,
    alert_id: str,
    duration_s: float,
    confidence: float | None = None,
    fingerprint: bytes | None = None,
) -> None:
    """The ended sound's `confidence` and `fingerprint` replace those at the decision."""
    database.execute(
        "UPDATE alerts SET duration_s = ?, confidence = coalesce(?, confidence),"
        " fingerprint = coalesce(?, fingerprint) WHERE id = ?",
        (duration_s, confidence, fingerprint, alert_id),
    )


def save_false_alarm_mark(database: sqlite3.Connection, alert_id: str, marked: bool) -> None:
    database.execute("UPDATE alerts SET false_alarm = ? WHERE id = ?", (marked, alert_id))


def clear_false_alarm_marks(database: sqlite3.Connection, source: str) -> None:
    database.execute(
        "UPDATE alerts SET false_alarm = 0 WHERE false_alarm AND source = ?", (source,)
    )


def delete_setting(database: sqlite3.Connection, key: SettingKey) -> None:
    database.execute("DELETE FROM settings WHERE name = ? AND source = ? AND sound = ?", key)


def save_setting(database: sqlite3.Connection, config: Config, key: SettingKey, value: Any) -> None:
    """Store `value` as JSON. A sound's setting is stored with the configured value it overrides."""
    stored = (value, _get_configured_value(config, key)) if key.sound else value
    database.execute(
        "INSERT OR REPLACE INTO settings VALUES (?, ?, ?, ?)", (*key, json.dumps(stored))
    )


def delete_superseded_settings(database: sqlite3.Connection, config: Config) -> None:
    """Delete them, so that none applies again when the config returns to its earlier value."""
    for key in _load_settings(database, config)[1]:
        delete_setting(database, key)


def delete_expired_alerts(database: sqlite3.Connection, history_days: float) -> None:
    """Apply the retention limits. An owed alert is kept. With nothing due, nothing is written."""
    database.execute(
        f"DELETE FROM alerts WHERE time < :cutoff AND coalesce(migrated_at, 0) < :cutoff"
        f" AND NOT {_IS_OWED} AND NOT (sound = '{MUTE}' AND duration_s IS NULL)",
        {"cutoff": time.time() - history_days * DAY_S},
    )
    database.execute(
        "UPDATE alerts SET fingerprint = NULL WHERE fingerprint IS NOT NULL AND migrated_at IS NULL"
        " AND number <= (SELECT max(number) FROM alerts) - ?",
        (MAX_FINGERPRINTS,),
    )


def get_retention_notice(database: sqlite3.Connection, history_days: float) -> str | None:
    """Return a message while migrated alerts are kept only because they were migrated."""
    cutoff = time.time() - history_days * DAY_S
    count, migrated_at = database.execute(
        "SELECT count(*), min(migrated_at) FROM alerts WHERE time < ? AND migrated_at >= ?",
        (cutoff, cutoff),
    ).fetchone()
    if not count:
        return None
    date = time.strftime("%Y-%m-%d", time.localtime(migrated_at + history_days * DAY_S))
    return (
        f"alerts from before the upgrade that are older than history_days = {history_days:g}"
        f" ({count} now) will be deleted on {date}; raise history_days to keep them"
    )


def correct_times(database: sqlite3.Connection) -> None:
    """Correct this boot's alerts after a clock jump. Without one, nothing is written."""
    database.execute(
        "UPDATE alerts SET time = uptime_s + :boot_time"
        " WHERE boot = :boot AND abs(time - uptime_s - :boot_time) > :jump",
        {"boot_time": get_boot_time(), "boot": get_boot_id(), "jump": JUMP_S},
    )


def _get_configured_value(config: Config, key: SettingKey) -> float | bool | None:
    """Return None if the config has no source `key.source`."""
    for source in config.get_sources():
        if config.get_source_key(source) == key.source:
            if key.name == "enabled":
                return config.is_sound_enabled(key.sound)
            return config.get_sensitivity(key.sound, source)
    return None


def _load_settings(
    database: sqlite3.Connection, config: Config
) -> tuple[dict[SettingKey, Any], list[SettingKey]]:
    """Return the settings in force, and the keys of those whose configured value has changed."""
    settings, superseded = {}, []
    for name, source, sound, text in database.execute("SELECT * FROM settings"):
        key = SettingKey(name, source, sound)
        try:
            value = json.loads(text)
        except ValueError as error:
            raise sqlite3.DatabaseError(error) from error
        if not sound:
            settings[key] = value
        elif (configured := _get_configured_value(config, key)) is not None:
            match value:
                case [int() | float() as chosen, base] if base == configured and 0 <= chosen <= 100:
                    settings[key] = chosen
                case _:
                    superseded.append(key)
    return settings, superseded


def _select_alerts(database: sqlite3.Connection, where: str, *values: object) -> list[StoredAlert]:
    query = f"SELECT {_COLUMNS}, NULL FROM alerts WHERE {where} ORDER BY number"
    return [_decode_row(*row) for row in database.execute(query, values)]


def _decode_row(
    alert_id: str, boot: str, uptime_s: float, unix_time: float, *rest: Any
) -> StoredAlert:
    confidence, level_dbfs, sound, source, device_id, duration_s = rest[:6]
    false_alarm, bundle_id, delivery, fingerprint = rest[6:]
    alert = Alert(
        Timestamp(boot, uptime_s, unix_time),
        confidence,
        level_dbfs,
        sound=sound,
        source=source,
        device_id=device_id,
        duration_s=duration_s,
        false_alarm=bool(false_alarm),
        bundle_id=bundle_id,
        fingerprint=fingerprint,
        id=alert_id,
    )
    try:
        return StoredAlert(alert, Delivery(delivery))
    except ValueError as error:
        raise sqlite3.DatabaseError(error) from error
