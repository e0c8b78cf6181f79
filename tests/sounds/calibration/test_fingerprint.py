import numpy as np
import pytest

from earshot import Bundle
from earshot.features.stream import FeatureStream
from earshot.models.manifest import Timing
from earshot.sounds.calibration.fingerprint import compute_point
from earshot.sounds.calibration.suppressor import MIN_SIMILARITY

TIMINGS = [sound.timing for sound in Bundle().manifest.sounds] + [Timing(lag_s=0), Timing(lag_s=2)]


def compute_final_point(pause_s, timing):
    """Return the point `pause_s` after the end of a 1 s tone."""
    samples = np.random.default_rng(0).normal(0, 1e-3, 64_000 + round(pause_s * 16_000))
    samples[48_000:64_000] += 0.1 * np.sin(2 * np.pi * 900 * np.arange(16_000) / 16_000)
    stream = FeatureStream()
    list(stream.push(samples))
    return compute_point(stream, len(samples) // 1600, timing)


@pytest.mark.parametrize("timing", TIMINGS)
def test_a_point_holds_a_sound_while_its_score_lags_and_no_longer(timing):
    at_end = compute_final_point(0, timing)
    assert compute_final_point(min(timing.lag_s + 0.7, 2.4), timing) @ at_end > 0.95
    assert compute_final_point(timing.lag_s + 1.4, timing) @ at_end < MIN_SIMILARITY
