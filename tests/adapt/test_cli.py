from pathlib import Path

import numpy as np
import pytest
from fixtures import sounds
from fixtures.confuser import compute_peak_score

import earshot
from earshot import Bundle, Pipeline
from earshot.sounds.calibration.guards import Guards
from earshot_export.adapt.cli import main


@pytest.fixture(autouse=True)
def _write_recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("brief.toml").write_text("export = { tuning_seeds = 1 }")
    write_clips("data/scream", [sounds.scream(1, seed=seed) for seed in range(3)])
    write_clips("data/noise", [sounds.noise(15, -30)])


def write_clips(directory, clips):
    Path(directory).mkdir(parents=True)
    for index, samples in enumerate(clips):
        sounds.write(f"{directory}/{index}.wav", samples)


def generate_chime(seed):
    rng, time_s = np.random.default_rng(seed), np.arange(8000) / 16_000
    notes = [np.sin(2 * np.pi * hz * rng.uniform(0.97, 1.03) * time_s) for hz in (660, 520)]
    return 0.2 * np.concatenate([note * np.exp(-5 * time_s) for note in notes])


def test_the_shipped_bundle_is_kept_when_nothing_proves_better(capsys):
    assert main(["data", "out", "--recipe=brief.toml"]) == 0
    assert Path("out/comparison.txt").read_text() in capsys.readouterr().out
    assert Bundle("out/bundle").manifest.id == Bundle().manifest.id
    assert Bundle("out/candidate").manifest.id != Bundle().manifest.id


def test_a_sound_that_proves_better_replaces_only_its_own_score(capsys):
    Path("data/scream").rename("unused")
    write_clips("data/event/dog_bark", map(generate_chime, range(30)))
    assert main(["data", "out", "--recipe=brief.toml"]) == 0
    assert "dog_bark: BETTER" in capsys.readouterr().out
    shipped, new = Bundle(), Bundle("out/bundle")
    samples = sounds.scene(5, others=[(3, generate_chime(99))])
    alerts = [Pipeline(bundle, only="dog_bark").feed(samples) for bundle in (shipped, new)]
    assert list(map(len, alerts)) == [0, 1]
    assert compute_peak_score(new, samples) == compute_peak_score(shipped, samples)


def test_an_added_sound_is_detected_beside_the_others(capsys):
    write_clips("chimes", [*map(generate_chime, range(5)), generate_chime(0)])
    Path("chimes/notes.txt").write_text("front door")
    assert main(["--sound", "doorbell", "chimes"]) == 0
    assert "5 of 5" in capsys.readouterr().out
    bundle = Bundle("earshot-doorbell/bundle")
    others = [(3, generate_chime(99)), (12, sounds.speech())]
    path = sounds.write("day.wav", sounds.scene(17, screams_at=[9], others=others))
    events = earshot.analyze(path, models=bundle.directory, only=["doorbell", "scream"])
    assert [(event.type, round(event.start)) for event in events] == [
        ("doorbell", 3),
        ("scream", 9),
    ]
    assert len(Guards.load(bundle, "doorbell").points)


def test_check_only_splits(capsys):
    assert main(["data", "out", "--check"]) == 0
    assert "scream        1      1      1" in capsys.readouterr().out
    assert {path.name for path in Path("out").iterdir()} == {"clips.csv", "pieces"}


@pytest.mark.parametrize(
    "arguments",
    [
        "absent out",
        "data",
        "data data/out",
        "data .",
        "data/noise out",
        "--sound=scream data/scream",
        "--sound=test data/scream",
        "--sound=../Bell data/scream",
        "--sound=bell data/noise",
    ],
)
def test_wrong_arguments_are_refused_in_one_line(arguments, capsys):
    assert main(arguments.split()) == 2
    assert capsys.readouterr().err.count("\n") == 1
