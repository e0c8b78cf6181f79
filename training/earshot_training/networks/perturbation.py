"""Layers that vary a log-mel example in training, so that its replays differ."""

import keras
import numpy as np
from keras import layers, ops

from earshot.features.filterbank import BIN_HZ, mel_bank
from earshot.features.spectrum import MEL_BANDS
from earshot_training.networks.layers import Tensor

_MAX_SHIFT_FRAMES = 3
_BAND_CENTERS_HZ = (BIN_HZ @ mel_bank(MEL_BANDS) / mel_bank(MEL_BANDS).sum(0)).astype(np.float32)
# The mel scale is about linear below this frequency, and logarithmic above.
_MEL_CORNER_HZ = 700
# A telephone line ends here, and attenuates what is above by this many natural-log units.
_CUTOFF_RANGE_HZ, _STOP_BAND_RANGE = (3400, 4000), (5, 14)


class Perturb(layers.Layer):
    """Shifts time, tilts the spectrum and masks bands."""

    def __init__(self, tone: float, max_masked_bands: int) -> None:
        super().__init__(dtype="float32")
        self.tone, self.max_masked_bands = tone, max_masked_bands
        self.seeds = keras.random.SeedGenerator()

    def call(self, log_mel: Tensor, training: bool = False) -> Tensor:
        if not training:
            return log_mel
        batch, frames, bands = ops.shape(log_mel)
        shift = keras.random.randint(
            (1,), -_MAX_SHIFT_FRAMES, _MAX_SHIFT_FRAMES + 1, seed=self.seeds
        )
        log_mel = ops.take(log_mel, ops.clip(ops.arange(frames) + shift, 0, frames - 1), axis=1)
        waves = np.cos(np.outer(np.arange(1, 7), np.linspace(0, np.pi, bands))).astype(np.float32)
        tone = ops.matmul(keras.random.normal((batch, 1, 6), 0, self.tone, seed=self.seeds), waves)
        center, width = ops.unstack(keras.random.uniform((2, batch, 1, 1), seed=self.seeds))
        distance = ops.abs(np.arange(bands, dtype=np.float32) - center * bands)
        masked = ops.cast(distance < (width - 0.5) * self.max_masked_bands, "float32")
        return log_mel + (tone - 4 * masked)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape


class Degrade(layers.Layer):
    """Scales frequency by up to 4%, adds noise, and band-limits `telephone_share` of examples.

    With `Perturb` alone, the detector memorizes a scene within a few replays.
    """

    def __init__(self, telephone_share: float) -> None:
        super().__init__(dtype="float32")
        self.telephone_share = telephone_share
        self.seeds = keras.random.SeedGenerator()

    def call(self, log_mel: Tensor, training: bool = False) -> Tensor:
        if not training:
            return log_mel

        def draw_uniform(low: float, high: float) -> Tensor:
            return keras.random.uniform((ops.shape(log_mel)[0], 1, 1), low, high, seed=self.seeds)

        band_shift = draw_uniform(-1, 1) * (_BAND_CENTERS_HZ / (_BAND_CENTERS_HZ + _MEL_CORNER_HZ))
        above = ops.concatenate([log_mel[..., 1:], log_mel[..., -1:]], axis=2)
        below = ops.concatenate([log_mel[..., :1], log_mel[..., :-1]], axis=2)
        x = log_mel + ops.abs(band_shift) * (ops.where(band_shift > 0, above, below) - log_mel)
        # One random pattern serves the batch, at a level that stays under each band's mean.
        pattern = keras.random.normal((1, *ops.shape(x)[1:]), 0, 0.7, seed=self.seeds)
        noise = ops.mean(x, axis=1, keepdims=True) + draw_uniform(-5, -0.5) + pattern
        x = ops.maximum(x, noise) + draw_uniform(0, 0.5) * ops.flip(pattern, axis=1)
        stop_band = ops.clip((-draw_uniform(*_CUTOFF_RANGE_HZ) + _BAND_CENTERS_HZ) / 400, 0, 1)
        is_telephone = ops.cast(draw_uniform(0, 1) < self.telephone_share, "float32")
        return x - is_telephone * draw_uniform(*_STOP_BAND_RANGE) * stop_band

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape
