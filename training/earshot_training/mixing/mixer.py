"""The one seeded mixer: draws clips, and varies their speed, tone, room and microphone."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from earshot.sample_grid import HOP_SAMPLES
from earshot_training.corpus.manifest import Clip
from earshot_training.corpus.split import Split
from earshot_training.mixing import filters
from earshot_training.mixing.levels import compute_frame_powers, db_to_amplitude
from earshot_training.mixing.rooms import align_response, generate_diffuse_room, load_measured_rooms

Item = TypeVar("Item")


class Mixer:
    def __init__(
        self, split: Split, seed: int | Sequence[int], simulated: Sequence[np.ndarray] = ()
    ) -> None:
        self.split = split
        self.measured_rooms = load_measured_rooms(split)
        self._simulated_rooms = simulated
        self.reseed(seed)

    def reseed(self, seed: int | Sequence[int]) -> None:
        self.rng = np.random.default_rng(seed)

    def draw_chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, items: Sequence[Item], cumulative_weights: np.ndarray | None = None) -> Item:
        if cumulative_weights is None:
            return items[int(self.rng.integers(len(items)))]
        return items[cumulative_weights.searchsorted(self.rng.random() * cumulative_weights[-1])]

    def read_excerpt(self, clip: Clip, length: int) -> np.ndarray:
        """A random stretch of the clip, or all of a shorter one."""
        start = int(self.rng.integers(max(self.split.length(clip) - length, 0) + 1))
        return self.split.audio(clip, start, start + length)

    def read_looped(self, clip: Clip, length: int) -> np.ndarray:
        """Exactly `length` samples, repeating a short clip from a random point."""
        samples = self.read_excerpt(clip, length)
        if len(samples) == length:
            return samples
        return np.resize(np.roll(samples, self.rng.integers(len(samples))), length)

    def draw_speed(self, slowest: float, fastest: float) -> float:
        """Nearer the middle more often."""
        return float(slowest * (fastest / slowest) ** self.rng.beta(1.5, 1.5))

    def draw_room(self, longest_s: float = 2.0) -> np.ndarray:
        draw = self.rng.random()
        if draw < 0.4 and self.measured_rooms:
            # Stretching a room moves its resonances, which makes a new room of it.
            return align_response(
                filters.render(self.pick(self.measured_rooms), self.draw_speed(0.75, 1.3))
            )
        if draw < 0.65 and self._simulated_rooms:
            return self.pick(self._simulated_rooms)
        decay_s = 0.15 * (longest_s / 0.15) ** self.rng.random()
        return generate_diffuse_room(self.rng, decay_s, self.rng.uniform(-14, 10))

    def augment(
        self,
        samples: np.ndarray,
        speed: float,
        tone_db: float,
        room: np.ndarray | None,
        shape_db: np.ndarray | float = 0.0,
    ) -> np.ndarray:
        """One source as it might have sounded. Sources differ in bandwidth, so that is no cue."""
        curve = filters.draw_tone_curve(self.rng, tone_db) + shape_db
        if self.draw_chance(0.22):
            curve += self._draw_band_limit(speed)
        return filters.render(samples, speed, curve, room)

    def apply_speed_drift(self, samples: np.ndarray) -> np.ndarray:
        """A speed that drifts by some per cent gives a voice a new melody."""
        times = np.arange(len(samples))
        knots = np.arange(0, len(samples), self.rng.integers(2000, 10000))
        drift = self.rng.normal(0, self.rng.uniform(0.01, 0.06), len(knots))
        positions = np.cumsum(1 + np.interp(times, knots, drift))
        return np.interp(positions, times, samples, right=0).astype(np.float32)

    def apply_clipping(self, samples: np.ndarray) -> np.ndarray:
        limit = float(np.abs(samples).max()) * db_to_amplitude(self.rng.uniform(-24, -2)) + 1e-12
        if self.draw_chance(0.7):
            return samples.clip(-limit, limit)
        return np.tanh(samples / limit) * limit

    def apply_microphone(self, samples: np.ndarray, harshness: float = 1.0) -> np.ndarray:
        """A whole scene through some microphone, telephone line or overloaded input."""
        if self.draw_chance(0.1 * harshness):
            samples = self._compress(samples)
        if self.draw_chance(0.2 * harshness):
            samples = self.apply_clipping(samples)
        curve = filters.draw_tone_curve(self.rng, 4 * harshness)
        if self.draw_chance(0.4):
            curve += filters.compute_high_pass(self.rng.uniform(50, 50 + 350 * harshness), 2)
        if self.draw_chance(0.3 * harshness):
            # The quantization error of G.711 is about 36 dB below each sample's magnitude.
            error = self.rng.uniform(0, 0.03) * self.rng.standard_normal(len(samples), np.float32)
            samples = samples * (1 + error)
            curve += self._draw_band_limit()
        elif self.draw_chance(0.15 * harshness):
            curve += filters.compute_low_pass(self.rng.uniform(1500, 7000), self.rng.uniform(1, 6))
        samples = filters.render(samples, curve_db=curve)
        if self.draw_chance(0.3):
            hiss = float(samples.std()) * db_to_amplitude(self.rng.uniform(-60, -25))
            samples += hiss * self.rng.standard_normal(len(samples), np.float32)
        return samples

    def _draw_band_limit(self, speed: float = 1.0) -> np.ndarray:
        """Return the low-pass curve of an 8 kHz recording or, less often, of a codec."""
        cutoff_hz = self.rng.uniform(3400, 3950 if self.draw_chance(0.75) else 7500)
        return filters.compute_low_pass(speed * cutoff_hz, self.rng.uniform(20, 80))

    def _compress(self, samples: np.ndarray) -> np.ndarray:
        """Apply automatic gain control."""
        powers = np.convolve(compute_frame_powers(samples), np.hanning(25))[12:-12]
        gains = (powers / (powers.mean() + 1e-20) + 0.01) ** self.rng.uniform(-0.4, -0.1)
        return samples * np.resize(gains.astype(np.float32).repeat(HOP_SAMPLES), len(samples))
