"""The adaptations that train networks, at the smallest size."""

from pathlib import Path

import pytest
from fixtures import sounds
from fixtures.generated_split import generate_sawtooth

from earshot import Bundle
from earshot_export.adapt.cli import main

BRIEF = """
simulated_rooms = 2
export = { parity_examples = 4 }
counter = { steps = 2, batch = 2, pool = 256 }
"""
TINY = """
simulated_rooms = 2
gmm = { components = 2, scenes = 20 }
export = { parity_examples = 4, speech_examples = 20, tuning_seeds = 1 }
enhancer = { steps = 2, batch = 2, pool = 16, optimizer = "adam", levels = 1, base_filters = 8 }
[counter]
steps = 2
batch = 2
pool = 16
optimizer = "adam"
convolutions = [[4, 9, 25, 8, 8]]
projection = 8
lstms = [4]
[detector]
steps = 2
batch = 2
pool = 16
optimizer = "adam"
convolutions = [[16, 10, 10, 8, 8]]
width = 16
dilations = [1]
"""


@pytest.fixture(autouse=True)
def _write_recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("brief.toml").write_text(BRIEF)
    for directory in ("noise", "speech/male", "speech/female"):
        Path("data", directory).mkdir(parents=True)
    sounds.write("data/noise/room.wav", sounds.noise(15, -30))
    for index in range(17):
        sounds.write(f"data/speech/male/{index}.wav", generate_sawtooth(100 + 3 * index))
        sounds.write(f"data/speech/female/{index}.wav", generate_sawtooth(201 + 6 * index))


def test_enough_speakers_fine_tune_the_counter_alone():
    assert main(["data", "out", "--recipe=brief.toml", "--workers=1"]) == 0
    shipped, candidate = (bundle.manifest.sha256 for bundle in (Bundle(), Bundle("out/candidate")))
    assert [name for name in candidate if candidate[name] != shipped[name]] == ["counter.tflite"]
    assert "wrong counts" in Path("out/comparison.txt").read_text()


@pytest.mark.timeout(600)
def test_afresh_trains_a_candidate_and_keeps_the_shipped_bundle_unless_it_is_proven(capsys):
    Path("tiny.toml").write_text(TINY)
    arguments = ["data", "out", "--afresh", "--recipe=tiny.toml", "--workers=1"]
    assert main(arguments) == 2
    assert "--afresh needs screams" in capsys.readouterr().err

    Path("data/scream").mkdir()
    for seed in range(5):
        sounds.write(f"data/scream/{seed}.wav", sounds.scream(1, seed=seed))
    assert main(arguments) == 0
    candidate = Bundle("out/candidate").manifest
    assert [sound.name for sound in candidate.sounds] == ["scream"]
    assert candidate.detector.embedding_length == 16
    assert Bundle("out/bundle").manifest.id == Bundle().manifest.id
    assert "the shipped bundle is kept" in Path("out/comparison.txt").read_text()
