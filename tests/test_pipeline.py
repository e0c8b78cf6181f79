import numpy as np
import pytest
import soxr
from fixtures.sounds import noise, scene, speech
from hypothesis import given, settings
from hypothesis import strategies as st

from earshot import Pipeline
from earshot.errors import EarshotError
from earshot.models.bundle import Bundle

BUNDLE = Bundle()
SCENE = scene(9, [3], [(5.5, speech())])
SOUND_NAMES = [sound.name for sound in BUNDLE.manifest.sounds]
TIME_S = np.arange(8 * 16_000) / 16_000


def detect_events(samples, kind=None, **options):
    return [e for e in Pipeline(BUNDLE, **options).feed(samples) if kind in (None, e.type)]


def generate_tone(hz):
    return 0.3 * np.sin(2 * np.pi * hz * TIME_S)


def test_one_scream_is_one_prompt_alert():
    (alert,) = detect_events(SCENE, "scream")
    assert 3 < alert.decided_at < 3.8
    assert 2.7 < alert.start < alert.decided_at
    assert 0.5 < alert.confidence <= 1


def test_the_sound_cut_at_the_decision_still_alerts_and_no_sooner():
    (alert,) = detect_events(SCENE, "scream")
    decided = round(alert.decided_at * 16_000)
    assert detect_events(SCENE[:decided], "scream") == [alert]
    assert not detect_events(SCENE[: decided - 1], "scream")


@settings(max_examples=20)
@given(st.lists(st.integers(0, len(SCENE)), max_size=60))
def test_events_do_not_depend_on_the_blocks(cuts):
    pipeline = Pipeline(BUNDLE)
    in_blocks = [event for block in np.split(SCENE, sorted(cuts)) for event in pipeline.feed(block)]
    assert in_blocks == detect_events(SCENE)


@pytest.mark.parametrize(
    "changed",
    [SCENE * 1e-4, SCENE + 0.3, -SCENE, (SCENE * 32768).astype(np.int16)],
    ids=["quiet", "offset", "inverted", "pcm"],
)
def test_the_alert_survives(changed):
    (clean,), (alert,) = detect_events(SCENE, "scream"), detect_events(changed, "scream")
    assert alert.decided_at == pytest.approx(clean.decided_at, abs=0.11)


def test_a_scream_two_seconds_after_the_last_is_a_new_alert():
    assert len(detect_events(scene(10, [2, 5.5]), "scream")) == 2


def test_a_scream_at_the_very_start_is_heard():
    assert len(detect_events(scene(3, [0]), "scream")) == 1


@pytest.mark.parametrize(
    "sound",
    [
        0 * TIME_S,
        generate_tone(50) + generate_tone(150) / 3,
        0.9 * (np.arange(len(TIME_S)) % 4000 == 0),
        generate_tone(1000),
        generate_tone(500 * TIME_S),
        generate_tone(3100),
        generate_tone(3000) * (TIME_S % 4 < 2),
        np.sign(generate_tone(2000)) * 0.3 * (TIME_S % 1 < 0.5),
    ],
    ids=["silence", "hum", "clicks", "tone", "sweep", "high tone", "slow tone", "microwave"],
)
def test_no_alert_from(sound):
    assert not detect_events(sound, only=SOUND_NAMES)
    assert not detect_events(np.pad(sound, (32_000, 0)) + noise(10), only=SOUND_NAMES)


@pytest.mark.parametrize("pitch_hz", [2800, 3100, 3500])
def test_a_smoke_alarm_is_one_episode_and_no_other_sound(pitch_hz):
    beeps = np.tile(generate_tone(pitch_hz) * (TIME_S % 1 < 0.5) * (TIME_S % 4 < 3), 4)
    steps = []
    samples = scene(50, others=[(2, beeps)])
    (alert,) = detect_events(samples, only=SOUND_NAMES, on_step=steps.append)
    (ended,) = [event for step in steps for event in step.ended]
    assert (alert.type, ended.decided_at) == ("smoke_alarm", alert.decided_at)
    assert alert.decided_at < 5
    assert ended.end == pytest.approx(32.5, abs=2)


def test_counts_come_each_second_from_their_own_two_seconds():
    counts = detect_events(SCENE, "speakers")
    assert [(count.start, count.end) for count in counts] == [(n, n + 2) for n in range(8)]
    (alone,) = detect_events(SCENE[6 * 16_000 : 8 * 16_000], "speakers")
    assert (alone.men, alone.women) == (counts[6].men, counts[6].women)
    assert alone.men > 0.5 > alone.women
    assert counts[0].total == 0


def test_silence_is_nobody():
    counts = detect_events(np.concatenate([speech()[:32_000], 0 * TIME_S]), "speakers")
    assert counts[0].total > 0
    assert [count.total for count in counts[2:]] == [0] * 7


def test_only_leaves_the_other_kind_out():
    assert detect_events(SCENE, only="screams") == detect_events(SCENE, "scream")
    assert detect_events(SCENE, only="speakers") == detect_events(SCENE, "speakers")


def test_the_papers_method_scores_the_scream_above_the_noise():
    steps = []
    detect_events(SCENE, method="paper", on_step=steps.append)
    scores = np.array([step.scores["scream"] for step in steps])
    assert scores[33:43].max() > scores[5:29].max() + 2
    default_steps = []
    detect_events(SCENE, on_step=default_steps.append)
    assert steps[40].scores["scream"] != default_steps[40].scores["scream"]


@pytest.mark.parametrize("sample_rate", [8000, 44_100, 48_000])
def test_another_sample_rate_gives_the_same_alert(sample_rate):
    (expected,) = detect_events(SCENE, "scream")
    samples = soxr.resample(SCENE, 16_000, sample_rate)
    (alert,) = detect_events(samples, "scream", sample_rate=sample_rate)
    assert alert.decided_at == pytest.approx(expected.decided_at, abs=0.21)


@pytest.mark.parametrize("block", [[0.0, np.nan], [np.inf], np.zeros((4, 2)), ["loud"]])
def test_a_bad_block_is_refused_and_changes_nothing(block):
    pipeline = Pipeline(BUNDLE)
    with pytest.raises(EarshotError):
        pipeline.feed(block)
    assert pipeline.feed(SCENE) == detect_events(SCENE)


@pytest.mark.parametrize("option", [{"only": "x"}, {"method": "x"}, {"sensitivity": 101}])
def test_a_wrong_option_is_named(option):
    with pytest.raises(EarshotError, match=next(iter(option))):
        Pipeline(BUNDLE, **option)
