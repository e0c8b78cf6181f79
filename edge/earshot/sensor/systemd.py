"""The sd_notify protocol: readiness, status and the watchdog."""

import os
import socket
from contextlib import suppress


def is_supervised() -> bool:
    return bool(os.environ.get("NOTIFY_SOCKET"))


def send_notification(message: str) -> None:
    """Does nothing outside a unit of Type=notify, and never blocks."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            is_abstract = address.startswith("@")
            sender.sendto(message.encode(), "\0" + address[1:] if is_abstract else address)
