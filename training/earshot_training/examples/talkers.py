"""Log-mel windows of people talking, with the numbers of men and women, for the CNN-LSTM."""

from collections.abc import Iterator

import numpy as np

from earshot.errors import UsageError
from earshot.features.spectrum import compute_clip_features
from earshot.sample_grid import FRAMES_PER_SECOND, HOP_SAMPLES
from earshot.speakers.counter import PAIRS, count_window_frames
from earshot_training.corpus.labels import is_voiceless
from earshot_training.corpus.manifest import Clip
from earshot_training.mixing.filters import draw_tone_curve, render
from earshot_training.mixing.levels import db_to_amplitude, scale_to_level, scale_to_rms
from earshot_training.mixing.mixer import Mixer
from earshot_training.mixing.rooms import generate_diffuse_room
from earshot_training.mixing.synthetic import generate_colored_noise, generate_other_sound
from earshot_training.recipe import Recipe

_SEXES = ("m", "f")
# Frames before the window, whose reverberation reaches into it.
_LEAD_FRAMES = 40
_ROOM_TOTALS = np.cumsum([0, 0.3, 0.28, 0.23, 0.19])
_CONVERSATION_TOTALS = np.cumsum([0.05, 0.46, 0.37, 0.09, 0.03])

# Samples, and the sex of each talker who counts.
Mixture = tuple[np.ndarray, list[str]]


class TalkerExamples:
    """Yields (window, [men, women]). A person counts whose turn covers over half the window."""

    def __init__(self, mixer: Mixer, recipe: Recipe) -> None:
        self._mixer = mixer
        self._window_frames = count_window_frames(recipe.counter.window_s)
        self._frame_count = _LEAD_FRAMES + round(recipe.counter.window_s * FRAMES_PER_SECOND)
        self._length = self._frame_count * HOP_SAMPLES
        speech = mixer.split.of_kind("speech")
        self._voices = {sex: [clip for clip in speech if clip.sex == sex] for sex in _SEXES}
        if not all(self._voices.values()):
            raise UsageError(f"the {mixer.split.name} split needs speech by both men and women")
        self._voiceless = list(filter(is_voiceless, mixer.split.clips))
        self._noises = [clip for clip in self._voiceless if clip.kind == "noise"]
        self._mix_functions = [getattr(self, f"_mix_{name}") for name in recipe.counter.mixtures]
        self._shares = np.cumsum(list(recipe.counter.mixtures.values()))

    def __call__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        samples, sexes = self.mix_window()
        log_mel = compute_clip_features(samples).log_mel[-self._window_frames :]
        yield log_mel.astype(np.float16), np.array([sexes.count(s) for s in _SEXES], np.float32)

    def mix_window(self) -> Mixture:
        """Return a mixture that ends with the window."""
        samples, sexes = self._mixer.pick(self._mix_functions, self._shares)()
        return samples[: self._length], sexes

    def _mix_paper(self) -> Mixture:
        """Any pair of counts, at about equal levels, without a room."""
        mixer, rng = self._mixer, self._mixer.rng
        men, women = PAIRS[rng.integers(len(PAIRS))]
        sexes = ["m"] * men + ["f"] * women
        samples = self._draw_noise(-rng.uniform(*((8, 12) if mixer.draw_chance(0.75) else (5, 45))))
        if sexes:
            spread_db = rng.choice([0, 0, 1.0])
            voices = (
                self._read_voice(self._pick_voice(sex), 0.4)
                * db_to_amplitude(rng.normal(0, spread_db))
                for sex in sexes
            )
            samples += scale_to_rms(sum(voices, np.zeros_like(samples)), 0)
        return mixer.apply_microphone(samples, 0.3) if mixer.draw_chance(0.2) else samples, sexes

    def _mix_room(self) -> Mixture:
        """A few people who all talk throughout."""
        total = self._mixer.pick(range(5), _ROOM_TOTALS)
        return self._mix_turns([np.ones(self._frame_count, bool)] * total, (5, 28))

    def _mix_conversation(self) -> Mixture:
        """Turns that start and end inside the window, and remarks too short to count."""
        mixer = self._mixer
        total = mixer.pick(range(5), _CONVERSATION_TOTALS)
        turns = [
            self._draw_turn(0.52, 1.0 if mixer.draw_chance(0.55) else None) for _ in range(total)
        ]
        if mixer.draw_chance(0.2):
            turns.append(self._draw_turn(0.07, 0.4))
        return self._mix_turns(turns, (5, 45))

    def _draw_turn(self, min_share: float, max_share: float | None) -> np.ndarray:
        """Return a flag for each frame. With no `max_share`, the turn covers the whole window."""
        if max_share is None:
            return np.ones(self._frame_count, bool)
        rng, window_frames = self._mixer.rng, self._frame_count - _LEAD_FRAMES
        length = int(rng.uniform(min_share, max_share) * window_frames)
        offset = int((window_frames - length) * np.clip(rng.uniform(-1, 2), 0, 1))
        turn = np.zeros(self._frame_count, bool)
        turn[_LEAD_FRAMES + offset if offset else 0 : _LEAD_FRAMES + offset + length] = True
        return turn

    def _mix_turns(self, turns: list[np.ndarray], snr_range_db: tuple[float, float]) -> Mixture:
        """All talkers share one room and one microphone, so the channel is no cue to the count."""
        mixer, rng = self._mixer, self._mixer.rng
        clips = [self._pick_voice(mixer.pick(_SEXES)) for _ in turns]
        if len(clips) > 1 and mixer.draw_chance(0.2):
            # Two excerpts of one file also share its recording channel.
            clips[1] = clips[0] if mixer.split.length(clips[0]) > 2 * self._length else clips[1]
        room_type = mixer.pick(("shared", "positions", "close"), np.cumsum([0.25, 0.5, 0.25]))
        decay_s, direct_ratio_db = 0.15 * 6 ** rng.random(), rng.uniform(-7, 12)
        spread_db, drift_db = rng.uniform(2, 9), rng.uniform(0, 3)
        samples = np.zeros(self._length, np.float32)
        for index, (clip, turn) in enumerate(zip(clips, turns, strict=True)):
            knots = np.linspace(0, len(turn), 6)
            level_db = np.interp(np.arange(len(turn)), knots, rng.normal(0, drift_db, 6))
            level_db += rng.uniform(-spread_db, spread_db) * (index > 0)
            envelope = np.convolve(turn, np.ones(5) / 5, "same") * 10 ** (level_db / 20)
            voice = self._read_voice(clip, 0.7) * envelope.astype(np.float32).repeat(HOP_SAMPLES)
            room = None
            if room_type == "positions":
                room = generate_diffuse_room(rng, decay_s, direct_ratio_db + rng.uniform(-4, 4))
            samples += render(voice, 1, draw_tone_curve(rng, 2.5), room)[: self._length]
        if self._voiceless and mixer.draw_chance(0.25):
            event = mixer.read_looped(mixer.pick(self._voiceless), self._length)
            samples += scale_to_level(event, rng.uniform(-22, 0))
        if room_type == "shared":
            samples = render(samples, room=mixer.draw_room(1.0))[: self._length]
        samples += self._draw_noise(-rng.uniform(*snr_range_db))
        counted = [turn[_LEAD_FRAMES:].mean() > 0.5 for turn in turns]
        sexes = [clip.sex for clip, counts in zip(clips, counted, strict=True) if counts]
        return mixer.apply_microphone(samples, 0.6), sexes

    def _mix_nobody(self) -> Mixture:
        mixer, rng = self._mixer, self._mixer.rng
        if not self._voiceless or mixer.draw_chance(0.1):
            sound = generate_other_sound(rng, self._length)
        else:
            clips = self._noises if self._noises and mixer.draw_chance(0.2) else self._voiceless
            sound = mixer.read_looped(mixer.pick(clips), self._length)
        room = mixer.draw_room() if mixer.draw_chance(0.4) else None
        samples = scale_to_level(mixer.augment(sound, mixer.draw_speed(0.75, 1.3), 4, room), 0)
        samples = np.resize(samples, self._length)
        if mixer.draw_chance(0.7):
            samples += self._draw_noise(-rng.uniform(0, 40))
        return mixer.apply_microphone(samples, 0.6) * (not mixer.draw_chance(0.02)), []

    def _pick_voice(self, sex: str) -> Clip:
        return self._mixer.pick(self._voices[sex])

    def _read_voice(self, clip: Clip, variation_chance: float) -> np.ndarray:
        """A small change of speed makes a new voice of the same sex."""
        mixer = self._mixer
        speed = mixer.draw_speed(0.9, 1.11) if mixer.draw_chance(variation_chance) else 1
        # The level is that of a longer excerpt, so that a pause stays quiet.
        samples = scale_to_rms(mixer.read_looped(clip, 2 * self._length), 0)
        samples = render(samples[: int(self._length * speed * 1.04)], speed)
        return np.resize(samples, self._length)

    def _draw_noise(self, level_dbfs: float) -> np.ndarray:
        mixer = self._mixer
        if not self._noises or mixer.draw_chance(0.15):
            return scale_to_rms(generate_colored_noise(mixer.rng, self._length), level_dbfs)
        return scale_to_rms(mixer.read_looped(mixer.pick(self._noises), self._length), level_dbfs)
