"""Opens containers with PyAV, within fixed limits. Importing it costs about 20 MiB."""

import logging
from collections.abc import Mapping
from functools import cache
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard

from earshot.errors import EarshotError

# Self-contained formats only: hls, concat, sdp and the like open other files and hosts.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,avr,caf,dhav,dss,eac3,epaf,flac,flv,gsm,iff,ircam,loas,matroska,"
    "mov,mp3,mpeg,mpegts,nistsphere,ogg,pvf,tta,voc,w64,wav,wv,wve"
)

# FFmpeg reports some damage only in its log, which `av.logging.Capture` collects for one thread.
if av.logging.get_level() is None:
    av.logging.set_level(av.logging.ERROR)
    logging.getLogger("libav").addHandler(logging.NullHandler())
av.logging.set_skip_repeated(False)


def open_container(
    file: Any,
    format_name: str | None,
    options: Mapping[str, str],
    timeout_s: tuple[float, float] | None = None,
) -> InputContainer:
    """Open a URL or a file object. No protocol is allowed unless `options` lists it."""
    limits = {
        "format_whitelist": format_name or _FORMATS,
        "protocol_whitelist": "none",
        "codec_whitelist": _list_audio_decoders(),  # so that probing decodes no video
        "fflags": "-genpts",
    }
    return av.open(
        file, "r", format_name, container_options={**limits, **options}, timeout=timeout_s
    )


def select_audio_stream(container: InputContainer) -> av.AudioStream:
    """Return the default audio stream, or else the first, and discard all other streams."""
    if not container.streams.audio:
        raise EarshotError("has no audio track")
    streams = [stream for stream in container.streams.audio if stream.cctx]
    if not streams:
        raise EarshotError("has an audio track in an unsupported codec")
    selected = max(streams, key=lambda each: av.stream.Disposition.default in each.disposition)
    for stream in container.streams:
        if stream is not selected:
            stream.discard = Discard.all
    selected.cctx.thread_count = 1
    return selected


def convert_frame(frame: av.AudioFrame) -> np.ndarray:
    """Return the samples as (frames, channels), in the decoder's sample type."""
    samples = frame.to_ndarray()
    return samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)


@cache
def _list_audio_decoders() -> str:
    names = []
    for name in av.codecs_available:
        try:
            if av.Codec(name, "r").type == "audio":
                names.append(name)
        except ValueError:  # an encoder only
            continue
    return ",".join(names)
