"""Heads on YAMNet's embedding, trained on the scenes that `earshot-adapt --sound` trains on."""

from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from earshot.sample_grid import STEP_SAMPLES, STEPS_PER_SECOND
from earshot.sounds.heads import SoundHead
from earshot_benchmarks.baselines.yamnet import WINDOW_SAMPLES, Windows, Yamnet
from earshot_export.adapt.new_sound import TrainingScene, fit_head
from earshot_export.references import LEAD_STEPS, fit_embedding_space
from earshot_training.evaluation.trace import Trace

_DIRECTION_LENGTH = 256
_L2_PENALTY = 1.0


class YamnetHeads:
    def __init__(self, yamnet: Yamnet, background_scenes: Iterable[np.ndarray]) -> None:
        self._yamnet = yamnet
        windows = yamnet.run_stream(map(_remove_lead, background_scenes), WINDOW_SAMPLES)
        embeddings = windows.embedding.astype(np.float32)
        self._space = fit_embedding_space(embeddings, _DIRECTION_LENGTH)
        self._background = self._space.project(embeddings)

    def fit_heads(self, scenes: Sequence[Sequence[TrainingScene]]) -> dict[str, SoundHead]:
        """Return Earshot's own kind of head, and a logistic regression."""
        takes = [list(map(self._compute_directions, recording)) for recording in scenes]
        positives = np.concatenate([take for recording in takes for take in recording])
        inputs = np.concatenate([positives, self._background])
        fit = LogisticRegression(alpha=_L2_PENALTY, class_weight="balanced")
        fit.fit(inputs, np.arange(len(inputs)) < len(positives))
        return {
            "same head": fit_head(takes, self._background)[0],
            "logistic head": SoundHead(np.append(fit.coef_, fit.intercept_)),
        }

    def compute_trace(self, head: SoundHead, windows: Windows) -> Trace:
        scores = head.compute_scores(self._space.project(windows.embedding))
        return Trace(windows.end_s, scores.astype(np.float64), None)

    def _compute_directions(self, scene: TrainingScene) -> np.ndarray:
        """Return the windows that hold at least half as many audible steps as the fullest."""
        windows = self._yamnet.run_stream([scene.samples])
        ages = windows.end_s[:, None] * STEPS_PER_SECOND - scene.audible_steps
        counts = ((ages > 0) & (ages <= STEPS_PER_SECOND)).sum(axis=1)
        return self._space.project(windows.embedding[counts >= counts.max() / 2])


def _remove_lead(samples: np.ndarray) -> np.ndarray:
    return samples[LEAD_STEPS * STEP_SAMPLES :]
