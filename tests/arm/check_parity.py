"""The shipped bundle on an emulated Cortex-A53 against this machine.

pytest -s tests/arm/check_parity.py
"""

import json
import subprocess
import sys

import numpy as np
import pytest
from fixtures import sounds

from earshot_deploy.arm.cortex_a53 import build_python_command

pytestmark = pytest.mark.timeout(3600)

# The networks quantize their activations as they run, and each architecture rounds differently.
TOLERANCES = {"confidence": 0.03, "men": 0.15, "women": 0.15, "level_dbfs": 0.1}
ANALYZE = ["-m", "earshot", "analyze", "--json"]
SCORE_TOLERANCE = 0.1  # logits
PRINT_SCORES = """
import json, sys
from earshot import Pipeline
from earshot.audio.file_source import read_blocks

scores = []
for path in sys.argv[1:]:
    pipeline = Pipeline(on_step=lambda step: scores.append(list(step.scores.values())))
    for block in read_blocks(path):
        pipeline.feed(block)
print(json.dumps(scores))
"""


def run_analyze(python, files):
    lines = subprocess.check_output([*python, *ANALYZE, *files], text=True).splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sounds")
    man = sounds.speech("The kettle has boiled, and the post came early today.", "en-us")
    woman = sounds.speech("Please leave the keys on the table beside the door.", "en-us+f3")
    shorter = min(len(man), len(woman))
    scenes = {
        "screams": sounds.scene(20, screams_at=[3, 13]),
        "talk": np.concatenate([man, woman, (man[:shorter] + woman[:shorter]) / 2]),
        "noise": sounds.noise(5, -30),
    }
    for name, samples in scenes.items():
        sounds.write(directory / f"{name}.wav", samples)
    return sorted(directory.iterdir())


def test_arm_gives_the_same_events(files):
    x86_events, arm_events = (
        run_analyze([sys.executable], files),
        run_analyze(build_python_command(), files),
    )

    assert {event["type"] for event in x86_events} >= {"scream", "speakers"}
    assert len(arm_events) == len(x86_events)
    max_differences = dict.fromkeys(TOLERANCES, 0.0)
    for x86_event, arm_event in zip(x86_events, arm_events, strict=True):
        for key in TOLERANCES.keys() & x86_event.keys():
            max_differences[key] = max(
                max_differences[key], round(abs(x86_event[key] - arm_event[key]), 3)
            )
    print(f"\n{len(x86_events)} events; largest differences {max_differences}")
    for x86_event, arm_event in zip(x86_events, arm_events, strict=True):
        exact = x86_event.keys() - TOLERANCES.keys()
        assert {key: arm_event[key] for key in exact} == {key: x86_event[key] for key in exact}
    assert all(max_differences[key] <= TOLERANCES[key] for key in TOLERANCES)


def test_arm_gives_the_same_score_for_every_sound_and_step(files):
    x86_scores, arm_scores = (
        np.array(json.loads(subprocess.check_output([*python, "-c", PRINT_SCORES, *files])))
        for python in ([sys.executable], build_python_command())
    )
    max_difference = np.abs(x86_scores - arm_scores).max()
    print(f"\n{x86_scores.shape} scores; largest difference {max_difference:.3f} logits")
    assert max_difference <= SCORE_TOLERANCE
