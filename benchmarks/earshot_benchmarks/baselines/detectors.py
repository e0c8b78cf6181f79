"""The forms of YAMNet that Earshot is compared with, as traces of the same audio."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from earshot.events import SCREAM
from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.baselines.retrained import RetrainedHead
from earshot_benchmarks.baselines.yamnet import (
    HOP_SAMPLES,
    HOPS_PER_WINDOW,
    WINDOW_SAMPLES,
    Windows,
    Yamnet,
)
from earshot_training.evaluation.runner import EvaluationAudio, collect_traces, process_audio
from earshot_training.evaluation.scenes import Sounds
from earshot_training.evaluation.scoring import SoundTraces
from earshot_training.evaluation.trace import Trace

CLASS_INDICES = {
    SCREAM: [6, 9, 10, 11, 22],  # Shout, Yell, Children shouting, Screaming, Wail
    "baby_cry": [20],
    "smoke_alarm": [393, 394],
    "glass_break": [435, 437],
    "dog_bark": [69, 70],
}
FRIGATE_THRESHOLD = 0.8
_FRIGATE_MIN_RMS = 500 / 32768
_SCREAMING_INDEX = 11

Reduction = Callable[..., np.ndarray]


class YamnetBaselines:
    def __init__(self, yamnet: Yamnet, sounds: Sounds, audios: Sequence[EvaluationAudio]) -> None:
        self._sounds = sounds
        self._outputs = [process_audio(yamnet.run_stream, a, yamnet.run_scene) for a in audios]

    def trace_tuned_forms(self, sound_name: str) -> list[SoundTraces]:
        """Return the uses of YAMNet's classes to select the best from; none for a custom sound."""
        if sound_name not in CLASS_INDICES:
            return []
        forms: list[tuple[list[int], Reduction]] = [(CLASS_INDICES[sound_name], np.max)]
        if sound_name == SCREAM:
            forms += [(CLASS_INDICES[SCREAM], np.sum), ([_SCREAMING_INDEX], np.max)]
        return [self._trace(sound_name, partial(_reduce_scores, *form)) for form in forms]

    def trace_frigate(self) -> SoundTraces:
        """Return screams as Frigate scores them, to compare with `FRIGATE_THRESHOLD`."""
        return self._trace(SCREAM, compute_frigate_scores)

    def trace_retrained(self, head: RetrainedHead) -> SoundTraces:
        return self._trace(SCREAM, lambda windows: head.compute_logits(windows.embedding))

    def _trace(self, sound_name: str, score: Callable[[Windows], np.ndarray]) -> SoundTraces:
        def create_trace(windows: Windows) -> Trace:
            return Trace(windows.end_s, score(windows).astype(np.float64), timing=None)

        return collect_traces(self._outputs, self._sounds, sound_name, create_trace)


def compute_frigate_scores(windows: Windows) -> np.ndarray:
    """Score only back-to-back windows at or over Frigate's minimum volume; the rest get 0."""
    hop_indices = np.rint((windows.end_s * SAMPLE_RATE - WINDOW_SAMPLES) / HOP_SAMPLES)
    scored = (hop_indices % HOPS_PER_WINDOW == 0) & (windows.rms >= _FRIGATE_MIN_RMS)
    return windows.get_scores(CLASS_INDICES[SCREAM]).max(axis=1) * scored


def _reduce_scores(class_indices: list[int], reduce: Reduction, windows: Windows) -> np.ndarray:
    return reduce(windows.get_scores(class_indices), axis=1)
