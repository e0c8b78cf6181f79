"""Layers that the log-mel networks share."""

from typing import Any

import keras
from keras import layers

Tensor = Any
# In natural-log units of power: about 70 dB.
DYNAMIC_RANGE = 16.0


def create_logit_layer(output_count: int) -> layers.Layer:
    """Full precision, also when the other layers train in half. Sounds start as improbable."""
    return layers.Dense(
        output_count,
        kernel_initializer=keras.initializers.RandomNormal(stddev=0.01),
        bias_initializer=keras.initializers.Constant(-3),
        dtype="float32",
    )
