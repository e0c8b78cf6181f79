"""Renders clips in simulated homes, and keeps their candidates for scoring under a calibration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from earshot.models.bundle import Bundle
from earshot.models.manifest import Sound
from earshot.pipeline import Pipeline, Step
from earshot.sample_grid import STEPS_PER_SECOND
from earshot.sounds.calibration.fingerprint import Candidate, compute_point
from earshot.sounds.tracker import SENSITIVITY_SPAN, compute_threshold
from earshot_export.references import LEAD_STEPS, render_scene
from earshot_training.corpus.split import Split
from earshot_training.evaluation.scenes import SceneRenderer, Sounds
from earshot_training.mixing.filters import render
from earshot_training.mixing.levels import scale_to_level


class Home(SceneRenderer):
    """One background noise, and two measured room responses: the places of a sound."""

    def __init__(self, split: Split, sounds: Sounds, seed: int) -> None:
        super().__init__(split, sounds, [seed, 4])
        if self._noises:
            self._noises = [self.pick(self._noises)]
        rooms = [self.measured_rooms[i] for i in self.rng.permutation(len(self.measured_rooms))]
        self._positions = [*rooms, None, None][:2]

    def render_take(self, sound: np.ndarray, position_index: int, snr_db: float) -> np.ndarray:
        reverberant = scale_to_level(render(sound, room=self._positions[position_index]), 0)
        return render_scene(self, reverberant, snr_db)


class Take(NamedTuple):
    """For each sound, the steps that alert at some sensitivity."""

    candidates: dict[str, list[Candidate]]

    def raises_alert(
        self, sound: Sound, sensitivity: float, penalty: Callable[[Candidate], float] | None = None
    ) -> bool:
        min_margin = compute_threshold(sensitivity, 0.0)
        return any(
            each.margin - (penalty(each) if penalty else 0) >= min_margin
            for each in self.candidates[sound.name]
            if each.margin >= min_margin
        )


def record_take(bundle: Bundle, samples: np.ndarray) -> Take:
    sounds = bundle.manifest.sounds
    take = Take({sound.name: [] for sound in sounds})

    def add_step(step: Step) -> None:
        number = round(step.end_s * STEPS_PER_SECOND)
        for sound in sounds:
            margin = step.scores[sound.name] - sound.threshold
            if margin >= -SENSITIVITY_SPAN and number > LEAD_STEPS:
                point = compute_point(pipeline.stream, number, sound.timing)
                take.candidates[sound.name].append(Candidate(margin, point))

    pipeline = Pipeline(bundle, only=list(take.candidates), on_step=add_step)
    pipeline.feed(samples)
    return take
