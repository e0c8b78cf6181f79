import subprocess
import sys

import numpy as np
import pytest
from fixtures import sounds
from fixtures.traces import create_scene_trace, create_stream_trace
from hypothesis import given
from hypothesis import strategies as st

from earshot.models.manifest import Timing
from earshot.pipeline import Pipeline
from earshot_training.evaluation.pipeline_detector import trace_pipeline
from earshot_training.evaluation.scoring import SoundTraces


@pytest.mark.parametrize(
    ("alert_time_s", "expected_delay_s"), [(2.9, np.nan), (3.0, 0), (5.0, 2), (5.1, np.nan)]
)
def test_a_hit_is_from_the_onset_to_a_second_after_the_end(alert_time_s, expected_delay_s):
    traces = SoundTraces([create_scene_trace({alert_time_s: 1})], [])
    assert traces.compute_delays_s(0)[0] == pytest.approx(expected_delay_s, nan_ok=True)


def test_an_alert_before_the_onset_that_continues_through_the_sound_is_a_miss():
    traces = SoundTraces([create_scene_trace({2.5: 1, 3.2: 5, 3.9: 5})], [])
    assert (traces.compute_misses(0), traces.compute_misses(2)) == (1, 0)


def test_an_alert_within_5_s_of_the_last_counted_one_is_not_counted():
    stream = create_stream_trace(["noise"], dict.fromkeys((10, 13, 15, 17, 20), 1))
    assert SoundTraces([], [stream]).compute_false_alarm_rate(0) == 2


def test_an_omitted_segment_adds_no_time_and_neither_counts_nor_hides_an_alert():
    stream = create_stream_trace([None, "event", "noise"], {30: 1, 60: 1, 60.5: 1, 120: 1}, 60)
    traces = SoundTraces([], [stream])
    assert traces.count_false_alarms(0).tolist() == [2, 0]
    assert traces.compute_false_alarm_rate(0) == pytest.approx(60)
    assert traces.compute_false_alarm_rate(0, everyday=True) == 0


def test_the_long_gap_of_an_episode_does_not_merge_false_alarms():
    timing = Timing(gap_s=20, max_duration_s=3600)
    stream = create_stream_trace(["event"], dict.fromkeys(range(10, 110, 10), 1), timing=timing)
    assert SoundTraces([], [stream]).compute_false_alarm_rate(0) == 10


@given(st.lists(st.integers(-10, 10), min_size=1, max_size=40), st.integers(0, 30))
def test_the_threshold_is_just_over_the_first_peak_that_exceeds_the_rate(peaks, max_rate):
    stream = create_stream_trace(["event"], {10 * (i + 1): peak for i, peak in enumerate(peaks)})
    threshold = SoundTraces([], [stream]).find_threshold(max_rate, floor=-15)
    expected = sorted(peaks)[-max_rate - 1] if max_rate < len(peaks) else -15
    assert threshold == pytest.approx(expected, abs=1e-4)
    assert sum(peak >= threshold for peak in peaks) <= max_rate


def test_mean_misses_averages_the_seven_rates():
    stream = create_stream_trace(["event"], {10 * rank: 50 - rank for rank in range(1, 41)})
    # The 11th highest false alarm scores 39, so this scene is a hit at 10, 20 and 30 an hour.
    traces = SoundTraces([create_scene_trace({3.5: 39.5})], [stream])
    assert traces.compute_mean_misses() == pytest.approx(4 / 7)


def test_a_peak_score_is_the_highest_of_its_own_event():
    scene = create_scene_trace({3.2: 1, 3.6: 4, 8: 9})
    stream = create_stream_trace(["event"], {10: 2, 10.5: 3, 20: 1})
    traces = SoundTraces([scene], [stream])
    first, peak = (traces.collect_alert_scores(0, peak) for peak in (False, True))
    assert [scores.tolist() for scores in first] == [[1], [2, 1]]
    assert [scores.tolist() for scores in peak] == [[4], [3, 1]]


def test_a_trace_gives_the_alerts_of_the_pipeline():
    samples, pipeline = sounds.scene(14, screams_at=[3, 9]), Pipeline()
    expected = [event.decided_at for event in Pipeline(only="scream").feed(samples)]
    trace = trace_pipeline(pipeline, [samples])["scream"]
    assert trace.find_alert_times(pipeline.get_threshold("scream")).tolist() == expected != []


def test_evaluating_a_scorer_imports_no_inference_or_decoding_library():
    code = (
        "import sys, earshot_training.evaluation.runner;"
        "print(*{'av', 'ai_edge_litert', 'tensorflow'}.intersection(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
