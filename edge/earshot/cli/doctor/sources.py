"""Checks that each microphone or stream opens, and delivers usable audio at the right rate."""

import math
import shutil
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from earshot.audio.devices import NoMicrophoneError, NoPyAudioError
from earshot.audio.factory import open_source
from earshot.audio.health import SILENCE_TIMEOUT_S, is_dead_signal
from earshot.audio.microphone import DEFAULT_DEVICE_FILE
from earshot.audio.source import STALL_TIMEOUT_S, AudioSource
from earshot.audio.threaded_source import ThreadedSource
from earshot.cli.doctor.finding import Finding
from earshot.config.schema import Config, Source
from earshot.errors import EarshotError
from earshot.sample_grid import STEPS_PER_SECOND

# Long enough for every check in audio.health to reach its result.
OBSERVATION_S = SILENCE_TIMEOUT_S + 3
_CHECK = "microphone"
_MIN_FILE_BLOCKS = 3 * STEPS_PER_SECOND
_MAX_BLOCKS = 30 * STEPS_PER_SECOND
# Resampling spreads a file's ±1 LSB of 16 bits over less than this.
_RESAMPLED_DEAD_SPAN = 2.0**-13
# Below one step of a 16-bit converter, and below the self-noise of a quiet I2S microphone.
_MIN_LEVEL_DBFS = -100.0
_CLIPPING_LEVEL = 0.98
_MAX_CLIPPED_FRACTION = 0.001
_MIXER = "in alsamixer (F6 picks the card, F4 shows capture), then run `sudo alsactl store`"
_OPEN_REMEDY = (
    "if the service is running it holds the microphone, so first `sudo systemctl stop earshot`; "
    "otherwise check the cable, and set audio.device to one that `earshot devices` lists"
)
_SIGNAL_REMEDY = (
    f"check its cable, mute switch, format and audio.channel, or unmute it {_MIXER}; "
    "if it has a noise gate, make a sound while this runs"
)
_STREAM_REMEDY = "check its url and login, the network, and that the camera's audio is on"


def check_sources(config: Config, recording: str | None = None) -> Iterator[Finding]:
    """Observe all sources at once. `recording` is a file or "-" to read instead."""
    if not recording:
        print(f"listening for up to {OBSERVATION_S:.0f} s: make a sound", file=sys.stderr)
    sources, cancelled = config.get_sources(), threading.Event()

    def check_source(source: Source) -> Iterator[Finding]:
        key = config.get_source_key(source)
        findings = _check_source(source, recording, config.get_source_directory(key), cancelled)
        return (replace(finding, source=key or None) for finding in findings)

    with ThreadPoolExecutor(len(sources)) as executor:
        try:
            for findings in executor.map(check_source, sources):
                yield from findings
        finally:
            cancelled.set()


def check_level(name: str, samples: np.ndarray) -> Finding:
    # About the mean, since a DC offset is not sound.
    level_dbfs = 20 * math.log10(max(float(samples.std(dtype=np.float64)), 1e-10))
    clipped_fraction = float(np.mean(np.abs(samples) >= _CLIPPING_LEVEL))
    detail = f"{name}: level {level_dbfs:.0f} dBFS, {clipped_fraction:.1%} of samples clipped"
    if clipped_fraction > _MAX_CLIPPED_FRACTION:
        return Finding(_CHECK, detail, f"it is too loud: lower the gain {_MIXER}")
    if level_dbfs < _MIN_LEVEL_DBFS:
        return Finding(_CHECK, detail, f"it is too faint: raise the gain {_MIXER}")
    return Finding(_CHECK, detail)


def _check_source(
    source: Source, recording: str | None, directory: Path, cancelled: threading.Event
) -> list[Finding]:
    try:
        # The source records the default microphone, so it gets a copy of the service's record.
        with tempfile.TemporaryDirectory() as scratch:
            with suppress(OSError):
                shutil.copy(directory / DEFAULT_DEVICE_FILE, scratch)
            with open_source(
                recording or source.url,
                username=source.username,
                password=source.password,
                device=source.device,
                channel=source.channel,
                state_directory=Path(scratch),
            ) as audio:
                audio.wait_until_open()
                blocks, messages = _observe(audio, cancelled)
    except NoPyAudioError as error:
        return [Finding(_CHECK, str(error), "on a Pi: sudo apt install python3-pyaudio")]
    except (EarshotError, OSError) as error:
        is_missing = isinstance(error, NoMicrophoneError)
        remedy = _OPEN_REMEDY if is_missing else "correct --input, or the source in the config"
        return [Finding(_CHECK, str(error), _STREAM_REMEDY if source.url else remedy)]
    if messages:
        remedy = _STREAM_REMEDY if source.url else _SIGNAL_REMEDY
        return [Finding(_CHECK, message, remedy) for message in messages]
    # The start has the click of switching on, and the resampler's rise to a DC offset.
    start_index = min(len(blocks) // 6, STEPS_PER_SECOND // 2)
    return [check_level(audio.name, np.concatenate(blocks[start_index:]))]


def _observe(audio: AudioSource, cancelled: threading.Event) -> tuple[list[np.ndarray], list[str]]:
    """Read until the first fault or OBSERVATION_S. Return the last blocks and the faults."""
    blocks: deque[np.ndarray] = deque(maxlen=_MAX_BLOCKS)
    messages: list[str] = []
    is_file, signal_count = not isinstance(audio, ThreadedSource), 0
    end_time = time.monotonic() + OBSERVATION_S
    try:
        while not messages and time.monotonic() < end_time and not cancelled.is_set():
            if (block := audio.read(STALL_TIMEOUT_S)) is not None:
                blocks.append(block)
                signal_count += not is_dead_signal(block, _RESAMPLED_DEAD_SPAN)
            messages = audio.error_messages
            if is_file and signal_count > 1 and len(blocks) >= _MIN_FILE_BLOCKS:
                break
    except EOFError:
        messages = [f"{audio.name} is live, and has ended"] if audio.is_live else []
    # One block may be a click, or the resampler's rise to a DC offset.
    has_signal = audio.has_signal if isinstance(audio, ThreadedSource) else signal_count > 1
    if not (messages or has_signal):
        messages = [f"{audio.name} gives {'only digital silence' if blocks else 'no audio'}"]
    return list(blocks), messages
