import json

import pytest
from fixtures import sounds
from fixtures.broker import Broker

from earshot.cli.doctor import disk, models
from earshot.cli.main import main


@pytest.fixture
def run_doctor(tmp_path, monkeypatch, capsys):
    # Neither this machine's load nor where it keeps temporary files is under test.
    monkeypatch.setattr(models, "MIN_MARGIN", 0)
    monkeypatch.setattr(disk, "survives_reboot", lambda _: True)

    def run(samples, *flags):
        sound = sounds.write(tmp_path / "room.wav", samples)
        return main(["doctor", f"--input={sound}", *flags]), capsys.readouterr().out.splitlines()

    return run


def test_a_healthy_sensor_passes_every_check(run_doctor):
    with Broker() as broker:
        status, lines = run_doctor(sounds.noise(0.6), "--mqtt", broker.url, "--json")
    passed = [each["check"] for each in map(json.loads, lines) if each["ok"]]
    assert passed == [
        "models",
        "speed",
        "microphone",
        "broker",
        "TLS",
        "login",
        "round trip",
        "alerts",
        "disk",
        "settings",
    ]
    assert status == 0


def test_each_failure_has_a_remedy_and_none_hides_the_next(run_doctor, tmp_path):
    status, lines = run_doctor(0 * sounds.noise(0.6), f"--models={tmp_path}")
    assert [line.split()[:2] for line in lines] == [
        *(["FAIL", "models"], ["to", "mend:"], ["FAIL", "microphone"], ["to", "mend:"]),
        *(["FAIL", "broker"], ["to", "mend:"], ["ok", "disk"], ["ok", "settings"]),
    ]
    assert status == 1
