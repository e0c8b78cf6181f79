"""The Wave-U-Net: a waveform in, the scream and the noise out.

Narrow layers at the full sample rate are slow, so the slim preset first folds samples into
channels with a bank of learned filters. The U then works at that lower rate, and its output
gates the filters on the way back to a waveform.
"""

import keras
import numpy as np
from keras import layers, ops

from earshot_training.networks.layers import Tensor
from earshot_training.networks.plan import Plan
from earshot_training.recipe import EnhancerRecipe

# Errors this far below the mixture (25 dB) are not worth more training.
_ERROR_FLOOR = 3e-3


def plan_enhancer(recipe: EnhancerRecipe) -> Plan:
    mixture = keras.Input((recipe.chunk_samples,))
    folded = layers.Reshape((-1, recipe.fold))(mixture)
    if recipe.filterbank:
        scream = _apply_filterbank(folded, recipe)
    else:
        scream = layers.Conv1D(recipe.fold, 1)(_build_u(folded, recipe))
    scream = layers.Reshape((-1, 1))(scream)
    if not recipe.filterbank:
        scream = ops.tanh(scream)
    noise = layers.Reshape((-1, 1))(mixture) - scream
    model = keras.Model(mixture, ops.concatenate([scream, noise], axis=-1))
    return Plan(model, compute_residue_db, [], build_deployed=lambda: model)


def compute_residue_db(scream: Tensor, tracks: Tensor) -> Tensor:
    """The error against the mixture's power, which is defined where there is no scream too."""
    error = ops.mean(ops.square(tracks[..., 0] - scream), axis=1)
    mixture = ops.mean(ops.square(ops.sum(tracks, axis=-1)), axis=1) + 1e-9
    silent = ops.max(ops.abs(scream), axis=1) < 0.01
    # Silencing noise is the easier win, and must not be bought by muting screams.
    return ops.where(silent, 1.0, 10.0) * ops.log10(error / mixture + _ERROR_FLOOR)


def _build_u(top: Tensor, recipe: EnhancerRecipe) -> Tensor:
    def apply_block(x: Tensor, level: int, kernel: int) -> Tensor:
        filters = recipe.base_filters + recipe.extra_filters * level
        return layers.LeakyReLU(0.3)(layers.Conv1D(filters, kernel, padding="same")(x))

    x, skips = top, []
    for level in range(1, recipe.levels + 1):
        skips.append(apply_block(x, level, recipe.down_kernel))
        x = skips[-1][:, ::2]
    x = apply_block(x, recipe.levels + 1, recipe.down_kernel)
    for level in range(recipe.levels, 0, -1):
        x = layers.UpSampling2D((2, 1), interpolation="bilinear")(x[:, :, None])
        x = layers.Reshape((x.shape[1], -1))(x)
        x = apply_block(ops.concatenate([x, skips.pop()], axis=-1), level, recipe.up_kernel)
    return ops.concatenate([x, top], axis=-1)


def _apply_filterbank(folded: Tensor, recipe: EnhancerRecipe) -> Tensor:
    """The filters start as windowed sines and cosines, which rebuild their input exactly."""
    fold = recipe.fold
    time = np.arange(2 * fold) + 0.5
    phase = np.outer(time, np.arange(fold) + 0.5) * np.pi / fold
    waves = np.sin(np.pi * time / (2 * fold))[:, None] * np.hstack([np.cos(phase), np.sin(phase)])
    halves = waves.reshape(2, fold, 2 * fold)

    def apply_filters(x: Tensor, kernel: np.ndarray) -> Tensor:
        layer = layers.Conv1D(kernel.shape[-1], 2, use_bias=False)
        y = layer(x)
        layer.set_weights([kernel])
        return y

    # One more frame than folds, so that every sample is under two filters.
    bands = apply_filters(layers.ZeroPadding1D(1)(folded), halves)
    power = ops.square(bands)
    loudness = ops.log(power[..., :fold] + power[..., fold:] + 1e-3) * 0.25
    gate = layers.Conv1D(fold, 1, activation="sigmoid")(_build_u(loudness[:, 1:], recipe))
    gate = ops.concatenate([gate[:, :1], gate], axis=1)
    gated = bands * ops.concatenate([gate, gate], axis=-1)
    return apply_filters(gated, halves[::-1].transpose(0, 2, 1)) / fold
