import json

import pytest
from fixtures.broker import Broker, wait_until

from earshot.cli.bench import delivery
from earshot.cli.commands import bench
from earshot.cli.main import main

QUICK = ["bench", "--seconds=1"]


@pytest.fixture(autouse=True)
def _accept_any_speed(monkeypatch):
    monkeypatch.setattr(bench, "MIN_MARGIN", 0)


def test_it_times_a_broker_on_its_own_topic_alone(capsys):
    with Broker() as broker, broker.subscribe("#") as hub:
        assert main([*QUICK, "--json", "--id=hall", f"--mqtt={broker.url}"]) == 0
        report = json.loads(capsys.readouterr().out)
        wait_until(lambda: len(hub.messages) == report["to_subscriber"]["count"] == 100)
        assert {(each.topic, each.qos) for each in hub.messages} == {("earshot/hall/bench", 1)}
        with broker.subscribe("#") as later:
            later.publish("last", "")
            later.wait_for_message("last")
            assert len(later.messages) == 1  # nothing was retained
    assert list(report["blocks"]) == list(report["real_time_factor"]) == ["quiet", "talk"]
    for summary in (
        *report["stages"].values(),
        *report["blocks"].values(),
        report["to_subscriber"],
    ):
        assert 0 < summary["p50_ms"] <= summary["p99_ms"] <= summary["worst_ms"]
    assert report["margin"] == pytest.approx(1 / max(report["real_time_factor"].values()), rel=0.05)
    assert report["keeps_up"] and report["hardware"] and report["startup_s"] > 0


def test_each_row_times_its_own_stages_and_the_margin_covers_every_source(
    tmp_path, monkeypatch, capsys
):
    def time_enabled_stages(pipeline, samples, duration_s):
        return [0.001 + 0.02 * bool(pipeline.enabled_sounds) + 0.004 * pipeline.counting]

    monkeypatch.setattr(bench, "time_blocks", time_enabled_stages)
    monkeypatch.setattr(bench, "MIN_MARGIN", 1.5)
    sources = (f'[[source]]\nid = "{name}"\ndevice = "{name}"\n' for name in "abcd")
    (tmp_path / "a.toml").write_text("".join(sources))
    assert main([*QUICK, "--json", f"--config={tmp_path / 'a.toml'}"]) == 1
    report = json.loads(capsys.readouterr().out)
    p50_ms = {name: row["p50_ms"] for name, row in (report["stages"] | report["blocks"]).items()}
    assert p50_ms == {"features": 1, "sounds": 21, "counter": 5, "quiet": 25, "talk": 25}
    assert (report["source_count"], report["margin"], report["keeps_up"]) == (4, 1, False)


def test_a_slow_device_fails_with_advice(monkeypatch, capsys):
    monkeypatch.setattr(bench, "MIN_MARGIN", float("inf"))
    assert main(QUICK) == 1
    table = capsys.readouterr().out
    assert "TOO SLOW" in table and "power supply" in table and "subscriber" not in table


def test_a_broker_that_drops_the_topic_fails_and_loses_no_other_figure(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(delivery, "_TIMEOUT_S", 0.3)
    (tmp_path / "acl").write_text("topic readwrite earshot/+/scream\n")
    with Broker(f"acl_file {tmp_path / 'acl'}") as broker:
        assert main([*QUICK, "--id=hall", f"--mqtt={broker.url}"]) == 1
    out, errors = capsys.readouterr()
    assert "counter" in out and "keeps up" in out
    assert errors == "earshot: a message to earshot/hall/bench did not come back\n"


@pytest.mark.parametrize(
    ("flag", "code", "expected_text"),
    [("--seconds=0", 2, "--seconds"), ("--seconds=3601", 2, "3600"), ("--models=no", 1, "bundle")],
)
def test_bad_input_gets_one_line(capsys, flag, code, expected_text):
    assert main(["bench", flag]) == code
    out, errors = capsys.readouterr()
    assert not out and expected_text in errors and errors.count("\n") == 1
