from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from earshot.models.manifest import Timing
from earshot.sounds.tracker import SoundTracker, compute_threshold

HIGH, MARGINAL, LOW = 5.0, 1.0, -20.0


def find_alert_steps(scores, **timing):
    tracker = SoundTracker(2.0, Timing(**timing))
    return [step for step, score in enumerate(scores, 1) if tracker.update(step, score)]


def test_a_scream_with_a_breath_in_it_alerts_once_at_its_first_sure_step():
    assert find_alert_steps([LOW] * 5 + [MARGINAL] + [HIGH] * 10 + [LOW] * 8 + [HIGH] * 10) == [7]


def test_a_scream_two_seconds_after_another_is_a_new_alert():
    assert find_alert_steps([HIGH] * 10 + [LOW] * 20 + [HIGH] * 5) == [1, 31]


def test_a_hard_negative_that_did_not_alert_leaves_no_deaf_spell():
    assert find_alert_steps([MARGINAL] * 50 + [HIGH]) == [51]


def test_a_sound_that_never_stops_alerts_again():
    assert find_alert_steps([HIGH] * 400) == [1, 151, 301]


@given(st.lists(st.sampled_from([HIGH, MARGINAL, LOW]), max_size=400))
def test_alerts_are_sure_and_apart_and_the_first_is_not_late(scores):
    steps = find_alert_steps(scores)
    assert all(scores[step - 1] == HIGH for step in steps)
    assert all(later - earlier > 12 for earlier, later in pairwise(steps))
    assert steps[:1] == [step for step, score in enumerate(scores, 1) if score == HIGH][:1]


def test_an_episode_alerts_once_through_its_pauses_and_again_after_its_gap():
    barks = ([HIGH] * 3 + [LOW] * 97) * 4
    assert find_alert_steps(barks + [LOW] * 200 + barks, gap_s=20, max_duration_s=3600) == [1, 601]


def test_the_peak_score_is_that_of_the_last_alert():
    tracker = SoundTracker(2.0, Timing())
    for step, score, peak in ((1, 3.0, 3.0), (2, 9.0, 9.0), (3, 4.0, 9.0), (40, 2.5, 2.5)):
        tracker.update(step, score)
        assert tracker.peak_score == peak


def test_sensitivity_lowers_the_threshold():
    assert (
        compute_threshold(100, 2.0) < compute_threshold(50, 2.0) == 2.0 < compute_threshold(0, 2.0)
    )
