"""Which played screams reach a subscriber, and how late."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from earshot.errors import UsageError
from earshot.events import SCREAM, Scream
from earshot.models.bundle import Bundle
from earshot.pipeline import Pipeline
from earshot_benchmarks.harness.report import Cell, Figure, Table
from earshot_benchmarks.live.session import Session, play_scenes
from earshot_training.corpus.split import Split
from earshot_training.evaluation.scenes import Scene, generate_one_scene_per_clip
from earshot_training.evaluation.trace import is_hit
from earshot_training.recipe import load_recipe


def measure_alerts(bundle: Bundle, split: Split, scream_count: int) -> list[Table]:
    """Return the table of outcomes and the table of latencies."""
    scenes = list(generate_one_scene_per_clip(split, load_recipe().sounds, SCREAM, seed=0))
    if not scenes:
        raise UsageError(f"the {split.name} split has no screams")
    indices = np.random.default_rng(0).permutation(len(scenes))[:scream_count]
    scenes = [scenes[index] for index in indices]
    session = play_scenes(scenes, bundle.directory)
    return [build_outcome_table(session, bundle, scenes), build_latency_table(session)]


def build_outcome_table(session: Session, bundle: Bundle, scenes: Sequence[Scene]) -> Table:
    hit_counts = [is_hit(session.arrived_s, scene).sum() for scene in session.scenes]
    live = _count_outcomes(hit_counts, len(session.arrived_s))
    offline_times_s = [_find_alert_times(bundle, scene) for scene in scenes]
    offline = _count_outcomes(
        map(np.sum, map(is_hit, offline_times_s, scenes)), sum(map(len, offline_times_s))
    )
    rows: list[list[Cell]] = [
        ["At the subscriber", *live, session.undelivered_count],
        ["The pipeline alone, on the same scenes", *offline, ""],
    ]
    header = ["", "One alert", "More than one", "None", "Alerts elsewhere", "Decided but lost"]
    return Table(f"{len(scenes)} screams played into the virtual microphone:", header, rows)


def build_latency_table(session: Session) -> Table:
    delays_s = [
        arrived_s - scene.onset_s
        for scene in session.scenes
        for arrived_s in session.arrived_s[is_hit(session.arrived_s, scene)][:1]
    ]
    transport_ms = 1000 * (session.arrived_s - session.decided_s)
    rows: list[list[Cell]] = [
        ["Onset to subscriber", *_summarize(delays_s, "{:.2f} s")],
        ["Last sample used to subscriber", *_summarize(transport_ms.tolist(), "{:.0f} ms")],
    ]
    title = f"{len(transport_ms)} alerts through a virtual microphone and Mosquitto:"
    return Table(title, ["Latency", "Median", "Maximum"], rows)


def _find_alert_times(bundle: Bundle, scene: Scene) -> np.ndarray:
    events = Pipeline(bundle, only=SCREAM).feed(scene.samples)
    return np.array([event.decided_at for event in events if isinstance(event, Scream)])


def _count_outcomes(hit_counts: Iterable[int], alert_count: int) -> list[int]:
    counts = list(map(int, hit_counts))
    repeated_count = sum(count > 1 for count in counts)
    return [counts.count(1), repeated_count, counts.count(0), alert_count - sum(counts)]


def _summarize(values: list[float], form: str) -> list[Figure]:
    return [Figure(value, form) for value in np.percentile(values or [math.nan], [50, 100])]
