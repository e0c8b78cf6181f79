"""Splits an input into segments: the files that were concatenated to make it, usually one.

FFmpeg stops at a stale length or at the end of the first file, and skips missing Ogg pages,
without an error. This module finds those boundaries; it decodes nothing.
"""

import os
import re
import struct
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import IO

_READ_BYTES = 2**16
# The most bytes that a signature spans.
_SIGNATURE_BYTES = 48

_WAV = re.compile(rb"R(?:IFF|F64)....WAVE", re.S)
_FLAC = re.compile(rb"fLaC[\x00\x80]\x00\x00\x22")
_OGG = re.compile(rb"OggS\x00\x02\x00{8}")
_OGG_PAGE = re.compile(rb"OggS\x00")
_MATROSKA = re.compile(rb"\x1a\x45\xdf\xa3.{1,32}?(?:matroska|webm)", re.S)
_MP4 = re.compile(rb"\x00\x00\x00.ftyp[ -~]{4}", re.S)
_XING = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb].{4}\x00{7,30}(?:Xing|Info)\x00\x00\x00", re.S)
_MPEG_SYNC = re.compile(rb"\xff[\xe2-\xfd]")
_ADTS_SYNC = re.compile(rb"\xff[\xf0\xf1\xf8\xf9]")
_ID3 = re.compile(rb"ID3[\x02-\x04]\x00[\x00\x10\x20\x40\x80\xc0][\x00-\x7f]{4}")
_APE = re.compile(rb"APETAGEX")
_FILE_SIGNATURES = (_WAV, _FLAC, _OGG, _MATROSKA, _MP4, _XING)
_OTHER_SIGNATURES = re.compile(rb"RIFX|riff\x2e\x91|FORM....AIF|\.snd\x00|caff\x00|#!AMR", re.S)

_TS_PACKET_BYTES = 188
_OGG_HEADER = struct.Struct("<5xBqII4xB")
_OGG_FIRST_PAGE, _OGG_LAST_PAGE = 2, 4
# What sox, arecord, GStreamer and ffmpeg write in a header that they cannot seek back to.
_PLACEHOLDER_SIZES = (range(0x7F000000, 0x80000100), range(0xFFFFF000, 0x100000000))
# Some writers count the header in the size of the data.
_WAV_SIZE_TOLERANCE = 46


class ByteReader:
    """Sequential reads with look-ahead, from a file or a pipe."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._buffer = bytearray()
        self._is_at_end = False

    def peek(self, size: int) -> bytes:
        """Return the next `size` bytes, or fewer at the end of the input."""
        while len(self._buffer) < size and not self._is_at_end:
            data = self.file.read(_READ_BYTES)
            self._buffer += data
            self._is_at_end = not data
        return bytes(self._buffer[:size])

    def read(self, size: int) -> bytes:
        data = self.peek(size)
        del self._buffer[:size]
        return data

    def read_chunks(self, size: int) -> Generator[bytes, None, int]:
        """Yield `size` bytes as they arrive, and return how many of them were missing."""
        while size and self.peek(1):
            chunk = self.read(min(size, len(self._buffer)))
            size -= len(chunk)
            yield chunk
        return size

    def read_until(self, *signatures: re.Pattern[bytes]) -> Iterator[bytes]:
        """Yield the bytes before the first match of any of `signatures`."""
        while self.peek(_SIGNATURE_BYTES + 1):
            matches = (signature.search(self._buffer) for signature in signatures)
            if starts := [match.start() for match in matches if match]:
                yield self.read(min(starts))
                return
            yield self.read(len(self._buffer) - (0 if self._is_at_end else _SIGNATURE_BYTES))

    def get_position(self) -> int:
        return self.file.tell() - len(self._buffer)

    def seek(self, position: int) -> None:
        self.file.seek(position)
        self._buffer.clear()
        self._is_at_end = False


class Segment:
    """One file's bytes, as the file object that FFmpeg reads."""

    format_name: str | None = None  # None lets FFmpeg probe
    name = ""  # FFmpeg takes its suffix as a hint
    is_truncated = False
    is_damaged = False
    # False if nothing but a preceding tag suggests that it holds audio.
    has_signature = True
    stated_frame_count = 0  # from an MP3's Xing header, which FFmpeg ignores without a file size
    trailing_zero_count = 0  # of the bytes read so far; counted only by a SequentialSegment
    # PyAV discards an exception that `read` raises, so the decoder raises it afterwards.
    exception: BaseException | None = None

    def __init__(self) -> None:
        # A generator resumes inside its `try`. A method would let a pending signal raise
        # KeyboardInterrupt on entry, outside of any handler.
        server = self._serve_reads()
        next(server)
        self.read = server.send

    def _serve_reads(self) -> Generator[bytes, int]:
        data = b""
        while True:
            try:
                while True:
                    size = yield data
                    data = b"" if self.exception else self._read(size)
            except GeneratorExit:
                raise
            except BaseException as error:
                self.exception, data = error, b""

    def _read(self, size: int) -> bytes:
        raise NotImplementedError


class SequentialSegment(Segment):
    """A segment that is read once, so that a pipe and a file give the same result."""

    def __init__(self, reader: ByteReader, format_name: str | None, split: "_Splitter") -> None:
        super().__init__()
        self.format_name = format_name
        self.chunks = filter(None, split(reader, self))
        self._pending = b""

    def _read(self, size: int) -> bytes:
        data = self._pending or next(self.chunks, b"")
        data, self._pending = data[:size], data[size:]
        if content_length := len(data.rstrip(b"\0")):
            self.trailing_zero_count = 0
        self.trailing_zero_count += len(data) - content_length
        return data


class SeekableSegment(Segment):
    """The bytes of `file` from `start` to `stop`."""

    def __init__(self, file: IO[bytes], start: int, stop: int) -> None:
        super().__init__()
        self._file, self._start = file, start
        self.size = stop - start
        self._position = 0

    def _read(self, size: int) -> bytes:
        if not 0 <= self._position < self.size:
            return b""
        self._file.seek(self._start + self._position)
        data = self._file.read(min(size, self.size - self._position))
        self._position += len(data)
        return data

    def read_at(self, position: int, size: int) -> bytes:
        self.seek(position)
        return self._read(size)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position


type _Splitter = Callable[[ByteReader, Segment], Iterator[bytes]]


def has_header(reader: ByteReader) -> bool:
    """Return whether the input starts with a signature that raw PCM would not have by chance."""
    head = reader.peek(_SIGNATURE_BYTES)
    return any(each.match(head) for each in (*_FILE_SIGNATURES, _ID3, _OTHER_SIGNATURES))


def split_segments(reader: ByteReader) -> Generator[Segment]:
    """Yield each segment. It is valid until the next is requested."""
    with ExitStack() as stack:
        is_first = True
        while True:
            has_tag = _skip_tags(reader)
            head = reader.peek(_SIGNATURE_BYTES)
            if not head:
                return
            if sequential := _create_sequential_segment(reader, head, has_tag):
                yield sequential
                _discard(sequential.chunks)
            elif is_first or _MP4.match(head) or _OTHER_SIGNATURES.match(head):
                is_mp4 = head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free")
                if not _is_seekable(reader.file):
                    if not (is_mp4 or head.startswith(b"caff")):
                        yield SequentialSegment(reader, None, _split_nothing)
                        return
                    # FFmpeg must seek in these two: their index may follow the audio.
                    reader = _spool(reader, stack.enter_context(tempfile.TemporaryFile()))
                yield from _split_seekable(reader, is_mp4)
            else:  # metadata after the audio
                _discard(reader.read_until(*_FILE_SIGNATURES, _ID3))
            is_first = False


def _create_sequential_segment(
    reader: ByteReader, head: bytes, has_tag: bool
) -> SequentialSegment | None:
    for signature, format_name, split in (
        (_WAV, "wav", _split_wav),
        (_FLAC, "flac", _split_flac),
        (_OGG_PAGE, "ogg", _split_ogg),
        (_MATROSKA, "matroska", _split_matroska),
        (_XING, "mp3", _split_mpeg),
        (_ADTS_SYNC, "aac", _split_mpeg),
    ):
        if signature.match(head):
            return SequentialSegment(reader, format_name, split)
    if head.startswith(b"G") and reader.peek(4 * _TS_PACKET_BYTES)[::_TS_PACKET_BYTES] == b"GGGG":
        return SequentialSegment(reader, "mpegts", _split_transport_stream)
    has_other_signature = _MP4.match(head) or _OTHER_SIGNATURES.match(head)
    if _MPEG_SYNC.match(head) or (has_tag and not has_other_signature):
        segment = SequentialSegment(reader, None, _split_mpeg)
        segment.name, segment.has_signature = ".mp3", bool(_MPEG_SYNC.match(head))
        return segment
    return None


def _skip_tags(reader: ByteReader) -> bool:
    """Skip ID3 and APE tags, and return whether the last was one that precedes audio."""
    is_leading = False
    while True:
        head = reader.peek(32)
        if _ID3.match(head):
            size = sum(byte << 7 * index for index, byte in enumerate(reversed(head[6:10])))
            size += 20 if head[5] & 0x10 else 10
        elif _APE.match(head) and len(head) == 32:
            is_header = head[23] & 0x20
            size = 32 + (int.from_bytes(head[12:16], "little") if is_header else 0)
        elif head.startswith(b"TAG"):
            size = 128
        else:
            return is_leading
        is_leading = head.startswith(b"ID3")
        _discard(reader.read_chunks(size))


def _split_wav(reader: ByteReader, segment: Segment) -> Iterator[bytes]:
    """Yield the header and all samples, even beyond the stated size, and no trailing metadata."""
    header = reader.read(12)
    yield header
    riff_remaining, rf64_size = int.from_bytes(header[4:8], "little") - 4, None
    while len(header := reader.read(8)) == 8:
        size = int.from_bytes(header[4:], "little")
        riff_remaining -= 8 + size
        yield header
        if header.startswith(b"data"):
            break
        if header.startswith(b"ds64"):
            rf64_size = int.from_bytes(reader.peek(16)[8:], "little")
        yield from reader.read_chunks(size + size % 2)
    else:
        return
    if rf64_size is not None and rf64_size < 2**62:
        size, riff_remaining = rf64_size, 0
    elif any(size in sizes for sizes in _PLACEHOLDER_SIZES):
        yield from reader.read_until(_WAV)
        return
    segment.is_truncated = (yield from reader.read_chunks(size)) > _WAV_SIZE_TOLERANCE
    tail = reader.peek(_SIGNATURE_BYTES)
    # Some writers omit the padding byte after an odd size.
    if len(tail) > 8 and not any(
        _is_wav_trailer(each, riff_remaining) for each in (tail, tail[1:])
    ):
        yield from reader.read_until(_WAV)


def _is_wav_trailer(data: bytes, riff_remaining: int) -> bool:
    if data.startswith((b"LIST", b"id3 ", b"ID3", b"TAG", b"APETAGEX", b"iXML", b"cue ", b"bext")):
        return True
    is_chunk = re.match(rb"[\w ]{4}", data) and int.from_bytes(data[4:8], "little") <= max(
        riff_remaining, 2**12
    )
    return bool(is_chunk) or any(signature.match(data) for signature in _FILE_SIGNATURES)


def _split_flac(reader: ByteReader, segment: Segment) -> Iterator[bytes]:
    yield reader.read(4)
    is_last = False
    while not is_last and len(header := reader.read(4)) == 4:  # metadata may embed any signature
        is_last = bool(header[0] & 0x80)
        yield header
        yield from reader.read_chunks(int.from_bytes(header[1:]))
    yield from reader.read_until(*_FILE_SIGNATURES, _ID3, _APE)


def _split_mpeg(reader: ByteReader, segment: Segment) -> Iterator[bytes]:
    head = reader.peek(_SIGNATURE_BYTES)
    if (xing := _XING.match(head)) and head[xing.end() : xing.end() + 1] > b"\x00":
        has_frame_count = head[xing.end()] & 1
        segment.stated_frame_count = has_frame_count * int.from_bytes(head[xing.end() + 1 :][:4])
    yield reader.read(1)
    yield from reader.read_until(*_FILE_SIGNATURES, _ID3, _APE)


def _split_matroska(reader: ByteReader, segment: Segment) -> Iterator[bytes]:
    yield reader.read(1)
    yield from reader.read_until(_MATROSKA)


def _split_transport_stream(reader: ByteReader, segment: Segment) -> Iterator[bytes]:
    while data := reader.read(256 * _TS_PACKET_BYTES):
        segment.is_damaged |= bool(data[::_TS_PACKET_BYTES].strip(b"G"))  # the sync bytes
        segment.is_truncated = bool(len(data) % _TS_PACKET_BYTES)
        yield data


def _split_nothing(reader: ByteReader, segment: Segment) -> Iterator[bytes]:
    yield from reader.read_chunks(2**63)


def _split_ogg(reader: ByteReader, segment: Segment) -> Iterator[bytes]:
    """Yield the pages of one link of a chain, checking their sequence numbers.

    A complete last page without the end-of-stream flag is accepted: voice messages end so.
    """
    next_sequences: dict[int, int] = {}
    has_data = has_audio = has_ended = False
    while head := reader.peek(_OGG_HEADER.size):
        if not _OGG_PAGE.match(head) or len(head) < _OGG_HEADER.size:
            segment.is_truncated = not has_ended
            if any(each.match(reader.peek(_SIGNATURE_BYTES)) for each in (*_FILE_SIGNATURES, _ID3)):
                return
            reader.read(1)
            _discard(reader.read_until(_OGG_PAGE, *_FILE_SIGNATURES, _ID3))
            continue
        flags, granule, serial, sequence, lacing_count = _OGG_HEADER.unpack(head)
        if flags & _OGG_FIRST_PAGE and has_data:
            return
        if not flags & _OGG_FIRST_PAGE:
            has_data = True
            # A capture of a broadcast jumps from the header pages to the current page.
            is_joining = serial in next_sequences and not (has_audio or segment.is_truncated)
            if sequence != next_sequences.get(serial) and not is_joining:
                segment.is_damaged = True
            has_audio |= granule > 0
        next_sequences[serial], has_ended = sequence + 1, bool(flags & _OGG_LAST_PAGE)
        size = len(head) + lacing_count
        size += sum(reader.peek(size)[len(head) :])
        page = reader.read(size)
        segment.is_truncated = len(page) < size
        yield page


def _split_seekable(reader: ByteReader, is_mp4: bool) -> Iterator[Segment]:
    file, start = reader.file, reader.get_position()
    file.seek(0, os.SEEK_END)
    segment = SeekableSegment(file, start, file.tell())
    if is_mp4:
        _check_mp4_boxes(segment)
    yield segment
    reader.seek(start + segment.size)


def _check_mp4_boxes(segment: SeekableSegment) -> None:
    """End `segment` where another file starts, and flag a broken chain of top-level boxes."""
    position, is_fragmented = 0, False
    while position < segment.size:
        header = segment.read_at(position, _SIGNATURE_BYTES)
        size, box_type = int.from_bytes(header[:4]), header[4:8]
        if size == 1:
            size = int.from_bytes(header[8:16])
        is_fragmented |= box_type == b"moof"
        if position and any(each.match(header) for each in _FILE_SIGNATURES):
            segment.size = position
        elif size < 8 or not box_type.isalnum():
            # An unfragmented file has one index, and phones append their own data to it.
            segment.is_damaged = is_fragmented and box_type != b"mdat"
            break
        position += size
        segment.is_truncated = position > segment.size and box_type in (b"mdat", b"moof", b"moov")
    segment.seek(0)


def _is_seekable(file: IO[bytes]) -> bool:
    return hasattr(file, "seekable") and file.seekable()


def _spool(reader: ByteReader, temporary_file: IO[bytes]) -> ByteReader:
    temporary_file.writelines(reader.read_chunks(2**63))
    temporary_file.seek(0)
    return ByteReader(temporary_file)


def _discard(chunks: Iterator[bytes]) -> None:
    for _ in chunks:
        pass
