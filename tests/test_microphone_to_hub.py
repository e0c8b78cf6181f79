"""The whole product: PortAudio, `earshot listen` with the shipped models, and Mosquitto."""

import subprocess
import sys

import numpy as np
import soxr
from fixtures import sounds
from fixtures.broker import Broker, wait_until

LISTEN = [sys.executable, "-m", "earshot", "listen"]


def test_each_scream_is_one_alert_before_and_after_an_unplugging(microphone, tmp_path):
    sound = soxr.resample(sounds.scene(4, screams_at=[1]), 16_000, 44_100)
    path = sounds.write(tmp_path / "a.wav", np.column_stack([sound, -sound]), 44_100)
    with Broker() as broker, broker.subscribe("earshot/#") as hub:

        def get_microphone_problem():
            return hub.get_messages("earshot/hall/state")[-1].json["microphone_problem"]

        sensor = subprocess.Popen([*LISTEN, "--mqtt", broker.url, "--id", "hall"])
        try:
            microphone.hiss()
            hub.wait_for_message(
                "earshot/hall/state", lambda state: state.json["level_dbfs"] is not None
            )
            microphone.play(path).wait()
            hub.wait_for_message("earshot/hall/scream")
            microphone.unplug()
            wait_until(get_microphone_problem)
            microphone.plug()
            microphone.hiss()
            wait_until(lambda: not get_microphone_problem(), "the problem to clear")
            microphone.play(path).wait()
            wait_until(lambda: len(hub.get_messages("earshot/hall/scream")) > 1, "the second alert")
            sensor.terminate()
            assert sensor.wait(30) == 0
        finally:
            sensor.kill()
        hub.wait_for_message("earshot/hall/availability", lambda message: message.text == "offline")
        first, second = hub.get_messages("earshot/hall/scream")
    assert first.json["id"] != second.json["id"]
    assert first.json["event_type"] == second.json["event_type"] == "scream"


def test_with_no_microphone_and_no_broker_listen_fails_in_one_line(microphone):
    microphone.unplug()
    result = subprocess.run(LISTEN, capture_output=True, text=True, timeout=60)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "no microphone found" in line
