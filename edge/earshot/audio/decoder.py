"""Decodes a file or a pipe on the container's clock, and records where it is damaged."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain

import av
import numpy as np

from earshot.audio.ffmpeg import convert_frame, open_container, select_audio_stream
from earshot.audio.samples import (
    MAX_MAGNITUDE,
    Chunk,
    check_format,
    get_chunk_length,
    is_in_range,
    scale_to_float,
    select_channel,
)
from earshot.audio.segments import ByteReader, SeekableSegment, Segment, split_segments
from earshot.errors import EarshotError
from earshot.formatting import format_duration
from earshot.sample_grid import BATCH_SAMPLES, SAMPLE_RATE

# Timestamps jitter by less than this.
_GAP_TOLERANCE_S = 0.1
_MP4_DURATION_TOLERANCE_S = 1.0
# Gaps are filled with silence, up to this total.
MAX_GAP_S = 24 * 3600.0
# A later first timestamp is the offset of an excerpt, not a late start.
_MAX_LATE_START_S = 60.0
# Formats that are a plain sequence of frames, with no timestamps.
_FRAME_FORMATS = ("mp3", "aac")
# Formats whose recordings may start inside a frame.
_BROADCAST_FORMATS = ("mpegts", "mpeg", "ac3", "eac3", "loas")
_EXACT_DURATION_FORMATS = ("flac", "aiff", "au", "wv", "tta", "ape")
_CHUNKED_FORMATS = ("aiff", "w64", "caf")
# Formats whose last packet may be short in an intact file.
_UNSIZED_FORMATS = ("wav", "mp3", "au", "ircam", "nistsphere", "pvf", "avr", "ac3", "eac3", "loas")
# A smaller packet is a codec header or padding that some phones store as audio.
_MIN_AUDIO_PACKET_BYTES = 8
# A capture of an MP3 or AAC stream may start with this much of an incomplete frame.
_MAX_PARTIAL_FRAME_BYTES = 4096
_MAX_DEMUX_ERRORS = 100
_TRUNCATION_LOG = re.compile(r"ended prematurely|partial file")
_DAMAGE_LOG = re.compile(
    r"CRC mismatch|CRC error|EBML number|exceeds containing|exceeds max length|Invalid track number"
    r"|Packet mismatch|invalid residual|decode_frame\(\) failed"
)
_UNRECOGNISED = "is damaged, or is not a sound file such as WAV, FLAC, MP3, M4A or Ogg"


class Decoder:
    """Opening raises EarshotError for an unusable input; `check_complete` raises later damage."""

    def __init__(
        self, reader: ByteReader, name: str, channel: int | None, is_live: bool = False
    ) -> None:
        self._decoded_s = 0.0  # without gaps
        self._damage: str | None = None  # the first fault, as a predicate of `name`
        self._name, self._channel, self._is_live = name, channel, is_live
        self._position_s = self._gap_total_s = 0.0
        self._segments = split_segments(reader)
        try:
            self._current = self._open_first_segment()
        except EarshotError as error:
            self._segments.close()
            raise EarshotError(f"{name} {error}") from None
        self.stated_duration_s = self._current.stated_duration_s

    def read_chunks(self) -> Iterator[Chunk]:
        """Yield float32 chunks of the selected channels, with silence for gaps."""
        yield from self._read_segment()
        for segment in self._segments:
            try:
                self._current = _SegmentDecoder(segment, self._is_live)
            except EarshotError:
                if segment.has_signature:
                    self._record_damage("is damaged", self._position_s)
            else:
                yield from self._read_segment()

    def check_complete(self) -> None:
        """Raise an EarshotError if the input was damaged or empty. Call it after `read_chunks`."""
        if self._damage:
            raise EarshotError(
                f"{self._name} {self._damage}; only {self._decoded_s:.1f} s could be read"
            )
        if self._decoded_s * SAMPLE_RATE < 1:
            raise EarshotError(f"{self._name} holds no sound")

    def close(self) -> None:
        self._current.close()
        self._segments.close()

    def _open_first_segment(self) -> "_SegmentDecoder":
        for segment in self._segments:
            segment.name = segment.name or _get_suffix(self._name)
            try:
                return _SegmentDecoder(segment, self._is_live)
            except EarshotError:
                if segment.has_signature:  # otherwise it is padding after a tag
                    raise
        raise EarshotError(_UNRECOGNISED)

    def _read_segment(self) -> Iterator[Chunk]:
        start_s = self._position_s
        with closing(self._current) as segment:
            for item in segment.read_items():
                if isinstance(item, Chunk):
                    yield self._convert_chunk(item)
                else:
                    yield from self._fill_gap(item)
        if segment.damage_s is not None:
            self._record_damage("is damaged", start_s + segment.damage_s)
        elif segment.is_truncated:
            self._record_damage("is truncated", self._position_s)

    def _convert_chunk(self, chunk: Chunk) -> Chunk:
        frames = select_channel(chunk.frames, self._channel, self._name)
        if not is_in_range(frames):
            is_valid = np.abs(frames) <= MAX_MAGNITUDE
            offset_s = int(is_valid.all(axis=1).argmin()) / chunk.rate
            self._record_damage("holds NaN or infinite samples", self._position_s + offset_s)
            frames = np.where(is_valid, frames, 0)
        self._position_s += len(frames) / chunk.rate
        self._decoded_s += len(frames) / chunk.rate
        return Chunk(scale_to_float(frames), chunk.rate)

    def _fill_gap(self, duration_s: float) -> Iterator[Chunk]:
        if self._gap_total_s + duration_s > MAX_GAP_S:
            self._record_damage(f"has over {MAX_GAP_S / 3600:.0f} h of gaps", self._position_s)
            return
        self._gap_total_s += duration_s
        self._position_s += duration_s
        for remaining in range(round(duration_s * SAMPLE_RATE), 0, -BATCH_SAMPLES):
            yield Chunk(np.zeros((min(remaining, BATCH_SAMPLES), 1), np.float32), SAMPLE_RATE)

    def _record_damage(self, predicate: str, position_s: float) -> None:
        self._damage = self._damage or f"{predicate} at {format_duration(position_s)}"


class _SegmentDecoder:
    def __init__(self, segment: Segment, is_live: bool) -> None:
        self.damage_s: float | None = None
        self.is_truncated = False
        self._segment, self._is_live = segment, is_live
        self._position_s = 0.0
        self._error_s: float | None = None  # of an error that no valid frame has followed yet
        self._has_logged_damage = False
        self._packet_count = self._decoded_bytes = self._lost_bytes = 0
        self._last_packet: av.Packet[av.AudioStream] | None = None
        options = {}
        if segment.format_name == "wav":  # `split_segments` has found the real length
            options = {"ignore_length": "1", "analyzeduration": "1", "max_probe_packets": "0"}
            options["max_size"] = "1024" if is_live else "16384"
        if segment.format_name == "aac":  # the parser would hide skipped bytes from `packet.pos`
            options["fflags"] = "-genpts+noparse+nofillin"
        try:
            with av.logging.Capture() as self._logs:
                self._container = open_container(segment, segment.format_name, options)
        except av.FFmpegError:
            self._raise_read_exception()
            raise EarshotError(_UNRECOGNISED) from None
        try:
            self._raise_read_exception()
            self._stream = select_audio_stream(self._container)
            check_format(self._stream.cctx.sample_rate or SAMPLE_RATE, self._stream.cctx.channels)
        except BaseException:
            self.close()
            raise
        self._format = self._container.format.name.partition(",")[0]
        if self._format == "flac":
            self._stream.cctx.options = {"err_detect": "crccheck"}
        self._scan_logs()

    @property
    def stated_duration_s(self) -> float | None:
        if self._stream.duration:
            return float(self._stream.duration * self._stream.time_base)
        return self._container.duration / av.time_base if self._container.duration else None

    def read_items(self) -> Iterator[Chunk | float]:
        """Yield chunks in the decoder's sample type, and the duration of each gap."""
        items = self._batch_frames()
        while True:
            # A capture belongs to a thread, so it must not stay open across a yield.
            with av.logging.Capture() as self._logs:
                item = next(items, None)
                self._scan_logs()
            self._raise_read_exception()
            if item is None:
                break
            yield item
        self._check_end()

    def close(self) -> None:
        self._container.close()

    def _batch_frames(self) -> Iterator[Chunk | float]:
        arrays: list[np.ndarray] = []
        batch_format, rate, length, max_length = None, 0, 0, 0
        for gap_s, frame in self._time_frames():
            array = convert_frame(frame)
            frame_format = frame.sample_rate, array.shape[1], array.dtype
            if arrays and (gap_s or frame_format != batch_format):
                yield from _join_arrays(arrays, rate)
                arrays, length = [], 0
            if gap_s:
                yield gap_s
            if frame_format != batch_format:
                batch_format, rate = frame_format, frame.sample_rate
                max_length = 0 if self._is_live else get_chunk_length(rate, array.shape[1])
            arrays.append(array)
            length += len(array)
            if length + len(array) > max_length:
                yield from _join_arrays(arrays, rate)
                arrays, length = [], 0
        if arrays:
            yield from _join_arrays(arrays, rate)

    def _time_frames(self) -> Iterator[tuple[float, av.AudioFrame]]:
        """Yield each frame with the duration of the gap before it."""
        time_base = float(self._stream.time_base)
        has_timestamps = self._format not in ("wav", "au", *_CHUNKED_FORMATS, *_FRAME_FORMATS)
        origin_s = None
        for frame in self._decode_frames():
            gap_s = 0.0
            if self._lost_bytes:
                gap_s = self._estimate_lost_duration()
            elif has_timestamps and (pts := frame.pts) is not None:
                if origin_s is None:
                    origin_s = self._find_origin(pts * time_base)
                gap_s = pts * time_base - origin_s - self._position_s
                if gap_s < -1 or gap_s > MAX_GAP_S:  # the clock was reset
                    origin_s += gap_s
                if gap_s < (_GAP_TOLERANCE_S if self._error_s is None else 0):
                    gap_s = 0.0
                elif self._format == "flac" or self._is_damage_reported():
                    self._mark_damage(self._position_s)
            if self._error_s is not None:
                self._mark_damage(self._error_s)
            self._position_s += frame.samples / frame.sample_rate
            self._position_s += gap_s if gap_s <= MAX_GAP_S else 0
            yield gap_s, frame

    def _decode_frames(self) -> Iterator[av.AudioFrame]:
        codec = self._stream.cctx
        is_mp3, is_framed = self._format == "mp3", self._format in _FRAME_FORMATS
        for packet in chain(self._demux_packets(), [None]):
            try:
                # FFmpeg's MP3 parser prepends skipped bytes to the next frame.
                if is_mp3 and packet is not None and memoryview(packet)[0] != 0xFF:
                    if bytes(packet).startswith((b"TAG", b"ID3")):
                        continue
                    raise EarshotError("has no frame header")
                frames = codec.decode(packet)
                for frame in frames:
                    check_format(frame.sample_rate, 1)
            except (av.FFmpegError, EarshotError):
                if packet is not None and packet.size >= _MIN_AUDIO_PACKET_BYTES:
                    if is_framed:
                        self._lost_bytes += packet.size
                    elif self._position_s or self._format not in _BROADCAST_FORMATS:
                        self._note_error()
                continue
            yield from frames
            self._decoded_bytes += packet.size if packet is not None else 0

    def _demux_packets(self) -> Generator[av.Packet[av.AudioStream]]:
        has_sized_packets = self._format not in _UNSIZED_FORMATS
        # Concatenation breaks a transport stream's continuity counter, with no loss.
        has_sized_packets &= self._format != "mpegts"
        is_framed, next_position = self._format in _FRAME_FORMATS, 0
        for _ in range(_MAX_DEMUX_ERRORS):
            try:
                for packet in self._container.demux(self._stream):
                    if not packet.size:  # it would flush the decoder
                        continue
                    if is_framed and packet.pos is not None:
                        self._lost_bytes += max(packet.pos - next_position, 0)
                        next_position = packet.pos + packet.size
                    self._packet_count += 1
                    self._last_packet = packet
                    yield packet
                    if has_sized_packets and packet.is_corrupt:
                        self._note_error()
                return
            except av.FFmpegError:
                self._note_error()

    def _estimate_lost_duration(self) -> float:
        """Return the duration of the skipped bytes at the mean bit rate so far."""
        lost_bytes, self._lost_bytes = self._lost_bytes, 0
        if not self._position_s and lost_bytes <= _MAX_PARTIAL_FRAME_BYTES:
            return 0.0
        self._mark_damage(self._position_s)
        if self._decoded_bytes:
            duration_s = lost_bytes * self._position_s / self._decoded_bytes
        else:
            duration_s = lost_bytes * 8 / (self._stream.cctx.bit_rate or 128_000)
        self._decoded_bytes += lost_bytes
        return duration_s

    def _find_origin(self, first_timestamp_s: float) -> float:
        """Return the timestamp that is time 0."""
        start_time = self._container.start_time
        start_s = first_timestamp_s if start_time is None else start_time / av.time_base
        starts_at_zero = self._format in ("mov", "matroska", "flac") or (
            self._format == "ogg" and self._is_damage_reported()
        )
        return 0.0 if starts_at_zero and 0 < start_s <= _MAX_LATE_START_S else start_s

    def _check_end(self) -> None:
        stated_s = self.stated_duration_s if self._format in _EXACT_DURATION_FORMATS else None
        # sox states about 2 GiB when it cannot seek back to the header.
        if stated_s and 0x7E000000 < stated_s * (self._stream.cctx.bit_rate or 0) / 8 < 0x80000100:
            stated_s = None
        is_short = stated_s is not None and self._position_s < stated_s - 0.001
        if self._format == "mov":  # a damaged index lists too few packets
            is_short = self._position_s < (self.stated_duration_s or 0) - _MP4_DURATION_TOLERANCE_S
        # Encoders disagree on whether the count includes the Xing frame.
        is_short |= self._packet_count < self._segment.stated_frame_count - 1
        # An error in the last packet is a cut, unless a tag follows the stated duration.
        ends_in_error = self._error_s is not None and not stated_s
        ends_in_error |= self._format == "aac" and self._lost_bytes > 0
        if self._format in _FRAME_FORMATS:  # a power cut can replace the last frames with zeros
            is_short |= self._segment.trailing_zero_count > _MAX_PARTIAL_FRAME_BYTES
        self.is_truncated |= self._segment.is_truncated or is_short or ends_in_error
        is_flac_end = self._format == "flac" and (self.is_truncated or stated_s)
        if (self._is_damage_reported() and not is_flac_end) or self._has_unread_audio():
            self._mark_damage(self._position_s)

    def _has_unread_audio(self) -> bool:
        """Return whether the audio chunk is followed by bytes that are not a metadata chunk."""
        segment, packet = self._segment, self._last_packet
        if self._format not in _CHUNKED_FORMATS or not isinstance(segment, SeekableSegment):
            return False
        if packet is None or packet.pos is None:
            return False
        tail = segment.read_at(packet.pos + packet.size, _MAX_PARTIAL_FRAME_BYTES)
        is_metadata = re.match(rb"\x00{0,7}(?!FORM|riff|caff)[\w ()]{4}", tail)
        return len(tail) == _MAX_PARTIAL_FRAME_BYTES and not is_metadata

    def _is_damage_reported(self) -> bool:
        self._scan_logs()
        return self._has_logged_damage or self._segment.is_damaged

    def _scan_logs(self) -> None:
        for _, _, message in self._logs:
            self.is_truncated |= bool(_TRUNCATION_LOG.search(message))
            self._has_logged_damage |= bool(_DAMAGE_LOG.search(message))
        self._logs.clear()

    def _note_error(self) -> None:
        if self._error_s is None:
            self._error_s = self._position_s

    def _mark_damage(self, position_s: float) -> None:
        self._error_s = None
        if self.damage_s is None:
            self.damage_s = position_s

    def _raise_read_exception(self) -> None:
        if self._segment.exception:
            raise self._segment.exception


def _join_arrays(arrays: list[np.ndarray], rate: int) -> Iterator[Chunk]:
    frames = np.concatenate(arrays)
    length = get_chunk_length(rate, frames.shape[1])
    for start in range(0, len(frames), length):
        yield Chunk(frames[start : start + length], rate)


def _get_suffix(name: str) -> str:
    match = re.search(r"\.[A-Za-z0-9]{1,5}\Z", name)
    return match[0] if match else ""
