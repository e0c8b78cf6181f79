import numpy as np
import pytest

from earshot.cli.bench import load
from earshot.cli.bench.signals import generate_talk
from earshot.pipeline import Pipeline


def test_each_time_is_that_of_one_block_after_the_warm_up(monkeypatch):
    steps = []
    # With this clock, step n takes n seconds and nothing else takes any time.
    monkeypatch.setattr(load.time, "perf_counter", lambda: sum(range(len(steps) + 1)))
    block_times_s = load.time_blocks(Pipeline(on_step=steps.append), generate_talk(), 12)
    assert block_times_s == list(range(21, 141))


def test_the_timed_audio_is_the_samples_repeated():
    expected, actual = [], []
    Pipeline(on_step=expected.append).feed(np.tile(generate_talk(), 2))
    load.time_blocks(Pipeline(on_step=actual.append), generate_talk(), 18)
    assert [step.scores for step in actual] == [step.scores for step in expected]


def test_real_time_factor_and_margin():
    assert load.compute_real_time_factor([0.01, 0.03]) == pytest.approx(0.2)
    assert load.compute_margin([0.01, 0.03]) == pytest.approx(5)
    assert load.compute_margin([0.01, 0.03], source_count=4) == pytest.approx(1.25)
