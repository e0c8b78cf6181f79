import io
import os
import threading
import time

import numpy as np
import pytest
from fixtures import media, sounds
from fixtures.sources import read_to_end, read_until, wait_for_error, wait_for_signal

from earshot.audio import health, pipe_source
from earshot.audio.factory import open_source
from earshot.audio.pipe_source import PipeSource
from earshot.errors import EarshotError, UsageError
from earshot.pipeline import Pipeline

PCM = (sounds.noise(200, -20) * 2**15).astype("<i2")
SCENE = sounds.scene(4, screams_at=[2])


@pytest.fixture
def open_pipe():
    """Return a function from `channel` to a source and the file that writes to it."""
    read_descriptor, write_descriptor = os.pipe()
    sources = []

    def create(channel=None):
        sources.append(PipeSource(read_descriptor, channel))
        return sources[-1], writer

    with io.FileIO(read_descriptor), io.FileIO(write_descriptor, "w") as writer:
        yield create
        for source in sources:
            source.close()


def start_writing(writer, content, size=1001):
    def write():
        with writer:
            for start in range(0, len(content), size):
                writer.write(content[start : start + size])

    threading.Thread(target=write, daemon=True).start()


def test_a_fast_writer_loses_nothing_and_is_not_live(open_pipe):
    source, writer = open_pipe()
    start_writing(writer, PCM[:-7].tobytes() + b"\x01")
    np.testing.assert_array_equal(read_to_end(source) * 2**15, PCM[:-7])
    assert (source.dropped_s, source.error_messages, source.is_live) == (0, [], False)


@pytest.mark.parametrize("name", ["pcm.wav", "float.wav", "pcm.flac", "ffmpeg.opus", "lame.mp3"])
def test_a_header_is_obeyed(open_pipe, name):
    source, writer = open_pipe()
    start_writing(writer, media.encode(name, SCENE, 48_000, 2))
    samples = read_to_end(source)
    assert len(samples) == pytest.approx(len(SCENE), abs=600)
    (alert,) = Pipeline(only="scream").feed(samples)
    assert 2 < alert.decided_at < 3


def test_a_wav_is_delivered_before_the_pipe_closes(open_pipe):
    source, writer = open_pipe()
    writer.write(media.encode("pcm.wav", SCENE, 48_000, 2)[: 192_000 * 65 // 100])
    assert all(source.read(20) is not None for _ in range(6))


def test_channel_selects_from_a_wav(open_pipe, tmp_path):
    source, writer = open_pipe(2)
    path = sounds.write(tmp_path / "a.wav", np.column_stack([PCM[:8000], PCM[8000:16_000]]))
    start_writing(writer, path.read_bytes())
    np.testing.assert_array_equal(read_to_end(source) * 2**15, PCM[8000:16_000])


def test_a_second_channel_of_raw_audio_is_refused(open_pipe):
    source, writer = open_pipe(2)
    writer.write(PCM[:1600].tobytes())
    with pytest.raises(UsageError, match="raw audio on standard input has no channel 2"):
        source.read(20)


def test_a_truncated_wav_raises_after_its_audio(open_pipe):
    source, writer = open_pipe()
    start_writing(writer, media.encode("pcm.wav", SCENE, 16_000)[:32_044])
    assert all(source.read(20) is not None for _ in range(10))
    with pytest.raises(EarshotError, match="standard input is truncated"):
        source.read(20)


def test_a_stall_is_an_error_until_audio_returns(open_pipe, monkeypatch):
    monkeypatch.setattr(health, "STALL_TIMEOUT_S", 1)
    source, writer = open_pipe()
    wait_for_error(source, "no sound is arriving from standard input")
    threading.Timer(0.2, writer.write, [PCM[:1600].tobytes()]).start()
    wait_for_signal(source)


def test_a_burst_after_a_stall_keeps_its_age_and_a_paced_pipe_is_live(open_pipe, monkeypatch):
    monkeypatch.setattr(pipe_source, "_MIN_LIVE_S", 0.5)
    source, writer = open_pipe()
    writer.write(PCM[:1600].tobytes())
    read_until(source, lambda block: block is not None)
    time.sleep(2)
    writer.write(PCM[:32_000].tobytes())
    read_until(source, lambda block: block is not None)
    assert source.backlog_s >= 1.9
    writer.close()
    assert len(read_to_end(source)) == 32_000 - 1600
    assert source.is_live


def test_a_named_pipe_without_a_writer_does_not_block(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open_source(str(path)) as source:
        assert source.read(0.3) is None
        path.write_bytes(PCM[:3200].tobytes())
        assert len(read_to_end(source)) == 3200
