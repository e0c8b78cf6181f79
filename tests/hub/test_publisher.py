"""MqttPublisher in this process, against Mosquitto, so that its timeouts can be shortened."""

import select
import socket
import threading
import time
from contextlib import ExitStack, suppress
from datetime import datetime

import pytest
from fixtures.broker import Broker, find_free_port, wait_until

from earshot import Bundle
from earshot.alerts import Alert, Delivery
from earshot.config.schema import Config, Mqtt
from earshot.hub import client, connection, outbox, publisher, session
from earshot.hub.client import BrokerError
from earshot.hub.commands import Command
from earshot.hub.diagnosis import diagnose_broker
from earshot.hub.identity import Identity
from earshot.timestamps import Timestamp

SCREAM, RECENT, STATE, AVAILABILITY = (
    f"earshot/hall/{leaf}" for leaf in ("scream", "recent", "state", "availability")
)
HUB_STATUS = "homeassistant/status"
HALL = Identity("hall", "Hall")
SOUNDS = Bundle().manifest.sounds


class FakeDevice:
    def __init__(self, url, **mqtt):
        self.log, self.commands, self.deliveries, self.level = [], [], {}, 0
        self.config = Config(mqtt=Mqtt(url=url, **mqtt))
        self.publisher = publisher.MqttPublisher(self.config, HALL, SOUNDS, self, self.log.append)
        self.publisher.start()

    def get_state(self):
        fault = "; ".join(self.publisher.get_error_messages())
        return {"version": "0", "level": self.level, "load_percent": time.time(), "fault": fault}

    def handle_command(self, command):
        self.commands.append(command)

    def save_delivery(self, alert, delivery):
        self.deliveries[alert.id] = delivery

    def raise_alert(self, timestamp=None, sound="scream"):
        fields = {"sound": sound, "device_id": "hall", "fingerprint": b"private"}
        alert = Alert(timestamp or Timestamp.now(), 0.9, -20.0, **fields)
        self.publisher.publish_alert(alert)
        return alert.id

    def wait_for_log(self, text):
        wait_until(lambda: any(text in line for line in self.log), text)

    def wait_for_fault(self, text):
        wait_until(lambda: text in self.get_state()["fault"], text)

    def synchronize(self, hub):
        """Return once the publisher has handled all that `hub` has published."""
        count = len(self.commands)
        hub.publish("earshot/hall/set/test", "PRESS")
        wait_until(lambda: len(self.commands) > count)

    def close(self):
        self.publisher.stop(0)
        self.publisher.join()


class Proxy(threading.Thread):
    """Forwards one connection at a time to a port on loopback, and can drop or delay its data."""

    def __init__(self, port):
        super().__init__(daemon=True)
        self.drops_data, self.first_reply_delay_s, self._port = False, 0, port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self.listener.getsockname()[1]}"
        self.start()

    def run(self):
        while self.listener.fileno() >= 0:
            with suppress(OSError), self.listener.accept()[0] as downstream:
                time.sleep(self.first_reply_delay_s)
                self._forward(downstream)

    def _forward(self, downstream):
        with socket.create_connection(("127.0.0.1", self._port)) as upstream:
            while True:
                for sender in select.select([downstream, upstream], [], [])[0]:
                    if not (data := sender.recv(65536)):
                        return
                    if not self.drops_data:
                        (upstream if sender is downstream else downstream).sendall(data)


@pytest.fixture
def stack(monkeypatch):
    monkeypatch.setattr(publisher, "MIN_RETRY_S", 0.05)
    monkeypatch.setattr(publisher, "MAX_RETRY_S", 0.1)
    monkeypatch.setattr(session, "POLL_INTERVAL_S", 0.1)
    monkeypatch.setattr(outbox, "LIVE_RETRY_S", 0.1)
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def proxy(stack, broker):
    stack.callback((proxy := Proxy(broker.port)).listener.close)
    return proxy


@pytest.fixture
def start_device(stack):
    def start_device(url, **mqtt):
        stack.callback((device := FakeDevice(url, **mqtt)).close)
        return device

    return start_device


def get_alert_ids(subscriber):
    return [message.json["id"] for message in subscriber.get_messages(SCREAM)]


def get_retained(broker):
    with broker.subscribe() as subscriber:
        subscriber.publish("end", "")
        subscriber.wait_for_message("end")
    return {message.topic: message for message in subscriber.messages if message.retained}


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_an_alert_is_not_retained_but_is_listed_in_recent(start_device, broker, hub, protocol):
    alert_id = start_device(broker.url, protocol=protocol).raise_alert()
    message = hub.wait_for_message(SCREAM)
    shared_keys = {"event_type", "id", "device_id", "time", "confidence", "level_dbfs"}
    assert (message.qos, set(message.json)) == (1, shared_keys | {"delay_s"})
    hub.wait_for_message(RECENT, lambda recent: alert_id in recent.text)
    retained = get_retained(broker)
    assert retained.keys() == {AVAILABILITY, STATE, RECENT, "homeassistant/device/hall/config"}
    expected = {key: message.json[key] for key in shared_keys} | {"duration_s": None}
    assert retained[RECENT].json == {"alerts": [expected]}


def test_no_port_is_ever_opened(start_device, broker, hub, monkeypatch):
    listeners = []
    monkeypatch.setattr(socket.socket, "listen", lambda self, *_: listeners.append(self))
    start_device(broker.url).raise_alert()
    hub.wait_for_message(SCREAM)
    assert not listeners


def test_dropped_packets_lose_nothing_and_availability_precedes_the_backlog(
    start_device, proxy, hub, monkeypatch
):
    device = start_device(proxy.url)
    device.wait_for_log("connected")
    with monkeypatch.context() as patch:
        patch.setattr(connection, "ACK_TIMEOUT_S", 0.3)
        patch.setattr(client, "CONNECT_TIMEOUT_S", 1.0)
        proxy.drops_data = True
        alert_ids = [device.raise_alert() for _ in range(30)]
        device.wait_for_log("did not respond")
    assert not get_alert_ids(hub)
    with monkeypatch.context() as patch:
        patch.setattr(client, "CONNECT_TIMEOUT_S", 2.0)
        proxy.drops_data = False
        device.publisher.wake()
        wait_until(lambda: get_alert_ids(hub) == alert_ids)
    first, *_, last = hub.get_messages(SCREAM)
    assert (first.json["repeat"], "repeat" in last.json) == (True, False)
    earlier = hub.messages[: hub.messages.index(first)]
    assert [each.text for each in earlier if each.topic == AVAILABILITY][-2:] == [
        "offline",
        "online",
    ]


def test_a_broker_that_responds_after_six_seconds_is_reached(start_device, proxy, hub):
    proxy.first_reply_delay_s = 6
    alert_id = start_device(proxy.url).raise_alert()
    assert hub.wait_for_message(SCREAM).json["id"] == alert_id


def test_an_old_alert_is_late_and_has_its_true_time_after_a_clock_jump(start_device, broker, hub):
    timestamp = Timestamp.now(ago_s=3600)
    true_time = timestamp.time
    start_device(broker.url).raise_alert(timestamp._replace(recorded_time=true_time + 2e6))
    payload = hub.wait_for_message(SCREAM).json
    assert payload["event_type"] == "scream_late"
    assert datetime.fromisoformat(payload["time"]).timestamp() == pytest.approx(true_time, abs=2)


def test_a_subscriber_that_arrives_late_gets_each_alert_once(start_device, stack, broker):
    device = start_device(broker.url)
    alert_ids = [device.raise_alert() for _ in range(15)]
    device.raise_alert(sound="dog_bark")  # its topic never gets a subscriber
    wait_until(lambda: device.publisher.count_pending() == (0, 16))
    time.sleep(0.5)
    assert not device.deliveries
    subscriber = stack.enter_context(broker.subscribe(SCREAM))
    wait_until(lambda: len(device.deliveries) == len(get_alert_ids(subscriber)) == 15)
    assert get_alert_ids(subscriber) == alert_ids
    assert not any("repeat" in message.json for message in subscriber.messages)


def test_a_persistent_subscriber_that_was_away_gets_one_late_copy(start_device, stack, broker):
    broker.subscribe(SCREAM, session_id="hub").close()
    device = start_device(broker.url)
    device.wait_for_log("connected")
    alert_id = device.raise_alert(Timestamp.now(ago_s=58))
    wait_until(lambda: device.deliveries)
    time.sleep(4)
    subscriber = stack.enter_context(broker.subscribe(SCREAM, session_id="hub"))
    payload = subscriber.wait_for_message(SCREAM).json
    assert (payload["id"], payload["event_type"]) == (alert_id, "scream_late")


@pytest.mark.parametrize(
    ("mqtt", "status_topic"),
    [
        ({}, HUB_STATUS),
        ({"discovery_prefix": "ha"}, HUB_STATUS),
        ({"discovery_prefix": "ha"}, "ha/status"),
        ({"birth_topic": "hass/alive"}, "hass/alive"),
    ],
)
def test_a_birth_brings_discovery_state_and_missed_alerts(
    start_device, broker, hub, mqtt, status_topic
):
    device = start_device(broker.url, **mqtt)
    device.wait_for_log("connected")
    hub.publish(status_topic, "offline")
    device.synchronize(hub)
    alert_id = device.raise_alert()
    hub.wait_for_message(RECENT, lambda recent: alert_id in recent.text)
    wait_until(lambda: device.deliveries == {alert_id: Delivery.UNCONFIRMED})
    hub.messages.clear()
    hub.publish(status_topic, "online")
    payload = hub.wait_for_message(SCREAM).json
    assert (payload["id"], payload["repeat"]) == (alert_id, True)
    leaves = [each.topic.rpartition("/")[2] for each in hub.messages if each.topic != status_topic]
    assert leaves == ["config", "recent", "state", "availability", "scream"]


def test_a_notified_alert_is_marked_and_never_repeated(start_device, broker, hub):
    device = start_device(broker.url)
    device.wait_for_log("connected")
    hub.publish(HUB_STATUS, "offline")
    device.synchronize(hub)
    notified_id, missed_id = device.raise_alert(), device.raise_alert()
    wait_until(lambda: len(get_alert_ids(hub)) == 2)
    hub.publish("earshot/hall/set/notified", f"{'0' * 16} {notified_id}")
    entries = hub.wait_for_message(RECENT, lambda each: "notified" in each.text).json["alerts"]
    assert [entry.get("notified") for entry in entries] == [True, None]
    hub.publish(HUB_STATUS, "online")
    wait_until(lambda: len(get_alert_ids(hub)) > 2)
    assert get_alert_ids(hub) == [notified_id, missed_id, missed_id]
    assert device.deliveries[notified_id] is Delivery.CONFIRMED


def test_retained_oversized_and_malformed_commands_are_ignored(start_device, broker, hub):
    hub.publish("earshot/hall/set/mute", "ON", retain=True)
    device = start_device(broker.url)
    hub.wait_for_message(AVAILABILITY)
    hub.publish("earshot/hall/set/test", "PRESS", retain=True)
    hub.publish("earshot/hall/set/sensitivity", b"1" * 1_000_000)
    hub.publish("earshot/hall/set/sensitivity", b"\xff")
    hub.publish("earshot/hall/set/evidence", "ON")
    hub.publish("earshot/hall/set/sensitivity", "70")
    assert wait_until(lambda: device.commands) == [Command("sensitivity", "scream", 70)]
    assert sum("ignored a command" in line for line in device.log) == 1
    assert [each.text for each in hub.get_messages(AVAILABILITY)] == ["online"]


def test_state_is_published_on_change_and_on_the_heartbeat(start_device, broker, hub, monkeypatch):
    device = start_device(broker.url)
    hub.wait_for_message(STATE)
    device.level = 1
    hub.wait_for_message(STATE, lambda state: state.json["level"])
    time.sleep(3 * session.MIN_STATE_INTERVAL_S)
    assert len(hub.get_messages(STATE)) == 2
    monkeypatch.setattr(session, "HEARTBEAT_INTERVAL_S", 0.1)
    wait_until(lambda: len(hub.get_messages(STATE)) > 3)
    assert len(hub.get_messages(RECENT)) == 1


def test_a_denied_alert_topic_is_a_fault_and_recent_still_has_the_alert(
    start_device, stack, tmp_path
):
    (tmp_path / "acl").write_text(f"topic deny {SCREAM}\ntopic readwrite #\n")
    broker = stack.enter_context(Broker(f"acl_file {tmp_path / 'acl'}"))
    hub = stack.enter_context(broker.subscribe())
    device = start_device(broker.url)
    assert diagnose_broker(device.config, HALL) == [f"the broker refuses {SCREAM}: Not authorized"]
    assert diagnose_broker(Config(mqtt=Mqtt(broker.url, protocol="3.1.1")), HALL) == [
        f"the broker refuses {SCREAM}: a probe did not come back"
    ]
    alert_id = device.raise_alert()
    hub.wait_for_message(STATE, lambda state: f"refuses {SCREAM}" in state.json["fault"])
    hub.wait_for_message(RECENT, lambda recent: alert_id in recent.text)
    assert device.publisher.count_pending() == (1, 0)


@pytest.mark.parametrize(
    ("setting", "protocol", "fault"),
    [
        ("retain_available false", "5", "does not retain"),
        ("max_qos 0", "5", "only QoS 0"),
        ("max_inflight_messages 1", "5", ""),
        ("max_packet_size 4096", "5", ""),
        ("max_packet_size 4096", "3.1.1", ""),
        ("message_size_limit 4096", "5", ""),
    ],
)
def test_alerts_and_discovery_pass_a_limited_broker(start_device, stack, setting, protocol, fault):
    broker = stack.enter_context(Broker(setting))
    hub = stack.enter_context(broker.subscribe())
    device = start_device(broker.url, protocol=protocol)
    device.wait_for_log("connected")
    alert_ids = [device.raise_alert() for _ in range(40)]
    wait_until(lambda: get_alert_ids(hub) == alert_ids)
    hub.wait_for_message(RECENT, lambda recent: alert_ids[-1] in recent.text)
    hub.wait_for_message("homeassistant/#", lambda each: '"earshot_hall_scream"' in each.text)
    for messages in (device.publisher.get_error_messages(), diagnose_broker(device.config, HALL)):
        assert [fault in message for message in messages] == [True] * bool(fault)


@pytest.mark.parametrize("setting", ["retain_available false", "max_qos 0"])
def test_diagnosis_finds_limits_that_mqtt_3_does_not_declare(stack, setting):
    config = Config(mqtt=Mqtt(stack.enter_context(Broker(setting)).url, protocol="3.1.1"))
    (message,) = diagnose_broker(config, HALL)
    assert "disconnects" in message


def test_alerts_pass_a_websocket(start_device, stack):
    port = find_free_port()
    listener = f"listener {port} 127.0.0.1\nprotocol websockets\nsocket_domain ipv4"
    broker = stack.enter_context(Broker(listener))
    hub = stack.enter_context(broker.subscribe())
    device = start_device(f"ws://127.0.0.1:{port}")
    alert_ids = [device.raise_alert() for _ in range(20)]
    wait_until(lambda: get_alert_ids(hub) == alert_ids)
    device.synchronize(hub)
    with pytest.raises(BrokerError):
        connection.Connection(Mqtt(f"ws://127.0.0.1:{broker.port}"))


def test_twins_stay_connected_report_a_fault_and_it_outlasts_one_of_them(start_device, broker, hub):
    first = start_device(broker.url)
    first.wait_for_log("connected")
    assert diagnose_broker(first.config, HALL) == []
    (message,) = diagnose_broker(Config(state_dir="/another", mqtt=first.config.mqtt), HALL)
    assert "another sensor uses the id hall" in message
    hub.messages.clear()
    second = start_device(broker.url)
    for device in (first, second):
        device.wait_for_fault("another sensor uses the id hall")
    alert_ids = {first.raise_alert(), second.raise_alert()}
    wait_until(lambda: first.deliveries and second.deliveries)
    second.close()

    def get_availability():
        return [each.text for each in hub.get_messages(AVAILABILITY)]

    wait_until(lambda: get_availability() == ["online", "offline", "online"])
    assert "another sensor" in get_retained(broker)[STATE].json["fault"]
    alerts = [each.json for each in hub.get_messages(SCREAM) if "probe" not in each.json]
    assert sorted(alert["id"] for alert in alerts) == sorted(alert_ids)
    assert diagnose_broker(first.config, HALL) == [message]
