"""Chooses the speech score below which the counter is skipped."""

import numpy as np

from earshot.features.stream import FeatureStream
from earshot.models.bundle import Bundle
from earshot.sounds.detector import StreamingDetector
from earshot.speakers.counter import read_counts
from earshot_training.corpus.split import Split
from earshot_training.examples.talkers import TalkerExamples
from earshot_training.mixing.mixer import Mixer
from earshot_training.recipe import Recipe

# The share of windows with talkers, among those that the counter detects, that may be skipped.
_MAX_LOST_SHARE = 0.002
# Logits taken off the threshold, since real talk scores lower than simulated talk.
_MARGIN = 0.5


def choose_speech_threshold(bundle: Bundle, val: Split, recipe: Recipe) -> float | None:
    """Return None, which disables the gate, if the counter detects nobody in `val`."""
    layout, counter = bundle.manifest.detector, bundle.load_network("counter")
    assert layout
    examples, peaks = TalkerExamples(Mixer(val, recipe.seed), recipe), []
    for _ in range(recipe.export.speech_examples):
        samples, sexes = examples.mix_window()
        stream, scores = FeatureStream(), []
        detector = StreamingDetector(bundle, layout, stream)
        for first_step, features in stream.push(samples):
            for step in range(first_step, first_step + len(features.log_mel)):
                scores.append(detector.score_step(step)[0][-1])
        if sexes and read_counts(counter(stream.get_log_mel(step, counter.input_length)))[2]:
            peaks.append(max(scores))
    return float(np.quantile(peaks, _MAX_LOST_SHARE)) - _MARGIN if peaks else None
