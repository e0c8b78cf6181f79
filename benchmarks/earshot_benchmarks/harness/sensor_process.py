"""`earshot listen` as a real process, with sound written to its standard input."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from earshot_benchmarks.harness.broker import TIMEOUT_S, wait_until


def encode_pcm(samples: np.ndarray) -> bytes:
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype("<i2").tobytes()


class SensorProcess:
    """Keeps its config and state in `directory`, so a second one there is the same sensor again."""

    def __init__(
        self,
        directory: Path,
        *flags: str,
        config: str = "",
        sound: str | None = "-",
        env: Mapping[str, str] | None = None,
        wrapper: Sequence[str] = (),
    ) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.state_dir = directory / "state"
        (directory / "earshot.toml").write_text(config)
        logs = Path(tempfile.mkdtemp(prefix="run-", dir=directory))
        self._stdout_path, self._stderr_path = logs / "stdout", logs / "stderr"
        command = [*wrapper, sys.executable, "-m", "earshot", "listen", *flags]
        command += ["--config", str(directory / "earshot.toml"), "--state-dir", str(self.state_dir)]
        with self._stdout_path.open("wb") as out, self._stderr_path.open("wb") as errors:
            self.process = subprocess.Popen(
                [*command, *(["--input", sound] if sound else [])],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=errors,
                env={**os.environ, **(env or {})},
            )
        assert self.process.stdin
        self._stdin = self.process.stdin

    def write_audio(self, audio: np.ndarray | bytes) -> None:
        """At full speed. It returns with at most a pipe's worth, 2 s, still unread."""
        self._stdin.write(audio if isinstance(audio, bytes) else encode_pcm(audio))
        self._stdin.flush()

    @property
    def output(self) -> str:
        return self._stdout_path.read_text()

    @property
    def log(self) -> str:
        return self._stderr_path.read_text()

    def get_events(self, event_type: str) -> list[dict[str, Any]]:
        """Requires --json."""
        whole_lines = self.output.split("\n")[:-1]
        return [event for event in map(json.loads, whole_lines) if event["type"] == event_type]

    def wait_for_log(self, text: str) -> None:
        wait_until(lambda: text in self.log, f"{text!r} in {self._stderr_path}")

    def read_proc_value(self, file: str, name: str) -> int:
        """Return a number from /proc, such as ("status", "VmRSS")."""
        lines = Path(f"/proc/{self.process.pid}/{file}").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))

    def close_input(self) -> int:
        self._stdin.close()
        return self.process.wait(TIMEOUT_S)

    def stop(self, signal_number: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(signal_number)
        return self.process.wait(TIMEOUT_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)
        with suppress(BrokenPipeError):
            self._stdin.close()
