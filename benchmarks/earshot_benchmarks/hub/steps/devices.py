"""Discovery, controls, several sources, upgrades and removal."""

import re

from earshot_benchmarks.harness.broker import wait_until
from earshot_benchmarks.harness.sensor_process import SensorProcess
from earshot_benchmarks.hub.home import CARD, Home, require
from earshot_benchmarks.hub.room import Room
from earshot_benchmarks.soak.sounds import (
    generate_scream_scene,
    generate_talk,
    get_screams_only_config,
)


def check_discovery(home: Home) -> None:
    """The device appears by itself, with every entity that the card shows"""
    card_entities = re.findall(r"entity: ([\w.]+)", CARD.read_text())
    home.expect_actions()
    states = home.hub.get_states()
    missing = [each for each in card_entities if states.get(each, "unavailable") == "unavailable"]
    require(card_entities and not missing, f"missing or unavailable: {missing}")
    require(home.render_card() == "No alert in the last day.", home.render_card())


def check_controls(home: Home) -> None:
    """Sensitivity and the test alert work from the hub, and a test runs no alarm"""
    home.hub.call_action("number.set_value", "number.kitchen_sensitivity", value=60)
    home.wait_for_state("number.kitchen_sensitivity", "60", "60.0")
    home.hub.call_action("button.press", "button.kitchen_send_test_alert")
    home.acknowledge("Test alert: Kitchen")
    home.expect_actions("test", phone_titles={"Test alert: Kitchen": "ring"})


def check_counts(home: Home) -> None:
    """Talk shows as counts; with counts turned off, their entities are removed"""
    home.room.play(generate_talk(10))
    home.wait_for_state("binary_sensor.kitchen_talking", "on")
    home.wait_for_state("sensor.kitchen_people_talking", "0")
    home.restart_sensor('detection.counts = "off"')
    for name in ("men_talking", "women_talking", "people_talking"):
        home.wait_for_state(f"sensor.kitchen_{name}", None)
    home.restart_sensor()
    home.expect_actions()


def check_sources(home: Home) -> None:
    """Two streams are two devices, and a scream rings only for its own"""
    rooms = {"Garage": Room(), "Porch": Room()}
    config = get_screams_only_config()
    for name, room in rooms.items():
        url = home.stack.enter_context(room.serve_stream())
        config += f'[[source]]\nid = "{name}"\nurl = "{url}"\n'
    flags = ["--mqtt", home.broker.url]
    with SensorProcess(home.directory / "streams", *flags, config=config, sound=None):
        names = ["kitchen", *map(str.lower, rooms)]
        for name in names:
            home.wait_for_state(f"binary_sensor.{name}_microphone_problem", "off")
        device_ids = {
            home.hub.render_template(f"{{{{ device_id('event.{n}_scream') }}}}") for n in names
        }
        require(len(device_ids) == len(names), f"the devices of {names} are {device_ids}")
        home.set_automations(*map(home.create_automation, names))
        for name, room in rooms.items():
            room.play(generate_scream_scene())
            home.acknowledge(f"Scream: {name}")
            home.expect_actions("scream", "alarm", phone_titles={f"Scream: {name}": "ring"})
        home.set_automations(home.create_automation())


def check_released_automations(home: Home) -> None:
    """An automation made from the released blueprint works, with this blueprint and with that"""
    for path in ("current.yaml", "released.yaml"):
        home.set_automations(home.create_released_automation(path))
        home.play_scream()
        titles = [action.get("title") for action in home.expect_actions("scream", "alarm")]
        require("Scream: Kitchen" in titles, f"with {path} the titles were {titles}")


def check_removal(home: Home) -> None:
    """--remove-device removes every entity"""
    home.sensor.stop()
    flags = ["--mqtt", home.broker.url, "--id", "Kitchen", "--remove-device"]
    with SensorProcess(home.directory / "sensor", *flags, sound=None) as process:
        require(process.close_input() == 0, process.log)
    wait_until(
        lambda: not any(".kitchen_" in each for each in home.hub.get_states()), "no entities"
    )


def check_log(home: Home) -> None:
    """Home Assistant logged no warning about an entity, a template or the blueprint"""
    pattern = r"^(?:WARNING|ERROR).*(?:kitchen|earshot|template|automation|yaml|mobile_app).*"
    matches = re.findall(pattern, home.hub.log, re.IGNORECASE | re.MULTILINE)
    # Home Assistant also warns of each entity that a step removed on purpose.
    warnings = [line for line in matches if "mqtt.discovery:Removing" not in line]
    require(not warnings, "\n".join(warnings))
