"""The paper's method 4: GMMs fitted on enhanced audio score enhanced audio."""

import numpy as np

from earshot.features.spectrum import compute_step_features
from earshot.models.gmm import GmmPair
from earshot.paper.enhancer import Enhancer
from earshot.sample_grid import LEAD_SAMPLES, STEP_SAMPLES

SCORED_STEPS = 3


def compute_enhanced_mfcc(enhancer: Enhancer, recent: np.ndarray) -> np.ndarray:
    """MFCCs of the last SCORED_STEPS of `recent`'s scream track."""
    length = LEAD_SAMPLES + SCORED_STEPS * STEP_SAMPLES
    track = enhancer.chunk(recent)[-length:]
    if len(track) < length:
        track = np.pad(track, (length - len(track), 0))
    return compute_step_features(track).mfcc


class Method4:
    def __init__(self, enhancer: Enhancer, gmms: GmmPair) -> None:
        self._enhancer = enhancer
        self._gmms = gmms
        self.input_length = enhancer.chunk_samples

    def __call__(self, recent: np.ndarray) -> float:
        """The mean log-likelihood ratio of the latest frames."""
        return float(
            self._gmms.compute_log_ratio(compute_enhanced_mfcc(self._enhancer, recent)).mean()
        )
