"""Generated sound for long runs. It exercises the sensor, and says nothing about accuracy."""

from contextlib import suppress
from functools import cache

import numpy as np

from earshot import Bundle
from earshot.events import SCREAM
from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.demo.sounds import noise, scene, speech
from earshot_benchmarks.harness.broker import wait_until
from earshot_benchmarks.harness.sensor_process import SensorProcess

ROOM_S = 60


@cache
def generate_scream_scene() -> np.ndarray:
    """With enough quiet around it to be one alert, however often it is repeated."""
    return scene(6, screams_at=[2])


@cache
def generate_talk(seconds: int, voice: str = "en-us") -> np.ndarray:
    return np.resize(speech(voice=voice), seconds * SAMPLE_RATE) + noise(seconds)


def generate_room_scene() -> np.ndarray:
    """A man, a woman who joins in, and a silence."""
    return scene(ROOM_S, others=[(5, generate_talk(20)), (15, generate_talk(20, "en-us+f3"))])


def raise_alert(sensor: SensorProcess) -> str | None:
    """Play a scream at full speed. Return its alert's id, or None if the sensor exits first."""
    event_count = len(sensor.get_events(SCREAM))
    with suppress(BrokenPipeError):
        sensor.write_audio(generate_scream_scene())
    wait_until(
        lambda: sensor.get_events(SCREAM)[event_count:] or sensor.process.poll() is not None,
        "an alert",
    )
    return next((event["id"] for event in sensor.get_events(SCREAM)[event_count:]), None)


def get_screams_only_config() -> str:
    """Return config lines that keep a generated scream from also alerting as another sound."""
    names = [sound.name for sound in Bundle().manifest.sounds if sound.name != SCREAM]
    return "".join(f"sounds.{name}.enabled = false\n" for name in names)
