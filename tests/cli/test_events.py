import csv
import json
import os
import subprocess
import sys
import time
from datetime import datetime

import pytest
from fixtures import sounds

from earshot import Bundle, Pipeline
from earshot.alerts import Alert, Delivery, Mute
from earshot.cli.main import main
from earshot.config.loader import load_config
from earshot.sounds.calibration.manager import CalibrationManager
from earshot.store import history, queries
from earshot.store.database import open_database
from earshot.timestamps import Timestamp

NOON = datetime(2027, 1, 2, 12).timestamp()


def save_alert(directory, alert_id, unix_time, confidence, delivery="sent", **fields):
    fields = {"bundle_id": "other", "fingerprint": b"private", "device_id": "hall"} | fields
    alert = Alert(Timestamp("old", 0, unix_time), confidence, -20.0, id=alert_id, **fields)
    with open_database(directory, write=True) as database:
        queries.save_alert(database, alert, Delivery(delivery))


def list_marked_ids(directory):
    entries = history.read_history(directory, history.Filter())
    return [entry.id for entry in entries if entry.false_alarm]


@pytest.fixture
def events(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(history, "_PAGE_ROWS", 2)
    monkeypatch.setattr(time, "time", lambda: NOON + 60)
    save_alert(tmp_path, "a", NOON - 2 * 86_400, 0.6)
    save_alert(tmp_path, "b", NOON - 86_400, 0.95, duration_s=1.5)
    save_alert(tmp_path, "c", NOON - 9 * 86_400, 0.0, sound="test")  # that boot's clock was wrong
    save_alert(tmp_path, "d", NOON, 0.8, "pending")
    save_alert(tmp_path, "e", NOON, 0.7, "local", sound="dog_bark", source="=yard\n")
    with open_database(tmp_path, write=True) as database:
        queries.save_mute(database, Mute(Timestamp("old", 0, NOON), duration_s=60.0, id="f"))
    (tmp_path / "evidence" / "b").mkdir(parents=True)

    def events(*flags):
        return main(["events", "--state-dir", str(tmp_path), *flags]), *capsys.readouterr()

    return events


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "abcdef"),
        ("--since 36H", "bdef"),
        ("--since 2027-01-01 --until 2027-01-01", "b"),
        ("--until 2027-01-01T11:00", "ac"),
        ("--type scream --last 2", "bd"),
        ("--last 9", "abcdef"),
        ("--type test", "c"),
        ("--type DOG_BARK", "e"),
        ("--type mute", "f"),
        ("--source hall --since 1h", "de"),
        ("--min-confidence 0.8", "bd"),
        ("--undelivered", "d"),
    ],
)
def test_filters(events, flags, expected):
    _, out, _ = events("--json", *flags.split())
    assert "".join(json.loads(line)["id"] for line in out.splitlines()) == expected


def test_the_three_forms_agree_and_none_has_the_fingerprint(events, tmp_path):
    table, as_json, as_csv = (events(*flags)[1] for flags in ([], ["--json"], ["--csv"]))
    row = table.splitlines()[2].split()
    assert row[1].startswith("12:00:00")
    assert row[2:9] == ["scream", "95%", "-20", "dBFS", "0:01.5", "b", "hall"]
    assert table.splitlines()[6].split()[2:] == ["mute", "1:00.0", "f"]
    assert "'=yard" in as_csv
    assert "not delivered" in table.splitlines()[4]
    entry = json.loads(as_json.splitlines()[1])
    assert entry["evidence"] == str(tmp_path / "evidence" / "b")
    row = list(csv.DictReader(as_csv.splitlines()))[1]
    assert row == {key: str(value) for key, value in entry.items()}
    assert "private" not in table + as_json + as_csv


@pytest.mark.parametrize(
    "flags", ["--since 01/02/2027", "--last 0", "--min-confidence 80", "--since 1h --until 2h"]
)
def test_a_bad_filter_is_named(events, flags):
    status, out, errors = events(*flags.split())
    assert (status, out) == (2, "")
    assert flags.split()[0] in errors


def test_the_repeated_hour_of_daylight_saving_is_shown_with_its_offset(tmp_path):
    first = datetime.fromisoformat("2026-10-25 02:30+02:00").timestamp()
    save_alert(tmp_path, "a", first, 0.9)
    save_alert(tmp_path, "b", first + 3600, 0.9)
    flags = [f"--state-dir={tmp_path}", "--since=2026-10-25 02:00", "--until=2026-10-25 02:45"]
    environment = os.environ | {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
    command = [sys.executable, "-m", "earshot", "events", *flags]
    rows = subprocess.check_output(command, env=environment, text=True).splitlines()[1:]
    assert [row.split()[1] for row in rows] == ["02:30:00+02:00", "02:30:00+01:00"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("--not-a-scream", "d"), ("--not-a-scream B", "b"), ("--false-alarm", "e")],
)
def test_an_alert_that_cannot_be_learned_is_reported_and_still_marked(
    events, tmp_path, flags, expected
):
    status, out, errors = events(*flags.split())
    assert (status, out, errors.count("\n")) == (1, "", 1)
    assert list_marked_ids(tmp_path) == [expected]
    assert events()[1].count("false alarm") == 1


def test_a_mark_changes_only_its_sources_calibration_and_can_be_undone(events, tmp_path):
    (tmp_path / "c.toml").write_text("[[source]]\nid = 'yard'\n[[source]]\nid = 'door'")
    config, bundle = load_config(tmp_path / "c.toml", {"state_dir": str(tmp_path)}), Bundle()
    samples = sounds.scene(5, [2])
    event = next(each for each in Pipeline(bundle).feed(samples) if each.type == "scream")
    fields = {"bundle_id": bundle.manifest.id, "fingerprint": event.fingerprint}
    save_alert(tmp_path, "g", NOON, 0.9, source="yard", **fields)

    def run(flag):
        events(flag, f"--config={tmp_path / 'c.toml'}")
        managers = [
            CalibrationManager(config.get_source_directory(key), bundle)
            for key in ("yard", "door", "")
        ]
        for manager in managers:
            manager.refresh()
        return list_marked_ids(tmp_path), [bool(manager.penalties) for manager in managers]

    for undo_flag in ("--undo-false-alarm", "--reset-calibration"):
        assert run("--false-alarm") == (["g"], [True, False, False])
        assert run(undo_flag) == ([], [False, False, False])


@pytest.mark.parametrize(
    ("flags", "status", "expected"),
    [
        ("--undo-false-alarm", 1, "no marked alert"),
        ("--false-alarm f", 1, "no alert 'f'"),
        ("--not-a-scream c", 1, "no scream alert 'c'"),
        ("--not-a-scream --since 1h", 2, "filters are for listing"),
    ],
)
def test_an_alert_that_cannot_be_marked_is_named(events, flags, status, expected):
    code, out, errors = events(*flags.split())
    assert (code, out, expected in errors) == (status, "", True)


@pytest.mark.parametrize("content", [b"", b"S", b"damage" * 1000], ids=len)
def test_a_damaged_store_is_one_line_and_an_absent_one_is_empty(events, tmp_path, content):
    (tmp_path / "events.db").write_bytes(content)
    status, _, errors = events()
    assert (status, errors.count("\n"), "is damaged" in errors) == (1, 1, True)
    (tmp_path / "events.db").unlink()
    assert events("--json") == (0, "", "")
    assert not (tmp_path / "events.db").exists()
