"""Retrained YAMNet: a dense scream classifier on its embedding, trained on the train split."""

import hashlib
from typing import BinaryIO

import numpy as np
from tqdm import tqdm

from earshot.events import SCREAM
from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.baselines.yamnet import WINDOW_SAMPLES, Yamnet
from earshot_training.corpus.cache import get_cached_file
from earshot_training.corpus.labels import may_hold_sound
from earshot_training.corpus.split import Split
from earshot_training.evaluation.scenes import (
    Sounds,
    generate_negative_stream,
    generate_one_scene_per_clip,
)

_MIN_OVERLAP_S = 0.25
_HIDDEN_UNITS = 128
_L2_PENALTIES = (0.01, 0.1, 1.0)
# Training stops once the average precision on `val` has not risen for this many epochs.
_EARLY_STOPPING_EPOCHS = 10


class RetrainedHead:
    """`val` selects the L2 penalty and the epoch. The weights are cached on disk."""

    def __init__(self, yamnet: Yamnet, train: Split, val: Split, sounds: Sounds) -> None:
        def write_weights(file: BinaryIO) -> None:
            examples = (_compute_examples(yamnet, split, sounds) for split in (train, val))
            np.savez(file, *fit_weights(*examples))

        scream = sounds[SCREAM]
        key = f"{train.key} {val.key} {scream.labels} {scream.ambiguous_labels}".encode()
        name = f"yamnet-head-{hashlib.sha256(key).hexdigest()[:16]}.npz"
        with np.load(get_cached_file(name, write_weights)) as arrays:
            self._weights = list(arrays.values())

    def compute_logits(self, embedding: np.ndarray) -> np.ndarray:
        return compute_logits(self._weights, _scale_embedding(embedding))


def compute_logits(weights: list[np.ndarray], inputs: np.ndarray) -> np.ndarray:
    hidden_kernel, output_kernel, hidden_bias, output_bias = weights
    hidden = np.maximum(inputs @ hidden_kernel + hidden_bias, 0)
    return (hidden @ output_kernel + output_bias)[:, 0]


def fit_weights(
    train: tuple[np.ndarray, np.ndarray], val: tuple[np.ndarray, np.ndarray]
) -> list[np.ndarray]:
    """Each split is (inputs, labels). Return the weights of highest average precision on `val`."""
    from sklearn.metrics import average_precision_score
    from sklearn.neural_network import MLPClassifier

    best_precision, best_weights = -1.0, []
    for penalty in _L2_PENALTIES:
        model = MLPClassifier(
            (_HIDDEN_UNITS,), alpha=penalty, random_state=np.random.RandomState(0)
        )
        precisions: list[float] = []
        while not precisions or len(precisions) - np.argmax(precisions) <= _EARLY_STOPPING_EPOCHS:
            model.partial_fit(*train, classes=[False, True])
            weights = [array.copy() for array in (*model.coefs_, *model.intercepts_)]
            precisions.append(average_precision_score(val[1], compute_logits(weights, val[0])))
            if precisions[-1] > best_precision:
                best_precision, best_weights = precisions[-1], weights
    return best_weights


def _scale_embedding(embedding: np.ndarray) -> np.ndarray:
    return (embedding.astype(np.float32) + 128) / 64


def _compute_examples(
    yamnet: Yamnet, split: Split, sounds: Sounds
) -> tuple[np.ndarray, np.ndarray]:
    positives = []
    scenes = generate_one_scene_per_clip(split, sounds, SCREAM, 0)
    for scene in tqdm(scenes, f"YAMNet on the screams of {split.name}", disable=None):
        windows = yamnet.run_scene(scene)
        starts_s = windows.end_s - WINDOW_SAMPLES / SAMPLE_RATE
        overlap_s = np.minimum(windows.end_s, scene.end_s) - np.maximum(starts_s, scene.onset_s)
        positives.append(windows.embedding[overlap_s >= min(_MIN_OVERLAP_S, overlap_s.max())])
    stream = generate_negative_stream(split, sounds, 0)
    segments = tqdm(stream, f"YAMNet on the negatives of {split.name}", disable=None)
    blocks = (each.samples for each in segments if not may_hold_sound(each.clip, sounds[SCREAM]))
    negatives = yamnet.run_stream(blocks, WINDOW_SAMPLES).embedding
    inputs = _scale_embedding(np.concatenate([*positives, negatives]))
    return inputs, np.arange(len(inputs)) < sum(map(len, positives))
