"""Mutes, faults and their recovery."""

from earshot.store.database import FILE_NAME
from earshot_benchmarks.demo.sounds import noise
from earshot_benchmarks.hub.home import OFFLINE_FOR_S, Home, require

MUTED = "Sensor muted: Kitchen"
DEAF = "Sensor cannot hear: Kitchen"
FAULT = "Sensor fault: Kitchen"


def check_mute(home: Home) -> None:
    """A mute by any broker client is notified, and so is its end; a test alert rings meanwhile"""
    with home.broker.subscribe() as client:
        client.publish("earshot/Kitchen/set/mute", "ON")
    _expect_notifications(home, {MUTED: "mute"})
    home.hub.call_action("button.press", "button.kitchen_send_test_alert")
    home.acknowledge("Test alert: Kitchen")
    home.expect_actions("test", phone_titles={"Test alert: Kitchen": "ring"})
    home.hub.call_action("switch.turn_off", "switch.kitchen_mute")
    _expect_notifications(home, {"Sensor unmuted: Kitchen": "recovery"})


def check_faults(home: Home) -> None:
    """A fault, a second fault and a dead microphone each notify once, and so does recovery"""
    _damage_store(home)
    _expect_notifications(home, {FAULT: "fault"})
    calibration_path = home.sensor.state_dir / "calibration.bin"
    calibration_path.write_bytes(b"damage")
    (action,) = _expect_notifications(home, {FAULT: "fault"})
    require("calibration" in action["message"], f"expected the second fault in {action}")
    calibration_path.unlink()
    home.room.background = noise(1) * 0
    (action,) = _expect_notifications(home, {DEAF: "microphone"})
    cause = home.hub.get_attributes("binary_sensor.kitchen_microphone_problem")["cause"]
    require(cause in action["message"], f"expected {cause!r} in {action}")
    _expect_notifications(home, _repair_sensor(home))


def check_offline(home: Home) -> None:
    """An offline sensor notifies once, again if the hub starts without it, then its recovery"""
    home.sensor.stop()
    _expect_notifications(home, {"Sensor offline: Kitchen": "offline"})
    home.hub.stop()
    home.hub.start()
    _expect_notifications(home, {"Sensor offline: Kitchen": "offline"})
    home.start_sensor()
    _expect_notifications(home, {"Sensor online: Kitchen": "recovery"})


def check_problems_at_start(home: Home) -> None:
    """A dead microphone, a fault and a mute that began while the hub was down notify once each"""
    home.hub.stop()
    home.room.background = noise(1) * 0
    _damage_store(home)
    with home.broker.subscribe() as client:
        client.publish("earshot/Kitchen/set/mute", "ON")
    with home.hub.start_slowly():
        home.wait_for_state("binary_sensor.kitchen_microphone_problem", "on")
        home.wait_for_state("binary_sensor.kitchen_fault", "on")
        home.wait_for_state("switch.kitchen_mute", "on")
    _expect_notifications(home, {DEAF: "microphone", FAULT: "fault", MUTED: "mute"}, OFFLINE_FOR_S)
    home.hub.call_action("switch.turn_off", "switch.kitchen_mute")
    _expect_notifications(home, {"Sensor unmuted: Kitchen": "recovery"})
    _expect_notifications(home, _repair_sensor(home))


def _damage_store(home: Home) -> None:
    home.sensor.stop()
    (home.sensor.state_dir / FILE_NAME).write_bytes(b"damage" * 1000)
    home.start_sensor()


def _repair_sensor(home: Home) -> dict[str, str]:
    """Restart the sensor with its faults removed, and return the notifications to expect."""
    home.sensor.stop()
    home.room.background = noise(1)
    for path in home.sensor.state_dir.glob("events.damaged-*"):
        path.unlink()
    home.start_sensor()
    return {"Sensor hears again: Kitchen": "recovery", "Sensor fault cleared: Kitchen": "recovery"}


def _expect_notifications(
    home: Home, kinds_by_title: dict[str, str], settle_s: float = 3
) -> list[dict[str, str]]:
    titles = dict.fromkeys(kinds_by_title, "normal")
    return home.expect_actions(*kinds_by_title.values(), phone_titles=titles, settle_s=settle_s)
