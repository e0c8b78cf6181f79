"""Real PortAudio on a virtual microphone. Most tests shorten the timeouts."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fixtures import sounds
from fixtures.sources import wait_for_error, wait_for_signal

from earshot.audio import health
from earshot.audio import microphone as module
from earshot.audio.devices import NoMicrophoneError, NoPyAudioError
from earshot.audio.microphone import MicrophoneSource
from earshot.errors import UsageError
from earshot_benchmarks.harness.broker import wait_until


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def list_children(pid):
    listed = [each.read_text() for each in Path(f"/proc/{pid}/task").glob("*/children")]
    return [int(child) for child in "".join(listed).split()]


@pytest.mark.parametrize(("channel", "amplitude"), [(None, 1e-5), (2, 0.5e-5)])
def test_a_faint_tone_in_opposite_polarities_arrives_whole(
    microphone, tmp_path, capfd, channel, amplitude
):
    tone = 1e-5 * np.sin(2 * np.pi * 1000 * np.arange(5 * 48_000) / 48_000)  # under one 16-bit step
    path = sounds.write(tmp_path / "a.wav", np.column_stack([tone, -tone / 2]), 48_000, "FLOAT")
    with MicrophoneSource(channel=channel) as source:
        source.wait_until_open()
        microphone.play(path)
        wait_for_signal(source)
        samples = np.concatenate([source.read(10) for _ in range(6)][1:])
    spectrum = np.abs(np.fft.rfft(samples - samples.mean())) * 2 / len(samples)
    assert len(samples) == 8000
    assert spectrum[500] == pytest.approx(amplitude, rel=0.02)
    assert np.delete(spectrum, 500).max() < amplitude / 100
    assert capfd.readouterr().err == ""


def test_absent_at_start_then_plugged_unplugged_and_plugged_again(microphone):
    microphone.unplug()
    with MicrophoneSource() as source:
        with pytest.raises(NoMicrophoneError, match="no microphone found"):
            source.wait_until_open()
        for _ in range(2):
            wait_for_error(source, "microphone")
            microphone.plug()
            microphone.hiss()
            wait_for_signal(source)
            microphone.unplug()


def test_at_the_default_timeouts_a_hung_driver_is_reported_within_30_s_and_replaced(microphone):
    microphone.hiss()
    other_pids = set(list_children(os.getpid()))
    with MicrophoneSource() as source:
        wait_for_signal(source)
        microphone.stall()
        wait_for_error(source, "stopped answering", timeout_s=30)
        microphone.resume()
        wait_for_signal(source)
        microphone.stall()
    wait_until(lambda: set(list_children(os.getpid())) <= other_pids, "the capture process to end")


def test_zeros_are_an_error_across_reopenings_until_sound_comes(microphone, monkeypatch):
    monkeypatch.setattr(health, "SILENCE_TIMEOUT_S", 1.5)
    monkeypatch.setattr(module, "REOPEN_INTERVAL_S", 0.7)
    with MicrophoneSource() as source:
        wait_for_error(source, "digital silence")
        microphone.hiss()
        wait_for_signal(source)


def test_it_waits_for_its_own_microphone_under_a_new_number(microphone, monkeypatch):
    monkeypatch.setattr(module, "STALL_TIMEOUT_S", 1)
    microphone.name_devices({"Yeti": "room"})
    with MicrophoneSource() as source:
        source.wait_until_open()
        microphone.unplug()
        microphone.name_devices({"Webcam": "elsewhere"})
        microphone.plug()
        wait_for_error(source, "'Yeti' is unplugged or in use (available: 'Webcam')")
        microphone.hiss()
        microphone.name_devices({"Webcam": "elsewhere", "Yeti": "room"})
        wait_for_signal(source)
        assert source.name == "Yeti"


def test_a_slow_reader_loses_the_oldest_sound_and_it_is_counted(microphone, monkeypatch):
    monkeypatch.setattr(MicrophoneSource, "_max_backlog_s", 0.3)
    with MicrophoneSource() as source:
        wait_until(lambda: source.dropped_s > 0.25, "drops")
    assert sum(source.read(0) is not None for _ in range(10)) == 3


def test_a_change_of_the_default_microphone_is_reported_for_one_run(microphone, tmp_path):
    messages = []
    for name in "Yeti", "Yeti", "Webcam", "Webcam":
        microphone.name_devices({name: "room"})
        with MicrophoneSource(state_directory=tmp_path) as source:
            source.wait_until_open()
            messages.append([each for each in source.error_messages if "changed" in each])
    assert list(map(len, messages)) == [0, 0, 1, 0]
    assert "from 'Yeti' to 'Webcam'" in messages[2][0]


def test_a_channel_that_is_not_there_is_a_usage_error(microphone):
    with MicrophoneSource(channel=0) as source, pytest.raises(UsageError, match="no channel 0"):
        source.wait_until_open()


def test_a_missing_pyaudio_has_its_own_error(tmp_path, monkeypatch):
    (tmp_path / "pyaudio.py").write_text("raise ImportError('libportaudio.so.2 is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with MicrophoneSource() as source, pytest.raises(NoPyAudioError, match="python3-pyaudio"):
        source.wait_until_open()


def test_the_capture_process_has_no_numpy_and_dies_with_its_parent_even_when_hung(microphone):
    script = (
        "from earshot.audio.microphone import MicrophoneSource\n"
        "source = MicrophoneSource(); source.read(30); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        parent.stdout.readline()
        (child,) = list_children(parent.pid)
        libraries = Path(f"/proc/{child}/maps").read_text()
        microphone.stall()
        parent.send_signal(signal.SIGKILL)
    assert "portaudio" in libraries
    assert "numpy" not in libraries
    wait_until(lambda: not is_running(child), "the capture process to end")
