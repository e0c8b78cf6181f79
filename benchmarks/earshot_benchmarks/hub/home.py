"""A broker, Home Assistant with the shipped blueprint, three phones, and a sensor in a room."""

import shutil
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import yaml

from earshot.errors import EarshotError
from earshot.events import SCREAM
from earshot_benchmarks.harness.broker import Broker, wait_until
from earshot_benchmarks.harness.sensor_process import SensorProcess
from earshot_benchmarks.hub.home_assistant import HomeAssistant
from earshot_benchmarks.hub.phone import Phone, Push
from earshot_benchmarks.hub.room import Room
from earshot_benchmarks.soak.sounds import generate_scream_scene, get_screams_only_config

_REPOSITORY = Path(__file__).parents[3]
BLUEPRINT = _REPOSITORY / "deploy" / "home-assistant" / "earshot-alerts.yaml"
CARD = BLUEPRINT.with_name("card.yaml")
RELEASED_BLUEPRINT = _REPOSITORY / "tests" / "released" / "earshot-alerts.yaml"
OFFLINE_FOR_S = 25  # longer than the hub takes to reconnect to a restarted broker
RING_EVERY_S = 4
ESCALATE_AFTER_S = 7
TIMEOUT_S = 90.0
# Longer than the blueprint waits before it notifies an alert from `recent`.
SETTLE_S = 5


def require(condition: object, error_message: str) -> None:
    if not condition:
        raise EarshotError(error_message)


class Home:
    """Between steps the sensor "Kitchen" runs with its default config, and nothing rings."""

    def __init__(self, stack: ExitStack, python: Path, directory: Path) -> None:
        self.stack, self.directory = stack, directory
        self._checked_action_count = 0
        self._checked_push_counts: Counter[str] = Counter()
        self.room = Room()
        self.broker = stack.enter_context(Broker())
        blueprints = directory / "hub" / "blueprints" / "automation"
        blueprints.mkdir(parents=True)
        shutil.copy(BLUEPRINT, blueprints / "current.yaml")
        shutil.copy(RELEASED_BLUEPRINT, blueprints / "released.yaml")
        self.hub = stack.enter_context(HomeAssistant(python, directory / "hub", self.broker.port))
        self.hub.start()
        self.iphone = Phone(stack, self.hub, "First iPhone", is_ios=True)
        self.android = Phone(stack, self.hub, "Téléphone 2", is_ios=False)
        self.escalation_phone = Phone(stack, self.hub, "Escalation", is_ios=False)
        self.phones = [self.iphone, self.android]
        self.all_phones = [*self.phones, self.escalation_phone]
        self.start_sensor()
        self.wait_for_state("binary_sensor.kitchen_microphone_problem", "off")
        self.set_automations(self.create_automation())

    def create_automation(self, name: str = "kitchen", **inputs: object) -> dict[str, Any]:
        """Return an automation with phones and short timers, and `inputs` overriding those."""
        defaults = {
            # A phone that was deleted after the automation was made must affect no other.
            "phones": ["f" * 32, *(phone.device_id for phone in self.phones)],
            "escalation_phones": [self.escalation_phone.device_id],
            "ring_every": {"seconds": RING_EVERY_S},
            "escalate_after": {"hours": 1},
        }
        return self.create_released_automation("current.yaml", name, **defaults | inputs)

    def create_released_automation(
        self, path: str, name: str = "kitchen", **inputs: object
    ) -> dict[str, Any]:
        """Return an automation with the released blueprint's inputs, which records its actions."""
        fields = {field: f"{{{{ {field} }}}}" for field in ("kind", "title", "message")}
        defaults = {
            "scream": f"event.{name}_scream",
            "microphone": f"binary_sensor.{name}_microphone_problem",
            "fault": f"binary_sensor.{name}_fault",
            "notify": [{"event": "earshot_action", "event_data": fields}],
            "alarm": [{"event": "earshot_action", "event_data": {"kind": "alarm"}}],
            "offline_for": {"seconds": OFFLINE_FOR_S},
            "problem_for": {"seconds": 2},
        }
        return {"alias": name, "use_blueprint": {"path": path, "input": defaults | inputs}}

    def set_automations(self, *automations: dict[str, Any]) -> None:
        self.hub.set_automations(list(automations))
        states = self.hub.get_states()
        for alias in (automation["alias"] for automation in automations):
            require(states[f"automation.{alias}"] == "on", f"{alias} is invalid:\n{self.hub.log}")

    def start_sensor(self, config: str = "", *, screams_only: bool = True) -> None:
        if screams_only:
            config = get_screams_only_config() + config
        flags = ["--json", "--mqtt", self.broker.url, "--id", "Kitchen"]
        sensor = SensorProcess(self.directory / "sensor", *flags, config=config)
        self.sensor = self.stack.enter_context(sensor)
        threading.Thread(target=self._feed_sensor, args=[sensor], daemon=True).start()
        sensor.wait_for_log("connected")

    def restart_sensor(self, config: str = "", *, screams_only: bool = True) -> None:
        self.sensor.stop()
        self.wait_for_state("event.kitchen_scream", "unavailable")
        self.start_sensor(config, screams_only=screams_only)
        self.wait_for_state("binary_sensor.kitchen_microphone_problem", "off")

    def play_scream(self) -> str:
        """Return the id of its alert."""
        event_count = len(self.sensor.get_events(SCREAM))
        self.room.play(generate_scream_scene())
        events = wait_until(lambda: self.sensor.get_events(SCREAM)[event_count:], "a scream alert")
        return events[0]["id"]

    def render_card(self) -> str:
        """Return the text of the dashboard card's Markdown part."""
        cards = yaml.safe_load(CARD.read_text())["cards"]
        return self.hub.render_template(
            next(card["content"] for card in cards if "content" in card)
        )

    def wait_for_state(self, entity: str, *states: str | None) -> None:
        """Wait for one of `states`; None matches an entity that does not exist."""
        description = f"{entity} to be {' or '.join(map(str, states))}"
        wait_until(lambda: self.hub.get_states().get(entity) in states, description, TIMEOUT_S)

    def wait_for_push(self, phone: Phone, title: str, text: str = "") -> Push:
        """Return the first push since `expect_actions` with `title`, and `text` in its body."""

        def find_push() -> Push | None:
            pushes = phone.notifications[self._checked_push_counts[phone.name] :]
            return next((p for p in pushes if p["title"] == title and text in p["message"]), None)

        return wait_until(find_push, f"{title!r} with {text!r} on {phone.name}", TIMEOUT_S)

    def acknowledge(self, title: str, phone: Phone | None = None) -> None:
        """Wait until both phones ring with `title`, acknowledge, and wait until that is cleared."""

        def find_rings(each: Phone) -> list[Push]:
            return [push for push in each.get_displayed_rings() if push["title"] == title]

        phone = phone or self.android
        wait_until(lambda: all(map(find_rings, self.phones)), f"{title!r} to ring", TIMEOUT_S)
        phone.tap(wait_until(lambda: find_rings(phone), "a ring")[-1], "Acknowledge")
        wait_until(lambda: not any(map(find_rings, self.all_phones)), f"{title!r} to be cleared")

    def expect_actions(
        self, *kinds: str, phone_titles: dict[str, str] | None = None, settle_s: float = SETTLE_S
    ) -> list[dict[str, str]]:
        """Require exactly `kinds` since the last call, and no other within `settle_s`.

        Each phone must have sounded exactly for `phone_titles`, a map from title to urgency, and
        must no longer ring. Repeated rings for one alert count once.
        """
        expected_count = self._checked_action_count + len(kinds)
        with suppress(TimeoutError):
            wait_until(lambda: len(self.hub.get_actions()) >= expected_count, "", TIMEOUT_S)
        time.sleep(settle_s)
        actions = self.hub.get_actions()[self._checked_action_count :]
        self._checked_action_count += len(actions)
        actual_kinds = Counter(action["kind"] for action in actions)
        require(actual_kinds == Counter(kinds), f"expected {kinds}, got {actions}")
        for phone in self.phones:
            pushes = phone.notifications[self._checked_push_counts[phone.name] :]
            self._checked_push_counts[phone.name] += len(pushes)
            audible = {
                (push["title"], urgency)
                for push in pushes
                if (urgency := phone.get_urgency(push)) != "silent"
            }
            first_pushes = [
                push
                for push in pushes
                if phone.get_urgency(push) == "normal" or push["data"]["tag"].endswith("-1")
            ]
            notified_count = len([kind for kind in kinds if kind != "alarm"])
            require(
                audible == set((phone_titles or {}).items())
                and len(first_pushes) == (notified_count if phone_titles else 0),
                f"expected {phone_titles} on {phone.name}, got {pushes}",
            )
            require(not phone.get_displayed_rings(), f"{phone.name} still rings")
        return actions

    def _feed_sensor(self, sensor: SensorProcess) -> None:
        with suppress(OSError, ValueError):  # the sensor has exited
            for block in self.room.generate_pcm():
                sensor.write_audio(block)
