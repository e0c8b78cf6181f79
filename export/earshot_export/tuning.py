"""Chooses each sound's threshold and confidence curve on `val`, through the quantized pipeline."""

import itertools
import math
from functools import partial

import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression

from earshot.errors import UsageError
from earshot.events import SCREAM
from earshot.models.bundle import Bundle
from earshot.models.manifest import Sound
from earshot.pipeline import Pipeline
from earshot_training.corpus.labels import holds_sound
from earshot_training.corpus.split import Split
from earshot_training.evaluation.pipeline_detector import create_pipeline_detector
from earshot_training.evaluation.runner import EvaluationAudio, render_audio, trace_audio
from earshot_training.evaluation.scenes import (
    Sounds,
    generate_negative_stream,
    generate_one_scene_per_clip,
)
from earshot_training.evaluation.scoring import SoundTraces
from earshot_training.recipe import Recipe

# False alarms an hour on the negative stream and, for screams, on its everyday part.
MAX_FALSE_ALARM_RATE = 3.0
MAX_EVERYDAY_SCREAM_RATE = 0.5
# At this rate on `val`, whose false alarms cluster in a few recordings, the 95% prediction bound
# for other recordings is about MAX_FALSE_ALARM_RATE. Screams and smoke alarms keep no such margin,
# since a miss costs more than a false alarm.
_OTHER_SOUNDS_RATE = 1.5
# In logits. It applies where `val` has too few hard negatives to set a threshold.
MIN_THRESHOLD = -1.0
# A default threshold raises few false alarms, so the confidence fit also uses these lower ones.
_CONFIDENCE_OFFSETS = (0.0, -0.5, -1.0)
# Method 4 runs the enhancer at every step, so it is tuned on this much of the negative stream.
_PAPER_STREAM_S = 3600

Figures = dict[str, float]


def tune_sounds(
    bundle: Bundle, val: Split, recipe: Recipe
) -> tuple[list[Sound], Sound, dict[str, Figures]]:
    """Return the bundle's sounds and `paper` sound, tuned, and the figures of each on `val`."""
    sounds, manifest = recipe.sounds, bundle.manifest
    names = [sound.name for sound in manifest.sounds]
    for name in names:
        if not any(holds_sound(clip, sounds[name]) for clip in val.clips):
            raise UsageError(f"the {val.name} split has no clip that matches sounds.{name}.labels")
    seeds = range(recipe.export.tuning_seeds)
    audios = [render_audio(val, sounds, seed, sound_names=names) for seed in seeds]
    traces = trace_audio(create_pipeline_detector(partial(Pipeline, bundle)), sounds, audios)
    tuned = [tune_sound(sound, traces[sound.name]) for sound in manifest.sounds]
    figures = {sound.name: compute_figures(sound, traces[sound.name]) for sound in tuned}
    paper_traces = _trace_paper_method(bundle, val, sounds)
    paper = tune_sound(manifest.paper, paper_traces)
    return tuned, paper, figures | {"paper method": compute_figures(paper, paper_traces)}


def tune_sound(sound: Sound, traces: SoundTraces) -> Sound:
    """Return `sound` with the lowest threshold that the limits allow, and its confidence curve."""
    threshold = choose_threshold(sound.name, traces, MIN_THRESHOLD)
    confidence = fit_confidence(traces, threshold)
    return msgspec.structs.replace(sound, threshold=threshold, confidence=confidence)


def choose_threshold(sound_name: str, traces: SoundTraces, floor: float) -> float:
    """Return the lowest threshold, not below `floor`, within the sound's false alarm limits."""
    if sound_name == SCREAM:
        return traces.find_threshold(MAX_FALSE_ALARM_RATE, MAX_EVERYDAY_SCREAM_RATE, floor)
    max_rate = MAX_FALSE_ALARM_RATE if sound_name == "smoke_alarm" else _OTHER_SOUNDS_RATE
    return traces.find_threshold(max_rate, floor=floor)


def fit_confidence(traces: SoundTraces, threshold: float) -> tuple[float, float]:
    """Return the slope and intercept of the log odds that an event is true, given its peak score.

    The slope is fitted. The intercept depends on how common false alarms are, which `val` cannot
    tell for a home, so it is set to give 0.5 at `threshold`.
    """
    # One example of each class keeps the fit defined, and rising, without false alarms.
    true, false = [1.0], [0.0]
    for offset in _CONFIDENCE_OFFSETS:
        true_scores, false_scores = traces.collect_alert_scores(threshold + offset, peak=True)
        true += (true_scores - threshold).tolist()
        false += (false_scores - threshold).tolist()
    margins = np.reshape(true + false, (-1, 1))
    fit = LogisticRegression(class_weight="balanced")
    fit.fit(margins, np.arange(len(margins)) < len(true))
    slope = max(float(fit.coef_[0, 0]), 0.0)
    return slope, -slope * threshold


def compute_figures(sound: Sound, traces: SoundTraces) -> Figures:
    """Return the figures at `sound.threshold`, without those that have no data."""
    threshold = sound.threshold
    figures = {
        "mean_misses": traces.compute_mean_misses(),
        "misses": traces.compute_misses(threshold),
        "median_delay_s": traces.compute_median_delay_s(threshold),
        "false_alarms_per_hour": traces.compute_false_alarm_rate(threshold),
        "everyday_per_hour": traces.compute_false_alarm_rate(threshold, everyday=True),
    }
    peak_scores = traces.collect_alert_scores(threshold, peak=True)
    for kind, scores in zip(("true", "false"), peak_scores, strict=True):
        if len(scores):
            confidences = [sound.compute_confidence(score) for score in scores]
            figures[f"{kind}_event_confidence"] = float(np.mean(confidences))
    return {name: round(value, 3) for name, value in figures.items() if math.isfinite(value)}


def _trace_paper_method(bundle: Bundle, val: Split, sounds: Sounds) -> SoundTraces:
    stream = generate_negative_stream(val, sounds, 0)
    audio = EvaluationAudio(
        {SCREAM: generate_one_scene_per_clip(val, sounds, SCREAM, 0)},
        itertools.takewhile(lambda segment: segment.start_s < _PAPER_STREAM_S, stream),
    )
    detector = create_pipeline_detector(partial(Pipeline, bundle, only=SCREAM, method="paper"))
    return trace_audio(detector, sounds, [audio])[SCREAM]
