"""Renders a clip for the hub: a PNG spectrogram, and an SVG page that plays it."""

import base64
import io
import struct
import wave
import zlib

import numpy as np

from earshot.sample_grid import SAMPLE_RATE
from earshot.store.evidence import Clip

# Bounds the message, which later alerts queue behind, to about 0.8 MB.
MAX_DURATION_S = 15
MAX_LEAD_S = 5
WIDTH, HEIGHT = 512, 256
DYNAMIC_RANGE_DB = 70.0
_PLAYBACK_PEAK = 0.9
_PALETTE_STOPS = [(0, 0, 0), (70, 15, 110), (190, 55, 85), (250, 140, 10), (255, 255, 190)]
_PLAYER_TEMPLATE = """\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {total_height}">
<image width="{width}" height="{height}" href="data:image/png;base64,{png}"/>
<foreignObject y="{height}" width="{width}" height="64">
<audio xmlns="http://www.w3.org/1999/xhtml" controls="" style="width:100%"
 src="data:audio/wav;base64,{wav}"/>
</foreignObject>
</svg>"""


def get_excerpt(clip: Clip) -> np.ndarray:
    """Return at most MAX_DURATION_S around the alert."""
    start_index = max(round((clip.alert_at_s - MAX_LEAD_S) * SAMPLE_RATE), 0)
    return clip.samples[start_index : start_index + MAX_DURATION_S * SAMPLE_RATE]


def render_spectrogram(samples: np.ndarray) -> bytes:
    """Time runs to the right, and frequency up to 8 kHz at the top."""
    frame_length = 2 * HEIGHT
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, HEIGHT), frame_length)
    frames = frames[np.linspace(0, len(frames) - 1, WIDTH).astype(int)]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(frame_length)))[:, :0:-1].T
    levels_db = 20 * np.log10(np.maximum(magnitudes / max(magnitudes.max(), 1e-9), 1e-9))
    pixels = (255 * np.clip(1 + levels_db / DYNAMIC_RANGE_DB, 0, 1)).astype(np.uint8)
    positions = np.linspace(0, 255, len(_PALETTE_STOPS))
    palette = [np.interp(range(256), positions, stops) for stops in np.transpose(_PALETTE_STOPS)]
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, 3, 0, 0, 0),  # 8-bit indexed colour
        b"PLTE": np.transpose(palette).astype(np.uint8).tobytes(),
        b"IDAT": zlib.compress(np.pad(pixels, ((0, 0), (1, 0))).tobytes()),  # filter 0 on each row
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )


def render_player(samples: np.ndarray, spectrogram: bytes) -> bytes:
    """The audio is normalized, since some microphones are too quiet for a phone's speaker."""
    gain = _PLAYBACK_PEAK * 32767 / max(float(np.abs(samples).max(initial=0)), 1e-6)
    with wave.open(wav := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        writer.writeframes((samples * gain).astype(np.int16).tobytes())
    return _PLAYER_TEMPLATE.format(
        width=WIDTH,
        height=HEIGHT,
        total_height=HEIGHT + 64,
        png=base64.b64encode(spectrogram).decode(),
        wav=base64.b64encode(wav.getvalue()).decode(),
    ).encode()
