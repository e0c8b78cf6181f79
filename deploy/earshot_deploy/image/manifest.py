"""The manifest without which Raspberry Pi Imager 2 offers no Wi-Fi or user settings."""

import hashlib
from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import Any

from earshot.version import __version__

SUFFIX = ".rpi-imager-manifest"
# Imager counts the Zero 2 W as a Pi 3.
_BOARD_TAGS = {"5": "pi5-64bit", "4": "pi4-64bit", "3": "pi3-64bit", "Zero 2 W": "pi3-64bit"}


def detect_init_format(boot_file_names: Collection[str]) -> str:
    """Decided by the files, since the first Trixie image has firstrun.sh and no cloud-init."""
    return "cloudinit-rpi" if "user-data" in boot_file_names else "systemd"


def build_manifest(
    raw: Path, download: Path, url: str, boot_file_names: Collection[str]
) -> dict[str, Any]:
    """`download` is the file at `url`: `raw` itself, or that compressed."""
    extract_sha256 = _compute_sha256(raw)
    boards = [
        {
            "name": f"Raspberry Pi {board}",
            "description": f"Raspberry Pi {board}",
            "icon": "",
            "tags": [tag],
            "matching_type": "exclusive",
        }
        for board, tag in _BOARD_TAGS.items()
    ]
    image = {
        "name": f"Earshot {__version__}",
        "description": "Raspberry Pi OS Lite (64-bit) with the Earshot sound sensor",
        "icon": "",
        "url": url,
        "extract_size": raw.stat().st_size,
        "extract_sha256": extract_sha256,
        "image_download_size": download.stat().st_size,
        "image_download_sha256": extract_sha256 if download == raw else _compute_sha256(download),
        "release_date": date.today().isoformat(),
        "init_format": detect_init_format(boot_file_names),
        "devices": sorted(set(_BOARD_TAGS.values())),
    }
    return {"imager": {"devices": boards}, "os_list": [image]}


def _compute_sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
