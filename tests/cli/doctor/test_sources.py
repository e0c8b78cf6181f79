import os
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from fixtures import sounds
from fixtures.broker import find_free_port

from earshot.audio import health
from earshot.cli.doctor import sources
from earshot.cli.doctor.sources import check_level, check_sources
from earshot.config.loader import parse_config
from earshot.config.schema import Config
from earshot_benchmarks.harness.rtsp_server import RtspServer
from earshot_benchmarks.harness.sensor_process import encode_pcm


def generate_lsb_noise(sample_count):
    return np.random.default_rng(0).integers(-1, 2, sample_count) / 32768


@pytest.fixture
def short_observation(monkeypatch):
    monkeypatch.setattr(sources, "OBSERVATION_S", 2)


@contextmanager
def write_pipe(directory, samples, interval_s):
    """Yield a named pipe that gets `samples` every `interval_s`."""
    os.mkfifo(path := directory / "pipe")
    stopped = threading.Event()

    def write():
        with suppress(BrokenPipeError), path.open("wb", buffering=0) as pipe:
            next_time = time.monotonic()
            while not stopped.wait(next_time - time.monotonic()):
                pipe.write(encode_pcm(samples))
                next_time += interval_s

    threading.Thread(target=write, daemon=True).start()
    yield str(path)
    stopped.set()


@pytest.mark.parametrize("dbfs", [-90, -50, -20])
def test_a_room_at_any_usable_gain_passes_whatever_its_offset(dbfs):
    finding = check_level("mic", sounds.noise(3, dbfs) + 0.05)
    assert finding.ok and f"level {dbfs} dBFS" in finding.detail


@pytest.mark.parametrize(("dbfs", "remedy"), [(-110, "raise the gain"), (-3, "lower the gain")])
def test_an_unusable_level_has_a_remedy(dbfs, remedy):
    assert remedy in check_level("mic", sounds.noise(3, dbfs).clip(-1, 1)).remedy


@pytest.mark.parametrize(
    ("samples", "rate"),
    [
        (np.zeros(0), 16_000),
        (np.zeros(16_000), 16_000),
        (np.full(48_000, 0.1), 48_000),
        (generate_lsb_noise(16_000), 16_000),
        (generate_lsb_noise(48_000), 48_000),
    ],
    ids=["empty", "zeros", "constant", "lsb", "resampled lsb"],
)
def test_a_recording_of_a_dead_microphone_fails(tmp_path, samples, rate):
    (finding,) = check_sources(Config(), str(sounds.write(tmp_path / "a.wav", samples, rate)))
    assert not finding.ok and "level" not in finding.detail


@pytest.mark.usefixtures("short_observation")
def test_a_live_input_of_one_lsb_fails(tmp_path):
    with write_pipe(tmp_path, generate_lsb_noise(1600), 0.1) as pipe:
        (finding,) = check_sources(Config(), pipe)
    assert not finding.ok and "digital silence" in finding.detail


@pytest.mark.usefixtures("short_observation")
def test_a_noise_gate_passes(tmp_path):
    with write_pipe(tmp_path, np.append(sounds.noise(0.3, -30), np.zeros(11_200)), 1) as pipe:
        (finding,) = check_sources(Config(), pipe)
    assert finding.ok


def test_one_second_in_every_fifteen_fails(tmp_path):
    with write_pipe(tmp_path, sounds.noise(1), 15) as pipe:
        (finding,) = check_sources(Config(), pipe)
    assert not finding.ok and "no sound is arriving" in finding.detail


def test_input_at_the_wrong_rate_fails(tmp_path, monkeypatch):
    assert sources.OBSERVATION_S > health._RATE_INTERVAL_S * health._RATE_INTERVAL_COUNT + 1
    monkeypatch.setattr(health, "_RATE_INTERVAL_S", 1.0)
    with write_pipe(tmp_path, sounds.noise(0.3), 0.1) as pipe:
        (finding,) = check_sources(Config(), pipe)
    assert not finding.ok and "faster than real time" in finding.detail


@pytest.mark.usefixtures("short_observation")
def test_a_silent_microphone_fails_through_portaudio(microphone):
    (finding,) = check_sources(Config())
    assert not finding.ok and "digital silence" in finding.detail


def test_a_changed_default_microphone_fails_and_is_not_recorded(microphone, tmp_path):
    (record := tmp_path / sources.DEFAULT_DEVICE_FILE).write_text("Yeti")
    (finding,) = check_sources(Config(state_dir=str(tmp_path)))
    assert not finding.ok and "changed from 'Yeti'" in finding.detail
    assert record.read_text() == "Yeti"


@pytest.mark.usefixtures("short_observation")
def test_each_source_gets_its_own_finding_without_a_password(microphone):
    microphone.hiss()
    url = f"rtsp://admin:s3cret@127.0.0.1:{find_free_port()}/live?password=s3cret"
    config = parse_config(
        f"source = [{{id = 'a', url = '{url}'}}, {{id = 'b', device = 'Yeti'}}, {{id = 'c'}}]"
    )
    camera, missing, working = findings = list(check_sources(config))
    assert [finding.source for finding in findings] == ["a", "b", "c"]
    assert "camera" in camera.remedy and "s3cret" not in repr(camera)
    assert "Yeti" in missing.detail and "earshot devices" in missing.remedy
    assert working.ok


@pytest.mark.usefixtures("short_observation")
def test_a_camera_passes_only_with_its_login(tmp_path):
    path = sounds.write(tmp_path / "a.wav", sounds.noise(30, -40))
    with RtspServer(path, credentials=("admin", "s3/c@t")) as camera:
        table = f"[[source]]\nurl = '{camera.url}'\nusername = 'admin'\n"
        config = parse_config(f"{table}id = 'a'\npassword = 's3/c@t'\n{table}id = 'b'")
        assert [finding.ok for finding in check_sources(config)] == [True, False]
