"""95% intervals that resample groups: clips of one recording are not independent samples."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from earshot_benchmarks.harness.report import Figure

_RESAMPLE_COUNT = 1000
# With fewer groups, a bootstrap interval is far too narrow, so none is given.
MIN_GROUP_COUNT = 5
# The upper 97.5% limit of a Poisson mean after no event.
_ZERO_EVENT_LIMIT = -math.log(0.025)

Groups = Sequence[str] | np.ndarray


def bootstrap_statistic(
    statistic: Callable[[np.ndarray], float], groups: Groups, form: str = "{:.1%}"
) -> Figure:
    """`statistic` takes item indices. An interval of zero width is omitted."""
    if not len(groups):
        return Figure(math.nan)
    names, group_indices = np.unique(groups, return_inverse=True)
    indices, rng = np.arange(len(groups)), np.random.default_rng(0)
    value = float(statistic(indices))
    if len(names) < MIN_GROUP_COUNT:
        return Figure(value, form)
    draws = rng.multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLE_COUNT)
    values = [statistic(indices.repeat(counts[group_indices])) for counts in draws]
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return Figure(value, form, (low, high) if low < high else None)


def bootstrap_mean(values: np.ndarray, groups: Groups, form: str = "{:.1%}") -> Figure:
    return bootstrap_statistic(lambda indices: values[indices].mean(), groups, form)


def bootstrap_proportion(flags: np.ndarray, groups: Groups) -> Figure:
    """If all `flags` are equal, the interval is Clopper-Pearson's with one trial a group."""
    if not len(flags) or flags.any() != flags.all():
        return bootstrap_mean(flags, groups)
    limit = 0.025 ** (1 / len(np.unique(groups)))
    return (
        Figure(1.0, interval=(limit, 1.0)) if flags.all() else Figure(0.0, interval=(0, 1 - limit))
    )


def bootstrap_rate(
    counts: np.ndarray, hours: np.ndarray, groups: Groups, seed_count: int = 1
) -> Figure:
    """Return events an hour. With none, the interval is Poisson's over the hours of one seed."""
    if len(counts) and not counts.any():
        return Figure(0.0, "{:.1f}", (0.0, _ZERO_EVENT_LIMIT * seed_count / float(hours.sum())))
    return bootstrap_statistic(lambda i: counts[i].sum() / hours[i].sum(), groups, "{:.1f}")
