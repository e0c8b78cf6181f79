"""Converts the pretrained models that the teachers start from, and keeps them in the run."""

from pathlib import Path

import numpy as np

from earshot.errors import UsageError
from earshot.filesystem import open_atomically

YAMNET_LAYER_COUNT = 27
# In yamnet.tflite, each convolution's kernel, bias and output are consecutive tensors.
_FIRST_KERNEL_INDEX = 33
_WHISPER_PREFIX = "model.encoder."

Weights = dict[str, np.ndarray]


def read_yamnet(path: str) -> Weights:
    """Dequantize the convolutions of YAMNet's classification model for TFLite, in Keras layout."""
    from ai_edge_litert.interpreter import Interpreter

    weights = {}
    try:
        interpreter = Interpreter(path)
        details = {tensor["index"]: tensor for tensor in interpreter.get_tensor_details()}
        for layer in range(YAMNET_LAYER_COUNT):
            for offset, part in enumerate(("kernel", "bias")):
                index = _FIRST_KERNEL_INDEX + 3 * layer + offset
                values = interpreter.get_tensor(index).astype(np.float32)
                if part == "kernel":  # the quantized dimension goes last
                    values = values[0] if layer % 2 else values.transpose(1, 2, 3, 0)
                scales = details[index]["quantization_parameters"]["scales"]
                weights[f"{layer}.{part}"] = values * scales
    except (ValueError, KeyError) as error:
        raise UsageError(f"{path} is not YAMNet's classification model ({error})") from error
    return weights


def read_whisper(location: str) -> Weights:
    """Read the encoder from a directory with model.safetensors, or from a Hugging Face model id."""
    from huggingface_hub import hf_hub_download
    from safetensors import SafetensorError, safe_open

    try:
        path = Path(location, "model.safetensors")
        file = path if Path(location).is_dir() else hf_hub_download(location, path.name)
        with safe_open(file, "np") as tensors:
            names = filter(lambda name: name.startswith(_WHISPER_PREFIX), tensors.keys())
            # Reversing PyTorch's axes gives the Keras layout.
            weights = {n.removeprefix(_WHISPER_PREFIX): tensors.get_tensor(n).T for n in names}
    except (OSError, ValueError, SafetensorError) as error:
        raise UsageError(f"cannot read a Whisper model from {location} ({error})") from error
    if not weights:
        raise UsageError(f"{location} holds no Whisper encoder")
    return weights


def truncate_whisper(weights: Weights, layer_count: int) -> Weights:
    """Drop the transformer layers after the first `layer_count`."""
    return {
        name: array
        for name, array in weights.items()
        if not name.startswith("layers.") or int(name.split(".")[1]) < layer_count
    }


READERS = {"yamnet": read_yamnet, "whisper": read_whisper}


def save_pretrained(run: Path, name: str, weights: Weights) -> None:
    run.mkdir(parents=True, exist_ok=True)
    with open_atomically(run / f"{name}.pretrained.npz") as file:
        np.savez(file, allow_pickle=False, **weights)


def find_pretrained(run: Path, name: str) -> Path:
    path = run / f"{name}.pretrained.npz"
    if not path.exists():
        raise UsageError(f"the recipe needs the pretrained {name}: give --{name}")
    return path


def load_pretrained(run: Path, name: str) -> Weights:
    with np.load(find_pretrained(run, name)) as arrays:
        return {key: array.astype(np.float32) for key, array in arrays.items()}
