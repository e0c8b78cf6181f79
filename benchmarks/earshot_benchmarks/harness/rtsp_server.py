"""A camera on loopback: GStreamer's RTSP server, which loops a 16-bit WAV in real time.

with RtspServer("scene.wav", codec="aac") as camera:
    subprocess.run(["earshot", "listen", "--input", camera.url])

Each client hears the file from its start. The server runs in Debian's own Python, which has
GStreamer's bindings, with this file as its script; so it imports the standard library alone.
"""

import json
import signal
import subprocess
import sys
import wave
from os import PathLike, fspath
from typing import Any, Self

_SYSTEM_PYTHON = "/usr/bin/python3"
ENCODERS = {
    "pcma": "audio/x-raw,rate=8000,channels=1 ! alawenc ! rtppcmapay max-ptime=20000000",
    "pcmu": "audio/x-raw,rate=8000,channels=1 ! mulawenc ! rtppcmupay max-ptime=20000000",
    "aac": "audio/x-raw,rate=16000 ! voaacenc bitrate=48000 ! rtpmp4gpay",
    "opus": "audio/x-raw,rate=48000 ! opusenc ! rtpopuspay",
    "mp3": "audio/x-raw,rate=44100 ! lamemp3enc ! mpegaudioparse ! rtpmpapay max-ptime=60000000",
}
_VIDEO = (
    "videotestsrc is-live=true ! video/x-raw,format=I420,width=64,height=48 ! jpegenc ! rtpjpegpay"
)


class RtspServer:
    """`credentials` requires digest authentication; `tls` is a certificate's and a key's path."""

    def __init__(
        self,
        path: str | PathLike[str],
        codec: str = "pcma",
        *,
        credentials: tuple[str, str] | None = None,
        tls: tuple[str | PathLike[str], str | PathLike[str]] | None = None,
        has_video: bool = False,
    ) -> None:
        self.port = 0  # chosen at the first start, and then kept
        self._scheme = "rtsps" if tls else "rtsp"
        self._settings = {
            "path": fspath(path),
            "encoder": ENCODERS[codec],
            "credentials": credentials,
            "tls": tls and [fspath(each) for each in tls],
            "has_video": has_video,
        }
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str:
        return f"{self._scheme}://127.0.0.1:{self.port}/camera"

    def start(self) -> None:
        """Return once the server accepts connections."""
        settings = json.dumps({**self._settings, "port": self.port})
        self._process = subprocess.Popen(
            [_SYSTEM_PYTHON, "-I", __file__, settings],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._process.stdout
        port = int(self._process.stdout.readline() or -1)
        if port <= 0:
            self.stop()
            raise RuntimeError("GStreamer's RTSP server did not start; scripts/setup installs it")
        self.port = port

    def stop(self) -> None:
        if self._process:
            with self._process:
                self._process.kill()
            self._process = None

    def pause(self) -> None:
        """Stall every connection, and leave it open."""
        assert self._process
        self._process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        assert self._process
        self._process.send_signal(signal.SIGCONT)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _run_server(settings: dict[str, Any]) -> None:
    import gi

    gi.require_version("Gst", "1.0")
    gi.require_version("GstRtspServer", "1.0")
    from gi.repository import GLib, Gst, GstRtspServer

    Gst.init(None)
    with wave.open(settings["path"]) as file:
        rate, channel_count = file.getframerate(), file.getnchannels()
        pcm = file.readframes(file.getnframes())

    def attach_samples(_factory: Any, media: Any) -> None:
        source = media.get_element().get_by_name("samples")
        source.connect(
            "need-data", lambda *_: source.emit("push-buffer", Gst.Buffer.new_wrapped(pcm))
        )

    audio = (
        f"appsrc name=samples max-bytes=1 ! rawaudioparse pcm-format=s16le sample-rate={rate} "
        f"num-channels={channel_count} ! audiobuffersplit output-buffer-duration=1/50 "
        f"! audioconvert ! audioresample ! {settings['encoder']}"
    )
    branches = [_VIDEO, audio] if settings["has_video"] else [audio]
    factory = GstRtspServer.RTSPMediaFactory()
    payloads = " ".join(f"{each} name=pay{index}" for index, each in enumerate(branches))
    factory.set_launch(f"( {payloads} )")
    factory.connect("media-configure", attach_samples)
    server = GstRtspServer.RTSPServer(address="127.0.0.1", service=str(settings["port"]))
    server.set_backlog(64)
    server.set_auth(_create_auth(settings, factory))
    server.get_mount_points().add_factory("/camera", factory)
    server.attach(None)
    print(server.get_bound_port(), flush=True)
    loop = GLib.MainLoop()
    GLib.io_add_watch(0, GLib.PRIORITY_DEFAULT, GLib.IO_HUP, lambda *_: loop.quit())
    loop.run()


def _create_auth(settings: dict[str, Any], factory: Any) -> Any:
    from gi.repository import Gio, GstRtsp, GstRtspServer

    auth, token = GstRtspServer.RTSPAuth(), GstRtspServer.RTSPToken()
    token.set_string("media.factory.role", "viewer")
    permissions = GstRtspServer.RTSPPermissions()
    for permission in "media.factory.access", "media.factory.construct":
        permissions.add_permission_for_role("viewer", permission, True)
    factory.set_permissions(permissions)
    if settings["credentials"]:
        auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
        auth.add_digest(*settings["credentials"], token)
    else:
        auth.set_default_token(token)
    if settings["tls"]:
        auth.set_tls_certificate(Gio.TlsCertificate.new_from_files(*settings["tls"]))
    return auth


if __name__ == "__main__":
    _run_server(json.loads(sys.argv[1]))
