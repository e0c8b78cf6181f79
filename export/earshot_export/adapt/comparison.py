"""Compares a candidate bundle with the shipped one on held-out clips, part by part."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from earshot.models.bundle import Bundle
from earshot.speakers.counter import read_counts
from earshot_export.adapt.refit import trace_sounds
from earshot_training.corpus.split import Split
from earshot_training.fitting.network import mix_examples
from earshot_training.recipe import Recipe

COUNTING = "speakers"
_WINDOW_COUNT = 500
# Consecutive windows overlap, so this many count as one recording.
_WINDOWS_PER_GROUP = 10
_SIGNIFICANCE = 0.05


class Measure(NamedTuple):
    """Each bundle's errors, by the person or recording that they were made on."""

    name: str
    denominator: str
    shipped: Counter[str]
    new: Counter[str]

    @property
    def change(self) -> int:
        return self.new.total() - self.shipped.total()

    @property
    def is_significant(self) -> bool:
        """A sign test over groups, since takes of one recording are not independent."""
        if not self.change:
            return False
        more, fewer = len(self.new - self.shipped), len(self.shipped - self.new)
        agreeing = more if self.change > 0 else fewer
        return binomtest(agreeing, more + fewer, alternative="greater").pvalue < _SIGNIFICANCE

    def format_row(self) -> str:
        return f"  {self.name:20}{self.denominator:>14}{self.shipped.total():9}{self.new.total():6}"


def compare_sounds(
    shipped: Bundle, new: Bundle, names: Sequence[str], recipe: Recipe, test: Split
) -> dict[str, list[Measure]]:
    misses: dict[str, list[Counter[str]]] = {name: [] for name in names}
    false_alarms: dict[str, list[Counter[str]]] = {name: [] for name in names}
    if not names:
        return {}
    for bundle in (shipped, new):
        thresholds = {sound.name: sound.threshold for sound in bundle.manifest.sounds}
        traces_by_name = trace_sounds(bundle, names, recipe, test)
        for name, traces in traces_by_name.items():
            missed = np.isnan(traces.compute_delays_s(thresholds[name]))
            misses[name].append(_sum_by_group((s.scene.clip.group for s in traces.scenes), missed))
            counts = traces.count_false_alarms(thresholds[name])
            false_alarms[name].append(
                _sum_by_group((s.clip.group for s in traces.segments), counts)
            )
    return {
        name: [
            Measure("misses", f"of {len(traces.scenes)}", *misses[name]),
            Measure(
                "false alarms", f"in {60 * traces.segment_hours.sum():.1f} min", *false_alarms[name]
            ),
        ]
        for name, traces in traces_by_name.items()
    }


def compare_counters(shipped: Bundle, new: Bundle, recipe: Recipe, test: Split) -> list[Measure]:
    windows, counts = mix_examples("counter", recipe, test, _WINDOW_COUNT)
    groups = [str(index // _WINDOWS_PER_GROUP) for index in range(len(windows))]
    errors = []
    for bundle in (shipped, new):
        counter = bundle.load_network("counter")
        totals = [read_counts(counter(window.astype(np.float32)))[2] for window in windows]
        errors.append(_sum_by_group(groups, np.not_equal(totals, counts.sum(axis=1))))
    return [Measure("wrong counts", f"of {len(windows)}", *errors)]


def choose_verdict(measures: Sequence[Measure]) -> str:
    """Only "BETTER" replaces a shipped part: significantly fewer errors, and no more of any."""
    worse = [measure for measure in measures if measure.change > 0]
    has_gain = any(measure.change < 0 and measure.is_significant for measure in measures)
    if not worse:
        return "BETTER" if has_gain else "NO BETTER"
    if has_gain:
        return "MIXED"
    return "WORSE" if any(measure.is_significant for measure in worse) else "PERHAPS WORSE"


def format_comparison(measures_by_part: Mapping[str, Sequence[Measure]]) -> str:
    lines = [f"{'On held-out clips:':36}{'shipped':>9}{'new':>6}"]
    for part, measures in measures_by_part.items():
        lines += [f"{part}: {choose_verdict(measures)}", *(each.format_row() for each in measures)]
    return "\n".join(lines)


def _sum_by_group(groups: Iterable[str], counts: np.ndarray) -> Counter[str]:
    totals: Counter[str] = Counter()
    for group, count in zip(groups, counts, strict=True):
        totals[group] += int(count)
    return totals
