"""Each source's device id and name, and the topics that follow from them."""

import hashlib
import os
import re
import socket
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from earshot.config.schema import Config

# The board's serial comes first: cards flashed from one image share everything on the card.
_HARDWARE_ID_PATHS = ("sys/firmware/devicetree/base/serial-number", "etc/machine-id")


@dataclass(frozen=True)
class Identity:
    id: str  # letters, digits, _ and - only
    name: str

    def get_topic(self, leaf: str) -> str:
        return get_topic(self.id, leaf)


def get_topic(device_id: str, leaf: str) -> str:
    return f"earshot/{device_id}/{leaf}"


def get_identities(config: Config, root: Path = Path("/")) -> list[Identity]:
    """Return one identity for each of `config.get_sources()`."""
    digest = _compute_digest(_read_hardware_id(root))
    return [
        Identity(make_topic_safe(source.id), source.name or source.id)
        if source.id
        else Identity(f"earshot-{digest}", source.name or f"Earshot {digest[:4]}")
        for source in config.get_sources()
    ]


def get_installation_id(config: Config) -> str:
    """Return a digest of this machine and state directory, which is constant across restarts."""
    return _compute_digest(f"{_read_hardware_id(Path('/'))} {config.state_path.resolve()}")


def generate_instance_id(config: Config) -> str:
    """Return the installation id with a random suffix, which identifies one process."""
    return f"{get_installation_id(config)}-{os.urandom(3).hex()}"


def make_topic_safe(text: str) -> str:
    """Return safe text unchanged. Other text gets a digest, so that "a/b" and "a+b" differ."""
    if re.fullmatch(r"[A-Za-z0-9_-]+", text):
        return text
    ascii_text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]+", ascii_text.lower())
    return "-".join([*words, _compute_digest(unicodedata.normalize("NFC", text))])


def _read_hardware_id(root: Path) -> str:
    for path in _HARDWARE_ID_PATHS:
        with suppress(OSError):
            if text := (root / path).read_text(errors="replace").strip("0\0\n"):
                return text
    return socket.gethostname()


def _compute_digest(text: str) -> str:
    return hashlib.sha256(f"earshot {text}".encode(errors="replace")).hexdigest()[:10]
