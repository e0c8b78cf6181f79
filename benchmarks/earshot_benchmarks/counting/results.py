"""The pipeline's counts beside the true ones, and the errors that follow."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from earshot.events import Speakers
from earshot.models.bundle import Bundle
from earshot.pipeline import Pipeline
from earshot_benchmarks.counting.mixtures import Mixture, compute_squared_errors
from earshot_benchmarks.harness.intervals import bootstrap_mean, bootstrap_proportion
from earshot_benchmarks.harness.report import Figure


class CountResults(NamedTuple):
    """A row for each window."""

    true: np.ndarray  # men and women
    estimated: np.ndarray
    total: np.ndarray
    group: np.ndarray  # the unit that intervals resample

    @property
    def true_total(self) -> np.ndarray:
        return self.true.sum(axis=1)

    def select(self, mask: np.ndarray) -> Self:
        return type(self)(*(column[mask] for column in self))

    def measure_mse(self) -> Figure:
        return bootstrap_mean(
            compute_squared_errors(self.true, self.estimated), self.group, "{:.4f}"
        )

    def measure_total_mae(self) -> Figure:
        return bootstrap_mean(np.abs(self.total - self.true_total), self.group, "{:.2f}")

    def measure_exact_totals(self) -> Figure:
        return bootstrap_proportion(self.total == self.true_total, self.group)

    def measure_correct_sex(self) -> Figure:
        """Return how often the larger estimate is the true sex. Nobody, or a tie, is wrong."""
        matches = np.sign(np.diff(self.estimated)) == np.sign(np.diff(self.true))
        return bootstrap_proportion(matches[:, 0] & (self.total > 0), self.group)

    def average_by_group(self) -> Self:
        """Return one row for each group: the mean of its windows, with the total rounded."""
        groups, starts, sizes = np.unique(self.group, return_index=True, return_counts=True)
        estimated = np.add.reduceat(self.estimated, starts) / sizes[:, None]
        return type(self)(self.true[starts], estimated, estimated.sum(axis=1).round(), groups)


def count_windows(bundle: Bundle, samples: np.ndarray) -> list[Speakers]:
    """Feed `samples` as 16-bit PCM, so that quiet audio is quantized and loud audio clips."""
    pcm = np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)
    events = Pipeline(bundle).feed(pcm)
    return [event for event in events if isinstance(event, Speakers)]


def count_mixtures(bundle: Bundle, mixtures: Iterable[Mixture]) -> CountResults:
    """Each mixture is one group."""
    rows = [
        (*true, window.men, window.women, window.total, index)
        for index, (samples, counts) in enumerate(mixtures)
        for true, window in zip(counts, count_windows(bundle, samples), strict=True)
    ]
    columns = np.array(rows).reshape(-1, 6)
    return CountResults(columns[:, :2], columns[:, 2:4], columns[:, 4], columns[:, 5])
