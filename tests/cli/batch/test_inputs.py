import os
from pathlib import Path

from earshot.cli.batch.inputs import InputFiles


def test_a_directory_gives_its_recordings_once_and_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "b.WAV a/2.mp4 a/1.flac a/notes.txt ._b.wav .trash/c.wav clips/d.wav".split():  # noqa: SIM905
        Path("night", name).parent.mkdir(parents=True, exist_ok=True)
        Path("night", name).touch()
    Path("night/a/loop").symlink_to("..")
    Path("night/broken.wav").symlink_to("absent")
    os.mkfifo("night/fifo.wav")
    Path("empty").mkdir()
    inputs = InputFiles(["night", "empty", "named.bin"], Path("night/clips"))
    assert inputs.paths == [
        "night/a/1.flac",
        "night/a/2.mp4",
        "night/b.WAV",
        "night/broken.wav",
        "named.bin",
    ]
    assert inputs.skipped_paths == ["night/a/notes.txt", "night/fifo.wav"]
    assert inputs.error_messages == ["empty holds no audio or video file"]
