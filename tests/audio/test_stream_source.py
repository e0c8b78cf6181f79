"""GStreamer's RTSP server and an HTTP server, both on loopback."""

import base64
import logging
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soxr
from fixtures import certificates, media, sounds
from fixtures.sources import read_to_end, read_until, wait_for_error, wait_for_signal

from earshot.audio import stream_source
from earshot.audio.factory import open_source
from earshot.pipeline import Pipeline
from earshot_benchmarks.harness.rtsp_server import ENCODERS, RtspServer

SCENE = sounds.scene(3, screams_at=[1])
PASSWORD = "se@cr/et#%41 :"


@pytest.fixture(scope="module")
def scene_path(tmp_path_factory):
    return sounds.write(tmp_path_factory.mktemp("stream") / "scene.wav", SCENE)


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return certificates.self_signed(tmp_path_factory.mktemp("tls"), "camera")


@pytest.fixture(autouse=True)
def _shorten_backoff(monkeypatch):
    monkeypatch.setattr(stream_source, "MAX_RETRY_S", 0.5)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@contextmanager
def serve_http(content, *, is_file=False, tls=None):
    """Yield a URL and the requests to it. A stream sends `content` in 1 s, and then closes."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["Authorization"]))
            is_refused = self.path == "/private" and not self.headers["Authorization"]
            self.send_response(401 if is_refused else 200)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            if is_file:
                self.send_header("Content-Length", len(content))
            self.end_headers()
            size = len(content) // 20 + 1
            with suppress(OSError):
                for start in range(0, 0 if is_refused else len(content), size):
                    self.wfile.write(content[start : start + size])
                    time.sleep(0 if is_file else 0.05)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def wait_for_scream(source):
    pipeline = Pipeline(only="scream")
    read_until(source, lambda block: block is not None and pipeline.feed(block))


@pytest.mark.parametrize("codec", ENCODERS)
def test_a_scream_is_detected_over_rtsp(scene_path, codec):
    with (
        RtspServer(scene_path, codec, has_video=codec == "aac") as camera,
        open_source(camera.url) as source,
    ):
        wait_for_scream(source)
        assert source.is_live


@pytest.mark.parametrize(
    ("format_name", "codec", "rate", "video_s"),
    [
        ("wav", "pcm_mulaw", 8000, 0),
        ("adts", "aac", 16_000, 0),
        ("ogg", "libopus", 48_000, 0),
        ("mp3", "libmp3lame", 44_100, 0),
        ("mpegts", "aac", 16_000, 3),
    ],
)
def test_a_scream_is_detected_over_http_again_after_a_reconnection(
    format_name, codec, rate, video_s
):
    frames = soxr.resample(SCENE, 16_000, rate)[:, None]
    content = media.encode_parts(format_name, codec, {}, [(0, frames)], rate, video_s)
    with serve_http(content) as (url, requests), open_source(url) as source:
        wait_for_scream(source)
        # Skip the rest of that scream, which a new pipeline would detect again.
        for _ in range(15):
            read_until(source, lambda block: block is not None)
        wait_for_scream(source)
        assert len(requests) >= 2


def test_a_stream_may_change_its_rate_and_channels():
    scene = sounds.scene(5, screams_at=[1])
    content = media.encode("lame.mp3", scene, 44_100, 2) + media.encode("lame.mp3", scene, 16_000)
    with serve_http(content, is_file=True) as (url, _), open_source(url) as source:
        assert len(Pipeline(only="scream").feed(read_to_end(source))) == 2


def test_a_file_on_a_web_server_is_read_once():
    with (
        serve_http(media.encode("pcm.wav", SCENE, 16_000), is_file=True) as (url, _),
        open_source(url) as source,
    ):
        np.testing.assert_allclose(read_to_end(source), SCENE, atol=1e-4)
        assert not source.is_live


def test_a_camera_that_is_absent_drops_or_stalls_is_reported_and_reconnected(
    scene_path, monkeypatch
):
    monkeypatch.setattr(stream_source, "READ_TIMEOUT_S", 1.5)
    monkeypatch.setattr(stream_source, "OPEN_TIMEOUT_S", 2)
    with RtspServer(scene_path) as camera:
        camera.stop()
        with open_source(camera.url) as source:
            for _ in range(2):
                wait_for_error(source, "Connection refused")
                camera.start()
                wait_for_signal(source)
                camera.stop()
            camera.start()
            wait_for_signal(source)
            camera.pause()
            wait_for_error(source, "does not answer")
            camera.resume()
            wait_for_signal(source)


def test_credentials_are_sent_and_never_shown(scene_path, caplog, capfd):
    caplog.set_level(logging.DEBUG, "libav")
    with RtspServer(scene_path, credentials=("admin", PASSWORD)) as camera:
        with open_source(camera.url, username="admin", password=PASSWORD) as source:
            wait_for_signal(source)
        with open_source(camera.url.replace("//", "//admin:hunter2@")) as source:
            wait_for_error(source, "refused the username or password")
            text = source.name + "".join(source.error_messages)
    assert "hunter2" not in text + caplog.text + "".join(capfd.readouterr())


def test_http_authentication():
    with serve_http(media.encode("lame.mp3", SCENE)) as (url, requests):
        with open_source(f"{url}/private", username="admin", password=PASSWORD) as source:
            wait_for_signal(source)
        assert base64.b64decode(requests[-1][1].split()[1]).decode() == f"admin:{PASSWORD}"


@pytest.mark.parametrize("scheme", ["rtsps", "https"])
def test_a_certificate_is_verified_unless_the_url_says_otherwise(
    scene_path, tls, scheme, monkeypatch
):
    with (
        RtspServer(scene_path, tls=tls) as camera,
        serve_http(media.encode("lame.mp3", SCENE), tls=tls) as (https_url, _),
    ):
        url = camera.url if scheme == "rtsps" else https_url
        with open_source(url) as source:
            wait_for_error(source, "untrusted certificate")
        with open_source(f"{url}#insecure") as source:
            wait_for_signal(source)
        monkeypatch.setenv("SSL_CERT_FILE", str(tls[0]))
        with open_source(url) as source:
            wait_for_signal(source)


def test_a_playlist_is_refused_and_its_entries_are_not_requested():
    with serve_http(media.encode("lame.mp3", SCENE)) as (other_url, other_requests):
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{other_url}/a.mp3\n"
        with (
            serve_http(playlist.encode(), is_file=True) as (url, _),
            open_source(f"{url}/a.m3u8") as source,
        ):
            wait_for_error(source, "no audio in a supported format")
    assert other_requests == []


def test_a_missing_channel_is_reported(scene_path):
    with RtspServer(scene_path) as camera, open_source(camera.url, channel=2) as source:
        wait_for_error(source, "has no channel 2")
