from contextlib import closing
from itertools import islice

import numpy as np
import pytest
from msgspec.structs import replace

from earshot.features.spectrum import compute_clip_features
from earshot_training.examples.pool import Pool, Shards
from earshot_training.fitting.network import EXAMPLE_MAKERS
from earshot_training.mixing.sound_scene import IGNORED, NEGATIVE, POSITIVE
from earshot_training.recipe import load_recipe

RECIPE = replace(load_recipe(), simulated_rooms=2)


@pytest.mark.parametrize("name", EXAMPLE_MAKERS)
def test_a_shard_is_finite_and_depends_on_its_number_alone(generated_split, name):
    shards = Shards(EXAMPLE_MAKERS[name], generated_split, RECIPE)
    first, other, again = (shards.make(number, 12) for number in (1, 2, 1))
    assert all(np.isfinite(part).all() for part in first)
    assert all(map(np.array_equal, first, again))
    assert not np.array_equal(first[0], other[0])


def test_every_output_has_positive_negative_and_ignored_steps(generated_split):
    _, labels = Shards(EXAMPLE_MAKERS["yamnet"], generated_split, RECIPE).make(0, 100)
    assert labels.shape[2] == len(RECIPE.sounds) + 1
    for output in labels.T:
        assert set(np.unique(output)) == {POSITIVE, NEGATIVE, IGNORED}


def compute_relative_levels(log_mel):
    """Each step's peak below the scene's, down to what half-precision samples still resolve."""
    levels = log_mel.reshape(len(log_mel), 80, -1).max(axis=2).astype(np.float32)
    return (levels - levels.max(axis=1, keepdims=True)).clip(min=-8)


def test_a_cached_annotation_stays_with_its_scene(generated_split):
    def annotate_levels(scenes):
        log_mel = np.array([compute_clip_features(samples).log_mel for samples in scenes])
        return {"levels": compute_relative_levels(log_mel)}

    section = replace(RECIPE.detector, batch=4, pool=8, replays=1)
    with closing(Pool(EXAMPLE_MAKERS["detector"], generated_split, RECIPE, section, 1)) as pool:
        batches = list(islice(pool.generate_batches(annotate_levels), 10))
    for log_mel, targets in batches:
        assert np.ptp(targets["levels"]) > 1
        np.testing.assert_allclose(targets["levels"], compute_relative_levels(log_mel), atol=0.2)
