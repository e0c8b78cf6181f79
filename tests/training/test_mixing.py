import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earshot_training.mixing.filters import CURVE_HZ, cut_into_pulses, render, stretch_time
from earshot_training.mixing.mixer import Mixer
from earshot_training.mixing.sources import Sources
from earshot_training.mixing.synthetic import generate_smoke_alarm
from earshot_training.mixing.timbre import compute_envelope, compute_transfer_curve
from earshot_training.recipe import load_recipe


def generate_vowel(pitch_hz, formant_hz):
    harmonics = np.arange(pitch_hz, 7900, pitch_hz)[:, None]
    gains = 1 / (1 + ((harmonics - formant_hz) / 500) ** 2)
    return (gains * np.sin(2 * np.pi * harmonics * np.arange(16_000) / 16_000)).sum(0)


@settings(max_examples=20)
@given(st.floats(0.7, 0.8) | st.floats(1.25, 1.3), st.integers(1200, 2500))
def test_a_voice_gets_back_much_of_its_timbre_after_a_large_change_of_speed(speed, formant_hz):
    voice = generate_vowel(150, formant_hz)
    shape = compute_transfer_curve(compute_envelope(voice), compute_envelope(voice, speed), 1)
    moved, kept = (
        (compute_envelope(render(voice, speed, curve)) - compute_envelope(voice))[
            CURVE_HZ < 5000
        ].std()
        for curve in (None, shape)
    )
    assert kept < 0.75 * moved


@settings(max_examples=20)
@given(st.floats(0.35, 3.5), st.integers(150, 3000))
def test_time_stretching_changes_the_duration_and_keeps_pitch_and_level(factor, pitch_hz):
    tone = np.sin(2 * np.pi * pitch_hz * np.arange(16_000) / 16_000).astype(np.float32)
    stretched = stretch_time(tone, factor)
    assert len(stretched) == pytest.approx(factor * len(tone), rel=0.01)
    assert np.abs(np.fft.rfft(stretched, 16_000)).argmax() == pytest.approx(pitch_hz, abs=2)
    assert stretched.std() == pytest.approx(tone.std(), rel=0.15)


@pytest.mark.parametrize("factor", [0.35, 3.5])
def test_a_single_sample_can_be_stretched(factor):
    assert len(stretch_time(np.ones(1, np.float32), factor)) > 0


def test_silence_and_a_single_sample_have_an_envelope():
    assert np.isfinite([compute_envelope(np.zeros(4000)), compute_envelope(np.ones(1))]).all()


def test_noise_labels_keep_speech_out_of_the_backgrounds(generated_split):
    def count_speech_backgrounds(noise_labels):
        sources = Sources(Mixer(generated_split, 0), load_recipe(), noise_labels)
        return sum(sources.draw_background(8000).holds[-1] for _ in range(60))

    assert count_speech_backgrounds("") > 0
    assert count_speech_backgrounds("engine") == 0


def test_a_background_may_be_an_episode_and_never_holds_a_scream(generated_split):
    recipe = load_recipe()
    sources = Sources(Mixer(generated_split, 0), recipe)
    holds = np.any([sources.draw_background(1600).holds for _ in range(400)], axis=0)
    held_names = {name for name, is_held in zip(recipe.sounds, holds, strict=False) if is_held}
    assert held_names == {"baby_cry", "smoke_alarm", "dog_bark"}


@settings(max_examples=20)
@given(st.integers(0, 2**32 - 1))
def test_a_steady_sound_cut_into_pulses_has_the_rhythm_of_a_laugh(seed):
    gains = cut_into_pulses(np.random.default_rng(seed), np.ones(32_000, np.float32))
    pulse_count = (np.diff((gains > 0.5).astype(int)) == 1).sum()
    assert 8 <= pulse_count <= 25
    assert gains.min() < 0.11


@settings(max_examples=60)
@given(st.integers(0, 2**32 - 1))
def test_a_generated_smoke_alarm_sounds_and_pauses_in_every_two_seconds(seed):
    samples = generate_smoke_alarm(np.random.default_rng(seed), 64_000)
    frame_peaks = np.abs(samples).reshape(2, -1, 80).max(axis=2)
    assert (frame_peaks.min(axis=1) == 0).all()
    assert (frame_peaks.max(axis=1) > 0).all()
