"""Names the device that a figure was measured on."""

import os
import platform
import re
from pathlib import Path


def describe_hardware(cpuinfo: Path = Path("/proc/cpuinfo")) -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.+)$", cpuinfo.read_text(), re.MULTILINE))
    # A Raspberry Pi names its board, and a PC its processor.
    name = fields.get("Model") or fields.get("model name") or "unnamed processor"
    return (
        f"{name}, {os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    )
