"""Alerts while the sensor, the broker or the hub is down or starting."""

import signal
import time

from earshot.alerts import Alert, Delivery
from earshot.store.database import open_database
from earshot.store.queries import save_alert
from earshot.timestamps import Timestamp
from earshot_benchmarks.harness.broker import wait_until
from earshot_benchmarks.hub.home import Home, require
from earshot_benchmarks.hub.steps.phones import SCREAM_RINGS, SCREAM_TITLE

# Home Assistant publishes its birth message about 5 s after it starts; any repeat follows that.
AFTER_BIRTH_S = 15
LATE_AFTER_S = 60
BACKLOG_SIZE = 300
LATE_NOTIFICATION = {"Late alert: Kitchen": "normal"}


def check_sensor_restart(home: Home) -> None:
    """A sensor killed right after an alert rings once, and keeps its settings"""
    home.hub.call_action("number.set_value", "number.kitchen_sensitivity", value=55)
    with home.hub.suspend():  # so that the sensor never learns that the alert was notified
        home.play_scream()
        time.sleep(1)
        home.sensor.stop(signal.SIGKILL)
    home.acknowledge(SCREAM_TITLE)
    home.expect_actions("scream", "alarm", phone_titles=SCREAM_RINGS)
    home.wait_for_state("event.kitchen_scream", "unavailable")
    home.start_sensor()
    home.wait_for_state("number.kitchen_sensitivity", "55", "55.0")
    home.expect_actions()


def check_broker_outage(home: Home) -> None:
    """A scream while the broker is down rings once"""
    home.set_automations(home.create_automation(offline_for={"minutes": 5}))
    home.broker.stop(signal.SIGKILL)
    home.play_scream()
    time.sleep(6)
    home.broker.start()
    _expect_one_ring(home, "late", "alarm")
    home.set_automations(home.create_automation())


def check_hub_outage(home: Home) -> None:
    """A scream while the hub is down rings once, even if the hub starts before the broker"""
    home.set_automations(home.create_automation(offline_for={"minutes": 5}))
    home.hub.stop(signal.SIGKILL)
    home.play_scream()
    home.broker.stop()
    home.hub.start()
    home.broker.start()
    _expect_one_ring(home, "late", "alarm")
    home.set_automations(home.create_automation())


def check_slow_hub_start(home: Home) -> None:
    """A scream that reaches the entity while the hub starts rings once, however long that takes"""
    for start_duration_s, kinds in ((0, ["late", "alarm"]), (LATE_AFTER_S + 1, ["late"])):
        home.hub.stop()
        with home.hub.start_slowly():
            home.wait_for_state("binary_sensor.kitchen_screaming", "unknown", "off")
            home.play_scream()
            home.wait_for_state("binary_sensor.kitchen_screaming", "on")
            time.sleep(start_duration_s)
        _expect_one_ring(home, *kinds)


def check_backlog(home: Home) -> None:
    """300 hour-old alerts are one digest that does not ring; so are some that are days old"""
    for count, age_s, text in ((BACKLOG_SIZE, 3600, "or more alerts"), (5, 3 * 86400, "history")):
        home.sensor.stop()
        with open_database(home.sensor.state_dir, write=True) as database:
            for index in range(count):
                alert = Alert(Timestamp.now(ago_s=age_s - index), 0.9, -20.0, device_id="Kitchen")
                save_alert(database, alert, Delivery.PENDING)
        home.start_sensor()
        (digest,) = home.expect_actions("late", phone_titles=LATE_NOTIFICATION)
        require(text in digest["message"], f"expected {text!r} in {digest}")
    screaming = home.hub.get_states()["binary_sensor.kitchen_screaming"]
    require(screaming != "on", "a late alert turned Screaming on")
    home.broker.stop()
    home.broker.start()
    with home.broker.subscribe() as subscriber:
        wait_until(lambda: subscriber.get_messages("homeassistant/status"), "the birth message", 60)
    home.expect_actions()


def _expect_one_ring(home: Home, *kinds: str) -> None:
    home.acknowledge(SCREAM_TITLE)
    home.expect_actions(*kinds, phone_titles=SCREAM_RINGS, settle_s=AFTER_BIRTH_S)
