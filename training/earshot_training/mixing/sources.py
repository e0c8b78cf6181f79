"""Draws foreground sounds and backgrounds for training, each with new augmentation."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from earshot.errors import UsageError
from earshot.events import SCREAM
from earshot.sample_grid import HOP_SAMPLES, SAMPLE_RATE
from earshot_training.corpus.labels import holds_sound, is_voiceless, may_hold_sound
from earshot_training.corpus.manifest import Clip
from earshot_training.mixing.filters import cut_into_pulses, stretch_time
from earshot_training.mixing.levels import (
    compute_frame_powers,
    find_active_frames,
    scale_to_level,
    scale_to_rms,
)
from earshot_training.mixing.mixer import Mixer
from earshot_training.mixing.synthetic import (
    generate_colored_noise,
    generate_other_sound,
    generate_smoke_alarm,
)
from earshot_training.mixing.timbre import compute_envelope, compute_transfer_curve
from earshot_training.recipe import Category, Recipe, SoundRecipe

# A clip's weight is the size of its (source, label) group to this power, so that one large
# collection does not outweigh the small ones.
_GROUP_EXPONENT = -0.4
_SYNTHETIC_SHARE = 0.09
_SYNTHETIC_BACKGROUND_SHARE = 0.06
# The share of each generated sound among that sound's examples.
_GENERATORS = {"smoke_alarm": (0.65, generate_smoke_alarm)}
_UNLABELLED_SPEEDS = (0.5, 1.9)
# With its timbre restored, a scream stays human over this wider range of speeds.
_PITCH_FACTORS = (0.68, 1.3)
_STRETCH_FACTORS = (0.7, 1.6)
_BACKGROUND_KIND_SHARES = {"noise": 0.56, "speech": 0.14, "music": 0.17, "event": 0.07}
# The sounds that last, such as a baby's crying, are backgrounds too: they must mask no scream.
_EPISODE = "episode"
_BACKGROUND_SHARES = _BACKGROUND_KIND_SHARES | {_EPISODE: 0.1}


class Source(NamedTuple):
    """A sound at 0 dBFS. The flags are in the order of the detector's outputs."""

    samples: np.ndarray
    holds: np.ndarray
    may_hold: np.ndarray


class _ClipGroup(NamedTuple):
    clips: list[Clip]
    cumulative_weights: np.ndarray


def _create_group(clips: Sequence[Clip], lengths: Callable[[Clip], int]) -> _ClipGroup:
    sizes = Counter((clip.source, clip.label) for clip in clips)
    weights = [
        sizes[clip.source, clip.label] ** _GROUP_EXPONENT
        * max(lengths(clip) / (10 * SAMPLE_RATE), 1) ** 0.5
        for clip in clips
    ]
    return _ClipGroup(list(clips), np.cumsum(weights))


class Sources:
    def __init__(self, mixer: Mixer, recipe: Recipe, noise_labels: str = "") -> None:
        """A regular expression in `noise_labels` restricts the backgrounds to matching noise."""
        self.mixer = mixer
        self._sounds = recipe.sounds
        self._categories: dict[str, Category] = {**recipe.sounds, **recipe.other_sounds}
        split, members = mixer.split, {name: list[Clip]() for name in self._categories}
        for clip in split.clips:
            for name, category in self._categories.items():
                if holds_sound(clip, category):
                    members[name].append(clip)
                    break
        if not members.get(SCREAM):
            raise UsageError(f"the {split.name} split holds no screams")
        self._groups = {
            name: _create_group(clips, split.length) for name, clips in members.items() if clips
        }
        self._names = list(self._groups)
        self._shares = np.cumsum([self._categories[name].share for name in self._names])
        self._noise_only = bool(noise_labels)
        backgrounds = {
            kind: [
                clip
                for clip in split.of_kind(kind)
                if not may_hold_sound(clip, recipe.sounds[SCREAM])
                and re.search(noise_labels, clip.label)
                and (kind != "event" or split.length(clip) >= 4 * SAMPLE_RATE)
            ]
            for kind in (["noise"] if noise_labels else _BACKGROUND_KIND_SHARES)
        }
        if not noise_labels:
            episodes = (name for name, sound in recipe.sounds.items() if sound.timing.episode)
            backgrounds[_EPISODE] = [clip for name in episodes for clip in members[name]]
        self._backgrounds = {
            kind: _create_group(clips, split.length) for kind, clips in backgrounds.items() if clips
        }
        self._no_flags = np.zeros(len(recipe.sounds) + 1, bool)

    def draw_foreground(
        self, room: np.ndarray | None, name: str | None = None, unlabelled: bool = False
    ) -> Source:
        """Draw from the category `name`, or from any. An `unlabelled` sound is distorted more."""
        mixer = self.mixer
        if name is None and mixer.draw_chance(_SYNTHETIC_SHARE):
            return self._generate_source(int(mixer.rng.uniform(0.4, 5) * SAMPLE_RATE), room)
        name = name or mixer.pick(self._names, self._shares)
        category, clip = self._categories[name], mixer.pick(*self._groups[name])
        samples = self._read_excerpt(clip, name)
        if unlabelled and mixer.draw_chance(0.25):
            samples = samples[::-1]
        speed = mixer.draw_speed(*(_UNLABELLED_SPEEDS if unlabelled else category.speeds))
        curve_db: np.ndarray | float = 0.0
        if name == SCREAM and mixer.draw_chance(0.3):
            timbre, speed = compute_envelope(samples, speed), mixer.draw_speed(*_PITCH_FACTORS)
            curve_db = compute_transfer_curve(timbre, compute_envelope(samples, speed), 1)
        elif category.timbre in self._groups and mixer.draw_chance(category.pulsed_share):
            samples = cut_into_pulses(mixer.rng, self._draw_excerpt(category.timbre))
            speed = mixer.draw_speed(*self._categories[category.timbre].speeds)
        elif category.timbre in self._groups and mixer.draw_chance(0.3):
            # A scream's timbre makes a scream a new voice, and another sound harder to reject.
            other = self._draw_excerpt(category.timbre)
            envelopes = compute_envelope(other), compute_envelope(samples, speed)
            curve_db = compute_transfer_curve(*envelopes, mixer.rng.uniform(0.3, 0.9))
        if mixer.draw_chance(category.stretch_share):
            samples = stretch_time(samples, speed * mixer.draw_speed(*_STRETCH_FACTORS))
        if name not in _GENERATORS and mixer.draw_chance(0.3):
            samples = mixer.apply_speed_drift(samples)
        if mixer.draw_chance(0.08):
            samples = mixer.apply_clipping(samples)
        samples = scale_to_level(mixer.augment(samples, speed, 3, room, curve_db), 0)
        return Source(samples, *self._get_flags(clip))

    def draw_background(self, length: int) -> Source:
        mixer = self.mixer
        if not self._backgrounds or (not self._noise_only and mixer.draw_chance(0.07)):
            samples = scale_to_rms(generate_colored_noise(mixer.rng, length), 0)
            return Source(samples, self._no_flags, self._no_flags)
        if not self._noise_only and mixer.draw_chance(_SYNTHETIC_BACKGROUND_SHARE):
            return self._generate_source(length, None)
        kinds = list(self._backgrounds)
        kind = mixer.pick(kinds, np.cumsum([_BACKGROUND_SHARES[kind] for kind in kinds]))
        group, speed = self._backgrounds[kind], mixer.draw_speed(0.85, 1.2)
        clip = mixer.pick(*group)
        samples = scale_to_level(mixer.read_looped(clip, int(length * max(speed, 1) * 1.05)), 0)
        if kind == "speech" and mixer.draw_chance(0.3):  # several talkers at once
            for _ in range(mixer.rng.integers(1, 10)):
                samples += scale_to_level(mixer.read_looped(mixer.pick(*group), len(samples)), 0)
        if mixer.draw_chance(0.6):
            samples = mixer.augment(
                samples, speed, 5, mixer.draw_room() if mixer.draw_chance(0.6) else None
            )
        return Source(scale_to_level(np.resize(samples, length), 0), *self._get_flags(clip))

    def _generate_source(self, length: int, room: np.ndarray | None) -> Source:
        samples = self.mixer.augment(generate_other_sound(self.mixer.rng, length), 1, 2, room)
        return Source(scale_to_level(samples, 0), self._no_flags, self._no_flags)

    def _get_flags(self, clip: Clip) -> tuple[np.ndarray, np.ndarray]:
        sounds = self._sounds.values()
        holds = np.array([*(holds_sound(clip, sound) for sound in sounds), clip.kind == "speech"])
        may_hold = [*(may_hold_sound(clip, sound) for sound in sounds), not is_voiceless(clip)]
        return holds, holds | may_hold

    def _draw_excerpt(self, name: str) -> np.ndarray:
        return self._read_excerpt(self.mixer.pick(*self._groups[name]), name)

    def _read_excerpt(self, clip: Clip, name: str) -> np.ndarray:
        """Return a few seconds of `clip` around one of its loud frames."""
        mixer, rng, category = self.mixer, self.mixer.rng, self._categories[name]
        is_episode = isinstance(category, SoundRecipe) and category.timing.episode
        length = int(rng.uniform(2, 6 if is_episode else 4) * SAMPLE_RATE)
        if name in _GENERATORS and mixer.draw_chance(_GENERATORS[name][0]):
            return _GENERATORS[name][1](rng, length)
        samples = mixer.read_excerpt(clip, 10 * SAMPLE_RATE)
        active = np.flatnonzero(find_active_frames(compute_frame_powers(samples))) * HOP_SAMPLES
        anchor = active[0] if mixer.draw_chance(0.5) else rng.choice(active)
        start = max(int(anchor - rng.uniform(0.05, 0.5) * SAMPLE_RATE), 0)
        if category.repeated:
            samples = np.resize(samples, start + length)
        samples = samples[start : start + length]
        if start or mixer.draw_chance(0.1):
            ramp = np.arange(len(samples), dtype=np.float32) / np.float32(rng.integers(100, 800))
            samples = samples * np.minimum(ramp, 1)
        return samples
