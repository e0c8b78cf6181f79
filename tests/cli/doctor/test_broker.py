from pathlib import Path

import pytest
from fixtures.broker import Broker, find_free_port
from fixtures.certificates import self_signed

from earshot.cli.bench import delivery
from earshot.cli.doctor import broker as doctor
from earshot.config.schema import Config, Mqtt, Source
from earshot_benchmarks.harness.sensor_process import SensorProcess


def check_broker(**settings):
    return list(doctor.check_broker(Config(id="hall", mqtt=Mqtt(**settings))))


def get_failure(findings):
    """The checks stop at the first failure."""
    assert [finding.ok for finding in findings] == [True] * (len(findings) - 1) + [False]
    return findings[-1]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_good_login_makes_a_round_trip_that_leaves_nothing_behind(protocol):
    with Broker(login=("ear", "s3cret")) as broker:
        with broker.subscribe() as hub:
            findings = check_broker(
                url=broker.url, username="ear", password="s3cret", protocol=protocol
            )
            assert hub.wait_for_message("#").topic == "earshot/hall/doctor"
        with broker.subscribe() as later:
            later.publish("last", "word")
            assert later.wait_for_message("#").topic == "last"
    assert [each.check for each in findings if each.ok] == [
        "broker",
        "TLS",
        "login",
        "round trip",
        "alerts",
    ]


def test_no_broker_is_a_failure():
    assert "mqtt.url" in get_failure(check_broker()).remedy


def test_a_stopped_broker_fails_at_reach():
    assert (
        "cannot reach"
        in get_failure(check_broker(url=f"mqtt://127.0.0.1:{find_free_port()}")).detail
    )


def test_a_wrong_password_fails_at_login_and_is_not_shown():
    with Broker(login=("ear", "right")) as broker:
        findings = check_broker(url=broker.url, username="ear", password="s3cret")
    assert get_failure(findings).check == "login"
    assert "s3cret" not in repr(findings)


def test_tls_passes_only_with_the_brokers_own_authority(tmp_path):
    certificate, key = self_signed(tmp_path, "broker")
    unrelated, _ = self_signed(tmp_path, "unrelated")
    with Broker(f"certfile {certificate}\nkeyfile {key}") as broker:
        url = f"mqtts://127.0.0.1:{broker.port}"
        assert all(each.ok for each in check_broker(url=url, ca_file=str(certificate)))
        for wrong in (unrelated, key, tmp_path / "absent.crt"):
            assert get_failure(check_broker(url=url, ca_file=str(wrong))).check == "TLS"
        assert "mqtts://" in get_failure(check_broker(url=broker.url)).detail


def test_tls_to_a_plain_port_fails_at_tls():
    with Broker() as broker:
        assert get_failure(check_broker(url=f"mqtts://127.0.0.1:{broker.port}")).check == "TLS"


def test_access_rules_that_deny_writing_fail_the_round_trip(tmp_path, monkeypatch):
    monkeypatch.setattr(delivery, "_TIMEOUT_S", 0.5)
    (tmp_path / "rules").write_text("topic read earshot/#\n")
    with Broker(f"acl_file {tmp_path}/rules") as broker:
        assert "earshot/hall/doctor" in check_broker(url=broker.url)[3].remedy


@pytest.mark.parametrize("setting", ["retain_available false", "max_qos 0", "max_packet_size 1024"])
def test_a_limited_broker_fails(setting):
    with Broker(setting) as broker:
        assert "alerts" in {each.check for each in check_broker(url=broker.url) if not each.ok}


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_denied_scream_topic_fails_for_its_own_source(tmp_path, protocol):
    (tmp_path / "rules").write_text("topic deny earshot/b/scream\ntopic readwrite #\n")
    with Broker(f"acl_file {tmp_path}/rules") as broker:
        mqtt = Mqtt(url=broker.url, protocol=protocol)
        findings = list(doctor.check_broker(Config(mqtt=mqtt, source=(Source("a"), Source("b")))))
    assert [(each.source, each.check) for each in findings if not each.ok] == [("b", "alerts")]


def test_the_documented_access_rules_suffice(tmp_path):
    page = (Path(__file__).parents[3] / "docs/privacy-and-security.md").read_text()
    (tmp_path / "rules").write_text(page.split("```text\n")[1].split("```")[0])
    with Broker(f"acl_file {tmp_path}/rules", login=("hall", "s3cret")) as broker:
        findings = check_broker(url=broker.url, username="hall", password="s3cret")
    assert [each.ok for each in findings] == [True] * 5


def test_another_sensor_with_the_id_fails(tmp_path):
    with (
        Broker() as broker,
        broker.subscribe() as hub,
        SensorProcess(tmp_path, "--mqtt", broker.url, "--id", "hall"),
    ):
        hub.wait_for_message("earshot/hall/availability")
        assert get_failure(check_broker(url=broker.url)).check == "alerts"
