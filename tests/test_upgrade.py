"""The files that commit 13dc446 wrote open whole."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from fixtures import sounds
from fixtures.broker import Broker, wait_until
from fixtures.released import RELEASED, RELEASED_BUNDLE, TAUGHT_AUDIO, copy_released_state

from earshot.audio.file_source import read_blocks
from earshot.boot import intake
from earshot.cli.main import main
from earshot.config.loader import load_config
from earshot.store.database import open_database
from earshot.store.queries import find_alert
from earshot_benchmarks.harness.sensor_process import SensorProcess

DELIVERED_ID, TEST_ID, OWED_ID = "a6767d5e4a6b40e3", "a634aaaf998cf397", "a343a107a87cad2e"


@pytest.fixture
def state(tmp_path):
    return copy_released_state(tmp_path)


def list_events(state, capsys):
    assert main(["events", "--json", f"--state-dir={state}"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_the_card_is_imported_again_with_its_stored_password(state, tmp_path):
    before = load_config(state / "earshot.toml")
    (source,) = before.get_sources()
    assert (source.id, source.device, source.channel) == ("hallway", "USB", 1)
    assert before.mqtt.password == "s3cret"
    shutil.copy(RELEASED / "card.toml", tmp_path / "earshot.toml")
    assert intake.import_config(tmp_path, state)[0].startswith("OK")
    assert load_config(state / "earshot.toml") == before


def test_the_history_is_the_same_before_and_after_its_migration(state, capsys):
    content = (state / "events.db").read_bytes()
    entries = list_events(state, capsys)
    assert (state / "events.db").read_bytes() == content  # the old sensor may still be running
    assert [tuple(entry.values())[:6] for entry in entries] == [
        ("2027-01-08T10:31:42.883+00:00", "scream", DELIVERED_ID, 0.997, -20.3, True),
        ("2027-01-08T10:31:42.930+00:00", "test", TEST_ID, 0.0, 0.0, True),
        ("2027-01-08T10:31:47.118+00:00", "scream", OWED_ID, 0.991, -17.6, False),
    ]
    assert entries[0]["evidence"] == str(state / "evidence" / DELIVERED_ID)
    with closing(sqlite3.connect(state / "events.db")) as database:
        expected = database.execute("SELECT bundle, embedding FROM alerts").fetchone()
    with open_database(state, write=True) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        alert = find_alert(database, DELIVERED_ID)
    assert (alert.bundle_id, alert.fingerprint) == expected
    assert list_events(state, capsys) == entries


def test_the_owed_alert_is_delivered_and_the_hubs_sensitivity_applies(state, tmp_path, capsys):
    config = (state / "earshot.toml").read_text()
    with (
        Broker(login=("hall", "s3cret")) as broker,
        broker.subscribe("earshot/#") as hub,
        SensorProcess(tmp_path, "--mqtt", broker.url, config=config) as sensor,
    ):
        sensor.write_audio(sounds.noise(1))
        alert = hub.wait_for_message("earshot/hallway/scream").json
        hub.wait_for_message("earshot/hallway/state", lambda each: each.json["sensitivity"] == 55)
        wait_until(lambda: all(entry["delivered"] for entry in list_events(state, capsys)))
        assert sensor.stop() == 0
    assert (alert["id"], alert["event_type"], alert["confidence"]) == (
        OWED_ID,
        "scream_late",
        0.991,
    )
    assert {each.json["id"] for each in hub.get_messages("earshot/hallway/scream")} == {OWED_ID}
    assert (state / "evidence" / DELIVERED_ID / "original.wav").exists()


@pytest.mark.parametrize(("is_calibrated", "alert_count"), [(True, 0), (False, 1)])
def test_the_calibration_applies_with_its_bundle(state, tmp_path, is_calibrated, alert_count):
    if not is_calibrated:
        (state / "calibration.bin").unlink()
    flags = ("--json", f"--models={RELEASED_BUNDLE}")
    with SensorProcess(tmp_path, *flags) as sensor:
        sensor.write_audio(np.concatenate([*read_blocks(TAUGHT_AUDIO)]))
        assert sensor.close_input() == 0
        assert len(sensor.get_events("scream")) == alert_count
