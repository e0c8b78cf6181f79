"""Writes to the event store on its own thread, so that no alert waits for the disk."""

import math
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

from earshot.alerts import Alert, Delivery, Mute
from earshot.config.schema import Config, Evidence
from earshot.store import queries
from earshot.store.database import (
    FILE_NAME,
    DamagedStoreError,
    StoreError,
    get_damage_message,
    has_database,
    open_database,
    quarantine_database,
)
from earshot.store.evidence import PRUNE_INTERVAL_S, prune_evidence
from earshot.store.queries import SavedState, SettingKey
from earshot.timestamps import JUMP_S, get_boot_time

CHECK_INTERVAL_S = 2.0
STALL_TIMEOUT_S = 20.0
MIN_FREE_BYTES = 256 * 1024
_HISTORY_DAYS = SettingKey("history_days")
_DEFAULT_DAYS = Config().history_days

Statement = Callable[[sqlite3.Connection], None]


class StoreWriter(threading.Thread):
    """No `save_` method blocks. A failed write stays queued until the disk accepts it.

    `on_loaded` is called once, on this thread, when the store has first been read.
    """

    def __init__(
        self,
        config: Config,
        on_loaded: Callable[[SavedState], None],
        log_message: Callable[[str], None] = lambda _: None,
    ) -> None:
        super().__init__(name="store", daemon=True)
        self._config, self._directory = config, config.state_path
        self._on_loaded: Callable[[SavedState], None] | None = on_loaded
        self._log_message = log_message
        self._history_days = self._saved_days = config.history_days
        self._condition = threading.Condition()
        # A later statement replaces a queued one with the same key, at the same position.
        self._queue: dict[Hashable, Statement] = {}
        # The statements that restore the owed alerts if the file is damaged or deleted.
        self._owed: dict[Hashable, Statement] = {}
        self._error_message: str | None = None
        self._boot_time = 0.0
        self._checked_at = time.monotonic()
        self._pruned_at = self._setting_saved_at = -math.inf
        self._write_requested = True
        self._writing = self._stopping = False

    @property
    def error_message(self) -> str | None:
        if time.monotonic() - self._checked_at > STALL_TIMEOUT_S:
            return f"the disk that holds {self._directory} does not respond"
        return self._error_message

    def save_alert(self, alert: Alert, delivery: Delivery) -> None:
        """Insert the alert, or update its delivery state."""
        with self._condition:
            self._enqueue(alert.id, self._track_alert(alert, delivery))

    def save_duration(
        self,
        alert_id: str,
        duration_s: float,
        confidence: float | None = None,
        fingerprint: bytes | None = None,
    ) -> None:
        self._enqueue(
            ("duration", alert_id),
            lambda db: queries.save_duration(db, alert_id, duration_s, confidence, fingerprint),
        )

    def save_false_alarm_mark(self, alert_id: str, marked: bool) -> None:
        self._enqueue(object(), lambda db: queries.save_false_alarm_mark(db, alert_id, marked))

    def clear_false_alarm_marks(self, source: str) -> None:
        self._enqueue(object(), lambda db: queries.clear_false_alarm_marks(db, source))

    def save_mute(self, mute: Mute) -> None:
        """Call when the mute starts, and again with `duration_s` set when it ends."""
        self._enqueue_throttled(mute.id, lambda db: queries.save_mute(db, mute))

    def save_setting(self, key: SettingKey, value: Any) -> None:
        self._enqueue_throttled(key, lambda db: queries.save_setting(db, self._config, key, value))

    def delete_setting(self, key: SettingKey) -> None:
        self._enqueue_throttled(key, lambda db: queries.delete_setting(db, key))

    def flush(self, timeout_s: float) -> bool:
        """Wait for an attempt to write the queue. Return True if all of it is on disk."""
        with self._condition:
            self._write_requested |= bool(self._queue)
            self._condition.notify_all()
            self._condition.wait_for(
                lambda: not (self._write_requested or self._writing), timeout_s
            )
            return not self._queue

    def stop(self) -> None:
        with self._condition:
            self._stopping = self._write_requested = True
            self._condition.notify_all()

    def run(self) -> None:
        is_last_iteration = False
        while not is_last_iteration:
            with self._condition:
                self._condition.wait_for(lambda: self._write_requested, CHECK_INTERVAL_S)
                self._write_requested, self._writing = False, True
                is_last_iteration = self._stopping
            write_error = None
            try:
                try:
                    self._synchronize()
                except DamagedStoreError:
                    quarantine_database(self._directory)
                    self._synchronize()
            except (StoreError, OSError) as error:
                write_error = str(error)
            self._error_message = (
                get_disk_error(self._directory)
                or write_error
                or get_damage_message(self._directory)
            )
            self._checked_at = time.monotonic()
            with self._condition:
                self._writing = False
                self._condition.notify_all()

    def _enqueue(self, key: Hashable, statement: Statement, *, immediate: bool = True) -> None:
        with self._condition:
            self._queue[key] = statement
            self._write_requested |= immediate
            self._condition.notify_all()

    def _enqueue_throttled(self, key: Hashable, statement: Statement) -> None:
        """Write a lone change at once, and a burst of them once every CHECK_INTERVAL_S."""
        previous, self._setting_saved_at = self._setting_saved_at, time.monotonic()
        self._enqueue(key, statement, immediate=time.monotonic() - previous > CHECK_INTERVAL_S)

    def _track_alert(self, alert: Alert, delivery: Delivery) -> Statement:
        def statement(database: sqlite3.Connection) -> None:
            queries.save_alert(database, alert, delivery)

        if delivery.is_owed:
            self._owed[alert.id] = statement
        else:
            self._owed.pop(alert.id, None)
        return statement

    def _synchronize(self) -> None:
        try:
            self._write_queue()
        finally:  # owed alerts are loaded even from a disk that accepts no write
            if self._on_loaded and has_database(self._directory):
                self._on_loaded(self._load_state())
                self._on_loaded = None
        self._run_maintenance()

    def _write_queue(self) -> None:
        exists = has_database(self._directory)
        is_truncated = exists and (self._directory / FILE_NAME).stat().st_size == 0
        with self._condition:
            if not exists:
                self._queue = self._owed | self._queue
            batch = dict(self._queue)
        if batch or is_truncated or self._on_loaded:
            with open_database(self._directory, write=True) as database:
                for statement in batch.values():
                    statement(database)
            with self._condition:
                for key, statement in batch.items():
                    if self._queue[key] is statement:  # else it was replaced during the write
                        del self._queue[key]

    def _load_state(self) -> SavedState:
        with open_database(self._directory) as database:
            state = queries.load_state(database, self._config)
            self._saved_days = state.settings.pop(_HISTORY_DAYS, _DEFAULT_DAYS)
            # A run without the sensor's config must not delete what that config keeps.
            if not self._config.mqtt.broker and self._history_days == _DEFAULT_DAYS:
                self._history_days = max(self._history_days, self._saved_days)
            notice = queries.get_retention_notice(database, self._history_days)
        if notice:
            self._log_message(notice)
        with self._condition:
            for alert, delivery in state.owed:
                if alert.id not in self._queue:
                    self._track_alert(alert, delivery)
        return state

    def _run_maintenance(self) -> None:
        boot_time = get_boot_time()
        if abs(boot_time - self._boot_time) > JUMP_S:
            with open_database(self._directory, write=True) as database:
                queries.correct_times(database)
            self._boot_time = boot_time
        if time.monotonic() - self._pruned_at > PRUNE_INTERVAL_S:
            with open_database(self._directory, write=True) as database:
                queries.delete_expired_alerts(database, self._history_days)
                if self._config.mqtt.broker:  # without one, no hub setting is in use
                    queries.delete_superseded_settings(database, self._config)
                if self._history_days != self._saved_days:
                    queries.save_setting(database, self._config, _HISTORY_DAYS, self._history_days)
            self._saved_days = self._history_days
            if not (evidence := self._config.evidence).enabled:  # else EvidenceWriter prunes
                is_configured = evidence != Evidence()
                prune_evidence(self._directory, evidence.keep_days if is_configured else None)
            self._pruned_at = time.monotonic()


def get_disk_error(state_directory: Path) -> str | None:
    """Return an error message if the directory is unwritable or under MIN_FREE_BYTES is free."""
    try:
        if shutil.disk_usage(state_directory).free < MIN_FREE_BYTES:
            return f"the disk that holds {state_directory} is full"
    except OSError as error:
        return f"cannot use {state_directory}: {error.strerror}"
    return None if os.access(state_directory, os.W_OK) else f"{state_directory} is read-only"
