import numpy as np

from earshot_benchmarks.baselines.detectors import compute_frigate_scores
from earshot_benchmarks.baselines.retrained import compute_logits, fit_weights
from earshot_benchmarks.baselines.yamnet import CLASS_COUNT, HOP_SAMPLES, WINDOW_SAMPLES, Windows


def test_frigate_scores_back_to_back_windows_over_its_minimum_volume():
    scores = np.zeros((9, CLASS_COUNT), np.uint8)
    scores[:, [9, 11, 20]] = 224, 64, 255
    end_s = (WINDOW_SAMPLES + HOP_SAMPLES * np.arange(9)) / 16_000
    rms = np.array([501] * 8 + [499]) / 32768
    windows = Windows(end_s, rms, scores, np.empty((9, 0)))
    assert compute_frigate_scores(windows).tolist() == [0.875, 0, 0, 0, 0.875, 0, 0, 0, 0]


def test_the_retrained_head_trains_until_it_separates_a_nonlinear_boundary():
    inputs = np.random.default_rng(0).standard_normal((3000, 2))
    labels = inputs.prod(axis=1) > 0
    weights = fit_weights((inputs[:2000], labels[:2000]), (inputs[2000:], labels[2000:]))
    assert np.mean((compute_logits(weights, inputs[2000:]) > 0) == labels[2000:]) > 0.95
