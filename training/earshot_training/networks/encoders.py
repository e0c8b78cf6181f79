"""YAMNet's and Whisper's pretrained encoders, each with its own front end."""

import numpy as np
from keras import layers, ops

from earshot.features.filterbank import FFT_SIZE, build_triangular_bank
from earshot.sample_grid import FRAME_SAMPLES, HOP_SAMPLES
from earshot_training.networks.layers import Tensor
from earshot_training.pretrained import YAMNET_LAYER_COUNT, Weights

YAMNET_STRIDED_LAYERS = (0, 3, 7, 11, 23)
# The layers whose outputs the teacher's head reads: strides of 16 and 32 frames.
_YAMNET_OUTPUT_LAYERS = (22, 26)
# The largest band magnitude of a loud sound in YAMNet's own front end.
_YAMNET_PEAK = 17.0
_WHISPER_HEAD_WIDTH = 64


def _compute_power(samples: Tensor) -> Tensor:
    """Return (batch, frames, bins): the Hann-windowed spectrum that both models expect."""
    padded = ops.pad(samples, ((0, 0), (FFT_SIZE - HOP_SAMPLES, 0)))
    real, imaginary = ops.stft(padded, FRAME_SAMPLES, HOP_SAMPLES, FFT_SIZE, center=False)
    return ops.square(real) + ops.square(imaginary)


def _divide_by_peak(bands: Tensor) -> Tensor:
    return bands / (ops.max(bands, (1, 2), keepdims=True) + 1e-12)


class PretrainedEncoder(layers.Layer):
    """Trains scaled offsets from the pretrained weights, so weight decay pulls toward those.

    It maps its log-mel to a list of (batch, time, features) at any time resolution.
    """

    def __init__(self, weights: Weights, relative_rate: float) -> None:
        super().__init__(autocast=False)
        self._scales, self._originals, self._offsets = {}, {}, {}
        for name, array in weights.items():
            options = {"shape": array.shape, "initializer": "zeros", "autocast": False}
            self._originals[name] = self.add_weight(**options, trainable=False)
            self._originals[name].assign(array)
            self._offsets[name] = self.add_weight(**options, trainable=relative_rate > 0)
            axes = tuple(range(array.ndim - 1)) or None
            self._scales[name] = relative_rate * np.sqrt(np.mean(array**2, axes))

    def compute_log_mel(self, samples: Tensor) -> Tensor:
        """Return (batch, frames, bands) in natural-log units, independent of the gain."""
        raise NotImplementedError

    def get_parameter(self, name: str) -> Tensor:
        value = self._originals[name] + self._offsets[name] * self._scales[name]
        return ops.cast(value, self.compute_dtype)


class YamnetEncoder(PretrainedEncoder):
    def compute_log_mel(self, samples: Tensor) -> Tensor:
        corners_hz = np.geomspace(700 + 125, 700 + 7500, 66) - 700  # evenly spaced in mel
        bank = build_triangular_bank(corners_hz).astype(np.float32)
        bands = ops.matmul(ops.sqrt(_compute_power(samples)), bank)
        return ops.log(_divide_by_peak(bands) * _YAMNET_PEAK + 0.001)

    def call(self, log_mel: Tensor) -> list[Tensor]:
        x, outputs = ops.cast(log_mel[..., None], self.compute_dtype), []
        for layer in range(YAMNET_LAYER_COUNT):
            stride = 2 if layer in YAMNET_STRIDED_LAYERS else 1
            x = self.apply_layer(x, layer, (stride, stride), "same")
            if layer in _YAMNET_OUTPUT_LAYERS:
                outputs.append(ops.mean(x, axis=2))
        return outputs

    def apply_layer(self, x: Tensor, layer: int, strides: tuple[int, int], padding: str) -> Tensor:
        kernel = self.get_parameter(f"{layer}.kernel")
        if layer % 2:
            x = ops.depthwise_conv(x, kernel[..., None], strides, padding)
        else:
            x = ops.conv(x, kernel, strides, padding)
        return ops.relu6(x + self.get_parameter(f"{layer}.bias"))


class WhisperEncoder(PretrainedEncoder):
    def compute_log_mel(self, samples: Tensor) -> Tensor:
        # 80 bands of equal area, spaced linearly up to 1 kHz and logarithmically above.
        mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), 82)
        corners_hz = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
        bank = build_triangular_bank(corners_hz) / (corners_hz[2:] - corners_hz[:-2])
        bands = ops.matmul(_compute_power(samples), bank.astype(np.float32))
        return ops.log(ops.maximum(_divide_by_peak(bands), 1e-8))

    def call(self, log_mel: Tensor) -> list[Tensor]:
        x = ops.cast(log_mel / float(4 * np.log(10)) + 1.25, self.compute_dtype)
        for name, stride in (("conv1", 1), ("conv2", 2)):
            padded = ops.pad(x, ((0, 0), (1, 1), (0, 0)))
            x = ops.conv(padded, self.get_parameter(f"{name}.weight"), stride)
            x = ops.gelu(x + self.get_parameter(f"{name}.bias"))
        x += ops.transpose(self.get_parameter("embed_positions.weight"))[: x.shape[1]]
        outputs: list[Tensor] = []
        while (prefix := f"layers.{len(outputs)}") + ".fc1.weight" in self._originals:
            x += self._attend(self._normalize(x, f"{prefix}.self_attn_layer_norm"), prefix)
            hidden = self._project(
                self._normalize(x, f"{prefix}.final_layer_norm"), f"{prefix}.fc1"
            )
            x += self._project(ops.gelu(hidden), f"{prefix}.fc2")
            outputs.append(x)
        return outputs[1::2]

    def _attend(self, x: Tensor, prefix: str) -> Tensor:
        _, length, width = x.shape
        head_shape = (-1, length, width // _WHISPER_HEAD_WIDTH, _WHISPER_HEAD_WIDTH)
        query, key, value = (
            ops.reshape(self._project(x, f"{prefix}.self_attn.{name}_proj"), head_shape)
            for name in "qkv"
        )
        attended = ops.dot_product_attention(query, key, value, flash_attention=False)
        attended = ops.reshape(attended, (-1, length, width))
        return self._project(attended, f"{prefix}.self_attn.out_proj")

    def _project(self, x: Tensor, name: str) -> Tensor:
        x = ops.matmul(x, self.get_parameter(f"{name}.weight"))
        return x + self.get_parameter(f"{name}.bias") if f"{name}.bias" in self._originals else x

    def _normalize(self, x: Tensor, name: str) -> Tensor:
        x = ops.cast(x, "float32")
        mean, variance = ops.moments(x, [-1], keepdims=True)
        x = ops.cast((x - mean) * ops.rsqrt(variance + 1e-5), self.compute_dtype)
        return x * self.get_parameter(f"{name}.weight") + self.get_parameter(f"{name}.bias")


ENCODERS = {"yamnet": YamnetEncoder, "whisper": WhisperEncoder}
