"""The causal sound network: log-mel in, a logit for each output at each 100 ms step.

One definition serves two graphs. They differ in the `History` that supplies earlier rows: zeros
before a whole sequence, or slices of the state vector before a single step.
"""

from collections.abc import Callable

import keras
import numpy as np
from keras import layers, ops

from earshot.features.spectrum import MEL_BANDS, SILENT_LOG_MEL
from earshot.sample_grid import STEP_FRAMES
from earshot.sounds.detector import STEP_VALUES
from earshot.sounds.tracker import NO_SCORE
from earshot_training.networks.layers import DYNAMIC_RANGE, Tensor, create_logit_layer
from earshot_training.networks.perturbation import Degrade, Perturb
from earshot_training.networks.plan import Plan
from earshot_training.networks.sound_losses import compute_distillation_loss, compute_label_loss
from earshot_training.recipe import Recipe

# YAMNet's embedding is predicted at the end of each second.
EMBEDDING_STRIDE_STEPS = 10
YAMNET_EMBEDDING_WIDTH = 1024
_DECODER_WIDTH = 512
_PEAK_STEPS = 10
_MEAN_STEPS = 20

# Prepends this many earlier rows to a tensor, along axis 1.
History = Callable[[Tensor, int], Tensor]


def prepend_zeros(x: Tensor, row_count: int) -> Tensor:
    return ops.pad(x, [(0, 0), (row_count, 0), *[(0, 0)] * (len(x.shape) - 2)])


class _StateHistory:
    """Reads earlier rows from a flat state vector, and collects the next state."""

    def __init__(self, state: Tensor | None) -> None:
        self._state, self.length = state, 0
        self.next_state: list[Tensor] = []

    def __call__(self, x: Tensor, row_count: int) -> Tensor:
        if not row_count:
            return x
        shape = (1, row_count, *x.shape[2:])
        start, self.length = self.length, self.length + int(np.prod(shape))
        if self._state is None:  # only measuring the state's length
            return prepend_zeros(x, row_count)
        earlier = ops.reshape(self._state[:, start : self.length], shape)
        extended = ops.concatenate([earlier, x], axis=1)
        self.next_state.append(ops.reshape(extended[:, x.shape[1] :], (1, -1)))
        return extended


class DetectorLayers:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = section = recipe.detector
        self._smoothing_steps = [sound.smoothing_steps for sound in recipe.sounds.values()] + [1]
        self._convolutions = [
            _create_block(
                layers.Conv2D(filters, (rows, bands), (stride, band_stride), use_bias=False)
            )
            for filters, rows, stride, bands, band_stride in section.convolutions
        ]
        self._projection, *self._temporal = (
            _create_block(layers.Dense(section.width, use_bias=False))
            for _ in range(len(section.dilations) + 1)
        )
        self._output = create_logit_layer(len(self._smoothing_steps))

    def compute_logits(self, log_mel: Tensor, history: History) -> tuple[Tensor, Tensor]:
        """Return (batch, steps, outputs) logits and (batch, steps, width) hidden features."""
        x = self._projection(self._compute_spectral_features(log_mel, history))
        for block, dilation in zip(self._temporal, self._recipe.dilations, strict=True):
            extended = history(x, 2 * dilation)
            taps = [extended[:, : -2 * dilation], extended[:, dilation:-dilation], x]
            x = x + block(layers.Dropout(self._recipe.dropout)(ops.concatenate(taps, axis=2)))
        return self._output(x), x

    def _compute_spectral_features(self, log_mel: Tensor, history: History) -> Tensor:
        x = _normalize(log_mel, history)
        for block, shape in zip(self._convolutions, self._recipe.convolutions, strict=True):
            _, rows, stride, bands, _ = shape
            x = block(layers.ZeroPadding2D((0, bands // 2))(history(x, rows - stride)))
        return layers.Reshape((-1, x.shape[2] * x.shape[3]))(x)

    def build_sequence_model(self) -> keras.Model:
        """Map (batch, frames, bands) to the scores that the step model gives from a zero state."""
        log_mel = keras.Input((None, MEL_BANDS))
        logits, _ = self.compute_logits(log_mel, prepend_zeros)
        return keras.Model(log_mel, self._smooth(logits, prepend_zeros))

    def build_step_model(self) -> keras.Model:
        """Map [one step's log-mel, state] to [scores, hidden features, zeros, next state]."""
        probe = _StateHistory(None)
        logits, _ = self.compute_logits(keras.Input((STEP_FRAMES, MEL_BANDS), 1), probe)
        self._smooth(logits, probe)
        vector = keras.Input((STEP_VALUES + probe.length,), 1)
        history = _StateHistory(vector[:, STEP_VALUES:])
        log_mel = ops.reshape(vector[:, :STEP_VALUES], (1, STEP_FRAMES, MEL_BANDS))
        logits, hidden = self.compute_logits(log_mel, history)
        results = ops.reshape(ops.concatenate([self._smooth(logits, history), hidden], 2), (1, -1))
        results = ops.pad(results, ((0, 0), (0, STEP_VALUES - results.shape[1])))
        return keras.Model(vector, ops.concatenate([results, *history.next_state], axis=1))

    def _smooth(self, logits: Tensor, history: History) -> Tensor:
        """Average each output over its last `smoothing_steps`. Earlier steps count as NO_SCORE."""
        window = max(self._smoothing_steps)
        ages, step_counts = np.arange(window)[::-1, None], np.array(self._smoothing_steps)
        kernel = ((ages < step_counts) / step_counts)[..., None] * np.eye(len(step_counts))
        extended = history(logits - NO_SCORE, window - 1)
        return ops.conv(extended, kernel.astype(np.float32)) + NO_SCORE


def plan_detector(recipe: Recipe) -> Plan:
    section, network = recipe.detector, DetectorLayers(recipe)
    log_mel = keras.Input((None, MEL_BANDS))
    perturbed = Degrade(telephone_share=0.15)(Perturb(tone=0.3, max_masked_bands=8)(log_mel))
    logits, hidden = network.compute_logits(perturbed, prepend_zeros)
    last_steps = hidden[:, EMBEDDING_STRIDE_STEPS - 1 :: EMBEDDING_STRIDE_STEPS]
    decoded = layers.Dense(_DECODER_WIDTH, "gelu")(last_steps)
    embedding = layers.Dense(YAMNET_EMBEDDING_WIDTH, dtype="float32")(decoded)
    terms = {
        "labels": (logits, compute_label_loss, section.label_weight),
        "teacher": (logits, compute_distillation_loss, section.teacher_weight),
        "embedding": (embedding, keras.losses.mean_squared_error, section.embedding_weight),
    }
    outputs = {
        name: layers.Identity(name=name, dtype="float32")(output)
        for name, (output, _, _) in terms.items()
    }
    return Plan(
        keras.Model(log_mel, outputs),
        {name: loss for name, (_, loss, weight) in terms.items() if weight},
        [],
        loss_weights={name: weight for name, (_, _, weight) in terms.items() if weight},
        build_deployed=network.build_step_model,
        build_reference=network.build_sequence_model,
    )


def _create_block(layer: layers.Layer) -> Callable[[Tensor], Tensor]:
    normalization, activation = layers.BatchNormalization(momentum=0.97), layers.ReLU()
    return lambda x: activation(normalization(layer(x)))


def _gather_windows(rows: Tensor, step_count: int, history: History) -> Tensor:
    """Return (batch, steps, step_count, columns): each row of `rows` with those before it."""
    extended = history(rows, step_count - 1)
    if rows.shape[1] == 1:
        return ops.expand_dims(extended, 1)
    return ops.stack([extended[:, i : i + 1 - step_count or None] for i in range(step_count)], 2)


def _normalize(log_mel: Tensor, history: History) -> Tensor:
    """Return two channels that ignore gain: relative to the recent peak, and to each band's mean.

    Digital silence, and the time before the first step, count as noise at the floor of the range.
    """
    # The offset makes a history of zeros silent.
    steps = layers.Reshape((-1, STEP_FRAMES, MEL_BANDS), dtype="float32")(log_mel - SILENT_LOG_MEL)
    peaks = _gather_windows(ops.expand_dims(ops.max(steps, (2, 3)), 2), _PEAK_STEPS, history)
    floor = ops.max(peaks, axis=2, keepdims=True) - DYNAMIC_RANGE
    steps = ops.maximum(steps, floor)
    recent = _gather_windows(ops.mean(steps, axis=2), _MEAN_STEPS, history)
    means = ops.mean(ops.maximum(recent, floor), axis=2, keepdims=True)
    channels = [(steps - floor) / 4 - 2, ops.clip((steps - means) / 3, -4, 4)]
    channels = [layers.Reshape((-1, MEL_BANDS, 1), dtype="float32")(x) for x in channels]
    return ops.concatenate(channels, axis=3)
