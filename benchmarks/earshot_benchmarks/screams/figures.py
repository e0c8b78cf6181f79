"""Misses, delays and false alarms, with intervals over speakers or recordings."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from earshot_benchmarks.harness.intervals import (
    bootstrap_mean,
    bootstrap_proportion,
    bootstrap_rate,
    bootstrap_statistic,
)
from earshot_benchmarks.harness.report import Figure
from earshot_training.evaluation.scoring import SoundTraces


def select_scenes(traces: SoundTraces, attribute: str, value: object) -> SoundTraces:
    """Keep the scenes whose `attribute`, a dotted name, equals `value`."""
    get_value = attrgetter(attribute)
    return replace(traces, scenes=[s for s in traces.scenes if get_value(s.scene) == value])


def get_scene_groups(traces: SoundTraces) -> np.ndarray:
    return np.array([each.scene.clip.group for each in traces.scenes], str)


def measure_misses(traces: SoundTraces, threshold: float) -> Figure:
    missed = np.isnan(traces.compute_delays_s(threshold))
    return bootstrap_proportion(missed, get_scene_groups(traces))


def measure_mean_misses(traces: SoundTraces) -> Figure:
    return bootstrap_mean(traces.compute_scene_mean_misses(), get_scene_groups(traces))


def measure_median_delay(traces: SoundTraces, threshold: float) -> Figure:
    delays_s = traces.compute_delays_s(threshold)
    hit = ~np.isnan(delays_s)
    delays_s, groups = delays_s[hit], get_scene_groups(traces)[hit]
    return bootstrap_statistic(lambda indices: np.median(delays_s[indices]), groups, "{:.2f} s")


def measure_repeats(traces: SoundTraces, threshold: float) -> Figure:
    """Return the fraction of the detected sounds that raise more than one alert."""
    counts = np.array([len(each.find_hit_indices(threshold)) for each in traces.scenes])
    return bootstrap_proportion(counts[counts > 0] > 1, get_scene_groups(traces)[counts > 0])


def measure_false_alarms(traces: SoundTraces, threshold: float, everyday: bool = False) -> Figure:
    """Return false alarms an hour, on the everyday part if `everyday`."""
    mask = traces.everyday_mask if everyday else slice(None)
    groups = np.array([segment.clip.group for segment in traces.segments], str)
    counts, hours = traces.count_false_alarms(threshold), traces.segment_hours
    return bootstrap_rate(counts[mask], hours[mask], groups[mask], len(traces.streams))
