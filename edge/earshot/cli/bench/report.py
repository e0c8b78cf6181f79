"""The results of `earshot bench`, as JSON values and as a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from earshot.cli.bench.load import MIN_MARGIN, SLOW_REMEDY
from earshot.formatting import format_count


@dataclass(frozen=True)
class LatencySummary:
    count: int
    p50_ms: float
    p99_ms: float
    worst_ms: float

    @classmethod
    def from_times(cls, times_s: Sequence[float]) -> Self:
        return cls(len(times_s), *(1000 * np.percentile(times_s, [50, 99, 100])).round(3).tolist())


@dataclass(frozen=True)
class Report:
    """The fields are the keys of the JSON."""

    hardware: str
    version: str
    bundle: str
    stages: dict[str, LatencySummary]
    blocks: dict[str, LatencySummary]
    real_time_factor: dict[str, float]
    startup_s: float
    peak_memory_mib: float
    to_subscriber: LatencySummary | None
    source_count: int
    margin: float
    keeps_up: bool

    def format_table(self) -> str:
        lines = [f"Earshot {self.version}, bundle {self.bundle}", self.hardware, ""]
        lines.append(_format_heading("stage + features", "blocks"))
        lines += [_format_row(name, summary) for name, summary in self.stages.items()]
        lines += ["", _format_heading("all stages, on", "blocks") + "  real-time factor"]
        for name, summary in self.blocks.items():
            lines.append(f"{_format_row(name, summary)}{self.real_time_factor[name]:18.4f}")
        if self.to_subscriber:
            lines += ["", _format_heading("broker", "sent")]
            lines.append(_format_row("to a subscriber", self.to_subscriber))
        lines += ["", f"{'start-up':18}{self.startup_s:7.2f} s"]
        lines += [f"{'peak memory':18}{self.peak_memory_mib:7.1f} MiB", "", self._format_result()]
        return "\n".join(lines)

    def _format_result(self) -> str:
        sources = format_count(self.source_count, "source", "sources")
        speed = f"{self.margin:.1f} times real time for {sources}"
        if self.keeps_up:
            return f"This device keeps up: {speed}."
        return f"TOO SLOW: {speed}, and {MIN_MARGIN:g} is needed.\nTo fix: {SLOW_REMEDY}."


def _format_heading(title: str, count_title: str) -> str:
    return f"{title:18}{count_title:>7}{'p50 ms':>9}{'p99 ms':>9}{'worst ms':>10}"


def _format_row(name: str, times: LatencySummary) -> str:
    return f"  {name:16}{times.count:7}{times.p50_ms:9.2f}{times.p99_ms:9.2f}{times.worst_ms:10.2f}"
