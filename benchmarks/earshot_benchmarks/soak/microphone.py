"""The delay until `state` shows each microphone fault and its end, and until SIGTERM exits."""

import time
from collections.abc import Callable
from pathlib import Path

import soundfile

from earshot.errors import EarshotError
from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.demo.sounds import noise
from earshot_benchmarks.harness.broker import Broker
from earshot_benchmarks.harness.sensor_process import SensorProcess
from earshot_benchmarks.harness.virtual_microphone import VirtualMicrophone

MAX_DELAY_S = 30.0
MAX_STOP_S = 2.0


def check_fault_detection(directory: Path, round_count: float) -> tuple[bool, str]:
    """Times are the worst of `round_count`. Each ends with a SIGTERM while PortAudio hangs."""
    times: dict[str, list[float]] = {}
    for _ in range(int(round_count)):
        for name, seconds in _measure_round(directory).items():
            times.setdefault(name, []).append(seconds)
    worst = {name: max(seconds) for name, seconds in times.items()}
    passed = max(worst.values()) <= MAX_DELAY_S and worst["SIGTERM"] <= MAX_STOP_S
    figures = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in worst.items())
    return passed, f"worst of {round_count:g}: {figures}"


def _measure_round(directory: Path) -> dict[str, float]:
    soundfile.write(room := directory / "room.wav", noise(120), SAMPLE_RATE)
    players = []
    with Broker() as broker, broker.subscribe() as hub, VirtualMicrophone() as microphone:

        def play_noise() -> None:
            players.append(microphone.play(room))

        def measure_delay(has_problem: bool, *actions: Callable[[], object]) -> float:
            start_time = time.monotonic()
            for action in actions:
                action()
            hub.wait_for_message(
                "earshot/+/state",
                lambda state: (
                    state.arrived_s > start_time
                    and bool(state.json["microphone_problem"]) == has_problem
                ),
            )
            return time.monotonic() - start_time

        microphone.unplug()
        with SensorProcess(
            directory, "--mqtt", broker.url, sound=None, env=microphone.env
        ) as sensor:
            times = {
                "absent at start": measure_delay(True),
                "plugged in": measure_delay(False, microphone.plug, play_noise),
                "stalled": measure_delay(True, microphone.stall),
                "resumed": measure_delay(False, microphone.resume),
            }
            time.sleep(5)  # without a noise floor before them, zeros pass for a noise gate
            times |= {
                "only zeros": measure_delay(True, players[-1].kill),
                "sound again": measure_delay(False, play_noise),
                "unplugged": measure_delay(True, microphone.unplug),
                "plugged in again": measure_delay(False, microphone.plug, play_noise),
            }
            microphone.stall()
            start_time = time.monotonic()
            if status := sensor.stop():
                raise EarshotError(f"SIGTERM gave exit code {status}: {sensor.log}")
            return times | {"SIGTERM": time.monotonic() - start_time}
