"""Streams without gaps, of crying babies, songs or a television-like mix, and screams in them."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from earshot.events import SCREAM
from earshot.sample_grid import SAMPLE_RATE
from earshot_training.corpus.manifest import Clip
from earshot_training.corpus.split import Split
from earshot_training.evaluation.scenes import (
    NO_SAMPLES,
    STREAM_SNR_DB,
    Scene,
    SceneRenderer,
    Segment,
    Sounds,
)
from earshot_training.mixing.levels import add_at, find_active_span, scale_to_level

LONG_HOUR_KINDS = ("babies", "songs", "television")
SCREAM_SNR_DB = 10
_LEVEL_DBFS = -30
_SEGMENT_S = 20
_SEGMENT_SAMPLES = _SEGMENT_S * SAMPLE_RATE
_SONG_LABELS = re.compile("sing|song|pop|rock|folk|hip_hop|reggae|street_music|^music$")


def generate_long_hour(
    split: Split, sounds: Sounds, kind: str, seed: int, minutes: int = 60
) -> Iterator[Segment]:
    """Yield 20 s segments at one level, or none if `split` has no clips for `kind`."""
    renderer = SceneRenderer(split, sounds, [seed, 6, LONG_HOUR_KINDS.index(kind)])
    speech, music, effects = map(renderer.select_neutral_clips, ("speech", "music", "event"))
    clips = {
        "babies": [clip for clip in split.clips if clip.label == "crying_baby"],
        "songs": [clip for clip in music if _SONG_LABELS.search(clip.label)],
        "television": speech if music and effects else [],
    }[kind]
    if not clips:
        return
    for start_s in range(0, 60 * minutes, _SEGMENT_S):
        clip = renderer.pick(clips)
        samples = _concatenate_clips(renderer, clip, clips)
        if kind == "television":
            _add_music_and_effects(renderer, samples, music, effects)
        samples = renderer.apply_room(samples, _LEVEL_DBFS)[:_SEGMENT_SAMPLES]
        samples += renderer.render_noise(_SEGMENT_SAMPLES, _LEVEL_DBFS - STREAM_SNR_DB)
        yield Segment(samples, clip, start_s, start_s + _SEGMENT_S)


def insert_screams(
    segments: Iterable[Segment], split: Split, sounds: Sounds, seed: int
) -> Iterator[tuple[np.ndarray, Scene]]:
    """Add one scream to each segment of a long hour, at `SCREAM_SNR_DB`.

    Yield the samples, and a scene whose times are from the stream's start.
    """
    renderer = SceneRenderer(split, sounds, [seed, 8])
    level_dbfs = _LEVEL_DBFS + SCREAM_SNR_DB
    screams = renderer.select_positive_clips(SCREAM)
    indices = itertools.cycle(renderer.rng.permutation(len(screams)))
    for segment, index in zip(segments, indices, strict=False):
        scream = renderer.render_sound(screams[index], SCREAM, level_dbfs)
        samples, start = segment.samples.copy(), int(renderer.rng.uniform(4, 12) * SAMPLE_RATE)
        add_at(samples, scream, start)
        onset_s, end_s = (
            segment.start_s + (start + i) / SAMPLE_RATE for i in find_active_span(scream)
        )
        yield samples, Scene(NO_SAMPLES, screams[index], SCREAM_SNR_DB, onset_s, end_s)


def _concatenate_clips(renderer: SceneRenderer, first: Clip, clips: Sequence[Clip]) -> np.ndarray:
    samples, clip = NO_SAMPLES, first
    while len(samples) < _SEGMENT_SAMPLES:
        excerpt = renderer.read_excerpt(clip, _SEGMENT_SAMPLES)
        samples = np.concatenate(
            [samples, scale_to_level(excerpt[slice(*find_active_span(excerpt))], 0)]
        )
        clip = renderer.pick(clips)
    return samples[:_SEGMENT_SAMPLES]


def _add_music_and_effects(
    renderer: SceneRenderer, samples: np.ndarray, music: Sequence[Clip], effects: Sequence[Clip]
) -> None:
    """Add music 3 to 12 dB down, and an effect about every 7 s."""
    rng = renderer.rng
    samples += scale_to_level(
        renderer.read_looped(renderer.pick(music), len(samples)), rng.uniform(-12, -3)
    )
    for start in rng.integers(len(samples), size=3):
        effect = renderer.read_excerpt(renderer.pick(effects), 4 * SAMPLE_RATE)
        add_at(samples, scale_to_level(effect, rng.uniform(-9, 3)), start)
