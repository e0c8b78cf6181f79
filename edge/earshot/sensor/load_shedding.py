"""Decides when counting is paused so that sound detection keeps up."""

import math

START_BACKLOG_S = 1.0
# A backlog from start-up or a network burst is cleared sooner than this.
START_DELAY_S = 2.0
STOP_BACKLOG_S = 0.3
RESUME_DELAY_S = 10.0


class LoadShedder:
    def __init__(self) -> None:
        self.is_shedding = False
        self._backlog_since = math.inf
        self._overloaded_at = -math.inf

    def update(self, backlog_s: float, now: float) -> bool:
        self._backlog_since = (
            min(self._backlog_since, now) if backlog_s > START_BACKLOG_S else math.inf
        )
        is_persistent = now - self._backlog_since >= START_DELAY_S
        if is_persistent or (self.is_shedding and backlog_s > STOP_BACKLOG_S):
            self._overloaded_at = now
        self.is_shedding = now - self._overloaded_at < RESUME_DELAY_S
        return self.is_shedding
