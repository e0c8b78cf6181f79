import json

import numpy as np
import pytest
from fixtures import sounds
from fixtures.traces import create_trace

from earshot.models.bundle import Bundle
from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.screams import paper_experiment
from earshot_benchmarks.screams.__main__ import main
from earshot_benchmarks.screams.ablation import fuse_scores
from earshot_benchmarks.screams.benchmark import Benchmark
from earshot_benchmarks.screams.contexts import generate_scenes_after, generate_stream_with_screams
from earshot_benchmarks.screams.defaults import tabulate_calibration
from earshot_benchmarks.screams.enhancement import compute_click_db, compute_si_sdr_db
from earshot_benchmarks.screams.robustness import report_long_hours
from earshot_training.recipe import load_recipe

SOUNDS = load_recipe().sounds


def read_rows(path):
    return json.loads(path.read_text())["tables"][0]["rows"]


def test_the_command_measures_every_sound_of_the_bundle(
    generated_corpus, generated_split, tmp_path
):
    sections = ["defaults", "comparison", "causes", "sensitivity", "confidence", "camera"]
    sections += ["deaf-spells", "gain", "enhancer", "ablation"]
    assert main([str(generated_corpus), str(tmp_path), "--seeds", "1", "--only", *sections]) == 0
    rows = {row["Sound"].strip("`"): row for row in read_rows(tmp_path / "screams-defaults.json")}
    assert list(rows) == [sound.name for sound in Bundle().manifest.sounds]
    assert rows["scream"]["Misses"]["value"] < 0.6
    assert 0 < rows["scream"]["Median delay"]["value"] < 2
    assert len(list(tmp_path.glob("screams-*.md"))) == len(sections)
    assert (tmp_path / "screams.png").stat().st_size


def test_screams_are_detected_inside_each_long_hour(generated_corpus, generated_split, tmp_path):
    benchmark = Benchmark(Bundle(), generated_corpus, generated_split, SOUNDS, 1, tmp_path)
    (table,) = report_long_hours(benchmark, minutes=1)
    assert [row[0] for row in table.rows[1:]] == ["Babies", "Songs", "Television"]
    assert all(misses.value < 1 for _, _, misses in table.rows)


def test_a_wrong_baseline_file_is_refused(generated_corpus, generated_split, tmp_path, capsys):
    path = generated_corpus / "manifest.csv"
    assert main([str(generated_corpus), str(tmp_path), "--peer", str(path)]) == 2
    assert "is not YAMNet" in capsys.readouterr().err.splitlines()[-1]


def test_screams_inside_the_negative_stream_are_at_their_stated_times(generated_split):
    blocks, scenes = zip(*generate_stream_with_screams(generated_split, SOUNDS), strict=True)
    stream = np.concatenate(blocks)
    assert len(scenes) == 3
    for scene in scenes:
        samples = stream[int(scene.onset_s * SAMPLE_RATE) : int(scene.end_s * SAMPLE_RATE)]
        power = np.abs(np.fft.rfft(samples, 2 * SAMPLE_RATE)) ** 2
        assert power[2 * 700 :].sum() > 0.9 * power.sum()


def test_a_preceding_clip_ends_at_the_gap_and_alters_nothing_else(generated_split):
    control, preceded = (
        next(generate_scenes_after(generated_split, SOUNDS, clips, 2))
        for clips in ([], generated_split.of_kind("event"))
    )
    times_s = np.flatnonzero(preceded.samples - control.samples) / SAMPLE_RATE
    assert times_s.max() == pytest.approx(control.onset_s - 2, abs=0.15)


def test_calibration_tests_the_slope_whatever_the_number_of_false_alarms():
    true = np.repeat([0.6, 0.95], [60, 190])
    calibrated = tabulate_calibration(true, np.repeat([0.6, 0.95], [4, 1]))
    assert [row[4].value for row in calibrated] == pytest.approx([0.6, 0.95])
    overconfident = tabulate_calibration(true, np.repeat([0.6, 0.95], [1, 4]))
    assert overconfident[1][4].value < 0.9


def test_fusion_subtracts_most_where_method_4_is_low_or_did_not_run():
    trace, method4_scores = create_trace({}, 1), np.array([np.nan, -9, 0, 1, 2, 9] + [2] * 4)
    fused = fuse_scores((trace, method4_scores), low=0, high=2, max_penalty=1)
    assert (trace.scores - fused.scores)[:6].tolist() == [1, 1, 1, 0.5, 0, 0]


def test_si_sdr_ignores_scale():
    scream, noise = sounds.scream(1, -20), sounds.noise(1, -30)
    assert compute_si_sdr_db(0.01 * (scream + noise), scream) == pytest.approx(10, abs=0.2)


def test_the_click_measure_finds_steps_at_borders_and_only_there():
    scream = sounds.scream(8)
    stepped = scream * np.where(np.arange(len(scream)) // 4096 % 2, 1, 0.5)
    assert compute_click_db([stepped], 4096) > 5
    assert compute_click_db([stepped], 4000) < 2
    assert compute_click_db([scream], 4096) < 2


def test_far_min_is_decided_by_the_weakest_scream():
    trial = paper_experiment.Trial.from_scores(
        np.array([10.5, *range(80, 99)]), np.split(np.arange(100), 2)
    )
    assert trial.compute_far(0, np.arange(20), np.ones(2)) == 0.89
    assert trial.compute_far(0.05, np.arange(20), np.ones(2)) == 0.2
    assert trial.compute_far(0.05, np.arange(20), np.array([0, 1])) == 0.4


def test_with_an_identity_enhancer_the_four_methods_agree(generated_split):
    ratios, far_min, _ = paper_experiment.run_experiment(
        generated_split, [generated_split], SOUNDS, np.asarray, 1
    )
    assert len(far_min.rows) == 7
    assert all(len({cell.value for cell in row[2:6]}) == 1 for row in far_min.rows)
    assert [row[1].value for row in ratios.rows[:3]] == [1, 1, 1]
