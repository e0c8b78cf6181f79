from hypothesis import given
from hypothesis import strategies as st

from earshot.events import Speakers
from earshot.speakers.smoothing import CountSmoother


def smoothed(pairs):
    smoother = CountSmoother()
    windows = [Speakers(0, 2, men, women, round(men) + round(women)) for men, women in pairs]
    return [smoother.update(window) for window in windows]


def test_a_conversation_with_pauses_slips_and_turns_holds_one_state():
    man, woman, both, pause = (1, 0), (0, 1), (1, 1), (0, 0)
    talk = [man] * 6 + [both] * 2 + [woman] * 5 + [pause] * 4 + [(2, 1)]
    assert set(smoothed(talk * 10)[3:]) == {(1, 0)}


def test_a_lasting_change_shows_within_ten_windows():
    states = smoothed([(1, 0)] * 30 + [(1, 2)] * 10)
    assert (states[29], states[-1]) == ((1, 0), (1, 2))
    assert smoothed([(1, 0)] * 30 + [(0, 1)] * 10)[-1] == (0, 1)


def test_talk_starts_after_three_windows_and_ends_after_six():
    totals = [counts.total for counts in smoothed([(2, 1)] * 3 + [(0, 0)] * 6)]
    assert totals == [0, 0, 3, 3, 3, 3, 3, 3, 0]


def test_one_short_sound_is_not_talk():
    assert not any(counts.total for counts in smoothed(([(1, 0)] * 2 + [(0, 0)] * 8) * 5))


@given(st.lists(st.tuples(st.floats(0, 5), st.floats(0, 5)), max_size=40))
def test_the_state_splits_a_total_that_some_window_had(pairs):
    totals = {0} | {round(men) + round(women) for men, women in pairs}
    for counts in smoothed(pairs):
        assert min(counts) >= 0
        assert counts.men + counts.women in totals
