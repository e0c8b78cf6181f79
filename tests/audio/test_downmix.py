import numpy as np
import pytest
from fixtures import sounds
from hypothesis import given, settings
from hypothesis import strategies as st

from earshot.audio.downmix import Downmix
from earshot.audio.file_source import read_array
from earshot.pipeline import Pipeline

SOUND = sounds.scene(3, screams_at=[1])


def mix_channels(*channels):
    return Downmix(len(channels))(np.column_stack(channels).astype(np.float32))


@settings(max_examples=30)
@given(st.lists(st.sampled_from([0, 0.1, 0.5, 1, -0.1, -1]), min_size=2, max_size=6).filter(any))
def test_copies_at_any_gain_and_polarity_give_the_loudest(gains):
    mixed = mix_channels(*(gain * SOUND for gain in gains))
    loudest = max(gains, key=abs) * SOUND
    np.testing.assert_allclose(mixed, loudest, atol=1e-6)


def test_a_dead_channel_that_hisses_does_not_halve_the_sound():
    mixed = mix_channels(sounds.noise(3, -110, seed=1), SOUND)
    np.testing.assert_allclose(mixed, SOUND, atol=2e-4)


@pytest.mark.parametrize("offset", [0, 0.02, 0.9])
@pytest.mark.parametrize("rate", [44_100, 48_000])
def test_a_quiet_microphone_is_never_dropped_for_a_constant_channel_that_clicks(offset, rate):
    microphone = np.resize(sounds.noise(3, -100), 4 * rate)
    dead = np.full_like(microphone, offset)
    dead[rate // 2] += 0.01
    mixed = np.concatenate(list(read_array(np.column_stack([microphone, dead]), rate)))
    assert mixed[16_000:].reshape(-1, 1600).std(axis=1).min() > 1e-7


def test_a_scream_beside_a_louder_channel_is_kept():
    mixed = mix_channels(SOUND, sounds.noise(3, -12, seed=1))
    assert mixed @ SOUND / (SOUND @ SOUND) > 0.9


def test_changing_weights_make_no_clicks_of_large_offsets():
    left, right = SOUND * 1e-3, sounds.noise(3, -100, seed=1)
    difference = mix_channels(left + 0.3, right - 0.1) - mix_channels(left, right)
    assert np.ptp(difference) < 3e-7


def test_a_plug_that_is_reversed_later_is_followed():
    right = np.concatenate([SOUND[:16_000], -SOUND[16_000:]])
    assert np.ptp((mix_channels(SOUND, right) - SOUND)[16_000:]) < 1e-6


@pytest.mark.parametrize("steps", [1, 7])
def test_the_block_size_does_not_matter(steps):
    frames = np.column_stack([SOUND, sounds.noise(3, -30, seed=1)])
    downmix, size = Downmix(2), 1600 * steps
    blocks = [downmix(frames[start : start + size]) for start in range(0, len(frames), size)]
    np.testing.assert_array_equal(np.concatenate(blocks), Downmix(2)(frames))


def count_screams(samples):
    return len(Pipeline(only="scream").feed(samples))


def create_microphones(sound, count):
    """Return `sound` with each microphone's own delay and noise."""
    return [
        np.roll(sound, index) + sounds.noise(len(sound) / 16_000, -65, seed=10 + index)
        for index in range(count)
    ]


@pytest.mark.parametrize(("working_count", "hiss_start_s"), [(3, 0), (1, 0), (3, 20), (1, 20)])
def test_a_microphone_that_hisses_15_db_over_the_screams_costs_none(working_count, hiss_start_s):
    scene = sounds.scene(74, screams_at=range(2, 74, 6))
    scream_dbfs = 20 * np.log10(scene[36_000:44_000].std())
    *working, broken = create_microphones(scene, working_count + 1)
    broken[hiss_start_s * 16_000 :] = sounds.noise(74 - hiss_start_s, scream_dbfs + 15, seed=1)
    assert count_screams(scene) == 12
    assert count_screams(mix_channels(broken, *working)) >= 12 - bool(hiss_start_s)


def test_a_channel_that_crackles_is_excluded_from_an_array():
    gains = np.random.default_rng(0).uniform(0, 1, 30).repeat(1600)
    mixed = mix_channels(*create_microphones(SOUND, 3), gains * sounds.noise(3, -6, seed=1))
    assert np.corrcoef(mixed[16_000:], np.roll(SOUND, 1)[16_000:])[0, 1] > 0.9


@pytest.mark.parametrize("microphone_count", [2, 4, 5])
def test_a_playback_channel_that_starts_silent_raises_no_alert(microphone_count):
    room = sounds.scene(12, screams_at=[8])
    playback = np.zeros_like(room)
    playback[32_000:][: len(SOUND)] = SOUND
    mixed = mix_channels(*create_microphones(room, microphone_count), playback)
    assert count_screams(playback) == 1
    assert (count_screams(mixed[: 7 * 16_000]), count_screams(mixed)) == (0, 1)


def test_a_playback_channel_that_never_pauses_raises_no_alert():
    playback = sounds.scene(6, screams_at=[3])
    microphones = create_microphones(sounds.noise(6, -45, seed=5), 4)
    assert count_screams(mix_channels(*microphones, playback)) == 0


@pytest.mark.parametrize(("count", "index"), [(2, 1), (4, 3), (6, 0)])
def test_a_scream_in_one_of_several_independent_channels_is_kept(count, index):
    channels = [sounds.noise(3, -55, seed=seed + 1) for seed in range(count)]
    channels[index] = SOUND
    assert count_screams(mix_channels(*channels)) == 1


def test_the_centre_channel_of_a_film_is_kept():
    channels = create_microphones(sounds.noise(3, -50, seed=5), 6)
    channels[2] = SOUND * (np.arange(len(SOUND)) > 12_000)
    assert count_screams(mix_channels(*channels)) == 1
