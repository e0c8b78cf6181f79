"""A microphone that PortAudio can open, made of a private PulseAudio server.

with VirtualMicrophone() as microphone:
    sensor = subprocess.Popen(["earshot", "listen"], env={**os.environ, **microphone.env})
    microphone.play("scream.wav")

While nothing plays it gives exact zeros. The machine's own sound cards stay hidden.
"""

import os
import shutil
import signal
import subprocess
import tempfile
from os import PathLike
from pathlib import Path
from typing import Self

from earshot_benchmarks.harness.broker import wait_until

_SINKS = ("room", "elsewhere")


class VirtualMicrophone:
    def __init__(self, rate: int = 48_000, channels: int = 2) -> None:
        self._format = f"rate={rate} channels={channels} format=s32le"
        self._directory = Path(tempfile.mkdtemp(prefix="pulse-"))
        self._server: subprocess.Popen[bytes] | None = None
        self._players: list[subprocess.Popen[bytes]] = []
        self.env = {
            "PULSE_SERVER": f"unix:{self._directory}/socket",
            "PULSE_COOKIE": f"{self._directory}/cookie",
            "ALSA_CONFIG_PATH": f"{self._directory}/asound.conf",
            "JACK_DEFAULT_SERVER": self._directory.name,
        }
        self.name_devices({"default": "room"})

    def name_devices(self, sinks: dict[str, str]) -> None:
        """Which ALSA devices exist from now on, and whether each hears "room" or "elsewhere"."""
        devices = {"default": "type unusable"}  # PortAudio aborts if none has this name
        devices |= {name: f"type pulse; device {sink}.monitor" for name, sink in sinks.items()}
        temporary_path = self._directory / "temporary_path.conf"
        temporary_path.write_text(
            "".join(f"pcm.{name} {{ {body} }}\n" for name, body in devices.items())
        )
        temporary_path.replace(self.env["ALSA_CONFIG_PATH"])

    def plug(self) -> None:
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"]
        command += ["--realtime=no", "--high-priority=no"]
        for sink in _SINKS:
            command += ["-L", f"module-null-sink sink_name={sink} {self._format} norewinds=1"]
        socket = f"socket={self._directory}/socket auth-anonymous=1"
        command += ["-L", f"module-native-protocol-unix {socket}"]
        self._server = self._start(*command)
        wait_until(lambda: self._start("pactl", "info").wait() == 0, "PulseAudio to answer")

    def unplug(self) -> None:
        for process in filter(None, [*self._players, self._server]):
            process.kill()
            process.wait()
        self._players, self._server = [], None

    def stall(self) -> None:
        """PortAudio then hangs, with no error."""
        assert self._server
        self._server.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        assert self._server
        self._server.send_signal(signal.SIGCONT)

    def play(self, path: str | PathLike[str], sink: str = "room") -> subprocess.Popen[bytes]:
        """Returns at once; wait on the result for the end of the sound."""
        self._players.append(self._start("paplay", "-d", sink, os.fspath(path)))
        return self._players[-1]

    def hiss(self, sink: str = "room") -> None:
        """Play faint noise until unplugged, as a real microphone has."""
        command = ("pacat", "-d", sink, "--volume=6000", "--latency-msec=500", "/dev/urandom")
        self._players.append(self._start(*command))

    def _start(self, *command: str) -> subprocess.Popen[bytes]:
        private = {"HOME": str(self._directory), "XDG_RUNTIME_DIR": str(self._directory)}
        env = {**os.environ, **self.env, **private, "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
        with (self._directory / "log").open("ab") as log:
            return subprocess.Popen(command, env=env, stdout=log, stderr=log)

    def __enter__(self) -> Self:
        self.plug()
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()
        shutil.rmtree(self._directory)
