from pathlib import Path

import numpy as np
import pytest
from fixtures import sounds
from fixtures.confuser import nuisance
from fixtures.released import copy_released_state

from earshot.cli.main import main

__all__ = ["nuisance"]


@pytest.fixture
def earshot(nuisance, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sounds.write("siren.wav", nuisance.samples, subtype="FLOAT")
    sounds.write("scream.wav", sounds.scene(4, screams_at=[2]), subtype="FLOAT")

    def run(command, *arguments, models=nuisance.bundle.directory):
        status = main([command, *arguments, "--state-dir=state", f"--models={models}"])
        return status, "".join(capsys.readouterr())

    return run


def count_alerts(earshot, file):
    return earshot("analyze", file, "--json", "--only=screams")[1].count('"decided_at"')


def test_a_learned_sound_stops_alerting_screams_still_do_and_undo_brings_it_back(earshot):
    assert count_alerts(earshot, "siren.wav") == 1
    status, output = earshot("calibrate", "siren.wav")
    assert status == 0
    assert "1 before, 0 after" in output
    assert (count_alerts(earshot, "siren.wav"), count_alerts(earshot, "scream.wav")) == (0, 1)
    assert "learned before" in earshot("calibrate", "siren.wav")[1]
    assert "1 lesson," in earshot("calibrate", "--status")[1]
    assert earshot("calibrate", "--undo")[0] == 0
    assert count_alerts(earshot, "siren.wav") == 1
    assert earshot("calibrate", "--undo")[0] == 1


def test_a_recording_of_a_scream_is_refused_and_changes_nothing(earshot):
    earshot("calibrate", "siren.wav")
    before = Path("state/calibration.bin").read_bytes()
    status, output = earshot("calibrate", "scream.wav")
    assert status == 1
    assert "scream in scream.wav at 0:0" in output
    assert Path("state/calibration.bin").read_bytes() == before


def test_one_scream_among_false_alarms_is_left_out(earshot):
    status, output = earshot("calibrate", "siren.wav", "scream.wav")
    assert status == 0
    assert "like a scream: scream.wav" in output
    assert "2 before, 1 after" in output
    assert count_alerts(earshot, "scream.wav") == 1


def test_a_format_1_calibration_is_reported_once(earshot, tmp_path):
    copy_released_state(tmp_path)
    status, output = earshot("calibrate", "--status")
    assert (status, "teach again" in output) == (1, True)
    status, output = earshot("calibrate", "--status")
    assert (status, "unused" in output) == (0, True)
    assert earshot("calibrate", "--reset")[0] == 0
    assert earshot("calibrate", "--status")[1].endswith("none\n")


def test_a_lesson_belongs_to_one_source(earshot):
    Path("c.toml").write_text("[[source]]\nid = 'yard'\n[[source]]\nid = 'door'")
    assert earshot("calibrate", "siren.wav", "--config=c.toml")[0] == 2
    assert earshot("calibrate", "siren.wav", "--config=c.toml", "--source=door")[0] == 0
    assert list(Path("state").rglob("*.bin")) == [Path("state/source-door/calibration.bin")]


def test_silence_teaches_nothing_and_one_bad_file_stops_all(earshot):
    sounds.write("quiet.wav", np.zeros(32_000))
    assert "nothing to learn" in earshot("calibrate", "quiet.wav")[1]
    status, output = earshot("calibrate", "siren.wav", "absent.wav")
    assert (status, output.count("\n")) == (1, 1)
    assert not Path("state/calibration.bin").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["siren.wav", "--reset"],
        ["--minutes=0"],
        ["--minutes=nan"],
        ["--minutes=1e9"],
        ["siren.wav", "--sound=cow"],
        ["siren.wav", "--sensitivity=101"],
    ],
)
def test_wrong_usage(earshot, arguments):
    assert earshot("calibrate", *arguments)[0] == 2


def test_the_microphone_is_heard_for_the_minutes_given(earshot, microphone):
    microphone.hiss()
    status, output = earshot("calibrate", "--minutes=0.02")
    assert status == 0
    assert "heard 0:01.2" in output
    microphone.unplug()
    assert earshot("calibrate", "--minutes=0.02")[0] == 1
