"""Seeded mixtures of talkers, with the true counts. They share no code with training's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from earshot.errors import UsageError
from earshot.sample_grid import SAMPLE_RATE
from earshot.speakers.counter import MAX_TALKERS, WINDOW_SECONDS
from earshot_benchmarks.counting.rooms import Room, collect_measured_rooms, simulate_rooms
from earshot_training.corpus.labels import is_voiceless
from earshot_training.corpus.manifest import Clip
from earshot_training.corpus.split import Split
from earshot_training.mixing.filters import render
from earshot_training.mixing.levels import add_at, scale_to_level, scale_to_rms
from earshot_training.mixing.mixer import Mixer

DURATION_S = 5
LEVEL_DBFS = -25
_SEXES = ("m", "f")


class Mixture(NamedTuple):
    samples: np.ndarray
    counts: np.ndarray  # (men, women) for the window that starts at each whole second


def compute_squared_errors(true: np.ndarray, estimated: np.ndarray) -> np.ndarray:
    """Return the paper's metric for each row of (men, women): both counts are divided by ten."""
    return (((estimated - true) / MAX_TALKERS) ** 2).mean(axis=1)


def label_constant(samples: np.ndarray, sexes: Sequence[str] = ()) -> Mixture:
    """Label every window with one talker for each of `sexes`."""
    window_count = len(samples) // SAMPLE_RATE - WINDOW_SECONDS + 1
    return Mixture(samples, np.tile([sexes.count(sex) for sex in _SEXES], (window_count, 1)))


def compute_coverage(activity: np.ndarray) -> np.ndarray:
    """Return the active fraction of each window, from a flag for each sample of whole seconds."""
    counts = np.cumsum([0, *activity.reshape(-1, SAMPLE_RATE).sum(axis=1)])
    return (counts[WINDOW_SECONDS:] - counts[:-WINDOW_SECONDS]) / (WINDOW_SECONDS * SAMPLE_RATE)


class TalkerMixer(Mixer):
    def __init__(self, split: Split, seed: int | Sequence[int]) -> None:
        super().__init__(split, seed)
        speech = split.of_kind("speech")
        self._voices = {sex: [clip for clip in speech if clip.sex == sex] for sex in _SEXES}
        self._noises = list(filter(is_voiceless, split.of_kind("noise")))
        self._multi_position_rooms = collect_measured_rooms(split)
        if min(map(len, self._voices.values())) < MAX_TALKERS or not self._noises:
            raise UsageError(
                f"the {split.name} split needs {MAX_TALKERS} men, as many women, and some noise"
            )

    def mix_paper(self, men: int, women: int, snr_db: float | None = 10) -> Mixture:
        """Distinct speakers at equal RMS, without a room."""
        sexes = ["m"] * men + ["f"] * women
        voices = [scale_to_rms(voice, 0) for voice in self._draw_voices(sexes, DURATION_S)]
        return label_constant(self._sum_over_noise(voices, DURATION_S, snr_db, LEVEL_DBFS), sexes)

    def mix_room(self, talker_count: int, duration_s: int = DURATION_S) -> Mixture:
        """Talkers in one room, each at its own position and a level within ±6 dB."""
        sexes = [self.pick(_SEXES) for _ in range(talker_count)]
        voices = [
            scale_to_rms(render(voice, room=response)[: len(voice)], self.rng.uniform(-6, 6))
            for voice, response in zip(
                self._draw_voices(sexes, duration_s), self._draw_room(), strict=False
            )
        ]
        snr_db, level_dbfs = self.rng.uniform(5, 25), self.rng.uniform(-50, -10)
        return label_constant(self._sum_over_noise(voices, duration_s, snr_db, level_dbfs), sexes)

    def mix_conversation(self, talker_count: int, duration_s: int) -> Mixture:
        """Turns, pauses, overlaps and remarks in one room; the first voice is louder."""
        sexes = [self.pick(_SEXES) for _ in range(talker_count)]
        levels_db = self.rng.uniform(-3, 3, talker_count)
        levels_db[0] += self.rng.uniform(0, 12)
        activities, room = self._draw_turns(talker_count, duration_s), self._draw_room()
        voices, counts = [], np.zeros((duration_s - WINDOW_SECONDS + 1, len(_SEXES)), int)
        for index, voice in enumerate(self._draw_voices(sexes, duration_s)):
            gated = scale_to_rms(voice, levels_db[index]) * activities[index]
            voices.append(render(gated, room=room[index])[: len(voice)])
            counts[:, _SEXES.index(sexes[index])] += compute_coverage(activities[index]) > 0.5
        snr_db = self.rng.uniform(10, 30)
        return Mixture(self._sum_over_noise(voices, duration_s, snr_db, LEVEL_DBFS), counts)

    def mix_clip(self, clip: Clip) -> Mixture:
        """A whole clip at any gain, half the time in a room, over noise 30 dB down."""
        sound = self.split.audio(clip)
        if self.draw_chance(0.5) and self.measured_rooms:
            sound = render(sound, room=self.pick(self.measured_rooms))[: len(sound)]
        samples = self._render_noise(max(len(sound), WINDOW_SECONDS * SAMPLE_RATE), -30)
        add_at(samples, scale_to_level(sound, 0), 0)
        return label_constant(scale_to_level(samples, self.rng.uniform(-50, -10)))

    def _draw_room(self) -> Room:
        """Return a measured room one time in three, else a simulated one, positions shuffled."""
        measured = self.draw_chance(1 / 3) and self._multi_position_rooms
        room = self.pick(measured or simulate_rooms())
        return [room[index] for index in self.rng.permutation(len(room))]

    def _draw_voices(self, sexes: list[str], duration_s: int) -> list[np.ndarray]:
        orders = {sex: iter(self.rng.permutation(len(self._voices[sex]))) for sex in _SEXES}
        clips = [self._voices[sex][next(orders[sex])] for sex in sexes]
        return [self.read_looped(clip, duration_s * SAMPLE_RATE) for clip in clips]

    def _draw_turns(self, talker_count: int, duration_s: int) -> np.ndarray:
        rng = self.rng
        activities = np.zeros((talker_count, duration_s * SAMPLE_RATE), bool)

        def add_turn(talker: int, start_s: float, length_s: float) -> None:
            start, end = int(start_s * SAMPLE_RATE), int((start_s + length_s) * SAMPLE_RATE)
            activities[talker, start:end] = True

        time_s, talker = 0.0, 0
        while time_s < duration_s:
            turn_s = rng.uniform(2, 8)
            add_turn(talker, time_s, turn_s)
            talker = (talker + int(rng.integers(1, talker_count))) % talker_count
            if self.draw_chance(0.3):
                add_turn(talker, time_s + rng.uniform(0, turn_s - 1), rng.uniform(0.3, 2.5))
            overlaps = self.draw_chance(0.35)
            time_s += turn_s + (
                -rng.uniform(0.3, min(3, turn_s)) if overlaps else rng.uniform(0, 2)
            )
        return activities

    def _render_noise(self, sample_count: int, level_dbfs: float) -> np.ndarray:
        return scale_to_rms(self.read_looped(self.pick(self._noises), sample_count), level_dbfs)

    def _sum_over_noise(
        self, voices: list[np.ndarray], duration_s: int, snr_db: float | None, level_dbfs: float
    ) -> np.ndarray:
        samples = scale_to_rms(sum(voices, np.zeros(duration_s * SAMPLE_RATE, np.float32)), 0)
        if snr_db is not None:
            samples += self._render_noise(len(samples), -snr_db)
        return scale_to_rms(samples, level_dbfs)
