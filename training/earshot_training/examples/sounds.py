"""Labelled scenes, for the teachers and for the detector."""

from collections.abc import Iterator

import numpy as np

from earshot.features.spectrum import compute_clip_features
from earshot_training.examples.pool import Example
from earshot_training.mixing.mixer import Mixer
from earshot_training.mixing.sound_scene import mix_scene
from earshot_training.mixing.sources import Sources
from earshot_training.recipe import Recipe


class TeacherExamples:
    """Yields (samples, labels)."""

    def __init__(self, mixer: Mixer, recipe: Recipe) -> None:
        self._sources, self._recipe = Sources(mixer, recipe), recipe

    def __call__(self) -> Iterator[Example]:
        samples, labels = mix_scene(self._sources, self._recipe)
        yield _convert_to_half(samples), labels


class DetectorExamples(TeacherExamples):
    """Yields (log-mel, labels, samples); the samples are for the teachers."""

    def __call__(self) -> Iterator[Example]:
        section = self._recipe.detector
        unlabelled = section.teacher_weight > 0 and self._sources.mixer.draw_chance(
            section.unlabelled_share
        )
        samples, labels = mix_scene(self._sources, self._recipe, unlabelled)
        log_mel = compute_clip_features(samples).log_mel
        yield log_mel.astype(np.float16), labels, _convert_to_half(samples)


def _convert_to_half(samples: np.ndarray) -> np.ndarray:
    return (samples / (np.abs(samples).max() + 1e-20)).astype(np.float16)
