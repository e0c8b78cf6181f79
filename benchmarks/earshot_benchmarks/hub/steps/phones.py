"""Ringing, escalation, buttons, urgencies and attachments."""

import base64
import io
import re
import time

import soundfile
from msgspec.structs import replace

from earshot import Bundle
from earshot_benchmarks.harness.broker import wait_until
from earshot_benchmarks.hub.home import ESCALATE_AFTER_S, RING_EVERY_S, Home, require
from earshot_benchmarks.hub.phone import get_buttons
from earshot_export.writing import write_bundle

SCREAM_TITLE = "Scream: Kitchen"
SCREAM_RINGS = {SCREAM_TITLE: "ring"}


def check_escalation(home: Home) -> None:
    """A scream rings iOS and Android, then the second list, until one acknowledgement clears all"""
    home.set_automations(home.create_automation(escalate_after={"seconds": ESCALATE_AFTER_S}))
    home.iphone.responsive.clear()  # a hung push must not delay the next phone
    home.play_scream()
    home.wait_for_push(home.iphone, SCREAM_TITLE)
    wait_until(home.android.get_displayed_rings, "a ring despite the hung push", timeout_s=5)
    home.iphone.responsive.set()
    require(not home.escalation_phone.notifications, "the second list rang at once")
    home.wait_for_state("binary_sensor.kitchen_screaming", "on")
    home.wait_for_push(home.escalation_phone, SCREAM_TITLE, "It lasted")
    ring_tags = {push["data"]["tag"] for push in home.iphone.notifications}
    require(len(ring_tags) >= 3, f"expected repeated rings, got the tags {ring_tags}")
    speech = home.android.speech_commands[0]["data"]
    require(speech["media_stream"] == "alarm_stream_max", f"the speech command was {speech}")
    require(not home.iphone.speech_commands, "iOS got Android's speech command")
    home.acknowledge(SCREAM_TITLE, home.escalation_phone)
    home.expect_actions("scream", "alarm", phone_titles=SCREAM_RINGS, settle_s=2 * RING_EVERY_S)
    home.wait_for_state("binary_sensor.kitchen_screaming", "off")
    home.set_automations(home.create_automation())


def check_repeated_screams(home: Home) -> None:
    """A second scream rings once and joins the first, so that rings do not multiply"""
    first_id, second_id = home.play_scream(), home.play_scream()
    time.sleep(3 * RING_EVERY_S)
    tags = [push["data"]["tag"] for push in home.iphone.notifications]
    first_count, second_count = (sum(id_ in tag for tag in tags) for id_ in (first_id, second_id))
    require(first_count > 2 and second_count == 1, f"the tags were {tags}")
    home.acknowledge(SCREAM_TITLE, home.iphone)
    home.expect_actions(*["scream", "alarm"] * 2, phone_titles=SCREAM_RINGS)


def check_ring_timeout(home: Home) -> None:
    """Unacknowledged ringing stops in time, and its button still clears it after a hub restart"""
    home.set_automations(home.create_automation(ring_for={"seconds": RING_EVERY_S + 1}))
    alert_id = home.play_scream()
    time.sleep(4 * RING_EVERY_S)
    ring_count = sum(alert_id in push["data"]["tag"] for push in home.iphone.notifications)
    require(ring_count == 2, f"expected 2 rings, got {ring_count}")
    home.hub.stop()
    home.hub.start()
    home.acknowledge(SCREAM_TITLE)
    home.expect_actions("scream", "alarm", phone_titles=SCREAM_RINGS)
    home.set_automations(home.create_automation())


def check_false_alarm(home: Home) -> None:
    """Not a scream marks the alert shown, though later ones exist, and the phone gets the reply"""
    shown_id = home.play_scream()
    shown = home.wait_for_push(home.iphone, SCREAM_TITLE)
    home.play_scream()
    home.hub.call_action("button.press", "button.kitchen_send_test_alert")
    test = home.wait_for_push(home.iphone, "Test alert: Kitchen")
    require(list(get_buttons(test)) == ["Acknowledge"], f"the test alert was {test}")
    home.acknowledge("Test alert: Kitchen")
    home.iphone.tap(shown, "Not a scream")
    reply = home.wait_for_push(home.iphone, "False alarm: Kitchen")["message"]
    state = home.hub.get_states()["sensor.kitchen_calibration_reply"]
    require(reply and state.endswith(reply), f"the phone got {reply!r}, and the hub {state!r}")

    def get_marked_ids() -> list[str]:
        alerts = home.hub.get_attributes("sensor.kitchen_recent_alerts")["alerts"]
        return [alert["id"] for alert in alerts if alert.get("false_alarm")]

    require(wait_until(get_marked_ids, "a mark") == [shown_id], f"marked: {get_marked_ids()}")
    home.hub.call_action("button.press", "button.kitchen_undo_last_mark")
    wait_until(lambda: not get_marked_ids(), "the mark to be removed")
    home.hub.call_action("button.press", "button.kitchen_reset_calibration")
    home.wait_for_state("sensor.kitchen_calibration", "none")
    titles = SCREAM_RINGS | {"Test alert: Kitchen": "ring"}
    home.expect_actions(*["scream", "alarm"] * 2, "test", phone_titles=titles)


def check_urgencies(home: Home) -> None:
    """Each sound, and one that a user added, has its entities, its own urgency and its duration"""
    # Every sound takes the scream's score, so that one generated scream raises them all.
    shipped = Bundle()
    scream = shipped.manifest.sounds[0]
    names = ["smoke_alarm", "glass_break", "baby_cry", "dog_bark", "doorbell", "kettle"]
    episode = replace(scream.timing, episode=True)
    sounds = [scream, *(replace(scream, name=name, timing=episode) for name in names)]
    bundle = home.directory / "bundle"
    write_bundle(bundle, shipped.get_files(), replace(shipped.manifest, sounds=sounds))
    home.restart_sensor(f'detection.models = "{bundle}"', screams_only=False)
    home.set_automations(home.create_automation(ignored_sounds=["kettle"]))
    for name in names:
        home.wait_for_state(f"binary_sensor.kitchen_{name}_active", "off")
    home.play_scream()
    home.acknowledge(SCREAM_TITLE)
    wait_until(home.iphone.get_displayed_rings, "the smoke alarm to ring on")
    home.acknowledge("Smoke alarm: Kitchen")
    for phone in home.phones:
        bark = home.wait_for_push(phone, "Dog bark: Kitchen", "It lasted")
        require("False alarm" in get_buttons(bark), f"the bark was {bark}")
    states = home.hub.get_states()
    for name in names:
        require(states[f"event.kitchen_{name}"].startswith("20"), f"no event for {name}")
        require(float(states[f"sensor.kitchen_{name}_duration"]) > 0, f"no duration for {name}")
    titles = SCREAM_RINGS | {"Smoke alarm: Kitchen": "ring", "Baby cry: Kitchen": "normal"}
    titles |= {"Glass break: Kitchen": "normal"}
    doorbell = {"Doorbell: Kitchen": "normal"}
    home.expect_actions("scream", "alarm", *["sound"] * 4, phone_titles=titles | doorbell)

    home.hub.call_action("switch.turn_off", "switch.kitchen_doorbell_enabled")
    home.wait_for_state("switch.kitchen_doorbell_enabled", "off")
    push_count = len(home.iphone.notifications)
    home.play_scream()
    home.acknowledge(SCREAM_TITLE)
    home.acknowledge("Smoke alarm: Kitchen")
    home.expect_actions("scream", "alarm", *["sound"] * 3, phone_titles=titles)
    later_titles = {push["title"] for push in home.iphone.notifications[push_count:]}
    require(later_titles == set(titles), f"a second bark soon after gave {later_titles}")
    home.restart_sensor()
    home.set_automations(home.create_automation())


def check_evidence(home: Home) -> None:
    """Only with send_to_hub does a notification hold a spectrogram and a link to a playable clip"""
    require("image.kitchen_clip" not in home.hub.get_states(), "the clip entity exists by default")
    require(not any("image" in push["data"] for push in home.iphone.notifications), "an image")
    home.restart_sensor("[evidence]\nenabled = true\nsend_to_hub = true")
    home.set_automations(home.create_automation(clip="image.kitchen_clip"))
    home.wait_for_state("image.kitchen_spectrogram", "unknown")
    home.play_scream()
    ring = home.wait_for_push(home.android, SCREAM_TITLE)
    require("image" in ring["data"], f"the first ring has no image: {ring}")
    require(home.hub.request(ring["data"]["image"]).startswith(b"\x89PNG"), "the image is no PNG")
    home.acknowledge(SCREAM_TITLE)
    button = wait_until(
        lambda: get_buttons(home.android.notifications[-1]).get("Listen"), "a Listen button"
    )
    page = home.hub.request(button["uri"], authorize=False)
    match = re.search(rb"<(?:\w+:)?audio[^>]*base64,([\w+/=]+)", page)
    samples, sample_rate = soundfile.read(io.BytesIO(base64.b64decode(match[1] if match else b"")))
    require(len(samples) > sample_rate and abs(samples).max() > 0.1, "the clip has no scream")
    card = home.render_card()
    require(re.search(r"^- .* scream, [\d.]+ s$.*!\[Spectrogram", card, re.M | re.S), card)
    home.expect_actions("scream", "alarm", phone_titles=SCREAM_RINGS)
    home.restart_sensor()
    home.wait_for_state("image.kitchen_clip", None)
    home.set_automations(home.create_automation())
