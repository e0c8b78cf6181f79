"""The networks by name, and their weights on disk."""

from pathlib import Path

import keras
import numpy as np

from earshot.errors import EarshotError
from earshot.filesystem import open_atomically
from earshot_training.networks.cnn_lstm import plan_counter
from earshot_training.networks.detector import plan_detector
from earshot_training.networks.encoders import ENCODERS
from earshot_training.networks.plan import Plan
from earshot_training.networks.teacher import plan_teacher
from earshot_training.networks.wave_u_net import plan_enhancer
from earshot_training.pretrained import load_pretrained, truncate_whisper
from earshot_training.recipe import Recipe


def build_network(name: str, recipe: Recipe, run: Path, precision: str = "float32") -> Plan:
    """Build an untrained network. A teacher starts from the pretrained model kept in `run`."""
    keras.config.set_dtype_policy(precision)
    try:
        if name in ENCODERS:
            weights = load_pretrained(run, name)
            if name == "whisper":
                weights = truncate_whisper(weights, recipe.whisper.layer_count)
            encoder = ENCODERS[name](weights, getattr(recipe, name).encoder_rate)
            return plan_teacher(encoder, len(recipe.sounds) + 1)
        if name == "detector":
            return plan_detector(recipe)
        return plan_counter(recipe.counter) if name == "counter" else plan_enhancer(recipe.enhancer)
    finally:
        keras.config.set_dtype_policy("float32")


def load_network(name: str, recipe: Recipe, run: Path, precision: str = "float32") -> Plan:
    """Build a network with the trained weights in the directory `run`."""
    network = build_network(name, recipe, run, precision)
    path = run / f"{name}.npz"
    try:
        with np.load(path) as arrays:
            network.trainee.set_weights([array.astype(np.float32) for array in arrays.values()])
    except FileNotFoundError as error:
        raise EarshotError(f"{path} is missing: train the {name} first") from error
    except ValueError as error:
        raise EarshotError(f"{path} does not have the shape that the recipe gives") from error
    return network


def save_weights(name: str, network: Plan, run: Path) -> None:
    """Kernels are kept at half precision, which is still far finer than export makes them."""
    arrays = [a.astype(np.float16) if a.ndim > 1 else a for a in network.trainee.get_weights()]
    with open_atomically(run / f"{name}.npz") as file:
        np.savez(file, *arrays)
