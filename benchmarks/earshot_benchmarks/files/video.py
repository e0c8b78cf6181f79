"""Writes a long video quickly, by encoding a short one and repeating its packets."""

from fractions import Fraction
from io import BytesIO
from pathlib import Path

import av
import numpy as np

from earshot.sample_grid import SAMPLE_RATE

# A whole number of AAC frames, and of video frames at one a second.
_LOOP_S = 40


def write_video(path: Path, samples: np.ndarray, duration_s: int) -> Path:
    """Write an MKV like a camera's: 16 kHz mono AAC, and a small picture every second."""
    with av.open(_encode_loop(samples), "r") as source, av.open(path, "w") as output:
        streams = [output.add_stream_from_template(stream) for stream in source.streams]
        packets = [
            (packet.stream_index, float(packet.pts * packet.time_base), bytes(packet))
            for packet in source.demux()
            if packet.pts is not None and packet.pts >= 0
        ]
        for offset_s in range(0, duration_s, _LOOP_S):
            for stream_index, time_s, content in packets:
                if time_s < _LOOP_S and offset_s + time_s < duration_s:
                    packet = av.Packet(content)
                    packet.stream, packet.is_keyframe = streams[stream_index], True
                    packet.time_base = Fraction(1, SAMPLE_RATE)
                    packet.pts = packet.dts = round((offset_s + time_s) * SAMPLE_RATE)
                    output.mux(packet)
    return path


def _encode_loop(samples: np.ndarray) -> BytesIO:
    file = BytesIO()
    with av.open(file, "w", format="mov") as container:
        audio = container.add_stream("aac", SAMPLE_RATE, layout="mono")
        video = container.add_stream("mpeg4", 1, width=160, height=120, gop_size=1)
        for second, block in enumerate(np.resize(samples, (_LOOP_S, 1, SAMPLE_RATE))):
            frame = av.AudioFrame.from_ndarray(block, "fltp", "mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, second * SAMPLE_RATE
            picture = av.VideoFrame.from_ndarray(np.full((120, 160, 3), second, np.uint8))
            container.mux([*audio.encode(frame), *video.encode(picture)])
        container.mux([*audio.encode(), *video.encode()])
    file.seek(0)
    return file
