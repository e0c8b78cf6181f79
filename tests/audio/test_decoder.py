"""Stale headers, concatenation and damage: a file is read to its end, or an error says where."""

import io
import re
from functools import cache

import numpy as np
import pytest
from fixtures import media, sounds
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from earshot.audio import decoder
from earshot.audio.file_source import read_blocks
from earshot.errors import EarshotError

SOUND = sounds.scene(4, screams_at=[2]) + sounds.noise(4, -35)
ID3_V1, ID3_V2 = b"TAG" + bytes(125), b"ID3\x03\0\0\0\0\x01\0" + bytes(128)
APE_TAG = b"APETAGEX" + np.random.default_rng(0).bytes(50_000)
# These state no total length, so a cut between two frames, pages or fragments leaves a valid file.
STREAMING_NAMES = ("adts.aac", "fragmented.mp4")
PCM_NAMES = [name for name in media.FILE_NAMES if re.search(r"wav|aiff|64|au$|caf", name)]


class Pipe:
    """Returns at most `max_size` bytes a read, and cannot seek."""

    def __init__(self, content, max_size=4099):
        self._file, self._max_size = io.BytesIO(content), max_size

    def read(self, size):
        return self._file.read(min(size, self._max_size))


@cache
def encode(name, rate=48_000, channel_count=1):
    return media.encode(name, SOUND, rate, channel_count)


def decode(content, file_class=io.BytesIO):
    """Return the samples, and the error message or None."""
    blocks, message = [np.zeros(0, np.float32)], None
    try:
        blocks.extend(read_blocks(file_class(content)))
    except EarshotError as error:
        message = str(error)
    return np.concatenate(blocks), message


def decode_intact(content, file_class=io.BytesIO):
    samples, message = decode(content, file_class)
    assert message is None
    return samples


def overwrite(content, position, data):
    data = data[: len(content) - position]
    return content[:position] + data + content[position + len(data) :]


@pytest.mark.parametrize("name", ["pcm.wav", "pcm24.wav", "float.wav"])
@pytest.mark.parametrize("stated_size", [0, 48_000, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
@pytest.mark.parametrize("file_class", [io.BytesIO, Pipe])
def test_a_wav_with_a_stale_header_equals_the_finished_one(name, stated_size, file_class):
    finished = encode(name, 44_100, 2)
    size_bytes = stated_size.to_bytes(4, "little")
    stale = overwrite(overwrite(finished, 4, size_bytes), finished.index(b"data") + 4, size_bytes)
    np.testing.assert_array_equal(decode_intact(stale, file_class), decode_intact(finished))


@pytest.mark.parametrize("stated_count", [0, 48_000])
def test_a_flac_with_a_stale_length_equals_the_finished_one(stated_count):
    stale = overwrite(encode("pcm.flac"), 22, stated_count.to_bytes(4))
    np.testing.assert_array_equal(decode_intact(stale), decode_intact(encode("pcm.flac")))


@pytest.mark.parametrize("name", [name for name in media.FILE_NAMES if name != "pcm.au"])
def test_a_file_concatenated_with_itself_is_read_twice_or_reported(name):
    samples, message = decode(encode(name) * 2)
    if name in ("pcm.aiff", "pcm.w64", "pcm.caf"):
        assert "is damaged at 0:04.0" in message
    else:
        assert message is None
        assert len(samples) == pytest.approx(2 * len(decode_intact(encode(name))), abs=1)


@pytest.mark.parametrize(
    "parts",
    [
        [encode("lame.mp3", 44_100, 2), encode("lame.mp3", 16_000), encode("ffmpeg.mp3")],
        [ID3_V2 + encode("lame.mp3") + ID3_V1, ID3_V2 + encode("lame.mp3", 32_000)],
        [encode("pcm.flac", 44_100, 2), encode("pcm.flac", 16_000)],
        [encode("vorbis.ogg", 22_050), encode("libopus.opus")],
        [encode("pcm.wav", 8000), encode("pcm24.wav", 44_100, 2)],
        [encode("pcm.flac"), encode("lame.mp3", 32_000), encode("aac.m4a")],
    ],
    ids=["MP3", "tagged MP3", "FLAC", "Ogg", "WAV", "mixed"],
)
@pytest.mark.parametrize("file_class", [io.BytesIO, Pipe])
def test_concatenated_files_are_read_in_order(parts, file_class):
    expected = np.concatenate([decode_intact(part) for part in parts])
    np.testing.assert_allclose(decode_intact(b"".join(parts), file_class), expected, atol=1e-6)
    assert decode(b"".join(parts)[:-2001], file_class)[1]


def remove_xing_frame(content):
    return content[content.index(content[:2], 100) :]


def test_mp3s_without_headers_may_change_rate_and_channels():
    parts = [remove_xing_frame(encode("lame.mp3", *each)) for each in [(44_100, 2), (16_000, 1)]]
    samples = decode_intact(parts[0] + ID3_V1 + parts[1] + parts[0])
    assert len(samples) / 16_000 == pytest.approx(12.2, abs=0.2)


@settings(max_examples=25)
@given(st.integers(0, 400), st.integers(1, 400))
def test_a_capture_of_an_mp3_stream_is_intact(head_size, tail_size):
    samples = decode_intact(remove_xing_frame(encode("lame.mp3"))[head_size:-tail_size])
    assert len(samples) == pytest.approx(len(SOUND), abs=3000)


@pytest.mark.parametrize("name", ["pcm.wav", "pcm.flac", "lame.mp3", "adts.aac", "vorbis.ogg"])
@pytest.mark.parametrize(
    ("head", "tail"), [(ID3_V2, ID3_V1), (b"", ID3_V2), (b"", APE_TAG)], ids=["ID3", "ID3v2", "APE"]
)
def test_tags_are_neither_audio_nor_damage(name, head, tail):
    expected = decode_intact(encode(name))
    np.testing.assert_array_equal(decode_intact(head + encode(name) + tail), expected)


@pytest.mark.parametrize("chunk", [b"LIST\x04\0\0\0INFO", b"id3 \x8a\0\0\0" + ID3_V2])
def test_a_chunk_after_the_samples_of_a_wav_is_not_audio(chunk):
    assert len(decode_intact(encode("pcm.wav") + chunk)) == len(SOUND)


def test_padding_between_a_tag_and_an_mp3_is_skipped():
    expected = decode_intact(encode("lame.mp3"))
    np.testing.assert_array_equal(decode_intact(ID3_V2 + bytes(999) + encode("lame.mp3")), expected)


def test_a_capture_of_an_ogg_broadcast_is_intact():
    pages = [b"OggS" + page for page in encode("ffmpeg.opus").split(b"OggS")[1:]]
    samples = decode_intact(b"".join(pages[:2] + pages[7:]))
    assert len(samples) / 16_000 == pytest.approx(3, abs=0.05)


def test_concatenated_transport_streams_are_intact_and_lost_packets_are_damage():
    content = media.encode_parts("mpegts", "aac", {}, [(0, np.tile(SOUND, 3)[:, None])])
    assert len(decode_intact(content * 2)) == pytest.approx(2 * len(SOUND), abs=1600)
    assert "is damaged" in decode(overwrite(content, 188 * 60, bytes(188 * 50)))[1]


def test_an_ogg_without_its_end_of_stream_page_is_intact():
    content = encode("ffmpeg.opus")
    assert len(decode_intact(content[: content.rindex(b"OggS")])) > 3.7 * 16_000


def test_a_live_webm_without_sizes_is_intact():
    parts = [(0, np.tile(SOUND, 3)[:, None])]
    content = media.encode_parts("webm", "libopus", {"live": "1"}, parts)
    assert len(decode_intact(content)) == pytest.approx(len(SOUND), abs=400)


@pytest.mark.parametrize("name", [name for name in media.FILE_NAMES if ".m4a" not in name])
def test_a_truncated_file_gives_its_audio_and_then_an_error(name, capfd):
    samples, message = decode(encode(name)[: len(encode(name)) * 4 // 5 + 1])
    duration_s = len(samples) / 16_000
    assert 1.5 < duration_s < 3.6
    assert re.fullmatch(r".* is truncated at 0:0\d.\d; only \d.\d s could be read", message)
    assert float(message.split()[-5]) == pytest.approx(duration_s, abs=0.06)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", [name for name in media.FILE_NAMES if name not in PCM_NAMES])
def test_audio_after_zeroed_bytes_keeps_its_time_and_the_damage_is_located(name):
    sound = sounds.noise(20, -40)
    sound[14 * 16_000 :] *= 10
    content = media.encode(name, sound)
    samples, message = decode(overwrite(content, len(content) // 4, bytes(16_384)))
    position_s = float(re.search(r"is damaged at 0:(\S+);", message)[1])
    assert 3.5 < position_s < 6.5
    if name == "fragmented.mp4":  # FFmpeg does not search for the next fragment
        return
    # These have no timestamps, so the gap is estimated from the mean bit rate.
    tolerance_s = 0.5 if name in ("lame.mp3", "adts.aac") else 0.1
    onset_s = 10 + (np.abs(samples[10 * 16_000 :]) > 0.1).argmax() / 16_000
    assert onset_s == pytest.approx(14, abs=tolerance_s)


def test_an_mp4_whose_index_lacks_packets_is_reported():
    content = encode("aac.m4a")
    assert (
        "is truncated" in decode(overwrite(content, content.index(b"stsz") + 12, b"\0\0\0\x40"))[1]
    )


def test_audio_after_a_nan_is_still_read():
    content = encode("float.wav", 16_000)
    position = content.index(b"data") + 8 + 4 * 16_000
    samples, message = decode(overwrite(content, position, np.float32("nan").tobytes()))
    assert "holds NaN or infinite samples at 0:01.0" in message
    np.testing.assert_allclose(samples[16_001:], SOUND[16_001:], atol=1e-6)


def test_gaps_past_the_limit_are_reported_and_not_filled(monkeypatch):
    monkeypatch.setattr(decoder, "MAX_GAP_S", 3600)
    parts = [(start_s, SOUND[:48_000, None]) for start_s in (0, 10**6)]
    samples, message = decode(media.encode_parts("matroska", "pcm_s16le", {}, parts))
    assert "has over 1 h of gaps at 0:01.0" in message
    assert len(samples) == 32_000


@settings(max_examples=300)
@given(st.sampled_from(media.FILE_NAMES), st.integers(0, 9990), st.sampled_from([io.BytesIO, Pipe]))
def test_a_cut_anywhere_loses_no_audio_silently(name, share, file_class):
    content = encode(name)
    size = len(content) * share // 10_000
    samples, message = decode(content[:size], file_class)
    if message:
        assert "\n" not in message
    elif len(samples) < len(SOUND) - 800:
        # Only a cut at a frame, page or fragment boundary of a format with no stated length.
        assert name in STREAMING_NAMES or content.startswith(b"OggS", size)
        assert len(samples) / len(SOUND) == pytest.approx(size / len(content), abs=0.2)


@settings(max_examples=600)
@example("adts.aac", 6729, 16_384, "zeros")  # to the end of the file
@given(
    st.sampled_from(media.FILE_NAMES),
    st.integers(0, 9999),
    st.sampled_from([1, 50, 1000, 16_384]),
    st.sampled_from(["zeros", "random", "deletion"]),
)
def test_damage_anywhere_loses_no_audio_silently(name, share, size, kind):
    content = encode(name)
    position = len(content) * share // 10_000
    if kind == "deletion":
        # Without its start, a sequence of frames is a valid excerpt.
        assume(position or not (name.endswith(".mp3") or name in STREAMING_NAMES))
        damaged = content[:position] + content[position + size :]
    else:
        data = bytes(size) if kind == "zeros" else np.random.default_rng(share).bytes(size)
        damaged = overwrite(content, position, data)
    samples, message = decode(damaged)
    assert np.isfinite(samples).all()
    if message:
        assert "\n" not in message
    else:
        # Without a checksum, wrong samples look like audio; but none may be missing.
        assert len(samples) >= len(SOUND) - 1600
