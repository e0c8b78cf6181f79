"""Scenes and the negative stream: seeded, from one split, with no augmentation but rooms."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from earshot.events import SCREAM
from earshot.sample_grid import SAMPLE_RATE, STEP_SAMPLES
from earshot_training.corpus.labels import holds_sound, may_hold_sound
from earshot_training.corpus.manifest import Clip
from earshot_training.corpus.split import Split
from earshot_training.mixing.filters import render
from earshot_training.mixing.levels import add_at, find_active_span, scale_to_level
from earshot_training.mixing.mixer import Mixer
from earshot_training.mixing.synthetic import generate_colored_noise
from earshot_training.recipe import SoundRecipe

SNRS_DB = (20, 10, 0)
STREAM_SNR_DB = 20
# An alert up to this long after a sound's end is a hit.
HIT_WINDOW_S = 1.0
EVERYDAY_KINDS = ("noise", "speech", "music")
NO_SAMPLES = np.empty(0, np.float32)

Sounds = Mapping[str, SoundRecipe]


class Scene(NamedTuple):
    """One occurrence of a sound over a background."""

    samples: np.ndarray
    clip: Clip
    snr_db: float
    onset_s: float
    end_s: float


class Segment(NamedTuple):
    """One clip of a stream with the gap after it. Times are from the stream's start."""

    samples: np.ndarray
    clip: Clip
    start_s: float
    end_s: float


class SceneRenderer(Mixer):
    """Applies the rooms, levels and backgrounds of the measuring rules."""

    def __init__(
        self,
        split: Split,
        sounds: Sounds,
        seed: int | Sequence[int],
        room_probability: float = 0.5,
    ) -> None:
        super().__init__(split, seed)
        self.sounds = sounds
        self._room_probability = room_probability
        self._noises, self._speech, self._music = map(self.select_neutral_clips, EVERYDAY_KINDS)

    def select_neutral_clips(self, kind: str) -> list[Clip]:
        return [clip for clip in self.split.of_kind(kind) if self.is_neutral(clip)]

    def select_positive_clips(self, sound_name: str) -> list[Clip]:
        return [clip for clip in self.split.clips if holds_sound(clip, self.sounds[sound_name])]

    def is_neutral(self, clip: Clip) -> bool:
        """Return whether `clip` is a negative for every sound."""
        return not any(may_hold_sound(clip, sound) for sound in self.sounds.values())

    def draw_level_dbfs(self) -> float:
        return float(self.rng.uniform(-35, -15))

    def apply_room(self, samples: np.ndarray, level_dbfs: float) -> np.ndarray:
        """Convolve with a room response at `room_probability`, keep its tail, set the level."""
        in_room = self.draw_chance(self._room_probability)
        room = self.pick(self.measured_rooms) if self.measured_rooms else None
        return scale_to_level(render(samples, room=room if in_room else None), level_dbfs)

    def render_sound(self, clip: Clip, sound_name: str, level_dbfs: float) -> np.ndarray:
        """Return at most the sound's `scene_s` of `clip`, from at most 1 s before its onset."""
        sound, samples = self.sounds[sound_name], self.split.audio(clip)
        sample_count = int(sound.scene_s * SAMPLE_RATE)
        if sound.repeated:
            samples = np.resize(samples, len(samples) + sample_count)
        start = max(find_active_span(samples)[0] - SAMPLE_RATE, 0)
        return self.apply_room(samples[start : start + sample_count], level_dbfs)

    def render_noise(self, sample_count: int, level_dbfs: float) -> np.ndarray:
        return self._render_loop(self._noises, sample_count, level_dbfs)

    def render_background(self, sample_count: int, level_dbfs: float) -> np.ndarray:
        """Return noise or, one time in three, speech or music."""
        media = [clips for clips in (self._speech, self._music) if clips]
        clips = self.pick(media) if self.draw_chance(1 / 3) and media else self._noises
        return self._render_loop(clips, sample_count, level_dbfs)

    def append_gap(self, sound: np.ndarray, gap_s: float, level_dbfs: float) -> np.ndarray:
        """Return `sound`, which is at `level_dbfs`, and a gap, over noise `STREAM_SNR_DB` down."""
        sample_count = round_up_to_step(len(sound) + gap_s * SAMPLE_RATE)
        samples = self.render_noise(sample_count, level_dbfs - STREAM_SNR_DB)
        add_at(samples, sound, 0)
        return samples

    def _render_loop(
        self, clips: Sequence[Clip], sample_count: int, level_dbfs: float
    ) -> np.ndarray:
        if not clips:
            return scale_to_level(
                generate_colored_noise(self.rng, sample_count), level_dbfs
            ).astype(np.float32)
        samples = self.read_looped(self.pick(clips), sample_count)
        return self.apply_room(samples, level_dbfs)[:sample_count]


def round_up_to_step(sample_count: float) -> int:
    return int(np.ceil(sample_count / STEP_SAMPLES)) * STEP_SAMPLES


def generate_scenes(
    split: Split, sounds: Sounds, sound_name: str, seed: int, room_probability: float = 0.5
) -> Iterator[Scene]:
    """Yield each clip of the sound at each of `SNRS_DB`. `room_probability` alters only rooms."""
    renderer = SceneRenderer(split, sounds, seed, room_probability)
    render_background = (
        renderer.render_background if sound_name == SCREAM else renderer.render_noise
    )
    for clip_index, clip in enumerate(renderer.select_positive_clips(sound_name)):
        for snr_db in SNRS_DB:
            renderer.reseed([seed, clip_index, snr_db, 1, *sound_name.encode()])
            level_dbfs = renderer.draw_level_dbfs()
            start = int(renderer.rng.uniform(3, 4) * SAMPLE_RATE)
            sound = renderer.render_sound(clip, sound_name, level_dbfs)
            onset, end = (start + index for index in find_active_span(sound))
            sample_count = round_up_to_step(end + HIT_WINDOW_S * SAMPLE_RATE)
            samples = render_background(sample_count, level_dbfs - snr_db)
            add_at(samples, sound, start)
            yield Scene(samples, clip, snr_db, onset / SAMPLE_RATE, end / SAMPLE_RATE)


def generate_one_scene_per_clip(
    split: Split, sounds: Sounds, sound_name: str, seed: int
) -> Iterator[Scene]:
    """Yield each clip of the sound once, cycling through `SNRS_DB`."""
    selectors = itertools.cycle(np.eye(len(SNRS_DB), dtype=bool).flat)
    return itertools.compress(generate_scenes(split, sounds, sound_name, seed), selectors)


def generate_negative_stream(
    split: Split, sounds: Sounds, seed: int, room_probability: float = 0.5
) -> Iterator[Segment]:
    """Yield every clip, shuffled. Scoring a sound omits the segments that may hold it."""
    renderer = SceneRenderer(split, sounds, [seed, 2], room_probability)
    clips = split.of_kind(*EVERYDAY_KINDS, "event", "scream")
    start = 0
    for index in renderer.rng.permutation(len(clips)):
        clip, level_dbfs = clips[index], renderer.draw_level_dbfs()
        # A true detection must decay within its own segment, or it would count against the next.
        gap_s = renderer.rng.uniform(0.5 if renderer.is_neutral(clip) else 2, 3)
        sound = renderer.apply_room(split.audio(clip), level_dbfs)
        samples = renderer.append_gap(sound, gap_s, level_dbfs)
        end = start + len(samples)
        yield Segment(samples, clip, start / SAMPLE_RATE, end / SAMPLE_RATE)
        start = end
