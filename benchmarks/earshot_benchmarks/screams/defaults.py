"""Earshot alone on the scenes and the negative stream, at its default thresholds and near them."""

from collections import Counter

import numpy as np
from sklearn.metrics import roc_auc_score

from earshot.sounds.tracker import compute_threshold
from earshot_benchmarks.harness.report import Cell, Figure, Table, compute_mean
from earshot_benchmarks.screams import figures
from earshot_benchmarks.screams.benchmark import Benchmark
from earshot_training.evaluation.scenes import SNRS_DB
from earshot_training.evaluation.scoring import SoundTraces

_LISTED_CAUSE_COUNT = 6
_CONFIDENCE_EDGES = (0, 0.7, 0.9, 0.97, 1)


def report_defaults(benchmark: Benchmark) -> list[Table]:
    rows: list[list[Cell]] = []
    detail_rows: list[list[Cell]] = []
    for name, sound in benchmark.measured_sounds.items():
        traces, threshold = benchmark.traces[name], sound.threshold
        rows.append(
            [
                f"`{name}`",
                figures.measure_misses(traces, threshold),
                figures.measure_false_alarms(traces, threshold),
                Figure(traces.compute_median_delay_s(threshold), "{:.2f} s"),
            ]
        )
        detail_rows.append(
            [
                f"`{name}`",
                len({each.scene.clip for each in traces.scenes}),
                *_measure_subgroup_misses(traces, threshold),
                figures.measure_median_delay(traces, threshold),
                figures.measure_repeats(traces, threshold),
                figures.measure_false_alarms(traces, threshold, everyday=True),
            ]
        )
    header = ["Sound", "Misses", "False alarms an hour", "Median delay"]
    detail_header = ["Sound", "Clips", *(f"Misses at {snr_db} dB" for snr_db in SNRS_DB)]
    detail_header += ["Men", "Women", "Median delay", "Repeated", "Everyday false alarms an hour"]
    return [
        Table(benchmark.format_title("At default settings"), header, rows),
        Table(benchmark.format_title("In detail"), detail_header, detail_rows),
    ]


def report_causes(benchmark: Benchmark) -> list[Table]:
    rows: list[list[Cell]] = []
    for name, sound in benchmark.measured_sounds.items():
        traces = benchmark.traces[name]
        ambiguous = SoundTraces([], traces.ambiguous_streams)
        rows.append([f"`{name}`", *(_list_causes(t, sound.threshold) for t in (traces, ambiguous))])
    header = ["Sound", "False alarms", "Alerts on ambiguous clips, not counted"]
    title = "Alerts by the label of the foreground clip, with its number of segments"
    return [Table(benchmark.format_title(title), header, rows)]


def report_sensitivity(benchmark: Benchmark) -> list[Table]:
    sensitivities = range(0, 101, 25)
    rows: list[list[Cell]] = []
    for name, sound in benchmark.measured_sounds.items():
        traces = benchmark.traces[name]
        thresholds = [compute_threshold(value, sound.threshold) for value in sensitivities]
        cells = [
            f"{traces.compute_misses(each):.0%}, {traces.compute_false_alarm_rate(each):.1f}"
            for each in thresholds
        ]
        rows.append([f"`{name}`", *cells])
    title = benchmark.format_title("Misses and false alarms an hour, by sensitivity")
    return [Table(title, ["Sound", *map(str, sensitivities)], rows)]


def report_confidence(benchmark: Benchmark) -> list[Table]:
    rows: list[list[Cell]] = []
    pooled_true, pooled_false = [], []
    for name, sound in benchmark.measured_sounds.items():
        for time_name, peak in (("at the alert", False), ("at the end", True)):
            true, false = (
                [sound.compute_confidence(score) for score in scores]
                for scores in benchmark.traces[name].collect_alert_scores(sound.threshold, peak)
            )
            labels = [True] * len(true) + [False] * len(false)
            area = roc_auc_score(labels, true + false) if true and false else np.nan
            means = (Figure(compute_mean(values), "{:.2f}") for values in (true, false))
            rows.append([f"`{name}`", time_name, *means, len(false), Figure(area, "{:.2f}")])
        pooled_true += true
        pooled_false += false
    header = ["Sound", "When", "True events", "False alarms", "False count", "ROC area"]
    title = "Calibration at the end of an event, with false alarms weighted to match on average"
    return [
        Table(benchmark.format_title("Mean confidence"), header, rows),
        Table(
            benchmark.format_title(title),
            ["Confidence", "True events", "False alarms", "Mean confidence", "Fraction true"],
            tabulate_calibration(np.array(pooled_true), np.array(pooled_false)),
        ),
    ]


def tabulate_calibration(true: np.ndarray, false: np.ndarray) -> list[list[Cell]]:
    """Return a row for each confidence bin that has events.

    Confidence has no fitted prior, so only its slope can be checked: false alarms get the one
    weight that makes the overall fraction true equal the mean confidence.
    """
    if not (len(true) and len(false)):
        return []
    confidences, is_true = np.append(true, false), np.arange(len(true) + len(false)) < len(true)
    weights = np.where(is_true, 1, (1 - true).sum() / false.sum())
    bin_indices = np.digitize(confidences, _CONFIDENCE_EDGES[1:-1])
    rows: list[list[Cell]] = []
    for index in np.unique(bin_indices):
        mask = bin_indices == index
        span = "{:g} to {:g}".format(*_CONFIDENCE_EDGES[index : index + 2])
        counts = int(is_true[mask].sum()), int((~is_true[mask]).sum())
        means = (np.average(each[mask], weights=weights[mask]) for each in (confidences, is_true))
        rows.append([span, *counts, *(Figure(mean, "{:.2f}") for mean in means)])
    return rows


def _measure_subgroup_misses(traces: SoundTraces, threshold: float) -> list[Figure]:
    subgroups = [figures.select_scenes(traces, "snr_db", snr_db) for snr_db in SNRS_DB]
    subgroups += [figures.select_scenes(traces, "clip.sex", sex) for sex in "mf"]
    return [figures.measure_misses(subgroup, threshold) for subgroup in subgroups]


def _list_causes(traces: SoundTraces, threshold: float) -> str:
    labels = [segment.clip.label for segment in traces.segments]
    alert_counts = Counter(np.repeat(labels, traces.count_false_alarms(threshold)).tolist())
    causes = alert_counts.most_common(_LISTED_CAUSE_COUNT)
    parts = [f"{label} {count} ({labels.count(label)})" for label, count in causes]
    if remainder := alert_counts.total() - sum(count for _, count in causes):
        parts.append(f"others {remainder}")
    return ", ".join(parts) or "none"
