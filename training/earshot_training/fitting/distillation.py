"""Computes the detector's distillation targets, once for each mixed scene."""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
from keras import layers, ops

from earshot.sample_grid import STEP_SAMPLES
from earshot_training.mixing.sound_scene import SCENE_SAMPLES, SCENE_STEPS
from earshot_training.networks.catalogue import load_network
from earshot_training.networks.detector import EMBEDDING_STRIDE_STEPS
from earshot_training.networks.encoders import YamnetEncoder
from earshot_training.pretrained import load_pretrained
from earshot_training.recipe import Recipe

_YAMNET_WINDOW_FRAMES = 96
# About the standard deviation of the square root of YAMNet's embedding.
_EMBEDDING_SCALE = 0.16


def build_annotator(recipe: Recipe, run: Path) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """Return a function from scenes' samples to the targets that have a weight in `recipe`."""
    section, targets = recipe.detector, {}
    samples = keras.Input((SCENE_SAMPLES,))
    if section.teacher_weight:
        targets["teacher"] = sum(
            load_network(name, recipe, run, section.precision).trainee(samples) * share
            for name, share in section.teachers.items()
        ) / sum(section.teachers.values())
    if section.embedding_weight:
        # The unchanged YAMNet, which tells all kinds of sound apart, on each second.
        encoder = YamnetEncoder(load_pretrained(run, "yamnet"), 0)
        encoder.dtype_policy = section.precision
        seconds = ops.reshape(samples, (-1, EMBEDDING_STRIDE_STEPS * STEP_SAMPLES))
        log_mel = encoder.compute_log_mel(seconds)[:, -_YAMNET_WINDOW_FRAMES:]
        embeddings = ops.mean(encoder(log_mel)[-1], axis=1)
        shape = (-1, SCENE_STEPS // EMBEDDING_STRIDE_STEPS, embeddings.shape[-1])
        targets["embedding"] = ops.reshape(ops.sqrt(embeddings) / _EMBEDDING_SCALE, shape)
    if not targets:
        return lambda _: {}
    halves = {name: layers.Identity(dtype="float16")(x) for name, x in targets.items()}
    model = keras.Model(samples, halves)

    def annotate(scenes: np.ndarray) -> dict[str, np.ndarray]:
        starts = range(0, len(scenes), section.batch)
        batches = [model.predict_on_batch(scenes[i : i + section.batch]) for i in starts]
        return {name: np.concatenate([batch[name] for batch in batches]) for name in targets}

    return annotate
