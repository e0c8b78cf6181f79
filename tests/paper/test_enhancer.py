import numpy as np
import pytest
from fixtures.sounds import noise, scream
from hypothesis import given, settings
from hypothesis import strategies as st

from earshot.models.bundle import Bundle
from earshot.paper.enhancer import Enhancer

CLEAN = scream(2, -20)
NOISY = CLEAN + noise(2, -20)


@pytest.fixture(scope="module")
def enhancer():
    return Enhancer(Bundle().load_network("enhancer"))


def test_it_takes_noise_out_of_a_scream(enhancer):
    residue = enhancer.clip(NOISY) - CLEAN
    assert 10 * np.log10(np.sum((NOISY - CLEAN) ** 2) / np.sum(residue**2)) > 5


@settings(max_examples=25)
@given(length=st.integers(0, len(NOISY)), cuts=st.lists(st.integers(0, len(NOISY)), max_size=5))
def test_any_length_in_any_blocks_gives_the_same_track(enhancer, length, cuts):
    whole = enhancer.clip(NOISY[:length])
    in_blocks = np.concatenate([[], *enhancer.stream(np.split(NOISY[:length], sorted(cuts)))])
    assert len(whole) == length
    np.testing.assert_array_equal(in_blocks, whole)


@pytest.mark.parametrize("gain", [1e-4, 3])
def test_the_track_follows_the_input_gain(enhancer, gain):
    expected = enhancer.clip(NOISY)
    assert np.std(enhancer.clip(NOISY * np.float32(gain)) / gain - expected) < 0.02 * expected.std()


@pytest.mark.parametrize("duration_s", [0.3, 1.2, 2])
def test_noise_without_a_scream_is_removed_from_an_incomplete_chunk_too(enhancer, duration_s):
    samples = noise(duration_s, -20)
    assert enhancer.clip(samples).std() < 0.2 * samples.std()
