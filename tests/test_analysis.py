"""`earshot.analyze`, with the shipped models."""

import io
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import soxr
from fixtures import sounds
from fixtures.bundles import write_bundle_with_extra_sound
from hypothesis import given, settings
from hypothesis import strategies as st

import earshot
from earshot.analysis import finalize_events
from earshot.models.bundle import Bundle

SCENE = sounds.scene(10, screams_at=[2, 7])


def run_pipeline(pipeline, blocks):
    return [event for events in finalize_events(pipeline, blocks) for event in events]


def get_screams(events):
    return [event for event in events if isinstance(event, earshot.Scream)]


@pytest.fixture(scope="module")
def bundle():
    return Bundle()


@pytest.fixture(scope="module")
def reference_events(bundle):
    return run_pipeline(earshot.Pipeline(bundle), [SCENE])


def test_each_scream_is_one_event_with_its_real_end(reference_events):
    assert len(get_screams(reference_events)) == 2
    for scream, onset_s in zip(get_screams(reference_events), [2, 7], strict=True):
        assert onset_s < scream.decided_at < onset_s + 1
        assert scream.start == pytest.approx(onset_s, abs=0.6)
        assert scream.end == pytest.approx(onset_s + 1.5, abs=0.7)
        assert scream.end > scream.decided_at


def test_events_come_in_the_order_of_the_live_pipeline(reference_events, bundle):
    live = earshot.Pipeline(bundle).feed(SCENE)
    assert [(event.type, event.start) for event in reference_events] == [
        (e.type, e.start) for e in live
    ]


@settings(max_examples=8)
@given(st.integers(100, 100_000))
def test_the_block_size_does_not_matter(reference_events, bundle, size):
    blocks = (SCENE[start : start + size] for start in range(0, len(SCENE), size))
    assert run_pipeline(earshot.Pipeline(bundle), blocks) == reference_events


def test_continuous_screaming_is_events_that_do_not_overlap(bundle):
    samples = sounds.scene(40, screams_at=np.arange(1, 39, 1.5))
    events = get_screams(run_pipeline(earshot.Pipeline(bundle, only="screams"), [samples]))
    assert len(events) >= 2
    for previous, event in pairwise(events):
        assert previous.decided_at < previous.end <= event.decided_at


def test_overlapping_events_each_get_their_own_end(tmp_path):
    models = write_bundle_with_extra_sound(tmp_path / "bundle", gap_s=8, max_duration_s=600)
    events = list(earshot.analyze(SCENE, sample_rate=16_000, models=models))
    (episode,) = (event for event in events if event.type == "doorbell")
    first, second = get_screams(events)
    assert (episode.decided_at, episode.end) == (first.decided_at, second.end)
    assert first.end < second.start
    decision_times = [getattr(event, "decided_at", event.end) for event in events]
    assert decision_times == sorted(decision_times)


def test_events_wait_no_longer_than_the_longest_episode(tmp_path):
    models = write_bundle_with_extra_sound(tmp_path / "bundle", gap_s=8, max_duration_s=10)
    pipeline = earshot.Pipeline(models, only=["doorbell", "speakers"])
    seconds = np.split(sounds.scene(40, screams_at=range(1, 39, 4)), 40)
    delays_s = [
        read_s - event.end
        for read_s, events in enumerate(finalize_events(pipeline, seconds), 1)
        for event in events
        if event.type == "speakers"
    ]
    assert len(delays_s) == 39
    assert 5 < max(delays_s) <= 11


def test_arrays_and_file_objects_give_the_events_of_the_file(tmp_path):
    stereo = soxr.resample(np.column_stack([SCENE, SCENE / 2]), 16_000, 44_100)
    pcm = (stereo * 2**15).astype(np.int16)
    path = sounds.write(tmp_path / "a.wav", pcm, 44_100)
    expected = list(earshot.analyze(path))
    assert len(get_screams(expected)) == 2
    assert list(earshot.analyze(pcm, sample_rate=44_100)) == expected
    assert list(earshot.analyze(pcm / 2**15, sample_rate=44_100)) == expected
    assert list(earshot.analyze(io.BytesIO(path.read_bytes()))) == expected


@pytest.mark.parametrize(
    ("audio", "keywords", "message"),
    [
        (SCENE, {}, "needs sample_rate"),
        ("a.wav", {"sample_rate": 8000}, "only for an array"),
        (b"RIFF", {}, "BytesIO"),
        (SCENE, {"sample_rate": 0}, "rate"),
        (np.stack([SCENE, SCENE]), {"sample_rate": 16_000}, "channels"),
        (SCENE, {"sample_rate": 16_000, "only": "screem"}, "screem"),
        (SCENE, {"sample_rate": 16_000, "sensitivity": {"screem": 60}}, "screem"),
    ],
    ids=["no rate", "rate of a file", "bytes", "zero rate", "transposed", "only", "sensitivity"],
)
def test_wrong_arguments_are_named(audio, keywords, message):
    with pytest.raises(earshot.EarshotError, match=message):
        list(earshot.analyze(audio, **keywords))


def test_calls_on_several_threads_do_not_disturb_each_other(reference_events, tmp_path):
    path = sounds.write(tmp_path / "a.wav", SCENE, subtype="FLOAT")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(list, map(earshot.analyze, [path] * 12))) == [reference_events] * 12


def test_a_file_that_ends_at_the_decision_still_alerts(reference_events, tmp_path):
    decided_at = get_screams(reference_events)[0].decided_at
    path = sounds.write(tmp_path / "a.wav", SCENE[: round(decided_at * 16_000)], subtype="FLOAT")
    assert [event.decided_at for event in get_screams(earshot.analyze(path))] == [decided_at]


def test_a_scream_is_not_lost_to_damage_in_the_middle_of_it(tmp_path):
    damaged = SCENE.copy()
    damaged[round(3.2 * 16_000)] = np.nan
    events = []
    with pytest.raises(earshot.EarshotError, match="NaN"):
        events.extend(earshot.analyze(sounds.write(tmp_path / "a.wav", damaged, subtype="FLOAT")))
    assert [round(event.start) for event in get_screams(events)] == [2, 7]


@pytest.mark.parametrize(
    ("rate", "subtype", "distort"),
    [
        (44_100, "PCM_16", lambda x: np.column_stack([0 * x, x])),
        (48_000, "PCM_24", lambda x: np.column_stack([x, -x])),
        (48_000, "PCM_16", lambda x: x + 0.3),
        (16_000, "PCM_32", lambda x: x * 1e-4),
        (48_000, "PCM_32", lambda x: np.column_stack([x * 1e-3 - 0.05, 0 * x + 0.02])),
    ],
    ids=["dead channel", "opposite polarity", "offset", "quiet", "I2S"],
)
def test_a_badly_wired_recording_gives_the_clean_alerts(tmp_path, bundle, rate, subtype, distort):
    scene = sounds.scene(10, screams_at=[2.05, 7.05])
    sound = soxr.resample(scene, 16_000, rate).astype(np.float64)
    expected, actual = (
        get_screams(
            earshot.analyze(sounds.write(tmp_path / "a.wav", each, rate, subtype), models=bundle)
        )
        for each in (sound, distort(sound))
    )
    assert len(expected) == 2
    # A score near the threshold may cross it one step apart; the confidences are the strict check.
    expected_times = [event.decided_at for event in expected]
    assert [event.decided_at for event in actual] == pytest.approx(expected_times, abs=0.11)
    assert [e.confidence for e in actual] == pytest.approx(
        [e.confidence for e in expected], abs=0.05
    )
