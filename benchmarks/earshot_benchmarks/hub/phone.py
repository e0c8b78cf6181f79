"""A real mobile_app registration whose push URL is a loopback server, in place of a phone."""

import json
import threading
from contextlib import ExitStack
from typing import Any

from earshot_benchmarks.hub.home_assistant import HomeAssistant
from earshot_benchmarks.hub.http_server import QuietHandler, serve_http

Push = dict[str, Any]


class Phone:
    """Records pushes, and displays them by the rules in the companion app's documentation."""

    def __init__(self, stack: ExitStack, hub: HomeAssistant, name: str, is_ios: bool) -> None:
        self.name, self.is_ios, self._hub = name, is_ios, hub
        self.notifications: list[Push] = []  # every push but the clear and speech commands
        self.speech_commands: list[Push] = []
        self.displayed: list[Push] = []
        # While cleared, the push server does not respond.
        self.responsive = threading.Event()
        self.responsive.set()
        self._lock = threading.Lock()
        self._webhook_id = self._register(stack.enter_context(serve_http(self._create_handler())))
        self.device_id = hub.render_template(f"{{{{ device_id({name!r}) }}}}")

    def get_urgency(self, push: Push) -> str:
        """Return "ring" if `push` sounds in Do Not Disturb, else "normal" or "silent"."""
        data = push["data"]
        if self.is_ios:
            sound = data["push"]["sound"]
            rings = isinstance(sound, dict) and sound["critical"] == 1 and sound["volume"] == 1
            return "ring" if rings else "silent" if sound == "none" else "normal"
        if (data["channel"], data.get("ttl"), data.get("priority")) == ("alarm_stream", 0, "high"):
            return "ring"
        return "silent" if data["importance"] == "low" else "normal"

    def get_displayed_rings(self) -> list[Push]:
        return [push for push in self.displayed if self.get_urgency(push) == "ring"]

    def tap(self, push: Push, button_title: str) -> None:
        action = get_buttons(push)[button_title]["action"]
        event = {"event_type": "mobile_app_notification_action", "event_data": {"action": action}}
        body = {"type": "fire_event", "data": event}
        self._hub.request(f"/api/webhook/{self._webhook_id}", body, authorize=False)

    def _register(self, push_url: str) -> str:
        registration = {
            "app_data": {"push_token": self.name, "push_url": push_url},
            "app_id": "earshot.proof",
            "app_name": "Home Assistant",
            "app_version": "1",
            "device_id": self.name,
            "device_name": self.name,
            "manufacturer": "Apple" if self.is_ios else "Google",
            "model": "Phone",
            "os_name": "iOS" if self.is_ios else "Android",
            "os_version": "1",
        }
        return self._hub.request_json("mobile_app/registrations", registration)["webhook_id"]

    def _create_handler(self) -> type[QuietHandler]:
        phone = self

        class PushHandler(QuietHandler):
            def do_POST(self) -> None:
                phone._receive(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                phone.responsive.wait()
                self.send_response(201)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(b"{}")

        return PushHandler

    def _receive(self, push: Push) -> None:
        with self._lock:
            if push["message"] == "TTS":
                self.speech_commands.append(push)
                return
            matches = [
                each for each in self.displayed if each["data"]["tag"] == push["data"]["tag"]
            ]
            if push["message"] == "clear_notification":
                # iOS clears only the last critical notification with a tag.
                self.displayed = [each for each in self.displayed if each not in matches[-1:]]
                return
            # iOS never replaces a critical notification.
            replaced = [] if self.is_ios and self.get_urgency(push) == "ring" else matches
            self.displayed = [*(each for each in self.displayed if each not in replaced), push]
            self.notifications.append(push)


def get_buttons(push: Push) -> dict[str, dict[str, str]]:
    return {button["title"]: button for button in push["data"]["actions"]}
