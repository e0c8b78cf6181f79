"""Plays a scene through `earshot listen` to a Mosquitto on loopback, and shows what arrives."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, BinaryIO

import soundfile

from earshot.audio.file_source import Recording
from earshot.errors import run_command
from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.demo import sounds
from earshot_benchmarks.harness.broker import Broker, Subscriber

# The pause is long enough for the hub's counts to return to 0.
MAN_AT_S, SCREAM_AT_S, WOMAN_AT_S, SCENE_S = 1, 8, 13, 18
_ALERT_TOPICS = ("earshot/demo/scream", "earshot/demo/sound")
_END_TOPIC = "earshot/end-of-demo"


def write_scene(file: Path | BinaryIO) -> None:
    man = sounds.speech("Have you seen my keys? I am sure that I left them on the kitchen table.")
    reply = "They are in your coat, where they always are, along with the letter you were to post."
    woman = sounds.speech(reply, "en-us+f3")
    scene = sounds.scene(SCENE_S, [SCREAM_AT_S], [(MAN_AT_S, man), (WOMAN_AT_S, woman)])
    soundfile.write(file, scene, SAMPLE_RATE, format="WAV")


def diff_state(previous: dict[str, Any], current: dict[str, Any]) -> dict[str, Any]:
    """Return the entries of `current` that changed, descending into nested objects."""
    return {
        key: diff_state(previous.get(key) or {}, value) if isinstance(value, dict) else value
        for key, value in current.items()
        if previous.get(key, ...) != value
    }


def print_messages(sensor: subprocess.Popen[bytes], hub: Subscriber) -> None:
    """Print until the sensor has exited and the broker has forwarded all its messages."""
    printed_count, has_exited = 0, False
    state: dict[str, Any] = {}
    while not has_exited:
        time.sleep(0.05)
        if has_exited := sensor.poll() is not None:
            hub.publish(_END_TOPIC, "")
            hub.wait_for_message(_END_TOPIC)
        for message in hub.messages[printed_count:]:
            printed_count += 1
            text = message.text
            if message.topic.endswith("/state"):
                text, state = json.dumps(diff_state(state, message.json)), message.json
            elif message.topic.endswith("/recent"):
                text = f"the last day's alerts: {len(message.json['alerts'])}"
            if message.topic != _END_TOPIC:
                elapsed_s = message.arrived_s - hub.messages[0].arrived_s
                print(f"{elapsed_s:5.1f} s  {message.topic:25}  {text}", flush=True)


def play_recording(recording: Path, state_directory: Path, models: Path | None) -> int:
    with Broker() as broker, broker.subscribe("earshot/#") as hub, tempfile.TemporaryFile() as log:
        print(f"Mosquitto is listening on {broker.url}.")
        print("A subscriber to earshot/# receives this (of each state, only what changed):\n")
        command = [sys.executable, "-Pm", "earshot", "listen", f"--input={recording}", "--id=demo"]
        command += [f"--mqtt={broker.url}", "--config=/dev/null", f"--state-dir={state_directory}"]
        command += [f"--models={models}"] if models else []
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log) as sensor:
            try:
                print_messages(sensor, hub)
            finally:
                sensor.terminate()
        if sensor.returncode:
            log.seek(0)
            sys.stderr.buffer.write(log.read())
        counts = Counter(
            message.json["event_type"]
            for topic in _ALERT_TOPICS
            for message in hub.get_messages(topic)
        )
    summary = ", ".join(f"{count} {name}" for name, count in counts.items())
    print(f"\nAlerts received: {summary or 'none'}.")
    return sensor.returncode


def run_demo(recording: Path | None, models: Path | None) -> int:
    with tempfile.TemporaryDirectory() as directory:
        if recording:
            with Recording(recording):  # refuses an unreadable file before the broker starts
                print(f"Playing {recording} in real time.")
        else:
            write_scene(recording := Path(directory, "generated.wav"))
            print(
                f"Playing a generated scene of {SCENE_S} s: a synthetic man at {MAN_AT_S} s, "
                f"a scream at {SCREAM_AT_S} s, a woman at {WOMAN_AT_S} s.\n"
                "For real sound, run: scripts/demo RECORDING"
            )
        return play_recording(recording, Path(directory, "state"), models)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("recording", nargs="?", type=Path, help="default: a generated scene")
    choice.add_argument("--save", metavar="WAV", type=Path, help="only write the generated scene")
    parser.add_argument("--models", metavar="DIR", type=Path, help="a model bundle of your own")
    args = parser.parse_args()
    if not args.save:
        return run_demo(args.recording, args.models)
    with args.save.open("xb") as file:  # never replaces a file
        write_scene(file)
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main))
