"""Keras to TFLite, with 8-bit weights and built-in operators only.

Activations are quantized on the fly (dynamic range). That needs no calibration set, keeps the
LSTM's state and the waveform in floats, and ran faster here than fixed 8-bit activations.
"""

import contextlib
import io

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def quantize(model: keras.Model) -> bytes:
    one_example = tf.TensorSpec((1, *model.input_shape[1:]), tf.float32)
    graph = tf.function(lambda x: model(x, training=False), autograph=False)
    frozen = convert_variables_to_constants_v2(
        graph.get_concrete_function(one_example), lower_control_flow=False
    )
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen], tf.Module())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    with contextlib.redirect_stdout(io.StringIO()):
        return _without_names(converter.convert())


def _without_names(flatbuffer: bytes) -> bytes:
    """Tensor names outweigh the weights of a small unrolled network."""
    from tensorflow.lite.tools import flatbuffer_utils

    model = flatbuffer_utils.convert_bytearray_to_object(bytearray(flatbuffer))
    flatbuffer_utils.strip_strings(model)
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
