import math

import numpy as np
import pytest
from fixtures import sounds

from earshot.models.bundle import SHIPPED, Bundle
from earshot.pipeline import Pipeline
from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.live.alignment import (
    Arrival,
    estimate_position_s,
    estimate_sensor_start_s,
    locate_scenes,
)
from earshot_benchmarks.live.session import Session, play_scenes
from earshot_benchmarks.live.tables import build_latency_table, build_outcome_table
from earshot_training.evaluation.scenes import Scene, generate_one_scene_per_clip
from earshot_training.recipe import load_recipe


def test_scenes_are_found_in_a_recording_despite_a_gap_between_them(generated_split):
    first, second, *_ = generate_one_scene_per_clip(
        generated_split, load_recipe().sounds, "scream", 0
    )
    recording = np.concatenate([np.zeros(9000), first.samples, np.zeros(800), second.samples])
    located = list(locate_scenes([first, second], recording, 5000))
    shifts = 9000, 9800 + len(first.samples)
    for scene, played, shift in zip(located, (first, second), shifts, strict=True):
        assert scene.onset_s == pytest.approx(played.onset_s + shift / SAMPLE_RATE)


def test_a_moment_is_placed_in_a_recording_whose_clock_drifts_and_whose_reads_are_late():
    recorded_s = np.arange(0, 600, 0.005)
    late_s = np.random.default_rng(0).exponential(0.003, len(recorded_s))
    reads = np.column_stack([1000 + recorded_s * 0.9999 + late_s, recorded_s])
    for time_s in (3, 300, 597):
        assert estimate_position_s(reads, 1000 + time_s * 0.9999) == pytest.approx(
            time_s, abs=0.001
        )


def test_the_sensors_start_is_told_from_its_levels_and_not_from_arrival_times():
    recording, steps = sounds.scene(9, screams_at=[1.5, 4, 6.5]), []
    Pipeline(on_step=steps.append).feed(recording[round(0.737 * SAMPLE_RATE) :])
    arrivals = [Arrival(s.end_s + 0.737 + 0.2, s.end_s, round(s.level_dbfs, 1)) for s in steps]
    chosen = [arrivals[9], arrivals[35], arrivals[61]]
    assert estimate_sensor_start_s(chosen, recording) == pytest.approx(0.737, abs=0.002)
    assert math.isnan(estimate_sensor_start_s(chosen, sounds.noise(9)))


def test_a_played_scream_reaches_the_subscriber_after_its_onset():
    session = play_scenes([Scene(sounds.scene(3, screams_at=[1]), None, 30, 1, 2.5)], SHIPPED)
    (scene,), (arrived_s,) = session.scenes, session.arrived_s
    assert scene.onset_s < arrived_s
    assert session.undelivered_count == 0


def test_tables_count_outcomes_and_time_each_first_hit():
    scream = Scene(sounds.scene(3, screams_at=[1]), None, 30, 1, 2.5)
    played = [scream._replace(onset_s=start_s, end_s=start_s + 2) for start_s in (10, 20, 30)]
    arrived_s = np.array([10.2, 20.4, 21.9, 50])
    session = Session(played, arrived_s - [0.01, 0.02, 0.02, 0.05], arrived_s, 0)
    live, offline = build_outcome_table(session, Bundle(), [scream] * 3).rows
    assert (live[1:], offline[1:5]) == ([1, 1, 1, 1, 0], [3, 0, 0, 0])
    latencies = [list(map(str, row[1:])) for row in build_latency_table(session).rows]
    assert latencies == [["0.30 s", "0.40 s"], ["20 ms", "50 ms"]]
