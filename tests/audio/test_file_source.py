"""Intact files of every format, arrays, unusable inputs, and real-time playback."""

import io
import os
import socket
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from fixtures import media, sounds

from earshot.audio.file_source import FileSource, Recording, read_array, read_blocks
from earshot.errors import EarshotError, UsageError

SOUND = sounds.scene(4, screams_at=[1])


def read_all(file, channel=None):
    return np.concatenate(list(read_blocks(file, channel)))


def count_descriptors():
    return len(list(Path("/proc/self/fd").iterdir()))


@pytest.mark.parametrize("name", media.FILE_NAMES)
@pytest.mark.parametrize("duration_s", [0.3, 4])
def test_every_format_keeps_its_timing_from_a_path_and_from_a_pipe(tmp_path, name, duration_s):
    expected = SOUND[-round(duration_s * 16_000) :] + sounds.noise(duration_s, -25)
    content = media.encode(name, expected, channel_count=2)
    (tmp_path / name).write_bytes(content)
    actual = read_all(tmp_path / name)
    assert actual.dtype == np.float32
    assert len(expected) <= len(actual) <= len(expected) + 800
    # These two formats do not record the encoder's delay of 1024 samples at 48 kHz.
    delay = 341 if name in ("adts.aac", "fragmented.mp4") else 0
    assert np.corrcoef(actual[delay:][: len(expected)], expected)[0, 1] > 0.7
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    np.testing.assert_array_equal(read_all(pipe), actual)


@pytest.mark.parametrize("name", ["pcm.wav", "aac.m4a", "pcm.aiff"])
def test_a_file_object_is_read_from_its_position_and_left_open(name):
    content = media.encode(name, SOUND)
    file = io.BytesIO(b"prefix" + content)
    file.seek(6)
    np.testing.assert_array_equal(read_all(file), read_all(io.BytesIO(content)))
    assert not file.closed


@pytest.mark.parametrize("bit_depth", [12, 20])
def test_flac_of_an_unusual_bit_depth_is_exact(bit_depth):
    def compute_crc(data, polynomial, width):
        crc = 0
        for byte in data:
            crc ^= byte << (width - 8)
            for _ in range(8):
                crc = (crc << 1 ^ (polynomial if crc >> (width - 1) else 0)) % 2**width
        return crc.to_bytes(width // 8)

    pcm = np.round(SOUND[16_000:][:4096] * 2 ** (bit_depth - 1)).astype(int)
    fields = 16_000 << 44 | (bit_depth - 1) << 36 | len(pcm)
    content = b"fLaC\x80\0\0\x22\x10\0\x10\0" + bytes(6) + fields.to_bytes(8) + bytes(16)
    frame = bytes([0xFF, 0xF8, 0xC5, {12: 4, 20: 10}[bit_depth], 0])
    bits = "".join(format(value % 2**bit_depth, f"0{bit_depth}b") for value in pcm.tolist())
    frame += compute_crc(frame, 0x07, 8) + b"\x02" + int(bits, 2).to_bytes(len(bits) // 8)
    content += frame + compute_crc(frame, 0x8005, 16)
    np.testing.assert_array_equal(read_all(io.BytesIO(content)), pcm / 2 ** (bit_depth - 1))


@pytest.mark.parametrize(
    ("format_name", "video_s"), [("mp4", 12), ("mp4", 0), ("matroska", 12), ("mpegts", 12)]
)
def test_a_late_start_and_a_gap_follow_the_clock_of_the_container(format_name, video_s):
    burst = np.concatenate([np.zeros(24_000), sounds.noise(1.5, -20), np.zeros(24_000)])[:, None]
    parts = [(3, burst), (9, burst)]
    content = media.encode_parts(format_name, "aac", {}, parts, video_s=video_s)
    is_loud = np.abs(read_all(io.BytesIO(content))) > 0.03
    assert is_loud.argmax() / 16_000 == pytest.approx(3.5, abs=0.05)
    assert is_loud[16_000 * 5 :].argmax() / 16_000 + 5 == pytest.approx(9.5, abs=0.05)


def test_samples_that_need_no_conversion_are_unchanged(tmp_path):
    path = sounds.write(tmp_path / "a.wav", np.column_stack([SOUND[::-1], SOUND]), subtype="FLOAT")
    np.testing.assert_array_equal(read_all(path, 2), SOUND)
    for channel in 0, 3:
        with pytest.raises(UsageError, match=f"no channel {channel}: it has 2"):
            read_all(path, channel)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg"])
def test_eight_channels_are_decoded(tmp_path, suffix):
    path = sounds.write(tmp_path / f"a{suffix}", SOUND[:, None].repeat(8, axis=1))
    assert np.corrcoef(read_all(path), SOUND)[0, 1] > 0.9


def test_progress_rises_to_one(tmp_path):
    with Recording(sounds.write(tmp_path / "a.wav", np.tile(SOUND, 10))) as recording:
        values = [recording.progress for _ in recording.blocks()]
    assert values == sorted(values)
    assert values[0] < 0.3 < values[-1] == 1


def test_a_tag_that_is_not_utf8_is_ignored():
    content = media.encode("ffmpeg.wav", SOUND).replace(b"Lavf", b"\xff\xe9\xfe\x80")
    assert len(read_all(io.BytesIO(content))) == len(SOUND)


@pytest.mark.parametrize(
    ("create", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "Is a directory"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("not audio" * 99), "not a sound file"),
        (lambda path: sounds.write(path, SOUND[:0]), "holds no sound"),
        (lambda path: sounds.write(path, SOUND, 1), "sample rate of 1 Hz"),
        (lambda path: sounds.write(path, np.zeros((9, 300))), "300 channels; the limit is 256"),
        (lambda path: sounds.write(path, np.zeros((9, 1024))), "channels"),
        (lambda path: sounds.write(path, [0.0, np.nan], subtype="FLOAT"), "NaN"),
        (lambda path: sounds.write(path, [np.inf, 0.0], subtype="FLOAT"), "NaN or infinite"),
    ],
)
def test_an_unusable_file_is_named_with_its_cause(tmp_path, create, cause):
    create(tmp_path / "bad.wav")
    descriptor_count = count_descriptors()
    with pytest.raises(EarshotError, match=f"bad.wav .*{cause}"):
        read_all(tmp_path / "bad.wav")
    assert count_descriptors() <= descriptor_count


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{url}\n#EXT-X-ENDLIST\n"),
        ("b.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nother.mp3\n#EXT-X-ENDLIST\n"),
        ("a.wav", "ffconcat version 1.0\nfile other.mp3\n"),
    ],
)
def test_a_playlist_opens_no_other_file_or_host(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    Path("other.mp3").write_bytes(media.encode("lame.mp3", SOUND))
    with socket.create_server(("127.0.0.1", 0)) as server:
        Path(name).write_text(text.format(url=f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"))
        with pytest.raises(EarshotError, match="not a sound file"):
            read_all(name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["concat:a.wav", "pipe:0", "take%d.wav"])
def test_a_file_name_is_never_a_protocol(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).write_bytes(media.encode("pcm.wav", SOUND))
    assert len(read_all(name)) == len(SOUND)


@pytest.mark.parametrize(
    ("rate", "shape"), [(44_100, (44_100 * 120, 2)), (4000, (16_000, 256)), (768_000, (10**7, 1))]
)
def test_memory_does_not_depend_on_length_rate_or_channels(tmp_path, rate, shape):
    soundfile.write(path := tmp_path / "a.wav", np.zeros(shape, np.int16), rate)
    tracemalloc.start()
    sample_count = sum(map(len, read_blocks(path)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sample_count == round(shape[0] * 16_000 / rate)
    assert peak_bytes < 32 * 2**20


def test_an_interrupt_while_reading_is_raised_and_not_reported_as_damage(capfd):
    class InterruptedFile(io.BytesIO):
        def read(self, size):
            if self.tell() > 200_000:
                raise KeyboardInterrupt
            return super().read(size)

    with pytest.raises(KeyboardInterrupt):
        read_all(InterruptedFile(media.encode("pcm.wav", SOUND)))
    assert capfd.readouterr().err == ""


def test_pyav_is_imported_only_when_a_file_is_opened():
    script = "import sys, earshot.audio.factory; assert 'av' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("dtype", [np.float64, np.int16, np.int32])
def test_an_array_gives_the_blocks_of_the_same_wav(tmp_path, dtype):
    stereo = soxr.resample(np.column_stack([SOUND, -SOUND / 2]), 16_000, 44_100)
    path = sounds.write(tmp_path / "a.wav", np.tile(stereo, (3, 1)), 44_100)
    blocks = list(read_array(*soundfile.read(path, dtype=dtype.__name__)))
    np.testing.assert_allclose(np.concatenate(blocks), read_all(path), atol=1e-6)
    assert len(blocks) == 3


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (SOUND, 0, "sample_rate must be"),
        (SOUND, 44_100.5, "sample_rate must be"),
        (np.stack([SOUND, SOUND]), 16_000, r"shape \(frames, channels\)"),
        ([], 16_000, "empty"),
        (["a"], 16_000, "floats or integers"),
        ([0.0, np.nan], 16_000, "finite"),
    ],
)
def test_an_invalid_array_is_refused(samples, rate, cause):
    with pytest.raises(EarshotError, match=cause):
        next(read_array(samples, rate))


def test_playback_gives_one_step_at_a_time_and_never_early(tmp_path):
    start_time, steps = time.monotonic(), []
    path = sounds.write(tmp_path / "a.wav", SOUND[:8100], subtype="FLOAT")
    with FileSource(path) as source, pytest.raises(EOFError):
        assert source.read(0) is None
        while True:
            steps.append(source.read(5))
    assert time.monotonic() - start_time >= 8100 / 16_000
    assert [len(step) for step in steps] == [1600] * 5 + [100]
    np.testing.assert_array_equal(np.concatenate(steps), SOUND[:8100])


def test_playback_reports_the_backlog_of_a_slow_reader(tmp_path):
    with FileSource(sounds.write(tmp_path / "a.wav", SOUND)) as source:
        source.read(1)
        time.sleep(0.3)
        assert source.backlog_s >= 0.3


def test_playback_refuses_a_missing_file_on_opening(tmp_path):
    with pytest.raises(EarshotError, match="No such file"):
        FileSource(tmp_path / "absent.wav")
