"""A real Mosquitto on loopback, and a subscriber that records what it carries.

with Broker() as broker, broker.subscribe("earshot/#") as hub:
    ...  # run the sensor against broker.url
    alert = hub.wait_for_message("earshot/+/scream").json
"""

import getpass
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion

from earshot.errors import EarshotError

TIMEOUT_S = 30.0


def wait_until[T](
    condition: Callable[[], T | None], description: str = "", timeout_s: float = TIMEOUT_S
) -> T:
    """Return the first true value of `condition`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s:g} s for {description or condition}")
        time.sleep(0.02)
    return value


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    qos: int
    arrived_s: float  # on time.monotonic()

    @property
    def text(self) -> str:
        return self.payload.decode(errors="replace")

    @property
    def json(self) -> Any:
        return json.loads(self.text)


class Subscriber:
    """Reconnects by itself. With `birth`, it announces itself as Home Assistant does."""

    def __init__(
        self,
        port: int,
        topic: str,
        login: tuple[str, str] | None = None,
        birth: bool = False,
        session_id: str = "",
    ) -> None:
        """With `session_id`, the broker keeps the session while the subscriber is away."""
        self.messages: list[Message] = []
        self._birth = birth
        self._subscribed = threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2, session_id, clean_session=not session_id)
        if login:
            self.client.username_pw_set(*login)
        if birth:
            self.client.will_set("homeassistant/status", "offline")
        self.client.reconnect_delay_set(1, 1)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self.client.on_subscribe = self._on_subscribe
        self.client.on_message = self._on_message
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        wait_until(self._subscribed.is_set, "the subscription")

    def get_messages(self, topic: str) -> list[Message]:
        return [each for each in list(self.messages) if topic_matches_sub(topic, each.topic)]

    def wait_for_message(
        self, topic: str, where: Callable[[Message], object] = lambda _: True
    ) -> Message:
        """The first message on `topic` that passes `where`, whether past or future."""
        return wait_until(
            lambda: next(filter(where, self.get_messages(topic)), None), f"a message on {topic}"
        )

    def wait_for_state(self, device_id: str, **expected: Any) -> dict[str, Any]:
        """Return the newest state once each key equals its value, or passes it as a predicate."""

        def get_matching_state() -> dict[str, Any] | None:
            states = self.get_messages(f"earshot/{device_id}/state")
            state = states[-1].json if states else None
            matches = state and all(
                value(state[key]) if callable(value) else state[key] == value
                for key, value in expected.items()
            )
            return state if matches else None

        return wait_until(get_matching_state, f"the state {expected} of {device_id}")

    def publish(self, topic: str, payload: str | bytes, retain: bool = False) -> None:
        self.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(TIMEOUT_S)

    def close(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()

    def _on_subscribe(self, client: Client, *_: object) -> None:
        if self._birth:
            client.publish("homeassistant/status", "online")
        self._subscribed.set()

    def _on_message(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        self.messages.append(
            Message(
                message.topic, bytes(message.payload), message.retain, message.qos, time.monotonic()
            )
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Broker:
    """Starts on entering `with`, and keeps its port across stop() and start()."""

    def __init__(self, settings: str = "", login: tuple[str, str] | None = None) -> None:
        """`settings` are more lines of mosquitto.conf."""
        self.port = find_free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.directory = Path(tempfile.mkdtemp(prefix="mosquitto-"))
        self._login = login
        self._ports = [self.port, *map(int, re.findall(r"^listener (\d+)", settings, re.M))]
        self._process: subprocess.Popen[bytes] | None = None
        lines = [f"user {getpass.getuser()}", "set_tcp_nodelay true"]
        lines.append(f"allow_anonymous {'false' if login else 'true'}")
        if login:
            passwords = self.directory / "passwords"
            subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, *login], check=True)
            lines.append(f"password_file {passwords}")
        lines += [f"listener {self.port} 127.0.0.1", settings, ""]
        (self.directory / "mosquitto.conf").write_text("\n".join(lines))

    def start(self) -> None:
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        if not program:
            raise EarshotError("Mosquitto is not installed: apt-get install mosquitto")
        with (self.directory / "log").open("ab") as log:
            command = [program, "-c", str(self.directory / "mosquitto.conf")]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(self._is_listening, "Mosquitto to listen")

    def stop(self, signal_number: signal.Signals = signal.SIGTERM) -> None:
        if self._process:
            self._process.send_signal(signal_number)
            self._process.wait()
            self._process = None

    def subscribe(self, topic: str = "#", birth: bool = False, session_id: str = "") -> Subscriber:
        return Subscriber(self.port, topic, self._login, birth, session_id)

    def _is_listening(self) -> bool:
        if self._process and self._process.poll() is not None:
            raise EarshotError(f"Mosquitto stopped: {(self.directory / 'log').read_text()}")
        for port in self._ports:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)):
                    return False
        return True

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)
        shutil.rmtree(self.directory)
