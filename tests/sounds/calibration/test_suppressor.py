import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earshot import Bundle
from earshot.sounds.calibration.fingerprint import (
    MAX_ALERT_POINTS,
    SCORE_HEADROOM,
    Candidate,
    Fingerprint,
    FingerprintBuilder,
    normalize,
)
from earshot.sounds.calibration.guards import Guards
from earshot.sounds.calibration.suppressor import MAX_LOSS, Suppressor

BUNDLE = Bundle()
SOUND_NAMES = [sound.name for sound in BUNDLE.manifest.sounds]


def build_fingerprint(points):
    builder = FingerprintBuilder()
    for point in points:
        builder.add(Candidate(1.0, point))
    return builder.build()


def draw_points(count, seed=0):
    return normalize(np.random.default_rng(seed).standard_normal((count, 64)))


@pytest.mark.parametrize("sound_name", SOUND_NAMES)
@settings(max_examples=5, derandomize=True, deadline=None)
@given(indices=st.lists(st.integers(0, 99), min_size=1, max_size=40))
def test_teaching_never_exceeds_the_loss_budget_on_low_scoring_true_sounds(sound_name, indices):
    guards = Guards.load(BUNDLE, sound_name)
    taught = [Fingerprint(guards.points[index].tobytes(), 0.0) for index in indices]
    suppressor = Suppressor(taught, guards)
    lost = [
        all(suppressor(Candidate(0.0, point)) for point in points)
        for points in normalize(guards.points)
    ]
    assert np.mean(lost) == suppressor.loss <= MAX_LOSS


def test_a_step_that_scores_far_above_the_taught_sound_is_not_suppressed():
    (point,) = draw_points(1)
    suppressor = Suppressor([build_fingerprint([point])], Guards.load(BUNDLE, "scream"))
    assert suppressor(Candidate(0.9 + SCORE_HEADROOM, point)) > 0
    assert suppressor(Candidate(1.1 + SCORE_HEADROOM, point)) == 0


def test_a_fingerprint_is_bounded_and_reports_what_it_omits():
    varied = build_fingerprint(draw_points(10 * MAX_ALERT_POINTS))
    assert (varied.point_count, varied.coverage < 0.5) == (MAX_ALERT_POINTS, True)
    repetitive = build_fingerprint(np.tile(draw_points(3), (1000, 1)))
    assert (repetitive.point_count, repetitive.coverage) == (3, pytest.approx(1, abs=1e-3))
