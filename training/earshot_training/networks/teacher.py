"""A pretrained encoder with a head that scores each output at each step. It looks ahead."""

import keras
import numpy as np
from keras import layers, ops

from earshot_training.mixing.sound_scene import SCENE_SAMPLES, SCENE_STEPS
from earshot_training.networks.encoders import PretrainedEncoder
from earshot_training.networks.layers import Tensor, create_logit_layer
from earshot_training.networks.perturbation import Perturb
from earshot_training.networks.plan import Plan
from earshot_training.networks.sound_losses import compute_label_loss

_WIDTH = 256
_DILATIONS = (1, 2, 4, 8)


def plan_teacher(encoder: PretrainedEncoder, output_count: int) -> Plan:
    samples = keras.Input((SCENE_SAMPLES,))
    log_mel = encoder.compute_log_mel(samples)
    features = [
        _resample_to_steps(x) for x in encoder(Perturb(tone=0.1, max_masked_bands=12)(log_mel))
    ]
    x = layers.LayerNormalization(epsilon=1e-5)(ops.concatenate(features, axis=2))
    x = layers.Dense(_WIDTH, "gelu")(layers.Dropout(0.2)(x))
    for dilation in _DILATIONS:
        context = layers.Conv1D(_WIDTH, 3, 1, "same", dilation_rate=dilation, activation="gelu")(x)
        x = x + layers.Dropout(0.1)(context)
    return Plan(keras.Model(samples, create_logit_layer(output_count)(x)), compute_label_loss, [])


def _resample_to_steps(x: Tensor) -> Tensor:
    """Interpolate linearly along time, or average where `x` has a finer resolution."""
    length = x.shape[1]
    step_centers = (np.arange(SCENE_STEPS)[:, None] + 0.5) / SCENE_STEPS
    distances = np.abs(step_centers - (np.arange(length) + 0.5) / length)
    matrix = (1 - distances * min(length, SCENE_STEPS)).clip(min=0)
    matrix /= matrix.sum(axis=1, keepdims=True)
    return ops.einsum("st,btf->bsf", matrix.astype(np.float32), x)
