"""Noisy chunks and the screams in them, for the Wave-U-Net."""

from collections.abc import Iterator

import numpy as np

from earshot.events import SCREAM
from earshot.paper.enhancer import compute_peak_scale
from earshot.sample_grid import SAMPLE_RATE
from earshot_training.mixing.levels import add_at, db_to_amplitude, find_active_span
from earshot_training.mixing.mixer import Mixer
from earshot_training.mixing.sources import Sources
from earshot_training.recipe import Recipe

_SCENE_SAMPLES = 4 * SAMPLE_RATE
_CHUNKS_PER_SCENE = 8


class EnhancementExamples:
    """Yields (mixture, scream), scaled as `Enhancer` scales its input."""

    def __init__(self, mixer: Mixer, recipe: Recipe) -> None:
        self._length = recipe.enhancer.chunk_samples
        self._sources = Sources(mixer, recipe, recipe.enhancer.noise_labels)

    def __call__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        mixer, rng = self._sources.mixer, self._sources.mixer.rng
        noise = self._sources.draw_background(_SCENE_SAMPLES).samples
        room = mixer.draw_room() if mixer.draw_chance(0.5) else None
        sound = self._sources.draw_foreground(room, SCREAM).samples
        scream = np.zeros_like(noise)
        onset, end = find_active_span(sound)
        add_at(scream, sound, self._length - onset)
        # Most chunks hold some of the scream; the rest are cut from anywhere.
        near = scream[self._length // 8 : end - onset + 2 * self._length]
        for _ in range(_CHUNKS_PER_SCENE):
            # The two are cut at different points, so that each chunk is a new mixture.
            clean, background = (
                self._cut_chunk(near if mixer.draw_chance(0.85) else scream),
                self._cut_chunk(noise),
            )
            snr_db = rng.uniform(-6, 10) if mixer.draw_chance(0.8) else rng.uniform(10, 40)
            mixture = clean + background * db_to_amplitude(-snr_db)
            mixture -= mixture.mean()
            scale = compute_peak_scale(mixture) * float(rng.choice([-1, 1]))
            yield (mixture / scale).astype(np.float16), (clean / scale).astype(np.float16)

    def _cut_chunk(self, track: np.ndarray) -> np.ndarray:
        start = self._sources.mixer.rng.integers(len(track) - self._length + 1)
        return track[start : start + self._length]
