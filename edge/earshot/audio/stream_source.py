"""A camera or another RTSP or HTTP stream, reconnected for as long as the source is open."""

import math
import ssl
import time

import av
from av.container import InputContainer

from earshot.audio.ffmpeg import convert_frame, open_container, select_audio_stream
from earshot.audio.health import LOSSY_DEAD_SPAN
from earshot.audio.samples import Chunk, check_format, is_in_range, scale_to_float, select_channel
from earshot.audio.threaded_source import ThreadedSource
from earshot.audio.urls import INSECURE_FRAGMENT, build_url, redact_url
from earshot.errors import EarshotError, UsageError
from earshot.sample_grid import STEPS_PER_SECOND

# With these, a stream is heard within 10 s of its return.
OPEN_TIMEOUT_S = 5.0
READ_TIMEOUT_S = 7.0
MIN_RETRY_S, MAX_RETRY_S = 0.5, 4.0
# A connection that lasted this long resets the backoff.
_STABLE_CONNECTION_S = 10.0
# An endless HTTP stream may state a nominal length of 1 GB or more.
_MAX_FILE_BYTES = 10**9 - 1


class StreamSource(ThreadedSource):
    _dead_noise_span = LOSSY_DEAD_SPAN

    def __init__(
        self,
        url: str,
        channel: int | None = None,
        username: str | None = None,
        password: str | None = None,
    ) -> None:
        super().__init__(redact_url(url))
        url = build_url(url, username, password)
        self._url, self._channel = url.removesuffix(INSECURE_FRAGMENT), channel
        self._format_name = "rtsp" if url.startswith("rtsp") else None
        self._options = _build_options(url)
        self._start()

    def _run(self) -> None:
        retry_s = MIN_RETRY_S
        # FFmpeg's messages may hold the URL, so none may reach Python's logging.
        with av.logging.Capture() as self._logs:
            while not self._closed.is_set():
                start_time = time.monotonic()
                try:
                    self._receive()
                    if not self.is_live:
                        self._finish(EOFError())
                        return
                    raise EarshotError("closed the connection")
                except Exception as error:  # ending this thread would leave the sensor deaf
                    self._report_failure(self._describe_error(error))
                self._logs.clear()
                if time.monotonic() - start_time > _STABLE_CONNECTION_S:
                    retry_s = MIN_RETRY_S
                self._closed.wait(retry_s)
                retry_s = min(2 * retry_s, MAX_RETRY_S)

    def _receive(self) -> None:
        with self._open_container() as container:
            # A file on a web server is read once; reconnecting would repeat its alerts.
            self.is_live = self._drops_audio = not 0 < (container.size or 0) <= _MAX_FILE_BYTES
            self._decode(container)

    def _open_container(self) -> InputContainer:
        timeouts, start_time = (OPEN_TIMEOUT_S, READ_TIMEOUT_S), time.monotonic()
        try:
            return open_container(self._url, self._format_name, self._options, timeouts)
        except av.InvalidDataError:
            # FFmpeg reports a timeout during the RTSP handshake as invalid data.
            if time.monotonic() - start_time >= OPEN_TIMEOUT_S:
                raise EarshotError("does not answer") from None
            raise

    def _decode(self, container: InputContainer) -> None:
        stream = select_audio_stream(container)
        fifo, last_step_time = av.AudioFifo(), time.monotonic()
        for packet in container.demux(stream):
            if self._closed.is_set():
                return
            self._logs.clear()
            try:
                frames = stream.cctx.decode(packet) if packet.size else []
            except av.FFmpegError:
                frames = []
            for frame in frames:
                check_format(frame.sample_rate, 1)
                frame.pts = None  # the sensor keeps time by counting samples
                try:
                    fifo.write(frame)
                except ValueError:  # the rate or the channels changed
                    (fifo := av.AudioFifo()).write(frame)
                # A camera sends 50 packets a second; converting whole steps costs far less.
                for step in fifo.read_many(math.ceil(frame.sample_rate / STEPS_PER_SECOND)):
                    self._push_frame(step)
                    last_step_time = time.monotonic()
            if time.monotonic() - last_step_time > READ_TIMEOUT_S:
                raise EarshotError("sends audio that cannot be decoded")
        if fifo.samples and (remainder := fifo.read()):
            self._push_frame(remainder)

    def _push_frame(self, frame: av.AudioFrame) -> None:
        samples = convert_frame(frame)
        check_format(frame.sample_rate, samples.shape[1])
        samples = select_channel(samples, self._channel, self.name)
        self._first_attempt_done.set()
        if is_in_range(samples):
            self._push(Chunk(scale_to_float(samples), frame.sample_rate))

    def _describe_error(self, error: Exception) -> Exception:
        """Return an error that names the cause. PyAV's own message holds the whole URL."""
        log_text = " ".join(message for _, _, message in self._logs)
        if isinstance(error, UsageError) or not isinstance(error, EarshotError | av.FFmpegError):
            return error
        if isinstance(error, EarshotError):
            cause = str(error)
        elif isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
            cause = "refused the username or password"
        elif isinstance(error, av.ExitError | TimeoutError):
            cause = "does not answer"
        elif "certificate" in log_text.lower():
            cause = f"has an untrusted certificate: set SSL_CERT_FILE, or add {INSECURE_FRAGMENT}"
        elif "resolve" in log_text:
            cause = "has a host name that cannot be resolved"
        elif isinstance(error, av.InvalidDataError | av.ArgumentError):
            cause = "sends no audio in a supported format"
        else:
            cause = f"is unavailable ({error.strerror})"
        return EarshotError(f"{self.name} {cause}")


def _build_options(url: str) -> dict[str, str]:
    # By default FFmpeg buffers 5 s of a stream to analyse it.
    options = {"analyzeduration": "100000", "max_probe_packets": "1"}
    if url.startswith("rtsp"):
        # TCP loses no packets and opens no listening port. The video is never requested.
        options |= {"rtsp_transport": "tcp", "allowed_media_types": "audio"}
        options["protocol_whitelist"] = "tcp,tls"
    else:
        options |= {"protocol_whitelist": "http,https,tcp,tls", "formatprobesize": "32768"}
    if url.startswith(("rtsps:", "https:")):
        options["tls_verify"] = "0" if url.endswith(INSECURE_FRAGMENT) else "1"
        # The TLS library in PyAV's wheel does not know where this system keeps its authorities.
        if ca_file := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = ca_file
    return options
