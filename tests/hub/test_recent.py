import json

from earshot.alerts import Alert
from earshot.hub.recent import MAX_AGE_S, MAX_ALERTS, RecentAlerts
from earshot.timestamps import Timestamp


def create_alert(sound, ago_s=0.0, **fields):
    return Alert(Timestamp.now(ago_s), 0.987, -100.5, sound=sound, **fields)


def get_ids(payload):
    return [entry["id"] for entry in json.loads(payload)["alerts"]]


def test_barks_evict_neither_a_scream_nor_newer_barks():
    recent = RecentAlerts()
    alerts = [create_alert("scream"), *(create_alert("dog_bark") for _ in range(200))]
    for alert in alerts:
        recent.add(alert)
    expected = [alert.id for alert in (alerts[0], *alerts[1 - MAX_ALERTS :])]
    assert get_ids(recent.encode()) == expected
    assert len(payload := recent.encode(max_bytes=500)) <= 500
    assert get_ids(payload) == [expected[0], *expected[-2:]]


def test_alerts_are_listed_oldest_first_for_a_day():
    recent = RecentAlerts()
    alerts = [create_alert("scream", ago_s) for ago_s in (0, MAX_AGE_S - 60, MAX_AGE_S + 1)]
    for alert in alerts:
        recent.add(alert)
    assert get_ids(recent.encode()) == [alerts[1].id, alerts[0].id]


def test_a_full_list_fits_home_assistants_attribute_limit():
    recent = RecentAlerts()
    for _ in range(MAX_ALERTS):
        alert = create_alert("s" * 32, device_id="d" * 64, duration_s=1234.5, false_alarm=True)
        recent.add(alert, notified=True)
    assert len(recent.encode()) < 16_000
