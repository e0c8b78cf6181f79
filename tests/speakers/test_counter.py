import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from earshot.speakers.counter import PAIRS, read_counts


def test_a_sure_pair_is_read_as_it_is():
    for probabilities, (men, women) in zip(np.eye(len(PAIRS)), PAIRS, strict=True):
        assert read_counts(probabilities) == (men, women, men + women)


@given(st.integers(0, 10**6), st.floats(0.01, 3))
def test_counts_never_contradict_each_other(seed, spread):
    probabilities = np.random.default_rng(seed).dirichlet(np.full(len(PAIRS), spread))
    men, women, total = read_counts(probabilities)
    assert min(men, women) >= 0
    assert round(men) + round(women) == total <= 10
