"""The CNN-LSTM that counts men and women, and, without some layers, the paper's baselines."""

import keras
import numpy as np
from keras import layers, ops

from earshot.features.filterbank import cosines
from earshot.features.spectrum import MEL_BANDS
from earshot.speakers.counter import MAX_TALKERS, PAIRS, count_window_frames
from earshot_training.networks.layers import DYNAMIC_RANGE, Tensor
from earshot_training.networks.perturbation import Perturb
from earshot_training.networks.plan import Plan
from earshot_training.recipe import CounterRecipe

_MFCCS = 40
# A short LSTM unrolled is plain matrix products, which the interpreter runs fastest.
_MAX_UNROLLED_STEPS = 16
_PAIRS = PAIRS.astype(np.float32)


def plan_counter(recipe: CounterRecipe) -> Plan:
    window = keras.Input((count_window_frames(recipe.window_s), MEL_BANDS))
    summary = _summarize(Perturb(tone=0.1, max_masked_bands=0)(window), recipe)
    if recipe.head == "regression":
        counts = layers.Dense(2, dtype="float32")(summary) * MAX_TALKERS
        # The device reads a probability for each pair: centre a narrow bell on the estimate.
        logits = ops.matmul(counts, 4 * _PAIRS.T) - 2 * (_PAIRS**2).sum(axis=1)
    else:
        logits = layers.Dense(len(PAIRS), dtype="float32")(summary)
        counts = ops.matmul(ops.softmax(logits), _PAIRS)
    trainee = keras.Model(window, ops.concatenate([counts, logits], axis=1))
    loss = mse if recipe.head == "regression" else _compute_pair_loss
    deployed = keras.Model(window, ops.softmax(logits))
    return Plan(trainee, loss, [mse, total_mae], build_deployed=lambda: deployed)


def mse(counts: Tensor, outputs: Tensor) -> Tensor:
    """The paper's metric: over both counts, scaled to 0..1."""
    return ops.mean(ops.square((outputs[:, :2] - counts) / MAX_TALKERS), axis=1)


def total_mae(counts: Tensor, outputs: Tensor) -> Tensor:
    return ops.abs(ops.round(ops.sum(outputs[:, :2], axis=1)) - ops.sum(counts, axis=1))


def _compute_pair_loss(counts: Tensor, outputs: Tensor) -> Tensor:
    total = ops.sum(counts, axis=1)
    pair = ops.cast(total * (total + 1) / 2 + counts[:, 0], "int32")
    cross_entropy = ops.sparse_categorical_crossentropy(pair, outputs[:, 2:], from_logits=True)
    return cross_entropy + 30 * mse(counts, outputs)


def _summarize(window: Tensor, recipe: CounterRecipe) -> Tensor:
    # From -2 to 2 below the window's own peak, so that gain cannot matter.
    floor = ops.max(window, axis=(1, 2), keepdims=True) - DYNAMIC_RANGE
    x = ops.relu(window - floor) * (4 / DYNAMIC_RANGE) - 2
    if recipe.features == "mfcc":
        x = ops.matmul(x, cosines(MEL_BANDS, range(_MFCCS)).astype(np.float32))
        x = layers.BatchNormalization(momentum=0.95)(x)
    x = layers.Reshape((*x.shape[1:], 1))(x)
    x = _convolve(x, recipe)
    if recipe.projection:
        x = layers.Conv1D(recipe.projection, 2, 2, activation="relu")(x)
    for units in recipe.lstms:
        unroll = x.shape[1] <= _MAX_UNROLLED_STEPS
        x = layers.Bidirectional(layers.LSTM(units, return_sequences=True, unroll=unroll))(x)
    x = layers.GlobalAveragePooling1D()(x) if recipe.lstms else layers.Flatten()(x)
    for units in recipe.dense:
        x = layers.Dropout(recipe.dropout)(layers.LeakyReLU(0.1)(layers.Dense(units)(x)))
    return x


def _convolve(x: Tensor, recipe: CounterRecipe) -> Tensor:
    """With `max_pool`, the paper's blocks. Batch normalization lets short runs converge."""
    for filters, time_kernel, time_stride, band_kernel, band_stride in recipe.convolutions:
        kernel, strides = (time_kernel, band_kernel), (time_stride, band_stride)
        x = layers.Conv2D(
            filters, kernel, 1 if recipe.max_pool else strides, "same", use_bias=False
        )(x)
        x = layers.BatchNormalization(momentum=0.95)(x)
        if recipe.max_pool:
            x = layers.MaxPooling2D(strides, padding="same")(layers.LeakyReLU(0.1)(x))
        else:
            x = layers.ReLU()(x)
    return layers.Reshape((x.shape[1], -1))(x)
