"""`earshot listen` as a process, with the shipped models and a real Mosquitto."""

import os
import re
import select
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile
from fixtures.broker import Broker, find_free_port, wait_until
from fixtures.bundles import write_bundle_with_extra_sound
from fixtures.released import RELEASED_BUNDLE, copy_released_state
from fixtures.sounds import noise, scene, scream, write

from earshot import Bundle, analyze
from earshot.store.database import open_database
from earshot.store.history import Filter, read_history
from earshot.store.queries import find_alert
from earshot_benchmarks.harness.rtsp_server import RtspServer
from earshot_benchmarks.harness.sensor_process import SensorProcess, encode_pcm
from earshot_benchmarks.soak.sounds import (
    generate_scream_scene,
    generate_talk,
    get_screams_only_config,
)

SCREAM, SOUND, RECENT, STATE, AVAILABILITY = (
    f"earshot/hall/{leaf}" for leaf in ("scream", "sound", "recent", "state", "availability")
)


@pytest.fixture
def start_sensor(stack, tmp_path):
    def start_sensor(*flags, config="", screams_only=True, **options):
        config = (get_screams_only_config() if screams_only else "") + config
        return stack.enter_context(SensorProcess(tmp_path, *flags, config=config, **options))

    return start_sensor


@pytest.fixture
def start_hall(start_sensor, broker):
    return partial(start_sensor, "--json", "--mqtt", broker.url, "--id", "hall")


def test_a_terminal_gets_a_live_meter_with_level_score_and_counts(start_sensor):
    screen, terminal = os.openpty()
    redirect = ["sh", "-c", 'exec "$@" > $0', os.ttyname(terminal)]
    sensor = start_sensor(wrapper=redirect, env={"TERM": "xterm"})
    output = bytearray()

    def search_screen(pattern):
        while select.select([screen], [], [], 0)[0]:
            output.extend(os.read(screen, 4096))
        return re.search(pattern, output)

    sensor.write_audio(generate_scream_scene())
    wait_until(lambda: search_screen(rb"SCREAM, confidence"))
    meter = rb"level \[#+ *\] +-\d+ dB +scream \[.{13}\] +talking: \d"
    wait_until(lambda: sensor.write_audio(generate_talk(3)) or search_screen(meter))
    os.close(screen)
    os.close(terminal)


def test_an_alert_outlasts_an_absent_broker_and_a_kill(start_hall, broker, stack):
    broker.stop()
    sensor = start_hall()
    sensor.write_audio(generate_scream_scene())
    (printed,) = wait_until(lambda: sensor.get_events("scream"))
    sensor.stop(signal.SIGKILL)
    broker.start()
    hub = stack.enter_context(broker.subscribe())
    assert start_hall("--id", "renamed").close_input() == 0
    payload = hub.wait_for_message(SCREAM).json
    assert (payload["id"], payload["device_id"], payload["repeat"]) == (printed["id"], "hall", True)
    assert start_hall().close_input() == 0
    hub.wait_for_message(AVAILABILITY, lambda each: each.text == "offline")
    assert len(hub.get_messages("earshot/+/scream")) == 1
    assert [entry.delivered for entry in read_history(sensor.state_dir, Filter())] == [True]


def test_a_refused_login_is_reported_and_the_run_fails_but_keeps_its_alert(tmp_path):
    program = "from earshot.sensor import service\nservice.DELIVERY_TIMEOUT_S = 1\n"
    program += "import earshot.__main__"
    with Broker(login=("ear", "right")) as broker:
        config = get_screams_only_config()
        config += f'[mqtt]\nurl = "{broker.url}"\nusername = "ear"\npassword = "s3cret"'
        (tmp_path / "c.toml").write_text(config)
        flags = ["--input", "-", "--config", tmp_path / "c.toml", "--state-dir", tmp_path]
        command = [sys.executable, "-c", program, "listen", *flags]
        run = subprocess.run(
            command, input=encode_pcm(generate_scream_scene()), capture_output=True
        )
    assert run.returncode == 1
    assert run.stderr.count(b"refused the login") == 1
    assert b"1 alert did not reach" in run.stderr
    assert b"s3cret" not in run.stdout + run.stderr
    assert [entry.delivered for entry in read_history(tmp_path, Filter())] == [False]


@pytest.mark.parametrize(
    ("counts", "expected_keys"),
    [
        ("all", {"men", "women", "total", "talking"}),
        ("total", {"total", "talking"}),
        ("off", set()),
    ],
)
def test_only_the_counts_that_the_config_allows_are_published(
    start_hall, hub, counts, expected_keys
):
    sensor = start_hall(config=f'detection.counts = "{counts}"')
    hub.wait_for_state("hall")
    hub.publish("earshot/hall/set/counts", "all")
    sensor.write_audio(generate_talk(10))
    assert sensor.close_input() == 0
    hub.wait_for_message(AVAILABILITY, lambda each: each.text == "offline")
    states = [each.json for each in hub.get_messages(STATE)]
    assert all(
        state.keys() & {"men", "women", "total", "talking"} == expected_keys for state in states
    )
    assert -40 < states[-1]["level_dbfs"] < -15
    assert ('"men"' in sensor.output) == (counts == "all")
    if counts == "all":
        assert states[-1]["men"] + states[-1]["women"] == states[-1]["total"] > 0


def test_evidence_is_the_untouched_sound_and_its_enhancement_for_the_service_alone(start_sensor):
    sensor = start_sensor("--json", config="[evidence]\nenabled = true\nbefore_s = 1\nafter_s = 1")
    sensor.write_audio(pcm := encode_pcm(scene(10, screams_at=[4])))
    assert sensor.close_input() == 0
    (scream,) = sensor.get_events("scream")
    directory = sensor.state_dir / "evidence" / scream["id"]
    original, enhanced = (
        soundfile.read(directory / f"{x}.wav")[0] for x in ("original", "enhanced")
    )
    assert pcm.index(encode_pcm(original)) / 32_000 == pytest.approx(scream["start"] - 1)
    assert 3 < len(original) / 16_000 == len(enhanced) / 16_000 < 6
    assert enhanced.any() and not np.array_equal(original, enhanced)
    sums = subprocess.check_output(["sha256sum", "-c", "SHA256SUMS"], cwd=directory)
    assert sums.count(b"OK") == 2
    assert not any(path.stat().st_mode & 0o077 for path in sensor.state_dir.rglob("*"))


@pytest.mark.parametrize(
    ("damage_command", "fault"),
    [("cat /dev/zero > $0/filler", "is full"), ("mount -o remount,ro $0", "is read-only")],
)
def test_a_bad_disk_is_a_fault_and_alerts_still_go_out(
    start_hall, hub, tmp_path, damage_command, fault
):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    (tmp_path / "state").mkdir()
    script = f'mount -t tmpfs -o size=1m none $0 || exit; {damage_command}; exec "$@"'
    sensor = start_hall(wrapper=["unshare", "-rm", "sh", "-c", script, str(tmp_path / "state")])
    hub.wait_for_state("hall", fault=lambda text: text and fault in text)
    sensor.write_audio(generate_scream_scene())
    sent = hub.wait_for_message(SCREAM).json
    if fault == "is full":
        inside = Path(f"/proc/{sensor.process.pid}/root{sensor.state_dir}")
        (inside / "filler").unlink()
        hub.wait_for_state("hall", fault=None)
        assert sent["id"].encode() in (inside / "events.db").read_bytes()


def test_idle_it_writes_nothing_listens_on_no_port_and_feeds_the_watchdog(
    start_hall, hub, tmp_path
):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0earshot-test-{os.getpid()}")
        systemd.settimeout(30)
        sensor = start_hall(env={"NOTIFY_SOCKET": f"@earshot-test-{os.getpid()}"})
        assert systemd.recv(100).startswith(b"READY=1")
        hub.wait_for_state("hall")
        store = (sensor.state_dir / "events.db").stat().st_mtime_ns
        sensor.write_audio(np.concatenate([generate_talk(10), noise(30)]))
        wait_until(lambda: systemd.recv(1000) == b"WATCHDOG=1")

    process = Path(f"/proc/{sensor.process.pid}")
    own = {str(each.readlink()) for each in (process / "fd").iterdir() if each.is_symlink()}
    tables = "".join((process / "net" / name).read_text() for name in ("tcp", "udp"))
    rows = [line.split() for line in tables.splitlines()]
    assert [row[3] for row in rows if f"socket:[{row[9]}]" in own] == ["01"]  # one, established
    assert sensor.stop() == 0
    hub.wait_for_message(AVAILABILITY, lambda each: each.text == "offline")
    assert (sensor.state_dir / "events.db").stat().st_mtime_ns == store


def test_a_running_sensor_keeps_its_directory_and_a_stopped_one_can_be_removed(
    start_sensor, broker, hub
):
    name = 'Zoë\'s "den" #1/+'
    flags = ("--mqtt", broker.url, "--id", name)
    sensor = start_sensor(*flags)
    assert hub.wait_for_message("homeassistant/device/+/config").json["device"]["name"] == name
    early = start_sensor(*flags, "--remove-device", sound=None)
    assert (early.close_input(), "another sensor is running" in early.log) == (1, True)
    sensor.stop()
    assert start_sensor(*flags, "--remove-device", sound=None).close_input() == 0
    with broker.subscribe() as newcomer:
        newcomer.publish("end", "")
        assert [newcomer.wait_for_message("end")] == newcomer.messages


def test_a_microphone_absent_at_start_or_stalled_shows_in_the_hub(
    start_hall, hub, microphone, tmp_path
):
    microphone.unplug()
    sensor = start_hall(sound=None)
    hub.wait_for_state("hall", microphone_problem=bool, total=None, level_dbfs=None)
    microphone.plug()
    microphone.hiss()
    hub.wait_for_state("hall", microphone_problem=None)
    microphone.play(write(tmp_path / "a.wav", scene(3, screams_at=[1])))
    hub.wait_for_message(SCREAM)
    microphone.stall()
    hub.wait_for_state("hall", microphone_problem=bool)
    assert sensor.stop() == 0
    assert len(hub.get_messages(SCREAM)) == 1


@pytest.mark.parametrize(
    ("flags", "status", "expected_text"),
    [
        (["--sensitivity", "101"], 2, "sensitivity"),
        (["--mqtt", "http://127.0.0.1"], 2, "mqtt://HOST"),
        (["--models", "/nowhere"], 1, "model bundle"),
        (["--remove-device"], 2, "no broker is set"),
    ],
)
def test_a_usage_error_is_one_line(start_sensor, flags, status, expected_text):
    sensor = start_sensor(*flags)
    assert (sensor.close_input(), sensor.log.count("\n")) == (status, 1)
    assert expected_text in sensor.log


def get_history(sensor):
    return list(read_history(sensor.state_dir, Filter()))


def test_a_file_gives_one_alert_that_is_published_printed_and_stored(start_hall, hub, tmp_path):
    sensor = start_hall(sound=str(write(tmp_path / "a.wav", scene(2.5, screams_at=[0.7]))))
    assert sensor.close_input() == 0
    hub.wait_for_message(AVAILABILITY, lambda each: each.text == "offline")
    (sent,), (printed,) = hub.get_messages(SCREAM), sensor.get_events("scream")
    with open_database(sensor.state_dir) as database:
        stored = find_alert(database)
    assert sent.json["id"] == printed["id"] == stored.id
    assert (sent.json["event_type"], sent.json["confidence"]) == ("scream", printed["confidence"])
    assert hub.wait_for_state("hall")["last_scream"] == sent.json["time"]
    assert (stored.bundle_id, bool(stored.fingerprint)) == (Bundle().manifest.id, True)
    assert 0.5 < stored.duration_s == hub.get_messages(RECENT)[-1].json["alerts"][0]["duration_s"]
    assert [path.name for path in sensor.state_dir.iterdir()] == ["events.db"]


def test_with_no_broker_alerts_are_printed_without_counts_and_kept_in_history(start_sensor):
    sensor = start_sensor()
    sensor.write_audio(generate_scream_scene())
    assert sensor.close_input() == 0
    assert sensor.output.count("SCREAM") == sensor.output.count("\n") == 1
    assert [entry.type for entry in get_history(sensor)] == ["scream"]


def test_a_sound_added_to_the_manifest_reaches_the_store_mqtt_and_discovery(
    start_hall, hub, tmp_path
):
    bundle = write_bundle_with_extra_sound(tmp_path / "bundle", "doorbell", episode=True)
    sensor = start_hall("--models", str(bundle), config="evidence.enabled = true")
    components = hub.wait_for_message("homeassistant/device/hall/config").json["components"]
    assert {key: each["platform"] for key, each in components.items() if "doorbell" in key} == {
        "doorbell": "event",
        "doorbell_active": "binary_sensor",
        "doorbell_duration": "sensor",
        "doorbell_score": "sensor",
        "doorbell_enabled": "switch",
        "doorbell_sensitivity": "number",
    }
    assert components["doorbell"]["state_topic"] == SOUND
    sensor.write_audio(generate_scream_scene())
    alert = hub.wait_for_message(SOUND).json
    assert alert["event_type"] == "doorbell"
    state = hub.wait_for_state("hall", sounds=lambda sounds: sounds["doorbell"]["duration_s"])
    hub.publish(components["doorbell_enabled"]["command_topic"], "OFF")
    hub.wait_for_state("hall", sounds=lambda sounds: not sounds["doorbell"]["enabled"])
    sensor.write_audio(generate_scream_scene())
    wait_until(lambda: len(sensor.get_events("scream")) == 2)
    assert sensor.stop() == 0
    (entry,) = (entry for entry in get_history(sensor) if entry.type == "doorbell")
    assert [entry.id] == [alert["id"]] == [each["id"] for each in sensor.get_events("doorbell")]
    assert entry.duration_s == state["sounds"]["doorbell"]["duration_s"]
    assert entry.evidence


def test_an_alert_owed_by_the_first_release_is_published(start_hall, hub, tmp_path):
    owed_id = list(read_history(copy_released_state(tmp_path), Filter(undelivered=True)))[-1].id
    sensor = start_hall("--models", str(RELEASED_BUNDLE), screams_only=False)
    payload = hub.wait_for_message(SCREAM, lambda each: each.json["id"] == owed_id).json
    assert (payload["device_id"], payload["repeat"]) == ("hall", True)
    hub.wait_for_state("hall", sensitivity=55, last_scream=payload["time"], calibration=bool)
    assert sensor.stop() == 0
    assert all(entry.delivered for entry in get_history(sensor))


def test_a_mute_stops_all_but_tests_and_settings_survive_a_kill(start_hall, hub):
    sensor = start_hall(config="evidence.enabled = true")
    hub.wait_for_state("hall")
    for value in range(300):
        hub.client.publish("earshot/hall/set/sensitivity", value % 100)
    hub.publish("earshot/hall/set/sensitivity", "60")
    hub.publish("earshot/hall/set/mute", "ON")
    hub.wait_for_state("hall", mute=True, sensitivity=60, total=None, muted_until=bool)
    assert len(hub.get_messages(STATE)) < 100
    wait_until(lambda: get_history(sensor))
    sensor.stop(signal.SIGKILL)
    hub.wait_for_message(AVAILABILITY, lambda each: each.text == "offline")
    hub.messages.clear()
    sensor = start_hall(config="evidence.enabled = true")
    hub.wait_for_state("hall", mute=True, sensitivity=60)
    for _ in range(20):
        hub.publish("earshot/hall/set/test", "PRESS")
    assert hub.wait_for_message(SCREAM).json["event_type"] == "test"
    sensor.write_audio(np.concatenate([generate_scream_scene(), generate_talk(8), noise(20, -70)]))
    hub.wait_for_state("hall", level_dbfs=lambda level: level and level < -65)
    assert not sensor.output
    hub.publish("earshot/hall/set/mute", "OFF")
    hub.wait_for_state("hall", mute=False)
    sensor.write_audio(generate_scream_scene())
    hub.wait_for_message(SCREAM, lambda each: each.json["event_type"] == "scream")
    assert sensor.stop() == 0
    history = [(entry.type, bool(entry.evidence)) for entry in get_history(sensor)]
    assert (history[0], history[-1]) == (("mute", False), ("scream", True))
    assert 3 <= len(history) < 10
    assert len(list(sensor.state_dir.glob("evidence/*"))) == 1


@pytest.mark.parametrize("marked_at_s", [3, 8])
def test_a_marked_sound_never_alerts_again_even_if_marked_before_its_end(
    start_hall, hub, marked_at_s
):
    lower_scream = np.repeat(scream(), 5)[::4]
    samples = scene(8, screams_at=[2], others=[(3.6, lower_scream)])
    sensor = start_hall()
    hub.wait_for_state("hall", calibration=None)
    sensor.write_audio(samples[: marked_at_s * 16_000])
    hub.publish("earshot/hall/set/not_a_scream", hub.wait_for_message(SCREAM).json["id"])
    hub.wait_for_state("hall", calibration_reply=lambda text: "learned that" in str(text))
    sensor.write_audio(samples[marked_at_s * 16_000 :])
    assert sensor.close_input() == 0
    replay = write(sensor.state_dir / "replay.wav", samples)
    assert list(analyze(replay, only="scream"))
    assert not list(analyze(replay, only="scream", state_dir=sensor.state_dir))


def test_a_mark_applies_to_the_alert_shown_and_can_be_undone(start_hall, hub):
    def send_command(key, payload, expected_reply, **expected_state):
        hub.publish(f"earshot/hall/set/{key}", payload)
        hub.wait_for_state(
            "hall", calibration_reply=lambda text: expected_reply in str(text), **expected_state
        )

    def wait_for_marks(*expected):
        wait_until(lambda: tuple(entry.false_alarm for entry in get_history(sensor)) == expected)

    sensor = start_hall()
    hub.wait_for_state("hall", calibration=None)
    send_command("not_a_scream", "PRESS", "no alert yet")
    sensor.write_audio(generate_scream_scene())
    alert_id = hub.wait_for_message(SCREAM).json["id"]
    hub.publish("earshot/hall/set/test", "PRESS")
    send_command("not_a_scream", "PRESS", "nothing was learned", calibration=None)
    wait_for_marks(False, False)
    send_command("not_a_scream", alert_id, f"{alert_id}: ", calibration=bool)
    wait_for_marks(True, False)
    hub.wait_for_message(RECENT, lambda recent: "false_alarm" in recent.text)
    send_command("undo_not_a_scream", "PRESS", "", calibration=None)
    wait_for_marks(False, False)
    command = [sys.executable, "-m", "earshot", "events", "--state-dir", sensor.state_dir]
    subprocess.run([*command, "--not-a-scream", alert_id], check=True)
    hub.wait_for_state("hall", calibration=bool)
    send_command("reset_calibration", "PRESS", "", calibration=None)
    wait_for_marks(False, False)
    with open_database(sensor.state_dir, write=True) as database:
        database.execute("UPDATE alerts SET fingerprint = NULL")
    send_command("not_a_scream", alert_id, "not learned", calibration=None)
    (sensor.state_dir / "calibration.bin").write_bytes(b"damage")
    hub.wait_for_state("hall", fault=lambda text: "calibration" in str(text))


@pytest.mark.parametrize("send_to_hub", [False, True])
def test_audio_reaches_the_hub_only_with_send_to_hub(start_hall, hub, send_to_hub):
    config = f"[evidence]\nenabled = true\nafter_s = 1\nsend_to_hub = {str(send_to_hub).lower()}"
    sensor = start_hall(config=config)
    sensor.write_audio(generate_scream_scene())
    assert sensor.close_input() == 0
    hub.wait_for_message(AVAILABILITY, lambda each: each.text == "offline")
    media = {
        each.topic: each.payload[:4]
        for each in hub.get_messages("earshot/#")
        if each.topic not in (SCREAM, RECENT, STATE, AVAILABILITY)
    }
    expected = {"earshot/hall/spectrogram": b"\x89PNG", "earshot/hall/clip": b"<svg"}
    assert media == (expected if send_to_hub else {})


def test_a_clip_is_on_disk_before_its_sound_ends_and_survives_a_kill(start_sensor):
    sensor = start_sensor("--json", config="evidence.enabled = true")
    sensor.write_audio(generate_scream_scene()[: round(3.4 * 16_000)])
    (alert,) = wait_until(lambda: sensor.get_events("scream"))
    path = sensor.state_dir / "evidence" / alert["id"] / "original.wav"
    wait_until(lambda: path.exists() and soundfile.info(path).duration >= alert["decided_at"] + 0.4)
    sensor.stop(signal.SIGKILL)
    assert soundfile.read(path)[0].any()


def test_a_live_pipe_that_ends_is_a_failure_and_a_problem_in_the_hub(start_hall, hub):
    sensor = start_hall()
    hub.wait_for_state("hall")
    for block in np.split(noise(5), 50):
        sensor.write_audio(block)
        time.sleep(0.1)
    assert sensor.close_input() == 1
    assert "standard input has ended" in sensor.log
    hub.wait_for_message(AVAILABILITY, lambda each: each.text == "offline")
    hub.wait_for_state("hall", microphone_problem=lambda text: "has ended" in str(text))


def test_events_that_cannot_be_written_are_a_failure(start_sensor):
    sensor = start_sensor("--json", wrapper=["sh", "-c", 'exec "$@" > /dev/full', "sh"])
    sensor.write_audio(noise(2))
    assert sensor.process.wait(30) == 1
    assert "cannot write events to standard output: No space" in sensor.log


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_stalled_pipes_stop_neither_alerts_nor_signals(start_hall, hub, tmp_path, signal_number):
    os.mkfifo(fifo := tmp_path / "fifo")
    with os.fdopen(os.open(fifo, os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as pipe:
        while pipe.write(bytes(4096)):
            pass
        sensor = start_hall(wrapper=["sh", "-c", 'exec "$@" > $0 2>&1', str(fifo)])
        sensor.write_audio(generate_scream_scene())
        hub.wait_for_message(SCREAM)
        assert sensor.stop(signal_number) == 0


def test_a_cameras_login_reaches_no_log_or_topic(start_hall, hub):
    sensor = start_hall(sound=f"rtsp://ear:s3cret@127.0.0.1:{find_free_port()}/cam?token=s3cret")
    problem = hub.wait_for_state("hall", microphone_problem=bool)["microphone_problem"]
    sensor.wait_for_log(problem)
    assert sensor.stop() == 0
    assert "s3cret" not in sensor.log + sensor.output + str(hub.messages)


def test_a_camera_alerts_while_another_source_is_down(start_sensor, broker, hub, tmp_path):
    path = write(tmp_path / "a.wav", generate_scream_scene(), subtype="PCM_16")
    with RtspServer(path, "opus", credentials=("ear", "s3c/ret")) as camera:
        config = f"""
            [[source]]
            id = "yard"
            url = "rtsp://127.0.0.1:{find_free_port()}/"
            [[source]]
            id = "hall"
            url = "{camera.url}"
            username = "ear"
            password = "s3c/ret"
        """
        sensor = start_sensor("--mqtt", broker.url, config=config, sound=None)
        assert hub.wait_for_message(SCREAM).json["device_id"] == "hall"
        hub.wait_for_state("yard", microphone_problem=bool)
        hub.wait_for_state("hall", microphone_problem=None)
        assert sensor.stop() == 0
    assert "hall: SCREAM" in sensor.output
    assert "s3c" not in sensor.log + str(hub.messages)
