"""Computes what a bundle needs for calibration and for `earshot-adapt`, which has no corpus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, cycle, islice
from typing import NamedTuple

import numpy as np

from earshot.features.spectrum import MEL_BANDS
from earshot.models.bundle import Bundle
from earshot.pipeline import Pipeline, Step
from earshot.sample_grid import SAMPLE_RATE, STEPS_PER_SECOND
from earshot.sounds.calibration.fingerprint import (
    compute_point,
    quantize_points,
    select_diverse_points,
)
from earshot.sounds.calibration.guards import GUARD_STEPS, Guards
from earshot.sounds.heads import EmbeddingSpace
from earshot_export.writing import encode_arrays
from earshot_training.corpus.manifest import Clip
from earshot_training.corpus.split import Split
from earshot_training.evaluation.scenes import SceneRenderer, round_up_to_step
from earshot_training.mixing.levels import add_at, find_active_span
from earshot_training.recipe import Recipe

# Each scene has this much background before its sound.
LEAD_STEPS = 15
_SNR_DB = 20
_MAX_GUARD_COUNT = 130
_MAX_TAKES_PER_CLIP = 4
_BACKGROUND_CLIP_COUNT = 2400
_MAX_SOUND_S = 5
_DIRECTION_LENGTH = 80
# Added to each variance before whitening, as a share of their mean.
_SHRINKAGE = 0.05
# A clip's weight is the size of its label to this power, so that rare labels are represented.
_LABEL_EXPONENT = -0.4


class Background(NamedTuple):
    """One step of each of many clips of all kinds."""

    directions: np.ndarray  # (clips, direction length), int8
    scores: np.ndarray  # (clips, detector outputs that are sounds)

    @classmethod
    def load(cls, bundle: Bundle) -> "Background":
        return cls(*(bundle.load_array(f"background_{field}") for field in cls._fields))

    def get_arrays(self) -> dict[str, np.ndarray]:
        return {f"background_{name}": array for name, array in self._asdict().items()}


def build_calibration_files(
    bundle: Bundle, train: Split, val: Split, recipe: Recipe
) -> dict[str, bytes]:
    """Return the files to add to `bundle`, whose thresholds must be final."""
    renderers = [SceneRenderer(split, recipe.sounds, [recipe.seed, 3]) for split in (val, train)]
    arrays: dict[str, np.ndarray] = {}
    for sound in bundle.manifest.sounds:
        scenes = _generate_guard_scenes(renderers, sound.name)
        arrays |= build_guards(bundle, sound.name, scenes).get_arrays(sound.name)
    space, background = _build_background(bundle, renderers[-1])
    return encode_arrays(arrays | space.get_arrays() | background.get_arrays())


def build_guards(bundle: Bundle, sound_name: str, scenes: Iterable[np.ndarray]) -> Guards:
    guards = filter(None, (_select_guard_steps(bundle, sound_name, scene) for scene in scenes))
    selected = list(islice(guards, _MAX_GUARD_COUNT))
    points = np.reshape([points for points, _ in selected], (-1, GUARD_STEPS, MEL_BANDS))
    margins = np.reshape([margins for _, margins in selected], (-1, GUARD_STEPS))
    return Guards(quantize_points(points), margins.astype(np.float16))


def fit_embedding_space(embeddings: np.ndarray, direction_length: int) -> EmbeddingSpace:
    variances, axes = np.linalg.eigh(np.cov(embeddings.T, bias=True))
    scaled = axes / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-6)
    return EmbeddingSpace(embeddings.mean(axis=0), scaled[:, -direction_length:].astype(np.float32))


def render_scene(renderer: SceneRenderer, sound: np.ndarray, snr_db: float) -> np.ndarray:
    """Return `sound`, at 0 dBFS, from LEAD_STEPS before its onset to 0.5 s after its end."""
    onset, end = find_active_span(sound)
    lead = LEAD_STEPS * SAMPLE_RATE // STEPS_PER_SECOND
    sample_count = round_up_to_step(lead + end - onset + SAMPLE_RATE // 2)
    samples = renderer.render_noise(sample_count, -snr_db)
    add_at(samples, sound, lead - onset)
    return samples * np.float32(0.05)


def read_excerpt(split: Split, clip: Clip, duration_s: float = _MAX_SOUND_S) -> np.ndarray:
    """Return at most `duration_s` of `clip`, from just before its onset."""
    samples = split.audio(clip, 0, 60 * SAMPLE_RATE)
    start = max(find_active_span(samples)[0] - SAMPLE_RATE // 10, 0)
    return samples[start : start + int(duration_s * SAMPLE_RATE)]


def generate_background_scenes(renderer: SceneRenderer, count: int) -> Iterator[np.ndarray]:
    """Yield a scene of each of at most `count` clips of any kind."""
    clips = renderer.split.of_kind("event", "scream", "music", "speech", "noise")
    sizes = Counter(clip.label for clip in clips)
    weights = np.array([sizes[clip.label] for clip in clips]) ** _LABEL_EXPONENT
    count = min(count, len(clips))
    for index in renderer.rng.choice(len(clips), count, False, weights / weights.sum()):
        sound = renderer.apply_room(read_excerpt(renderer.split, clips[index], 2), 0)
        yield render_scene(renderer, sound, _SNR_DB)


def run_pipeline(bundle: Bundle, samples: np.ndarray) -> list[Step]:
    steps: list[Step] = []
    names = [sound.name for sound in bundle.manifest.sounds]
    Pipeline(bundle, only=names, on_step=steps.append).feed(samples)
    return steps


def _generate_guard_scenes(renderers: Sequence[SceneRenderer], name: str) -> Iterator[np.ndarray]:
    """Use each clip of the earlier renderer's split before any of the next."""
    clips = list(
        chain.from_iterable(
            [(renderer, positives[index]) for index in renderer.rng.permutation(len(positives))]
            for renderer in renderers
            for positives in [renderer.select_positive_clips(name)]
        )
    )
    for renderer, clip in islice(cycle(clips), _MAX_TAKES_PER_CLIP * len(clips)):
        yield render_scene(renderer, renderer.render_sound(clip, name, 0), _SNR_DB)


def _select_guard_steps(
    bundle: Bundle, sound_name: str, samples: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the points and margins of the peak step and of the steps least like it."""
    points: list[np.ndarray] = []
    margins: list[float] = []

    def add_step(step: Step) -> None:
        number = round(step.end_s * STEPS_PER_SECOND)
        margin = step.scores[sound_name] - pipeline.get_threshold(sound_name)
        if margin >= 0 and number > LEAD_STEPS:
            points.append(compute_point(pipeline.stream, number, timing))
            margins.append(margin)

    pipeline = Pipeline(bundle, only=sound_name, on_step=add_step)
    timing = pipeline.sounds[sound_name].timing
    pipeline.feed(samples)
    if not points:
        return None
    indices, _ = select_diverse_points(np.array(points), GUARD_STEPS, int(np.argmax(margins)))
    padded = np.resize(indices, GUARD_STEPS)
    return np.array(points)[padded], np.array(margins)[padded]


def _build_background(bundle: Bundle, renderer: SceneRenderer) -> tuple[EmbeddingSpace, Background]:
    embeddings, sampled_embeddings, scores = [], [], []
    for samples in generate_background_scenes(renderer, _BACKGROUND_CLIP_COUNT):
        steps = run_pipeline(bundle, samples)[LEAD_STEPS + 2 :]
        embeddings += [step.embedding for step in steps]
        sampled = renderer.pick(steps)
        sampled_embeddings.append(sampled.embedding)
        scores.append(list(sampled.scores.values()))
    space = fit_embedding_space(np.array(embeddings), _DIRECTION_LENGTH)
    directions = quantize_points(space.project(np.array(sampled_embeddings)))
    return space, Background(directions, np.array(scores, np.float16))
