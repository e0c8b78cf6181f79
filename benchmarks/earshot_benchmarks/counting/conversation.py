"""Real conversations, listed in conversation.csv, each with its turns in an RTTM file."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earshot.audio.file_source import read_blocks
from earshot.errors import UsageError
from earshot.sample_grid import SAMPLE_RATE
from earshot.speakers.counter import WINDOW_SECONDS
from earshot_benchmarks.counting.mixtures import compute_coverage

# The true total of a window in which someone talks for too little of it to count.
EXCLUDED = -1


class Conversation(NamedTuple):
    source: str
    samples: np.ndarray
    totals: np.ndarray  # for the window that starts at each whole second


def read_conversations(corpus: Path, split_name: str) -> Iterator[Conversation]:
    """Yield nothing if there is no conversation.csv beside the corpus's manifest."""
    path = (corpus if corpus.is_dir() else corpus.parent) / "conversation.csv"
    if not path.exists():
        return
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    if missing := {"path", "split"}.difference(rows.fieldnames or ()):
        raise UsageError(f"{path} has no comma-separated column {missing.pop()}")
    for row in rows:
        if row["split"] == split_name:
            recording = path.parent / row["path"]
            samples = np.concatenate(list(read_blocks(recording)))
            duration_s = len(samples) // SAMPLE_RATE
            activities = read_rttm(recording.with_suffix(".rttm"), duration_s * SAMPLE_RATE)
            totals = compute_totals(activities, duration_s)
            yield Conversation(row.get("source") or row["path"], samples, totals)


def read_rttm(path: Path, sample_count: int) -> list[np.ndarray]:
    """Return, for each speaker, whether they talk at each sample."""
    activities: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(sample_count, bool))
    for line_number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        fields = line.split()
        if fields[:1] == ["SPEAKER"]:
            try:
                start, length = (round(float(field) * SAMPLE_RATE) for field in fields[3:5])
                activities[fields[7]][start : start + length] = True
            except (ValueError, IndexError) as error:
                raise UsageError(f"{path}, line {line_number}: not an RTTM turn") from error
    return list(activities.values())


def compute_totals(activities: Iterable[np.ndarray], duration_s: int) -> np.ndarray:
    """Count the speakers who cover more than half of each window, or give `EXCLUDED`."""
    totals = np.zeros(max(duration_s - WINDOW_SECONDS + 1, 0), int)
    excluded = np.zeros(len(totals), bool)
    for coverage in map(compute_coverage, activities):
        totals += coverage > 0.5
        excluded |= (coverage > 0) & (coverage <= 0.5)
    return np.where(excluded, EXCLUDED, totals)
