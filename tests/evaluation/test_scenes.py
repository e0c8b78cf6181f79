import itertools

import numpy as np
import pytest

from earshot.sample_grid import SAMPLE_RATE, STEP_SAMPLES
from earshot_training.evaluation.camera import apply_camera_channel, quantize_mu_law
from earshot_training.evaluation.long_hours import (
    LONG_HOUR_KINDS,
    generate_long_hour,
    insert_screams,
)
from earshot_training.evaluation.runner import evaluate_scorer, render_audio
from earshot_training.evaluation.scenes import (
    generate_negative_stream,
    generate_one_scene_per_clip,
    generate_scenes,
)
from earshot_training.mixing.levels import (
    compute_frame_powers,
    find_active_frames,
    find_active_span,
)
from earshot_training.recipe import load_recipe

SOUNDS = load_recipe().sounds


def compute_level_db(samples):
    powers = compute_frame_powers(samples)
    return 10 * np.log10(powers[find_active_frames(powers)].mean())


def test_each_scream_appears_at_each_snr_and_a_shout_at_none(generated_split):
    scenes = list(generate_scenes(generated_split, SOUNDS, "scream", 0))
    assert [scene.snr_db for scene in scenes] == [20, 10, 0] * 3
    assert {scene.clip.label for scene in scenes} == {"scream"}
    for samples, _, snr_db, onset_s, end_s in scenes:
        assert 3 <= onset_s <= 4.1
        assert len(samples) % STEP_SAMPLES == 0
        assert len(samples) >= (end_s + 1) * SAMPLE_RATE
        onset, end = int(onset_s * SAMPLE_RATE), int(end_s * SAMPLE_RATE)
        rise_db = compute_level_db(samples[onset:end]) - compute_level_db(
            samples[: 3 * SAMPLE_RATE]
        )
        assert rise_db == pytest.approx(10 * np.log10(1 + 10 ** (snr_db / 10)), abs=1.5)


def test_the_seed_alone_determines_the_scenes(generated_split):
    first, repeated, other = (
        next(generate_scenes(generated_split, SOUNDS, "scream", seed)).samples for seed in (0, 0, 1)
    )
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first[:1000], other[:1000])


def test_only_a_repeated_sound_is_looped_to_its_scene_length(generated_split):
    alarm, dog = (
        next(generate_scenes(generated_split, SOUNDS, name, 0))
        for name in ("smoke_alarm", "dog_bark")
    )
    assert alarm.end_s - alarm.onset_s == pytest.approx(10, abs=0.15)
    assert dog.end_s - dog.onset_s == pytest.approx(1, abs=0.15)


def test_one_scene_per_clip_cycles_through_the_snrs(generated_split):
    scenes = list(generate_one_scene_per_clip(generated_split, SOUNDS, "scream", 0))
    assert [scene.snr_db for scene in scenes] == [20, 10, 0]
    assert len({scene.clip for scene in scenes}) == 3


def test_the_negative_stream_holds_each_clip_once_on_a_continuous_clock(generated_split):
    segments = list(generate_negative_stream(generated_split, SOUNDS, 0))
    expected = [clip for clip in generated_split.clips if clip.kind != "rir"]
    assert sorted(str(each.clip) for each in segments) == sorted(map(str, expected))
    ends = np.cumsum([len(each.samples) for each in segments]) / SAMPLE_RATE
    assert [each.end_s for each in segments] == ends.tolist()
    assert [each.start_s for each in segments] == [0, *ends[:-1]]


def test_each_sound_is_scored_on_the_clips_that_cannot_hold_it(generated_split):
    def score_power(blocks):
        steps = np.concatenate(list(blocks)).reshape(-1, STEP_SAMPLES)
        return np.tile(np.log(steps.var(axis=1, keepdims=True)), len(SOUNDS))

    results = evaluate_scorer(generated_split, SOUNDS, score_power)
    labels = {name: {each.clip.label for each in results[name].segments} for name in results}
    assert labels["scream"] - labels["dog_bark"] == {"dog"}
    assert labels["dog_bark"] - labels["scream"] == {"scream", "shout"}
    (ambiguous,) = results["scream"].ambiguous_streams
    assert {each.clip.label for each in ambiguous.segments} == {"shout", "children_playing"}


def test_the_camera_pass_has_the_same_clips_and_onsets_and_nothing_over_4_khz(generated_split):
    plain, camera = (
        render_audio(generated_split, SOUNDS, 0, flag).load() for flag in (False, True)
    )
    assert [each.clip for each in plain.segments] == [each.clip for each in camera.segments]
    for before, after in zip(plain.scenes["scream"], camera.scenes["scream"], strict=True):
        assert after.onset_s == pytest.approx(before.onset_s, abs=0.1)
        power = np.abs(np.fft.rfft(after.samples)) ** 2
        assert power[int(0.58 * len(power)) :].sum() < 1e-4 * power.sum()


def test_mu_law_has_the_levels_of_g711():
    levels = np.unique(quantize_mu_law(np.linspace(-1.5, 1.5, 200_001)) * 32768)
    assert len(levels) == 255
    assert levels[127:130].tolist() == [0, 8, 16]
    assert levels[-2:].tolist() == [31100, 32124]


def test_the_camera_channel_keeps_a_tone_with_quantization_noise():
    tone = (0.1 * np.sin(np.arange(SAMPLE_RATE) * 0.4)).astype(np.float32)
    error = (apply_camera_channel(tone) - tone)[100:-100]
    assert 33 < 10 * np.log10(tone.var() / error.var()) < 42


@pytest.mark.parametrize("kind", LONG_HOUR_KINDS)
def test_a_long_hour_has_no_break_and_its_screams_are_10_db_over_it(generated_split, kind):
    segments = list(generate_long_hour(generated_split, SOUNDS, kind, 0, minutes=1))
    stream = np.concatenate([each.samples for each in segments])
    assert len(stream) == 60 * SAMPLE_RATE
    assert stream.reshape(60, -1).std(axis=1).min() > 0.25 * stream.std()
    inserted = insert_screams(segments, generated_split, SOUNDS, 0)
    for segment, (samples, scene) in itertools.zip_longest(segments, inserted):
        scream = samples - segment.samples
        assert segment.start_s + find_active_span(scream)[0] / SAMPLE_RATE == pytest.approx(
            scene.onset_s, abs=0.02
        )
        assert compute_level_db(scream) - compute_level_db(segment.samples) == pytest.approx(
            10, abs=0.5
        )
