import numpy as np
import pytest
from fixtures.sounds import scene

from earshot import Bundle, Pipeline
from earshot.features.spectrum import compute_clip_features
from earshot.models.network import Network
from earshot_export.parity import check_parity
from earshot_export.quantize import quantize
from earshot_training.networks.catalogue import build_network, load_network
from earshot_training.recipe import load_recipe
from earshot_training.run import SHIPPED_RUN

SCENE = scene(8, [4.5])
LOG_MEL = compute_clip_features(SCENE).log_mel[None]


def test_the_quantized_pipeline_scores_each_step_as_the_float_model_scores_the_sequence():
    expected = load_network("detector", load_recipe(), SHIPPED_RUN).build_reference()(LOG_MEL)
    steps = []
    Pipeline(on_step=steps.append).feed(SCENE)
    actual = np.array([list(step.scores.values()) for step in steps])
    assert np.ptp(actual[:, 0]) > 5
    np.testing.assert_allclose(actual, expected[0, :, :-1], atol=0.3)


@pytest.mark.parametrize("name", ["counter", "enhancer"])
def test_the_shipped_recipe_and_weights_give_the_shipped_network(name):
    network = Bundle().load_network(name)
    inputs = (LOG_MEL[:, 400:] if name == "counter" else SCENE[None, 70_000:])[
        :, : network.input_length
    ]
    model = load_network(name, load_recipe(), SHIPPED_RUN).build_deployed()
    assert check_parity(name, model, network, inputs) < 0.1


@pytest.mark.parametrize(("name", "target"), [("counter", (2, 2)), ("enhancer", (2, 16_384))])
def test_the_papers_size_builds_takes_a_step_and_exports(name, target):
    built = build_network(name, load_recipe("paper"), SHIPPED_RUN)
    assert built.trainee.count_params() > 10_000_000
    rng = np.random.default_rng(0)
    inputs = rng.normal(0, 0.1, (2, *built.trainee.input_shape[1:])).astype(np.float32)
    before = built.trainee.trainable_weights[-1].numpy()
    built.trainee.compile("adam", built.loss, run_eagerly=True)
    assert np.isfinite(built.trainee.train_on_batch(inputs, np.ones(target, np.float32)))
    assert (built.trainee.trainable_weights[-1].numpy() != before).any()
    model = built.build_deployed()
    assert Network(quantize(model))(inputs[0]).shape == model.output_shape[1:]
