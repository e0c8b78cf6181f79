"""Screams at the default threshold in harder settings, on the first seed."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from earshot.events import SCREAM
from earshot.sounds.tracker import compute_threshold
from earshot_benchmarks.harness.report import Cell, Table
from earshot_benchmarks.screams import figures
from earshot_benchmarks.screams.benchmark import Benchmark
from earshot_benchmarks.screams.contexts import generate_scenes_after, generate_stream_with_screams
from earshot_training.corpus.labels import may_hold_sound
from earshot_training.evaluation.long_hours import (
    LONG_HOUR_KINDS,
    SCREAM_SNR_DB,
    generate_long_hour,
    insert_screams,
)
from earshot_training.evaluation.runner import process_stream
from earshot_training.evaluation.scenes import STREAM_SNR_DB, Scene, generate_scenes
from earshot_training.evaluation.scoring import SoundTraces
from earshot_training.evaluation.trace import SceneTrace, StreamTrace
from earshot_training.mixing.levels import db_to_amplitude

_PCM_FULL_SCALE = 32768


def report_long_hours(benchmark: Benchmark, minutes: int = 60) -> list[Table]:
    split, sounds, threshold = benchmark.split, benchmark.sounds, benchmark.scream_threshold
    control = figures.select_scenes(benchmark.traces[SCREAM], "snr_db", SCREAM_SNR_DB)
    rows: list[list[Cell]] = [
        ["Scenes, as a control", "", figures.measure_misses(control, threshold)]
    ]
    for kind in LONG_HOUR_KINDS:
        segments = list(generate_long_hour(split, sounds, kind, 0, minutes))
        if segments:
            consumed, traces = process_stream(benchmark.detect, segments)
            alert_count = int(StreamTrace(consumed, traces[SCREAM]).count_alerts(threshold).sum())
            inside = _trace_embedded_screams(benchmark, insert_screams(segments, split, sounds, 0))
            rows.append([kind.capitalize(), alert_count, figures.measure_misses(inside, threshold)])
    title = benchmark.format_title(f"{minutes} minutes without a break", 1)
    return [Table(title, ["Audio", "Scream alerts", f"Misses at {SCREAM_SNR_DB} dB"], rows)]


def report_deaf_spells(benchmark: Benchmark) -> list[Table]:
    split, sounds, traces = benchmark.split, benchmark.sounds, benchmark.traces[SCREAM]
    counts = traces.count_false_alarms(compute_threshold(100, benchmark.scream_threshold))
    false_alarm_clips = [each.clip for each in itertools.compress(traces.segments, counts)]
    events = [clip for clip in split.of_kind("event") if not may_hold_sound(clip, sounds[SCREAM])]
    screams = list(dict.fromkeys(each.scene.clip for each in traces.scenes))
    conditions = {
        "After noise alone": benchmark.trace_screams(generate_scenes_after(split, sounds, [], 0)),
        "Inside the negative stream": _trace_embedded_screams(
            benchmark, generate_stream_with_screams(split, sounds)
        ),
    }
    for name, clips, gap_s in (
        ("any event", events, 0.3),
        ("a clip that alerts at sensitivity 100", false_alarm_clips, 0.3),
        ("a clip that alerts at sensitivity 100", false_alarm_clips, 2),
        ("another scream", screams, 2),
    ):
        if clips:
            scenes = generate_scenes_after(split, sounds, clips, gap_s)
            conditions[f"{gap_s} s after {name}"] = benchmark.trace_screams(scenes)
    return [_tabulate_misses(benchmark, f"Screams at {STREAM_SNR_DB} dB", conditions)]


def report_gain(benchmark: Benchmark) -> list[Table]:
    distortions: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "Unchanged": np.asarray,
        "20 dB quieter, in 16 bits": _attenuate,
        "Clipped, 20 dB past full scale": _overdrive,
    }
    conditions = {
        name: benchmark.trace_screams(
            scene._replace(samples=distort(scene.samples))
            for scene in generate_scenes(benchmark.split, benchmark.sounds, SCREAM, 0)
        )
        for name, distort in distortions.items()
    }
    return [_tabulate_misses(benchmark, "Screams at a wrong gain", conditions)]


def _tabulate_misses(benchmark: Benchmark, title: str, conditions: dict[str, SoundTraces]) -> Table:
    threshold = benchmark.scream_threshold
    rows: list[list[Cell]] = [
        [
            name,
            figures.measure_misses(traces, threshold),
            figures.measure_repeats(traces, threshold),
        ]
        for name, traces in conditions.items()
    ]
    return Table(benchmark.format_title(title, 1), ["Condition", "Misses", "Repeated"], rows)


def _trace_embedded_screams(
    benchmark: Benchmark, stream: Iterable[tuple[np.ndarray, Scene]]
) -> SoundTraces:
    scenes: list[Scene] = []

    def generate_blocks() -> Iterator[np.ndarray]:
        for samples, scene in stream:
            scenes.append(scene)
            yield samples

    trace = benchmark.detect(generate_blocks())[SCREAM]
    return SoundTraces([SceneTrace(scene, trace) for scene in scenes], [])


def _attenuate(samples: np.ndarray) -> np.ndarray:
    return np.round(samples * (db_to_amplitude(-20) * _PCM_FULL_SCALE)) / _PCM_FULL_SCALE


def _overdrive(samples: np.ndarray) -> np.ndarray:
    return (samples * (db_to_amplitude(20) / float(np.abs(samples).max()))).clip(-1, 1)
