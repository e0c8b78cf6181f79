import re
import subprocess
import sys

from fixtures import sounds
from fixtures.bundles import write_bundle_with_extra_sound

import earshot
from earshot_benchmarks.demo.__main__ import SCREAM_AT_S, diff_state

DEMO = [sys.executable, "-m", "earshot_benchmarks.demo"]


def test_the_generated_scene_has_talk_and_one_alert(tmp_path):
    subprocess.run([*DEMO, "--save", tmp_path / "scene.wav"], check=True)
    events = list(earshot.analyze(tmp_path / "scene.wav"))
    (scream,) = [event for event in events if event.type == "scream"]
    assert SCREAM_AT_S < scream.decided_at < SCREAM_AT_S + 1
    assert any(
        event.total for event in events if event.type == "speakers" and event.end < SCREAM_AT_S
    )


def test_a_recording_is_played_to_a_subscriber(tmp_path):
    path = sounds.write(tmp_path / "mine.flac", sounds.scene(2.5, screams_at=[0.8]))
    out = subprocess.check_output([*DEMO, path], text=True)
    assert out.count("earshot/demo/scream") == 1
    assert "earshot/demo/availability  offline" in out
    assert "a generated scene" not in out
    assert "1 scream" in out.splitlines()[-1]


def test_every_sound_of_the_bundle_is_shown(tmp_path):
    bundle = write_bundle_with_extra_sound(tmp_path / "bundle", "doorbell")
    path = sounds.write(tmp_path / "mine.wav", sounds.scene(2.5, screams_at=[0.8]))
    out = subprocess.check_output([*DEMO, path, f"--models={bundle}"], text=True)
    assert re.search(r'earshot/demo/sound +\{"event_type": ?"doorbell"', out)
    assert "1 doorbell" in out.splitlines()[-1]


def test_only_changed_entries_of_a_nested_state_are_shown():
    previous = {"men": 0, "fault": None, "sounds": {"a": {"active": False, "enabled": True}}}
    current = {"men": 1, "fault": None, "sounds": {"a": {"active": True, "enabled": True}}}
    assert diff_state(previous, current) == {"men": 1, "sounds": {"a": {"active": True}}}
    assert diff_state({}, current) == current


def test_a_bad_recording_is_one_line(tmp_path):
    result = subprocess.run([*DEMO, tmp_path / "absent.wav"], capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
