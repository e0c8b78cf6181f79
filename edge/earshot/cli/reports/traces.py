"""The data of a plot, in memory that does not depend on the recording's length."""

import numpy as np
from numpy.typing import ArrayLike

from earshot.events import Event, SoundEvent
from earshot.features.spectrum import MEL_BANDS
from earshot.features.stream import FeatureStream
from earshot.pipeline import Step
from earshot.sample_grid import FRAMES_PER_SECOND, STEPS_PER_SECOND

MAX_COLUMNS = 2048


class Trace:
    """A series of rows. When full it halves its resolution, and keeps the peaks."""

    def __init__(self, width: int, rows_per_second: float, start_s: float = 0.0) -> None:
        self._columns = np.full((MAX_COLUMNS, width), -np.inf, np.float32)
        self._rows_per_second, self._start_s = rows_per_second, start_s
        self._row_count, self._rows_per_column = 0, 1

    def add_rows(self, rows: ArrayLike) -> None:
        rows = np.asarray(rows, np.float32).reshape(-1, self._columns.shape[1])
        while self._row_count + len(rows) > MAX_COLUMNS * self._rows_per_column:
            halved = np.maximum(self._columns[::2], self._columns[1::2])
            self._columns = np.concatenate([halved, np.full_like(halved, -np.inf)])
            self._rows_per_column *= 2
        while len(rows):
            column, filled_count = divmod(self._row_count, self._rows_per_column)
            free_count = self._rows_per_column - filled_count
            column_rows, rows = rows[:free_count], rows[free_count:]
            np.maximum(self._columns[column], column_rows.max(axis=0), out=self._columns[column])
            self._row_count += len(column_rows)

    @property
    def columns(self) -> np.ndarray:
        return self._columns[: -(-self._row_count // self._rows_per_column)]

    @property
    def edges_s(self) -> np.ndarray:
        column_s = self._rows_per_column / self._rows_per_second
        return self._start_s + np.arange(len(self.columns) + 1) * column_s


class Spectrogram(Trace):
    """Log-mel bands, as the models see them."""

    def __init__(self) -> None:
        super().__init__(MEL_BANDS, FRAMES_PER_SECOND)
        self._stream = FeatureStream()

    def add_block(self, block: np.ndarray) -> np.ndarray:
        """Return `block`, so that this can be mapped over a stream."""
        for _, features in self._stream.push(block):
            self.add_rows(features.log_mel)
        return block


class Timeline:
    """The data of `analyze --plot`. `thresholds` has a key for each enabled sound."""

    def __init__(self, thresholds: dict[str, float], counting: bool) -> None:
        self.thresholds = thresholds
        self.spectrogram = Spectrogram()
        self.scores = Trace(len(thresholds), STEPS_PER_SECOND)
        # Each window stands for its middle second.
        self.counts = Trace(3, 1, start_s=0.5) if counting else None
        # (start, decided_at, end) of each sound's events.
        self.intervals: dict[str, list[tuple[float, ...]]] = {name: [] for name in thresholds}

    def add_step(self, step: Step) -> None:
        if self.thresholds:
            self.scores.add_rows([step.scores[name] for name in self.thresholds])

    def add_event(self, event: Event) -> None:
        if isinstance(event, SoundEvent):
            self.intervals[event.type].append((event.start, event.decided_at, event.end))
        elif self.counts:
            self.counts.add_rows([event.men, event.women, event.total])
