import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from fixtures import sounds
from matplotlib.image import imread

import earshot
from earshot.cli.main import main

SCREAM = np.pad(sounds.scream(), (16_000, 8_123))
NOISY = SCREAM + sounds.noise(len(SCREAM) / 16_000, -24)


@pytest.fixture(autouse=True)
def _input_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sounds.write("in.wav", soxr.resample(NOISY, 16_000, 48_000), 48_000)


def test_the_track_is_nearer_the_scream_than_the_input_was():
    assert main(["enhance", "in.wav", "out.wav", "--plot", "a.png"]) == 0
    track, rate = soundfile.read("out.wav")
    assert (rate, len(track)) == (16_000, len(NOISY))
    assert np.corrcoef(track, SCREAM)[0, 1] > np.corrcoef(NOISY, SCREAM)[0, 1]
    assert imread("a.png").shape[1] > 1000


@pytest.mark.parametrize("name", ["out.FLAC", "out.ogg", "out.opus", "out.mp3", "out.aiff"])
def test_the_name_chooses_the_format(name):
    assert main(["enhance", "in.wav", name]) == 0
    assert soundfile.info(name).frames == len(NOISY)


def test_an_existing_recording_is_replaced_only_with_force(capsys):
    before = sounds.write(Path("b.wav"), sounds.noise(1)).read_bytes()
    assert main(["enhance", "in.wav", "b.wav"]) == 2
    assert "--force" in capsys.readouterr().err
    assert Path("b.wav").read_bytes() == before
    assert main(["enhance", "in.wav", "b.wav", "--force"]) == 0
    assert soundfile.info("b.wav").frames == len(NOISY)


def test_python_gives_the_track_of_the_command_for_a_path_and_for_an_array():
    assert main(["enhance", "in.wav", "out.wav"]) == 0
    expected, _ = soundfile.read("out.wav")
    samples, sample_rate = soundfile.read("in.wav")
    for track in (earshot.enhance("in.wav"), earshot.enhance(samples, sample_rate=sample_rate)):
        assert track.dtype == np.float32
        np.testing.assert_allclose(track, expected, atol=1e-3)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_the_input_is_never_overwritten(link):
    before = Path("in.wav").read_bytes()
    link("in.wav", "alias.wav")
    for name in ("./in.wav", "alias.wav"):
        assert main(["enhance", "in.wav", name, "--force"]) == 2
    assert Path("in.wav").read_bytes() == before


def test_a_failure_half_way_leaves_the_old_output_and_nothing_else(capsys):
    os.truncate("in.wav", 200_000)
    Path("out.wav").write_text("yesterday's")
    assert main(["enhance", "in.wav", "out.wav", "--plot", "a.png", "--force"]) == 1
    assert capsys.readouterr().err.startswith("earshot: in.wav ")
    assert Path("out.wav").read_text() == "yesterday's"
    assert {path.name for path in Path().iterdir()} == {"in.wav", "out.wav"}


@pytest.mark.parametrize(("name", "code"), [("out.m4a", 2), ("absent/out.wav", 1)])
def test_an_impossible_output_is_named(capsys, name, code):
    assert main(["enhance", "in.wav", name]) == code
    assert capsys.readouterr().err.startswith(f"earshot: {name} ")
