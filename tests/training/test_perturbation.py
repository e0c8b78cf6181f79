import keras
import numpy as np
import pytest
from fixtures.sounds import scene

from earshot.features.spectrum import compute_clip_features
from earshot_training.networks.perturbation import Degrade

LOG_MEL = compute_clip_features(scene(2, [0.5])).log_mel[None].repeat(8, axis=0)


def test_inference_is_unchanged():
    np.testing.assert_array_equal(Degrade(telephone_share=1)(LOG_MEL), LOG_MEL)


@pytest.mark.parametrize("telephone_share", [0, 1])
def test_each_replay_differs_and_only_a_telephone_loses_the_top_bands(telephone_share):
    keras.utils.set_random_seed(0)
    replays = np.array(Degrade(telephone_share)(LOG_MEL, training=True))
    assert len({replay.tobytes() for replay in replays}) == len(replays)
    changes = (replays - LOG_MEL).mean(axis=1)
    assert np.abs(changes[:, :40].mean(axis=1)).max() < 1
    assert ((changes[:, -8:].mean(axis=1) < -4) == telephone_share).all()
