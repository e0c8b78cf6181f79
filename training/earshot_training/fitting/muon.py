"""AdamW, with each kernel's momentum orthogonalised first. Short runs learn far more from it.

Keras's own Muon leaves convolutions to Adam, and they are most of these networks.
"""

import math
from typing import Any

import keras
from keras import ops

from earshot_training.networks.layers import Tensor

_MOMENTUM = 0.95
_MIN_MATRIX_SIDE = 16
# An update as large as Adam's usual one, so that one learning rate serves both.
_UPDATE_RMS = 0.2


class Muon(keras.optimizers.AdamW):
    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        shape = (math.prod(variable.shape[:-1]), variable.shape[-1])
        if min(shape) < _MIN_MATRIX_SIDE:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, _MOMENTUM * momentum + gradient)
        direction = _orthogonalize(ops.reshape(gradient + _MOMENTUM * momentum, shape))
        size = learning_rate * _UPDATE_RMS * max(shape) ** 0.5
        self.assign_sub(variable, ops.reshape(direction, variable.shape) * size)


def _orthogonalize(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return ops.transpose(_orthogonalize(ops.transpose(matrix)))
    x = matrix / (ops.sqrt(ops.sum(matrix * matrix)) + 1e-12)
    for _ in range(5):
        gram = x @ ops.transpose(x)
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x
