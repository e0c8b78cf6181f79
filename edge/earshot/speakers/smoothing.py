"""Steadies the counts of single windows into a state that a hub can act on."""

from collections import deque
from statistics import median_low
from typing import NamedTuple

from earshot.events import Speakers
from earshot.speakers.counter import round_men

# A count moves only when this share of the recent windows lies on one side of it.
HISTORY_WINDOWS = 12
AGREEMENT = 0.8
# One short sound shows in two windows, since they overlap; talk takes a third.
WINDOWS_TO_START = 3
# Fewer silent windows in a row than this are a pause in the same conversation.
WINDOWS_TO_END = 6


class Counts(NamedTuple):
    men: int
    women: int

    @property
    def total(self) -> int:
        return self.men + self.women


NOBODY = Counts(0, 0)


class CountSmoother:
    def __init__(self) -> None:
        self._voiced: deque[Speakers] = deque(maxlen=HISTORY_WINDOWS)
        self._silent_windows = 0
        self._counts = NOBODY

    def update(self, window: Speakers) -> Counts:
        if window.total:
            self._silent_windows = 0
            self._voiced.append(window)
            if len(self._voiced) >= WINDOWS_TO_START:
                self._counts = self._vote_counts()
        else:
            self._silent_windows += 1
            if self._silent_windows >= WINDOWS_TO_END:
                self._voiced.clear()
                self._counts = NOBODY
        return self._counts

    def _vote_counts(self) -> Counts:
        total = _update_count(self._counts.total, [window.total for window in self._voiced])
        votes = [round_men(window.men, window.women, total) for window in self._voiced]
        men = (
            _update_count(self._counts.men, votes)
            if total == self._counts.total
            else median_low(votes)
        )
        return Counts(men, total - men)


def _update_count(current: int, votes: list[int]) -> int:
    dissent = max(sum(vote > current for vote in votes), sum(vote < current for vote in votes))
    return median_low(votes) if dissent >= AGREEMENT * len(votes) else current
