"""Whether a split holds enough other sound to say anything about false alarms."""

from earshot.sample_grid import SAMPLE_RATE
from earshot_training.corpus.split import Split

_MIN_MINUTES = {"event": 10, "speech": 10, "music": 5}


def find_scarce_kinds(split: Split) -> list[str]:
    return [
        kind
        for kind, min_minutes in _MIN_MINUTES.items()
        if sum(map(split.length, split.of_kind(kind))) < min_minutes * 60 * SAMPLE_RATE
    ]
