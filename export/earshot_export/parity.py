"""Refuses a quantized network whose outputs differ too much from the Keras model's."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from earshot.errors import EarshotError
from earshot.models.network import Network
from earshot.sounds.detector import STEP_VALUES
from earshot.speakers.counter import PAIRS

if TYPE_CHECKING:
    import keras

# Far below this a logit decides nothing.
_MIN_LOGIT = -6


class Tolerance(NamedTuple):
    """The largest root mean square difference allowed in what `select` takes from the outputs."""

    max_error: float
    unit: str
    select: Callable[[np.ndarray], np.ndarray]


TOLERANCES = {
    "detector": Tolerance(0.15, "logits", lambda outputs: outputs.clip(min=_MIN_LOGIT)),
    "counter": Tolerance(0.1, "talkers", lambda outputs: outputs @ PAIRS),
    "enhancer": Tolerance(0.01, "of the input's peak", lambda outputs: outputs[..., 0] / 0.5),
}


def check_parity(name: str, model: "keras.Model", network: Network, inputs: np.ndarray) -> float:
    """Return the error. The detector runs step by step, and its `model` on whole sequences."""
    inputs = inputs.astype(np.float32)
    expected = model.predict(inputs, 16, verbose=0)
    if name == "detector":
        actual = np.array([_run_steps(network, x)[:, : expected.shape[-1]] for x in inputs])
    else:
        actual = np.array([network(x) for x in inputs])
    max_error, unit, select = TOLERANCES[name]
    error = float(np.sqrt(np.mean((select(actual) - select(expected)) ** 2)))
    if not error <= max_error:
        raise EarshotError(
            f"the quantized {name} differs from the trained one by {error:.3g} {unit};"
            f" the limit is {max_error:g}"
        )
    return round(error, 4)


def _run_steps(network: Network, log_mel: np.ndarray) -> np.ndarray:
    vector, outputs = np.zeros(network.input_length, np.float32), []
    for step_values in log_mel.reshape(-1, STEP_VALUES):
        vector = network(np.concatenate([step_values, vector[STEP_VALUES:]]))
        outputs.append(vector[:STEP_VALUES])
    return np.array(outputs)
