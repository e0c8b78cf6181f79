"""Installs, starts and stops Home Assistant Core on loopback, and calls its REST API."""

import http.client
import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from earshot.errors import EarshotError
from earshot_benchmarks.harness.broker import find_free_port, wait_until

VERSION = "2027.1.0"
# Besides the core: what its mqtt, http and mobile_app integrations import, at its own pins.
_PACKAGES = [
    f"homeassistant=={VERSION}",
    "aiohasupervisor",
    "av==19.0.2",
    "gazetteer-matcher==1.1.0",
    "ha-ffmpeg==3.2.2",
    "hass-nabucasa==2.11.1",
    "hassil==3.13.1",
    "home-assistant-intents==2026.12.28",
    "ifaddr",
    "mutagen==1.48.1",
    "numpy==2.3.2",
    "openai==3.76.1",
    "paho-mqtt==2.1.0",
    "pymicro-vad==1.0.1",
    "PyNaCl==1.6.2",
    "pyspeex-noise==1.0.2",
    "PyTurboJPEG==1.8.3",
]
START_TIMEOUT_S = 180.0


def install_home_assistant(directory: Path) -> Path:
    """Return the Python of a virtual environment in `directory`, creating it on the first call."""
    python = directory / "bin" / "python"
    if (directory / "installed").exists():
        return python
    print(f"installing Home Assistant {VERSION} in {directory}", file=sys.stderr)
    for command in (
        [sys.executable, "-m", "venv", str(directory)],
        [str(python), "-m", "pip", "install", "-q", *_PACKAGES],
    ):
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
            raise EarshotError(f"command failed: {' '.join(command)}")
    (directory / "installed").touch()
    return python


class HomeAssistant:
    def __init__(self, python: Path, directory: Path, broker_port: int) -> None:
        self._directory, self._port = directory, find_free_port()
        self._process: subprocess.Popen[bytes] | None = None
        core = Path(__file__).with_name("core.py")
        self._command = [str(python), "-I", str(core), str(directory), str(broker_port)]
        self._write_config([])

    def start(self) -> None:
        self._spawn()
        self._wait_until_running()

    @contextmanager
    def start_slowly(self) -> Iterator[None]:
        """Set the integrations up, but finish starting only when the block ends."""
        (self._directory / "hold").touch()
        (self._directory / "held_states.jsonl").unlink(missing_ok=True)
        self._spawn()
        yield
        (self._directory / "hold").unlink()
        self._wait_until_running()

    def stop(self, signal_number: signal.Signals = signal.SIGTERM) -> None:
        if self._process:
            self._process.send_signal(signal_number)
            self._process.wait(START_TIMEOUT_S)

    @contextmanager
    def suspend(self) -> Iterator[None]:
        assert self._process
        self._process.send_signal(signal.SIGSTOP)
        yield
        self._process.send_signal(signal.SIGCONT)

    def set_automations(self, automations: list[dict[str, Any]]) -> None:
        self._write_config(automations)
        self.request_json("services/automation/reload", {})

    @property
    def log(self) -> str:
        return (self._directory / "log").read_text()

    def get_states(self) -> dict[str, str]:
        if (self._directory / "hold").exists():
            return ([{}, *self._read_json_lines("held_states.jsonl")])[-1]
        return {each["entity_id"]: each["state"] for each in self.request_json("states")}

    def get_attributes(self, entity: str) -> dict[str, Any]:
        return self.request_json(f"states/{entity}")["attributes"]

    def get_actions(self) -> list[dict[str, str]]:
        """Return the data of each `earshot_action` event, across restarts."""
        return self._read_json_lines("actions.jsonl")

    def call_action(self, action: str, entity: str, **data: object) -> None:
        self.request_json(f"services/{action.replace('.', '/')}", {"entity_id": entity, **data})

    def render_template(self, template: str) -> str:
        return self.request("/api/template", {"template": template}).decode()

    def request_json(self, api_path: str, body: object = None) -> Any:
        return json.loads(self.request(f"/api/{api_path}", body))

    def request(self, path: str, body: object = None, *, authorize: bool = True) -> bytes:
        """POST `body` as JSON or, if it is None, GET. Raise EarshotError for an error status."""
        token = (self._directory / "token").read_text()
        headers = {"Authorization": f"Bearer {token}"} if authorize else {}
        method, payload = ("GET", None) if body is None else ("POST", json.dumps(body))
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)) as client:
            client.request(method, path, payload, headers)
            response = client.getresponse()
            if response.status >= 400:
                raise EarshotError(
                    f"{method} {path} returned {response.status}: {response.read()!r}"
                )
            return response.read()

    def _write_config(self, automations: list[dict[str, Any]]) -> None:
        http_config = {"server_host": ["127.0.0.1"], "server_port": self._port}
        config = {"http": http_config, "automation": automations}
        (self._directory / "configuration.yaml").write_text(json.dumps(config))

    def _read_json_lines(self, name: str) -> list[Any]:
        path = self._directory / name
        complete_lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in complete_lines]

    def _spawn(self) -> None:
        with (self._directory / "log").open("ab") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log)

    def _wait_until_running(self) -> None:
        wait_until(self._is_running, "Home Assistant to start", START_TIMEOUT_S)

    def _is_running(self) -> bool:
        if self._process and self._process.poll() is not None:
            raise EarshotError(f"Home Assistant exited:\n{self.log}")
        try:
            return self.request_json("config")["state"] == "RUNNING"
        except OSError:
            return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)
