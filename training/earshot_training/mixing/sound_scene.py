"""Training scenes: sounds in one room over a background, with a label for each step and output."""

from typing import NamedTuple

import numpy as np

from earshot.sample_grid import SAMPLE_RATE, STEP_FRAMES, STEP_SAMPLES
from earshot_training.mixing.levels import (
    add_at,
    compute_frame_powers,
    db_to_amplitude,
    find_active_span,
)
from earshot_training.mixing.sources import Source, Sources
from earshot_training.recipe import Recipe

SCENE_STEPS = 80
SCENE_SAMPLES = SCENE_STEPS * STEP_SAMPLES
POSITIVE, NEGATIVE, IGNORED = 1, 0, -1
# (onset_steps, hold_steps) of the speech output, which follows the named sounds.
_SPEECH_TIMING = (2, 4)
# After `hold_steps`, a score may take this many more steps to fall.
_DECAY_STEPS = 4
# Of sounds, during which the next one starts.
_OVERLAP_SHARE = 0.12
_BACKGROUND_RANGES_DB = ((-5, 3), (-25, 0), (-70, -25))
_BACKGROUND_SHARES = np.cumsum([0.3, 0.57, 0.13])


class Scene(NamedTuple):
    samples: np.ndarray
    labels: np.ndarray  # (SCENE_STEPS, outputs) of POSITIVE, NEGATIVE or IGNORED


class _Placement(NamedTuple):
    source: Source
    step_power: np.ndarray
    peak_power: float  # over the whole sound, of which the scene may hold only a part


def mix_scene(sources: Sources, recipe: Recipe, unlabelled: bool = False) -> Scene:
    """An `unlabelled` scene is distorted so much that only a teacher can label it."""
    mixer, rng = sources.mixer, sources.mixer.rng
    samples, placements = np.zeros(SCENE_SAMPLES, np.float32), []

    def add_source(source: Source, gain_db: float, start: int) -> None:
        track, sound = np.zeros_like(samples), source.samples * db_to_amplitude(gain_db)
        add_at(track, sound, start)
        np.add(samples, track, out=samples)
        peak_power = _compute_step_power(np.pad(sound, (0, -len(sound) % STEP_SAMPLES))).max()
        placements.append(_Placement(source, _compute_step_power(track), peak_power))

    if not mixer.draw_chance(0.05):
        gain_db = rng.uniform(*mixer.pick(_BACKGROUND_RANGES_DB, _BACKGROUND_SHARES))
        add_source(sources.draw_background(SCENE_SAMPLES), gain_db, 0)
    room, start = mixer.draw_room(), int(rng.uniform(-0.5, 2.5) * SAMPLE_RATE)
    while start < SCENE_SAMPLES - SAMPLE_RATE // 2:
        source = sources.draw_foreground(room if mixer.draw_chance(0.6) else None, None, unlabelled)
        add_source(source, rng.uniform(-4, 6), start)
        end = find_active_span(source.samples)[1]
        if mixer.draw_chance(_OVERLAP_SHARE):
            advance = int(rng.uniform(0, end))
        else:
            advance = end + int(rng.uniform(-0.7, 2) * SAMPLE_RATE)
        start += max(advance, SAMPLE_RATE // 4)
    labels = _compute_labels(placements, recipe)
    recorded = (
        mixer.apply_microphone(samples, 0.9)[:SCENE_SAMPLES] if mixer.draw_chance(0.9) else samples
    )
    return Scene(recorded, np.full_like(labels, IGNORED) if unlabelled else labels)


def _compute_step_power(samples: np.ndarray) -> np.ndarray:
    return compute_frame_powers(samples).reshape(-1, STEP_FRAMES).mean(axis=1)


def _extend_steps(mask: np.ndarray, step_count: int) -> np.ndarray:
    """Keep `mask` true for `step_count` steps after each true step."""
    return np.convolve(mask, np.ones(step_count + 1))[: len(mask)] > 0


def _compute_labels(placements: list[_Placement], recipe: Recipe) -> np.ndarray:
    timings = [(sound.onset_steps, sound.hold_steps) for sound in recipe.sounds.values()]
    timings.append(_SPEECH_TIMING)
    positive, ignored = np.zeros((2, SCENE_STEPS, len(timings)), bool)
    total_power = sum(placement.step_power for placement in placements)
    for source, power, peak_power in placements:
        audible = (power > peak_power * db_to_amplitude(-13) ** 2) & (power > 0.2 * total_power)
        present = power > peak_power * db_to_amplitude(-35) ** 2
        for index in np.flatnonzero(source.may_hold):
            onset_steps, hold_steps = timings[index]
            ignored[:, index] |= _extend_steps(present, hold_steps + _DECAY_STEPS)
            if source.holds[index]:
                started = audible.cumsum() >= onset_steps
                positive[:, index] |= _extend_steps(audible, hold_steps) & started
    return np.select([positive, ignored], [POSITIVE, IGNORED], NEGATIVE).astype(np.int8)
