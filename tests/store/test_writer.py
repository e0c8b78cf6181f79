import json
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from fixtures.broker import wait_until
from fixtures.released import copy_released_state

from earshot.alerts import Alert, Delivery, Mute
from earshot.config.loader import parse_config
from earshot.config.schema import Evidence
from earshot.errors import EarshotError
from earshot.store import queries
from earshot.store import writer as writer_module
from earshot.store.database import open_database
from earshot.store.evidence import Clip, EvidenceWriter
from earshot.store.history import Filter, read_history
from earshot.store.lock import lock_state_directory
from earshot.store.queries import DAY_S, SettingKey
from earshot.store.writer import StoreWriter
from earshot.timestamps import Timestamp

SENSITIVITY = SettingKey("sensitivity", "", "scream")


class Store:
    def __init__(self, directory):
        self.directory, self.path = directory, directory / "events.db"
        self.writer, self.log = None, []

    def restart(self, config="", url="mqtt://127.0.0.1"):
        """Return the loaded state, or None if the store could not be read."""
        self.stop()
        states = []
        config = parse_config(f"state_dir = '{self.directory}'\nmqtt.url = '{url}'\n{config}")
        self.writer = StoreWriter(config, states.append, self.log.append)
        self.writer.start()
        self.writer.flush(30)
        return states[0] if states else None

    def stop(self):
        if self.writer:
            self.writer.stop()
            self.writer.join()

    def list_ids(self):
        return [entry.id for entry in read_history(self.directory, Filter())]


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(writer_module, "CHECK_INTERVAL_S", 0.02)
    store = Store(tmp_path / "state")
    yield store
    store.stop()


def create_alert(days_ago=0, **fields):
    return Alert(Timestamp.now(ago_s=days_ago * DAY_S), 0.9, -20.0, **fields)


def test_the_next_run_loads_every_field_and_the_owed_alerts(store):
    store.restart()
    alerts = [create_alert(sound="dog_bark", source="yard", device_id="old") for _ in Delivery]
    for alert, delivery in zip(alerts, Delivery, strict=True):
        store.writer.save_alert(replace(alert, fingerprint=b"\1"), Delivery.PENDING)
        store.writer.save_duration(alert.id, 2.5, 0.99, b"\2")
        store.writer.save_false_alarm_mark(alert.id, True)
        assert store.writer.flush(30)
        store.writer.save_alert(alert, delivery)
    store.writer.save_setting(SettingKey("hub_known"), True)
    state = store.restart()
    expected = [
        replace(alert, duration_s=2.5, confidence=0.99, false_alarm=True) for alert in alerts
    ]
    assert state.recent == list(zip(expected, Delivery, strict=True))
    assert [each.delivery for each in state.owed] == [Delivery.PENDING, Delivery.UNCONFIRMED]
    assert (state.latest, state.settings) == (expected[-1:], {SettingKey("hub_known"): True})
    with open_database(store.directory) as database:
        assert queries.find_alert(database, alerts[0].id).fingerprint == b"\2"
    assert store.path.stat().st_mode & 0o077 == 0


def test_a_mute_is_loaded_until_it_ends_and_stays_in_history(store):
    store.restart()
    store.writer.save_mute(mute := Mute(Timestamp.now(), source="yard", device_id="yard"))
    state = store.restart()
    assert (state.mutes, state.recent, state.latest) == ({"yard": mute}, [], [])
    store.writer.save_mute(replace(mute, duration_s=5.0))
    assert store.restart().mutes == {}
    assert store.list_ids() == [mute.id]


def test_a_hub_sensitivity_does_not_return_with_the_configs_old_value(store):
    store.restart()
    store.writer.save_setting(SENSITIVITY, 0)
    assert store.restart().settings == {SENSITIVITY: 0}
    assert store.restart("detection.sensitivity = 70").settings == {}
    assert store.restart().settings == {}


def test_settings_are_superseded_per_source_and_sound(store):
    sources = "[[source]]\nid = 'a'\n[[source]]\nid = 'b'\n"
    store.restart(sources)
    saved = {SettingKey("sensitivity", source, "scream"): 5 for source in "ab"}
    saved |= {SettingKey("enabled", "b", "dog_bark"): False}
    for key, value in saved.items():
        store.writer.save_setting(key, value)
    del saved["sensitivity", "b", "scream"]
    assert store.restart(sources + "sensitivity = 60").settings == saved


def test_nothing_is_written_while_idle_or_by_a_restart(store, monkeypatch):
    monkeypatch.setattr(writer_module, "PRUNE_INTERVAL_S", 0)
    store.restart()
    store.writer.save_alert(create_alert(fingerprint=b"\1"), Delivery.PENDING)
    store.stop()
    before = [path.stat().st_mtime_ns for path in (store.directory, store.path)]
    time.sleep(0.02)  # longer than the filesystem's timestamp resolution
    store.restart()
    store.stop()
    assert [path.stat().st_mtime_ns for path in (store.directory, store.path)] == before


def test_alerts_expire_unless_they_are_owed(store, monkeypatch):
    monkeypatch.setattr(queries, "MAX_FINGERPRINTS", 1)
    store.restart()
    expired, owed, kept = (create_alert(days, fingerprint=b"\1") for days in (366, 366, 364))
    store.writer.save_alert(expired, Delivery.LOCAL)
    store.writer.save_alert(owed, Delivery.PENDING)
    store.writer.save_alert(kept, Delivery.CONFIRMED)
    store.restart()
    assert store.list_ids() == [owed.id, kept.id]
    with open_database(store.directory) as database:
        fingerprints = [queries.find_alert(database, each.id).fingerprint for each in (owed, kept)]
    assert fingerprints == [None, b"\1"]


def test_an_upgrade_deletes_no_alert_and_announces_when_it_will(store, tmp_path, monkeypatch):
    copy_released_state(tmp_path)
    with closing(sqlite3.connect(store.path)) as database, database:
        database.execute("UPDATE alerts SET boot = 'old', time = ?", [time.time() - 900 * DAY_S])
    ids = store.list_ids()
    (owed,) = store.restart().owed
    assert store.list_ids() == ids
    assert time.strftime("%Y-%m-%d", time.localtime(time.time() + 365 * DAY_S)) in store.log[0]
    later = time.time() + 366 * DAY_S
    monkeypatch.setattr(time, "time", lambda: later)
    store.restart()
    assert store.list_ids() == [owed.alert.id]


def test_a_run_without_the_sensors_config_deletes_nothing_that_it_keeps(store):
    config = "history_days = 900\ndetection.sensitivity = 70"
    store.restart(config)
    store.writer.save_setting(SENSITIVITY, 5)
    store.writer.save_alert(alert := create_alert(days_ago=400), Delivery.CONFIRMED)
    evidence = EvidenceWriter(store.directory, Evidence(keep_days=900), iter)
    evidence.save_clip(Clip(alert, np.zeros(16, np.float32), 0.0))
    evidence.stop()
    evidence.run()
    store.restart(url="")
    (entry,) = read_history(store.directory, Filter())
    assert entry.evidence
    assert store.restart(config).settings == {SENSITIVITY: 5}
    store.restart()
    assert store.list_ids() == []


def test_owed_alerts_are_loaded_from_a_store_that_cannot_be_migrated_yet(store, tmp_path):
    copy_released_state(tmp_path)
    with closing(sqlite3.connect(store.path)) as other:
        other.execute("BEGIN IMMEDIATE")  # allows reads only
        state = store.restart()
    assert (len(state.owed), state.settings) == (1, {SENSITIVITY: 55})


def test_a_format_1_mute_is_migrated(store, tmp_path):
    copy_released_state(tmp_path)
    timestamp = Timestamp("old", 1.5, round(time.time()) + 0.5)
    with closing(sqlite3.connect(store.path)) as database, database:
        database.execute("INSERT INTO settings VALUES ('muted_at', ?)", [json.dumps(timestamp)])
    assert store.restart().mutes[""].timestamp == timestamp


def test_evidence_expires_while_it_is_off(store, tmp_path):
    (clip,) = (copy_released_state(tmp_path) / "evidence").iterdir()
    metadata = {"moment": Timestamp.now(ago_s=8 * DAY_S)}
    (clip / "alert.json").write_text(json.dumps(metadata))
    store.restart("evidence.keep_days = 9")
    assert clip.exists()
    store.restart("evidence.keep_days = 7")
    assert not clip.exists()


@pytest.mark.parametrize("size", [0, 1, 100, 8192])
def test_a_truncated_store_is_quarantined_reported_and_recreated(store, size):
    store.restart()
    store.writer.save_alert(create_alert(), Delivery.PENDING)
    store.stop()
    store.path.write_bytes(remainder := store.path.read_bytes()[:size])
    store.restart()
    assert "alerts may be lost" in store.writer.error_message
    store.writer.save_alert(alert := create_alert(), Delivery.PENDING)
    assert store.restart().owed == [(alert, Delivery.PENDING)]
    (quarantined,) = store.directory.glob("events.damaged-*")
    assert quarantined.read_bytes() == remainder
    quarantined.unlink()
    wait_until(lambda: store.writer.error_message is None)


def test_truncation_while_idle_is_reported_and_loses_no_owed_alert(store):
    store.restart()
    store.writer.save_alert(alert := create_alert(), Delivery.PENDING)
    store.restart()
    store.path.write_bytes(b"")
    wait_until(lambda: "damaged" in (store.writer.error_message or ""))
    assert store.restart().owed == [(alert, Delivery.PENDING)]


def test_a_later_format_is_left_alone_and_the_queue_is_written_once_it_can_be(store):
    store.directory.mkdir()
    with closing(sqlite3.connect(store.path)) as database:
        database.execute("PRAGMA user_version = 99")
    before = store.path.read_bytes()
    assert store.restart() is None
    store.writer.save_alert(alert := create_alert(), Delivery.PENDING)
    assert not store.writer.flush(30)
    assert "has format 99" in store.writer.error_message
    assert store.path.read_bytes() == before
    store.path.unlink()
    wait_until(lambda: store.writer.error_message is None)
    assert store.list_ids() == [alert.id]


def test_a_stalled_disk_blocks_no_caller_and_is_reported(store, monkeypatch):
    store.restart()
    monkeypatch.setattr(writer_module, "STALL_TIMEOUT_S", 0.2)
    with closing(sqlite3.connect(store.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        store.writer.save_alert(create_alert(), Delivery.PENDING)
        wait_until(lambda: "does not respond" in (store.writer.error_message or ""))
        store.writer.save_alert(create_alert(), Delivery.PENDING)
    wait_until(lambda: store.writer.flush(1))
    assert len(store.list_ids()) == 2


def test_a_clock_jump_corrects_stored_times_and_expires_nothing(store, monkeypatch):
    with monkeypatch.context() as before_ntp:
        before_ntp.setattr(time, "time", lambda: 1e9)
        store.restart()
        store.writer.save_alert(alert := create_alert(), Delivery.LOCAL)
        store.stop()
    store.restart()
    (entry,) = read_history(store.directory, Filter(since=time.time() - 600))
    assert entry.id == alert.id


def test_a_state_directory_is_locked_by_one_sensor_at_a_time(tmp_path):
    with lock_state_directory(tmp_path), pytest.raises(EarshotError, match="another sensor"):
        lock_state_directory(tmp_path).__enter__()
    with lock_state_directory(tmp_path):
        assert not any(tmp_path.iterdir())
