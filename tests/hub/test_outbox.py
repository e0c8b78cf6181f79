"""The delivery rules, on a simulated clock."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earshot import timestamps
from earshot.alerts import Alert, Delivery
from earshot.hub.connection import Ack
from earshot.hub.outbox import Outbox
from earshot.hub.payloads import build_alert_payload
from earshot.timestamps import Timestamp

NO_SUBSCRIBER = Ack(has_subscriber=False)


class Simulation:
    def __init__(self, recent_has_subscriber=True):
        self.now, self.ack = 0.0, Ack()
        self.received, self.deliveries = [], {}
        self.outbox = Outbox(lambda alert, state: self.deliveries.update({alert.id: state}))
        self.outbox.supports_expiry = True
        self.outbox.recent_has_subscriber = recent_has_subscriber
        self.outbox.on_connect(self.now)

    def add_alert(self, delivery=Delivery.PENDING, stored=False, sound="scream"):
        timestamp = Timestamp(timestamps.get_boot_id(), self.now, 0.0)
        self.outbox.add(alert := Alert(timestamp, 1, 0, sound=sound), delivery, stored=stored)
        self.advance(0)
        return alert.id

    def advance(self, duration_s):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(timestamps, "get_uptime_s", lambda: self.now)
            for step_s in (0, *[duration_s / 20] * 20):
                self.now += step_s
                self.outbox.run_timers(self.now)
                while item := self.outbox.take_next(self.now):
                    if self.ack == Ack():
                        self.received.append(build_alert_payload(item[0], repeat=item[1]))
                    self.outbox.on_ack(item[0], self.ack, self.now)

    def set_hub_status(self, is_online, retained=False):
        handler = self.outbox.on_hub_online if is_online else self.outbox.on_hub_offline
        handler(self.now, retained=retained)
        self.advance(2)

    def reconnect(self):
        self.outbox.on_disconnect()
        self.outbox.on_connect(self.now)

    def get_ids(self, repeat):
        return [each["id"] for each in self.received if each.get("repeat", False) == repeat]


def test_birth_messages_and_reconnections_repeat_nothing():
    simulation = Simulation()
    simulation.add_alert()
    for _ in range(3):
        simulation.set_hub_status(True)
    simulation.reconnect()
    simulation.advance(200)
    assert len(simulation.received) == 1


def test_a_retained_offline_status_causes_one_repeat_at_the_next_birth_and_none_before():
    simulation = Simulation()
    simulation.set_hub_status(False, retained=True)
    alert_id = simulation.add_alert()
    for _ in range(3):
        simulation.reconnect()
        simulation.set_hub_status(False, retained=True)
    assert (simulation.get_ids(True), simulation.deliveries[alert_id]) == ([], Delivery.UNCONFIRMED)
    for is_online in (True, False, True, True):
        simulation.set_hub_status(is_online)
    assert simulation.get_ids(True) == [alert_id]


@pytest.mark.parametrize(("recent_has_subscriber", "repeat_count"), [(True, 1), (False, 3)])
def test_alerts_shortly_before_the_hubs_will_are_repeated_once(recent_has_subscriber, repeat_count):
    simulation = Simulation(recent_has_subscriber)
    simulation.set_hub_status(True)
    simulation.add_alert()
    simulation.advance(60)
    alert_ids = [simulation.add_alert() for _ in range(3)]
    simulation.advance(90)
    simulation.set_hub_status(False)
    simulation.advance(3600)
    for is_online in (True, False, True):
        simulation.set_hub_status(is_online)
    assert simulation.get_ids(True) == alert_ids[-repeat_count:]
    assert simulation.received[-1]["event_type"] == "scream_late"


def test_a_hub_whose_will_the_broker_lost_gets_the_alerts_since_the_reconnection():
    simulation = Simulation(recent_has_subscriber=False)
    simulation.reconnect()
    alert_ids = [simulation.add_alert() for _ in range(2)]
    simulation.set_hub_status(True)
    assert simulation.get_ids(True) == alert_ids


@pytest.mark.parametrize(
    ("recent_has_subscriber", "expected"), [(True, []), (False, ["scream_late"])]
)
def test_an_expired_copy_is_replaced_only_if_nobody_reads_recent(recent_has_subscriber, expected):
    simulation = Simulation(recent_has_subscriber)
    simulation.add_alert()
    simulation.advance(400)
    assert [each["event_type"] for each in simulation.received[1:]] == expected


def test_an_alert_with_no_subscriber_expires_after_a_day():
    simulation = Simulation()
    simulation.ack = NO_SUBSCRIBER
    alert_id = simulation.add_alert()
    simulation.advance(86_000)
    assert simulation.outbox.count_pending() == (0, 1)
    simulation.advance(500)
    assert simulation.outbox.count_pending() == (0, 0)
    assert simulation.deliveries == {alert_id: Delivery.EXPIRED}


@pytest.mark.parametrize("delivery", [Delivery.PENDING, Delivery.UNCONFIRMED])
def test_a_stored_alert_is_published_once_as_a_repeat(delivery):
    simulation = Simulation()
    alert_id = simulation.add_alert(delivery, stored=True)
    simulation.advance(200)
    assert (simulation.get_ids(False), simulation.get_ids(True)) == ([], [alert_id])


@given(st.lists(st.sampled_from("aabsnrxuow"), max_size=40), st.booleans())
def test_every_alert_arrives_once_without_repeat_and_in_order(actions, recent_has_subscriber):
    simulation, alert_ids = Simulation(recent_has_subscriber), {"scream": [], "bark": []}
    for action in actions:
        match action:
            case "a" | "b":
                sound = "scream" if action == "a" else "bark"
                alert_ids[sound].append(simulation.add_alert(sound=sound))
            case "s" | "n" | "r":
                simulation.ack = {"s": Ack(), "n": NO_SUBSCRIBER, "r": Ack("denied")}[action]
            case "x":
                simulation.reconnect()
            case "u" | "o":
                simulation.set_hub_status(action == "u")
            case "w":
                simulation.advance(45)
    simulation.ack = Ack()
    simulation.advance(10)
    first_copies = simulation.get_ids(False)
    assert Counter(first_copies) == Counter(alert_ids["scream"] + alert_ids["bark"])
    for expected in alert_ids.values():
        assert [each for each in first_copies if each in expected] == expected
    for payload in simulation.received:
        assert payload["event_type"].endswith("_late") or payload["delay_s"] <= 60
