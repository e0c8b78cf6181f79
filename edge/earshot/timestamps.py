"""Timestamps that stay correct when the wall clock jumps, as a Pi's does when NTP first answers."""

import os
import time
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

# NTP slews the wall clock and the uptime together, so a larger gap between them is a jump.
JUMP_S = 2.0
_UPTIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # Linux only


@cache
def get_boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return os.urandom(16).hex()  # then every run counts as a boot of its own


def get_uptime_s() -> float:
    return time.clock_gettime(_UPTIME)


def get_boot_time() -> float:
    """Return the Unix time at which this boot started, by the current wall clock."""
    return time.time() - get_uptime_s()


def format_iso_time(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).isoformat(timespec="milliseconds")


class Timestamp(NamedTuple):
    boot: str
    uptime_s: float
    recorded_time: float  # the wall clock's value at creation

    @classmethod
    def now(cls, ago_s: float = 0.0) -> Self:
        return cls(get_boot_id(), get_uptime_s() - ago_s, time.time() - ago_s)

    @property
    def in_this_boot(self) -> bool:
        return self.boot == get_boot_id()

    @property
    def time(self) -> float:
        """Unix time, corrected for any jump since."""
        corrected = get_boot_time() + self.uptime_s
        jumped = self.in_this_boot and abs(corrected - self.recorded_time) > JUMP_S
        return corrected if jumped else self.recorded_time

    @property
    def sort_key(self) -> tuple[bool, float]:
        """A key that sorts earlier timestamps first, despite clock jumps in this boot."""
        return self.in_this_boot, self.uptime_s if self.in_this_boot else self.recorded_time

    @property
    def age_s(self) -> float:
        """Exact within a boot. Across one, the clock may be behind, but the uptime is a minimum."""
        if self.in_this_boot:
            return get_uptime_s() - self.uptime_s
        return max(time.time() - self.recorded_time, get_uptime_s())
