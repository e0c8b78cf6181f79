"""The capture process: the only code that calls PortAudio. It never imports NumPy.

PortAudio can hang permanently when a device disappears, even in `stop_stream`, and it lists new
devices only after a restart. A process can always be killed and restarted.

Protocol: the parent sends None, and receives a list of devices; or it sends a `CaptureRequest`,
and receives a `StreamInfo`, then int32 frames as bytes and dropped seconds as floats. An
EarshotError may replace any reply.
"""

import os
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from earshot.audio.devices import (
    Device,
    NoMicrophoneError,
    NoPyAudioError,
    identify_default,
    select_device,
)
from earshot.errors import EarshotError

# Short enough to add little delay, and long enough for ALSA's buffer to survive a load peak.
_PERIODS_PER_SECOND = 20
_MESSAGES_PER_SECOND = 10
# ALSA's plug-ins report 32 channels or more, whatever hardware is behind them.
_MAX_HARDWARE_CHANNELS = 16


class CaptureRequest(NamedTuple):
    device: str | None
    pinned: str | None
    previous_default: str | None
    channel: int | None


class StreamInfo(NamedTuple):
    name: str
    pinned: str
    identity: str
    rate: int
    channel_count: int


class _StreamCallback:
    """Sends a message whenever another 100 ms is complete."""

    def __init__(self, connection: Connection, rate: int) -> None:
        self._connection, self._rate = connection, rate
        self._periods: list[bytes] = []
        self._frame_count = self._message_count = 0
        self._last_call_time = time.monotonic()

    def __call__(self, period: bytes, frames: int, _times: object, status: int) -> tuple[None, int]:
        import pyaudio

        now, period_s = time.monotonic(), frames / self._rate
        if status & pyaudio.paInputOverflow:
            self._connection.send(max(now - self._last_call_time - period_s, period_s))
        self._last_call_time = now
        self._periods.append(period)
        self._frame_count += frames
        due_count = self._frame_count * _MESSAGES_PER_SECOND // self._rate
        if due_count > self._message_count:
            self._connection.send(b"".join(self._periods))
            self._periods, self._message_count = [], due_count
        return None, pyaudio.paContinue


def run_capture_process() -> None:
    """Serve the connection whose descriptor is the first argument, until the parent closes it."""
    # Signals to the process group are for the parent, which would report this exit as a fault.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    connection = Connection(int(sys.argv[1]))
    request = connection.recv()
    threading.Thread(target=_exit_with_parent, args=[connection], daemon=True).start()
    try:
        _handle_request(connection, request)
    except EarshotError as error:
        connection.send(error)
    except (OSError, UnicodeError) as error:
        connection.send(NoMicrophoneError(f"the microphone's driver failed ({error})"))
    os._exit(0)  # PortAudio's clean-up may hang


def _handle_request(connection: Connection, request: CaptureRequest | None) -> None:
    try:
        import pyaudio
    except ImportError as error:
        raise NoPyAudioError(
            f"a microphone needs PyAudio ({error}): install Debian's python3-pyaudio, "
            'or install portaudio19-dev and run pip install ".[mic]"'
        ) from None
    portaudio = pyaudio.PyAudio()
    devices = _list_inputs(portaudio)
    if request is None:
        connection.send(devices)
        return
    device, pinned = select_device(
        devices, request.device, request.pinned, request.previous_default
    )
    channel_count = device.channels or max(request.channel or 0, 2)
    stream, rate = _open_stream(portaudio, connection, device, channel_count)
    identity = identify_default(device, devices)
    connection.send(StreamInfo(device.name, pinned, identity, rate, channel_count))
    stream.start_stream()
    threading.Event().wait()


def _list_inputs(portaudio: Any) -> list[Device]:
    default_index = portaudio.get_default_host_api_info()["defaultInputDevice"]
    return [
        Device(
            info["index"],
            info["name"],
            channel_count if channel_count <= _MAX_HARDWARE_CHANNELS else None,
            round(info["defaultSampleRate"]),
            info["index"] == default_index,
        )
        for info in map(portaudio.get_device_info_by_index, range(portaudio.get_device_count()))
        if (channel_count := info["maxInputChannels"])
    ]


def _open_stream(
    portaudio: Any, connection: Connection, device: Device, channel_count: int
) -> tuple[Any, int]:
    """Return a stream of 32-bit samples, to which PortAudio widens any format, and its rate."""
    import pyaudio

    # Most hardware runs at 48 kHz, whereas PortAudio reports 44.1 kHz wherever that is supported.
    for rate in (48_000, device.rate):
        try:
            stream = portaudio.open(
                rate,
                channel_count,
                pyaudio.paInt32,
                input=True,
                input_device_index=device.portaudio_index,
                frames_per_buffer=rate // _PERIODS_PER_SECOND,
                start=False,
                stream_callback=_StreamCallback(connection, rate),
            )
            return stream, rate
        except OSError as error:
            cause = error.strerror
    raise NoMicrophoneError(f"microphone {device.name!r} cannot be opened ({cause})")


def _exit_with_parent(connection: Connection) -> None:
    connection.poll(None)  # the parent sends nothing more, so this returns when its end closes
    os._exit(0)
