import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from earshot.features.spectrum import compute_clip_features
from earshot.features.stream import FeatureStream

SOUND = (0.1 * np.random.default_rng(0).standard_normal(16_000)).astype(np.float32)
SOUND += 0.3 * np.sin(2 * np.pi * 900 * np.arange(16_000) / 16_000, dtype=np.float32)


def compute_reference_mfcc(samples, end):
    """ETSI ES 201 108's bank on the power spectrum, one term at a time."""
    frame = [float(samples[n]) - 0.97 * float(samples[n - 1]) for n in range(end - 400, end)]
    mean = sum(frame) / 400
    frame = [
        (x - mean) * (0.54 - 0.46 * math.cos(2 * math.pi * n / 399)) for n, x in enumerate(frame)
    ]
    power = [
        abs(sum(x * np.exp(-2j * math.pi * k * n / 512) for n, x in enumerate(frame))) ** 2
        for k in range(257)
    ]
    low, high = (2595 * math.log10(1 + hz / 700) for hz in (64, 8000))
    bins = [
        round(700 * (10 ** ((low + i * (high - low) / 24) / 2595) - 1) / 16_000 * 512)
        for i in range(25)
    ]
    logs = []
    for left, centre, right in zip(bins, bins[1:], bins[2:], strict=False):
        band = sum(power[k] * (k - left + 1) / (centre - left + 1) for k in range(left, centre + 1))
        for k in range(centre + 1, right + 1):
            band += power[k] * (1 - (k - centre) / (right - centre + 1))
        logs.append(math.log(band))
    return [
        sum(value * math.cos((2 * m + 1) * order * math.pi / 46) for m, value in enumerate(logs))
        / math.sqrt(23)
        for order in range(1, 13)
    ]


def test_mfccs_follow_the_equations():
    mfcc = compute_clip_features(SOUND).mfcc
    for frame in (2, 57, 99):
        np.testing.assert_allclose(
            mfcc[frame], compute_reference_mfcc(SOUND, 160 * (frame + 1)), atol=2e-3
        )


@given(st.floats(-120, 20), st.floats(-0.5, 0.5))
def test_mfccs_ignore_gain_and_offset(gain_db, offset):
    changed = (SOUND + np.float32(offset)) * np.float32(10 ** (gain_db / 20))
    np.testing.assert_allclose(
        compute_clip_features(changed).mfcc, compute_clip_features(SOUND).mfcc, atol=5e-3
    )


def test_the_level_is_the_mean_square():
    level = compute_clip_features(SOUND).mean_square[2:].mean()
    assert abs(10 * np.log10(level / np.mean(SOUND**2))) < 0.2


@given(st.lists(st.integers(0, 16_000), max_size=12))
def test_the_stream_gives_the_same_bits_however_it_is_cut(cuts):
    stream = FeatureStream()
    blocks = np.split(SOUND, sorted(cuts))
    power = np.concatenate([f.power for block in blocks for _, f in stream.push(block)])
    whole = compute_clip_features(SOUND)
    np.testing.assert_array_equal(power.reshape(whole.power.shape), whole.power)
    np.testing.assert_array_equal(stream.get_log_mel(10, 100), whole.log_mel)
    np.testing.assert_array_equal(stream.get_samples(10, 8000), SOUND[8000:])
