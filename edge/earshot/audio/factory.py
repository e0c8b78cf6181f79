"""Selects the source for `--input`, `[audio]` or a `[[source]]`."""

import sys
from pathlib import Path

from earshot.audio.file_source import FileSource
from earshot.audio.microphone import MicrophoneSource
from earshot.audio.pipe_source import PipeSource
from earshot.audio.source import AudioSource
from earshot.audio.urls import is_stream_url
from earshot.errors import UsageError


def open_source(
    location: str | None,
    *,
    device: str | None = None,
    channel: int | None = None,
    username: str | None = None,
    password: str | None = None,
    state_directory: Path | None = None,
) -> AudioSource:
    """`location` is None for a microphone, "-" for standard input, a URL or a path.

    A microphone or stream opens in the background. With no `device`, the default microphone is
    recorded in `state_directory`.
    """
    if location is None:
        return MicrophoneSource(device, channel, state_directory)
    if location == "-":
        if sys.stdin is None:
            raise UsageError("--input - reads standard input, which is closed")
        return PipeSource(sys.stdin.fileno(), channel)
    if is_stream_url(location):
        from earshot.audio.stream_source import StreamSource  # imports PyAV

        return StreamSource(location, channel, username, password)
    if Path(location).is_fifo() or Path(location).is_char_device():
        return PipeSource(location, channel)
    return FileSource(location, channel)
