"""Broker and stream URLs. No error message repeats a URL, which may contain a password."""

import re
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

_BROKER_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
_BROKER_ALIASES = {"tcp": "mqtt", "ssl": "mqtts", "tls": "mqtts"}
_STREAM_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}


class Broker(NamedTuple):
    host: str
    port: int
    tls: bool
    websocket_path: str | None = None  # None for plain TCP

    def __str__(self) -> str:
        scheme = ("ws" if self.websocket_path else "mqtt") + ("s" if self.tls else "")
        return _format_origin(scheme, self.host, self.port) + (self.websocket_path or "")


def parse_broker(url: str) -> Broker:
    if "@" in url:
        raise ValueError("the url must not hold a login; set mqtt.username and mqtt.password")
    if parts := _split_url(url if "://" in url else f"mqtt://{url.strip()}"):
        scheme = _BROKER_ALIASES.get(parts.scheme, parts.scheme)
        path = (parts.path or "/mqtt") if scheme in ("ws", "wss") else None
        has_valid_path = path is not None or parts.path in ("", "/")
        if scheme in _BROKER_PORTS and has_valid_path and not (parts.query or parts.fragment):
            port = parts.port or _BROKER_PORTS[scheme]
            return Broker(parts.hostname or "", port, scheme in ("mqtts", "wss"), path)
    raise ValueError(
        "the url must look like mqtt://HOST[:PORT]; the other schemes are mqtts, tcp, ssl, tls,"
        " and ws and wss, which take a /PATH"
    )


def get_stream_origin(url: str) -> str:
    """Validate `url`, and return scheme://host:port. A path or query may contain a token."""
    # The login ends at the last @ before the path, so a password may contain @, # and ?.
    url = re.sub(r"(?<=://)[^/]*@", "", url, count=1)
    if "@" in url:
        raise ValueError("in a url, write / in a password as %2F, and @ in a path as %40")
    parts = _split_url(url)
    if not parts or parts.scheme not in _STREAM_PORTS:
        raise ValueError(
            "the url must look like rtsp://HOST[:PORT]/PATH, or use rtsps, http or https"
        )
    port = parts.port or _STREAM_PORTS[parts.scheme]
    return _format_origin(parts.scheme, parts.hostname or "", port)


def get_url_username(url: str) -> str | None:
    match = re.search(r"://([^/:]+?)(?::[^/]*)?@[^@]*\Z", url)
    return match[1] if match else None


def _split_url(url: str) -> SplitResult | None:
    """Return None unless `url` has a valid host and port."""
    try:
        parts = urlsplit(url.strip())
        host = parts.hostname or ""
        host.encode("idna")
        is_valid = re.fullmatch(r"[\w.:%-]+", host) and parts.port != 0
    except ValueError:
        return None
    return parts if is_valid and url.strip().isprintable() else None


def _format_origin(scheme: str, host: str, port: int) -> str:
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"
