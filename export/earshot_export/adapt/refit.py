"""Fits a correction to one of the shipped detector's scores on a user's recordings.

The network is unchanged, so a sound without recordings keeps exactly its shipped scores.
"""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import expit

from earshot.models.bundle import Bundle
from earshot.models.manifest import Sound
from earshot.pipeline import Pipeline, Step
from earshot.sample_grid import STEPS_PER_SECOND
from earshot.sounds.calibration.fingerprint import normalize
from earshot.sounds.heads import EmbeddingSpace, SoundHead
from earshot_export.references import Background, run_pipeline
from earshot_export.tuning import choose_threshold
from earshot_export.writing import encode_arrays, open_temporary_bundle
from earshot_training.corpus.labels import may_hold_sound
from earshot_training.corpus.split import Split
from earshot_training.evaluation.pipeline_detector import create_pipeline_detector
from earshot_training.evaluation.runner import render_audio, trace_audio
from earshot_training.evaluation.scenes import generate_negative_stream, generate_scenes
from earshot_training.evaluation.scoring import SoundTraces
from earshot_training.evaluation.trace import is_hit
from earshot_training.recipe import Recipe

# A scene or segment is represented by its highest-scoring steps, which decide whether it alerts.
_POSITIVE_STEPS, _NEGATIVE_STEPS = 3, 10
_MAX_SCENES = 3000
# The weight of keeping the shipped outputs on the bundle's background, against the user's clips.
_BACKGROUND_WEIGHT = 3.0
_L2_PENALTY = 2e-4
# This many background steps just below the threshold must not rise against it on average.
_NEAR_MISS_COUNT = 24


class Examples(NamedTuple):
    directions: np.ndarray
    margins: np.ndarray  # shipped scores less the shipped threshold
    targets: np.ndarray


def refit_sound(
    shipped: Bundle, sound: Sound, recipe: Recipe, train: Split, val: Split
) -> tuple[Sound, dict[str, bytes]]:
    """Return `sound` with a threshold chosen on `val`, and the file of its head."""
    stored = Background.load(shipped)
    margins = stored.scores[:, shipped.manifest.sounds.index(sound)].astype(float) - sound.threshold
    background = Examples(normalize(stored.directions), margins, expit(margins))
    positives, negatives = _collect_examples(shipped, sound, recipe, train)
    head = fit_correction([(positives, 1.0), (negatives, 1.0), (background, _BACKGROUND_WEIGHT)])
    files = encode_arrays({head.get_array_name(sound.name): head.parameters})
    # The user's few negatives cannot show that a lower threshold is safe.
    before = margins[margins < 0]
    after = before + head.compute_scores(background.directions[margins < 0])
    rise = np.mean((np.sort(after) - np.sort(before))[-_NEAR_MISS_COUNT:])
    with open_temporary_bundle(shipped.get_files() | files, shipped.manifest) as bundle:
        traces = trace_sounds(bundle, [sound.name], recipe, val)[sound.name]
    threshold = choose_threshold(sound.name, traces, sound.threshold + float(rise))
    slope, intercept = sound.confidence
    confidence = slope, intercept - slope * (threshold - sound.threshold)
    return replace(sound, threshold=threshold, confidence=confidence), files


def trace_sounds(
    bundle: Bundle, names: Iterable[str], recipe: Recipe, split: Split
) -> dict[str, SoundTraces]:
    names, seeds = list(names), range(recipe.export.tuning_seeds)
    audios = [render_audio(split, recipe.sounds, seed, sound_names=names) for seed in seeds]
    detector = create_pipeline_detector(partial(Pipeline, bundle, only=names))
    return trace_audio(detector, recipe.sounds, audios)


def fit_correction(weighted_examples: list[tuple[Examples, float]]) -> SoundHead:
    """Minimize the weighted sum of each set's mean cross-entropy, with `margins` as offsets."""
    sets = [examples for examples, _ in weighted_examples]
    directions, margins, targets = map(np.concatenate, zip(*sets, strict=True))
    inputs = np.pad(directions.astype(float), ((0, 0), (0, 1)), constant_values=1)
    weights = np.concatenate(
        [np.full(len(each.margins), w / max(len(each.margins), 1)) for each, w in weighted_examples]
    )

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logits = margins + inputs @ parameters
        loss = weights @ (np.logaddexp(0, logits) - targets * logits)
        gradient = (weights * (expit(logits) - targets)) @ inputs
        penalty = _L2_PENALTY * parameters
        return loss + penalty @ parameters / 2, gradient + penalty

    result = minimize(compute_loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B")
    return SoundHead(result.x.astype(np.float32))


def _collect_examples(
    shipped: Bundle, sound: Sound, recipe: Recipe, train: Split
) -> tuple[Examples, Examples]:
    space, sounds = EmbeddingSpace.load(shipped), recipe.sounds
    rows: dict[bool, list[tuple[np.ndarray, float]]] = {True: [], False: []}

    def add_top_steps(steps: list[Step], count: int, is_positive: bool) -> None:
        scored = [(s.embedding, s.scores[sound.name]) for s in steps if s.embedding is not None]
        rows[is_positive] += sorted(scored, key=lambda row: row[1])[-count:]

    for seed in range(recipe.export.tuning_seeds):
        for scene in islice(generate_scenes(train, sounds, sound.name, seed), _MAX_SCENES):
            steps = run_pipeline(shipped, scene.samples)
            hits = is_hit(np.arange(1, len(steps) + 1) / STEPS_PER_SECOND, scene)
            add_top_steps([steps[index] for index in np.flatnonzero(hits)], _POSITIVE_STEPS, True)
        for segment in islice(generate_negative_stream(train, sounds, seed), _MAX_SCENES):
            if not may_hold_sound(segment.clip, sounds[sound.name]):
                add_top_steps(run_pipeline(shipped, segment.samples), _NEGATIVE_STEPS, False)

    def build_examples(is_positive: bool) -> Examples:
        embeddings = np.reshape([row[0] for row in rows[is_positive]], (-1, len(space.center)))
        margins = np.array([row[1] for row in rows[is_positive]]) - sound.threshold
        return Examples(space.project(embeddings), margins, np.full(len(margins), is_positive))

    return build_examples(True), build_examples(False)
