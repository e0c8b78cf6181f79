"""What each network's module passes to the trainer and to export."""

from collections.abc import Callable
from typing import NamedTuple

import keras

from earshot_training.networks.layers import Tensor

Loss = Callable[[Tensor, Tensor], Tensor]


class Plan(NamedTuple):
    trainee: keras.Model
    # For a trainee with named outputs, a loss for each output that is trained.
    loss: Loss | dict[str, Loss]
    metrics: list[Loss]
    loss_weights: dict[str, float] | None = None
    # These share the trainee's weights: the model that runs on the device, and for a streaming
    # one the whole-sequence model that it must match.
    build_deployed: Callable[[], keras.Model] | None = None
    build_reference: Callable[[], keras.Model] | None = None
