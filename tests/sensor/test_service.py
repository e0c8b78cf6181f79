"""The sensor in this process, on sources that the test controls, against Mosquitto."""

import queue
import threading
import time
from contextlib import ExitStack, suppress
from datetime import datetime

import numpy as np
import pytest
from fixtures.broker import Broker, wait_until

from earshot.audio.source import AudioSource
from earshot.config.schema import Config, Mqtt, Source
from earshot.sensor import load_shedding, source_worker
from earshot.sensor.service import Sensor
from earshot_benchmarks.soak.sounds import generate_scream_scene


class FakeSource(AudioSource):
    name, backlog_s, error_messages = "a test", 0.0, ()

    def __init__(self):
        self._items = queue.Queue()

    def read(self, timeout_s):
        with suppress(queue.Empty):
            item = self._items.get(timeout=timeout_s)
            if not callable(item):
                return item
            item()
        return None

    def call_in_read(self, function):
        self._items.put(function)

    def play(self, samples):
        """Return once all of `samples` has been processed."""
        for block in np.split(samples, len(samples) // 1600):
            self._items.put(block)
        self.call_in_read((done := threading.Event()).set)
        assert done.wait(30)


class FakeOutput:
    has_meter, write_error = False, None

    def __init__(self):
        self.events = []

    def show_deafness(self, is_deaf):
        pass

    def show_event(self, event, fields, prepare=None):
        self.events.append(fields)


class Home:
    """Three sources in one sensor."""

    def __init__(self, stack, directory):
        self.broker = stack.enter_context(Broker())
        self.hub = stack.enter_context(self.broker.subscribe())
        self.sources = {name: FakeSource() for name in ("hall", "yard", "attic")}
        self.output = FakeOutput()
        tables = (Source("hall"), Source("yard", sensitivity=60), Source("attic"))
        config = Config(state_dir=str(directory), mqtt=Mqtt(self.broker.url), source=tables)
        self.sensor = Sensor(config, list(self.sources.values()), self.output)
        (thread := threading.Thread(target=self.sensor.run, daemon=True)).start()
        stack.callback(thread.join)
        stack.callback(self.sensor.stop)
        for name in self.sources:
            self.hub.wait_for_message(f"earshot/{name}/availability")

    def get_screams(self, name):
        return [each.json for each in self.hub.get_messages(f"earshot/{name}/scream")]


@pytest.fixture
def home(tmp_path):
    with ExitStack() as stack:
        yield Home(stack, tmp_path)


def test_each_source_has_its_own_settings_alerts_and_calibration(home):
    hub = home.hub
    devices = [each.json["device"] for each in hub.get_messages("homeassistant/device/+/config")]
    assert sorted(device["name"] for device in devices) == ["attic", "hall", "yard"]
    assert len({id(device.worker.pipeline.bundle) for device in home.sensor.devices}) == 1
    hub.publish("earshot/hall/set/mute", "ON")
    hub.publish("earshot/attic/set/sensitivity", "55")
    hub.wait_for_state("hall", mute=True, sensitivity=50)
    hub.wait_for_state("attic", mute=False, sensitivity=55)
    for source in home.sources.values():
        source.play(generate_scream_scene())
    (alert,) = wait_until(lambda: home.get_screams("yard"))
    screams = [event for event in home.output.events if event["type"] == "scream"]
    assert [event["device_id"] for event in screams] == ["yard", "attic"]
    hub.publish("earshot/attic/set/not_a_scream", alert["id"])
    hub.wait_for_state("attic", calibration_reply=lambda text: "not in this source" in str(text))
    hub.publish("earshot/yard/set/not_a_scream", alert["id"])
    hub.wait_for_state("yard", sensitivity=60, calibration=bool)
    assert [bool(each.get_state()["calibration"]) for each in home.sensor.devices] == [0, 1, 0]


def test_a_hung_and_a_crashed_source_are_reported_and_delay_no_other(home, monkeypatch, caplog):
    url = "rtsp://ear:s3cret@127.0.0.1"

    def crash():
        raise RuntimeError(url)

    monkeypatch.setattr(source_worker, "DETECTOR_TIMEOUT_S", 1.0)
    home.sources["hall"].call_in_read((released := threading.Event()).wait)
    home.sources["attic"].call_in_read(crash)
    home.hub.wait_for_state("hall", microphone_problem="the detector has stalled")
    home.hub.wait_for_state("attic", microphone_problem="the detector failed (RuntimeError)")
    home.sources["yard"].play(generate_scream_scene())
    wait_until(lambda: home.get_screams("yard"))
    released.set()
    home.hub.wait_for_state("hall", microphone_problem=None)
    assert "s3cret" not in caplog.text + str(home.hub.messages)


def test_several_problems_show_at_once(home):
    home.sources["hall"].error_messages = ["wrong rate", "no signal"]
    expected = {"microphone_problem": "wrong rate; no signal", "level_dbfs": None, "total": None}
    home.hub.wait_for_state("hall", **expected)


def test_a_backlog_pauses_counting_and_keeps_the_alerts_true_time(home, monkeypatch):
    monkeypatch.setattr(load_shedding, "START_DELAY_S", 0)
    source = home.sources["hall"]
    source.backlog_s, source.dropped_s = 100.0, 1.5
    start_time = time.time()
    source.play(generate_scream_scene())
    (alert,) = wait_until(lambda: home.get_screams("hall"))
    assert alert["event_type"] == "scream_late"
    assert start_time - 0.01 < datetime.fromisoformat(alert["time"]).timestamp() + 100 < time.time()
    home.hub.wait_for_state("hall", dropped_s=1.5, fault=lambda text: "overloaded" in str(text))
    assert "speakers" not in {event["type"] for event in home.output.events}


def test_a_sound_is_no_longer_active_once_its_source_stalls(home):
    def get_scream_state():
        return home.sensor.devices[0].get_state()["sounds"]["scream"]

    for block in np.split(generate_scream_scene(), 60):
        home.sources["hall"].play(block)
        if get_scream_state()["active"]:
            break
    assert (get_scream_state()["active"], get_scream_state()["duration_s"]) == (True, None)
    wait_until(lambda: get_scream_state()["duration_s"])
    assert not get_scream_state()["active"]
