"""Plays scenes to a real sensor, and records what reaches a subscriber and when."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from earshot.errors import EarshotError
from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.harness.broker import Broker, wait_until
from earshot_benchmarks.harness.sensor_process import SensorProcess
from earshot_benchmarks.harness.virtual_microphone import VirtualMicrophone
from earshot_benchmarks.live.alignment import (
    Arrival,
    estimate_position_s,
    estimate_sensor_start_s,
    locate_scenes,
)
from earshot_benchmarks.live.tap import RATE, Tap
from earshot_training.evaluation.scenes import Scene

_STATE, _SCREAM = "earshot/live/state", "earshot/live/scream"


class Session(NamedTuple):
    """All times are on one clock."""

    scenes: list[Scene]
    decided_s: np.ndarray  # NaN if the sensor lost audio, which prevents alignment
    arrived_s: np.ndarray
    undelivered_count: int


def play_scenes(scenes: Sequence[Scene], models: Path) -> Session:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        samples = np.concatenate([scene.samples for scene in scenes]).clip(-1, 1)
        soundfile.write(directory / "scenes.wav", samples, SAMPLE_RATE)
        broker = stack.enter_context(Broker())
        hub = stack.enter_context(broker.subscribe("earshot/#"))
        microphone = stack.enter_context(VirtualMicrophone(RATE))
        microphone.hiss()  # digital silence would count as a microphone fault
        tap = stack.enter_context(Tap(microphone))
        flags = "--json", "--mqtt", broker.url, "--id", "live", "--models", str(models)
        sensor = stack.enter_context(
            SensorProcess(directory, *flags, sound=None, env=microphone.env)
        )
        try:
            hub.wait_for_message(_STATE, lambda state: state.json["level_dbfs"] is not None)
        except TimeoutError as error:
            raise EarshotError(f"the sensor received no audio: {sensor.log.strip()}") from error
        start = int(tap.seconds * SAMPLE_RATE)
        microphone.play(directory / "scenes.wav").wait()
        ended_s = tap.seconds
        wait_until(lambda: tap.seconds > ended_s + 0.5, "the end of the sound")
        if sensor.stop():
            raise EarshotError(f"the sensor failed: {sensor.log.strip()}")
        hub.wait_for_message("earshot/live/availability", lambda message: message.text == "offline")
        decided_at = {event["id"]: event["decided_at"] for event in sensor.get_events("scream")}
        messages = hub.get_messages(_SCREAM)
    recording, reads = tap.get_samples(), tap.get_reads()
    arrivals = [
        Arrival(
            estimate_position_s(reads, each.arrived_s),
            decided_at[each.json["id"]],
            each.json["level_dbfs"],
        )
        for each in messages
    ]
    return Session(
        list(locate_scenes(scenes, recording, start)),
        np.array([each.decided_at_s for each in arrivals])
        + estimate_sensor_start_s(arrivals, recording),
        np.array([each.arrived_s for each in arrivals]),
        len(decided_at.keys() - {each.json["id"] for each in messages}),
    )
