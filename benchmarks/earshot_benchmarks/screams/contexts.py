"""Screams directly after another sound, and inside the negative stream."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from earshot.events import SCREAM
from earshot.sample_grid import SAMPLE_RATE
from earshot_training.corpus.labels import may_hold_sound
from earshot_training.corpus.manifest import Clip
from earshot_training.corpus.split import Split
from earshot_training.evaluation.scenes import (
    HIT_WINDOW_S,
    NO_SAMPLES,
    STREAM_SNR_DB,
    Scene,
    SceneRenderer,
    Sounds,
    generate_negative_stream,
    round_up_to_step,
)
from earshot_training.mixing.levels import add_at, find_active_span

_ONSET_SAMPLES = 7 * SAMPLE_RATE
_SEGMENTS_BETWEEN_SCREAMS = 2


def generate_scenes_after(
    split: Split, sounds: Sounds, preceding_clips: Sequence[Clip], gap_s: float
) -> Iterator[Scene]:
    """Yield each scream `gap_s` after an equally loud clip ends. The clips alter nothing else."""
    renderer = SceneRenderer(split, sounds, 0)
    for clip_index, clip in enumerate(renderer.select_positive_clips(SCREAM)):
        renderer.reseed([0, clip_index, 4])
        level_dbfs = renderer.draw_level_dbfs()
        scream = renderer.render_sound(clip, SCREAM, level_dbfs)
        onset, end = find_active_span(scream)
        end += _ONSET_SAMPLES - onset
        sample_count = round_up_to_step(end + HIT_WINDOW_S * SAMPLE_RATE)
        samples = renderer.render_noise(sample_count, level_dbfs - STREAM_SNR_DB)
        add_at(samples, scream, _ONSET_SAMPLES - onset)
        if preceding_clips:
            sound = renderer.render_sound(renderer.pick(preceding_clips), SCREAM, level_dbfs)
            add_at(
                samples,
                sound,
                _ONSET_SAMPLES - int(gap_s * SAMPLE_RATE) - find_active_span(sound)[1],
            )
        yield Scene(samples, clip, STREAM_SNR_DB, _ONSET_SAMPLES / SAMPLE_RATE, end / SAMPLE_RATE)


def generate_stream_with_screams(
    split: Split, sounds: Sounds
) -> Iterator[tuple[np.ndarray, Scene]]:
    """Yield two negative segments and a scream at a time, timed from the stream's start."""
    renderer, start = SceneRenderer(split, sounds, [0, 5]), 0
    negatives = (
        segment.samples
        for segment in generate_negative_stream(split, sounds, 0)
        if not may_hold_sound(segment.clip, sounds[SCREAM])
    )
    for clip in renderer.select_positive_clips(SCREAM):
        blocks = list(itertools.islice(negatives, _SEGMENTS_BETWEEN_SCREAMS))
        start += sum(map(len, blocks))
        level_dbfs = renderer.draw_level_dbfs()
        scream = renderer.render_sound(clip, SCREAM, level_dbfs)
        blocks.append(renderer.append_gap(scream, renderer.rng.uniform(0.5, 3), level_dbfs))
        onset_s, end_s = ((start + index) / SAMPLE_RATE for index in find_active_span(scream))
        yield np.concatenate(blocks), Scene(NO_SAMPLES, clip, STREAM_SNR_DB, onset_s, end_s)
        start += len(blocks[-1])
