"""The scream detector of format 1 bundles: GMM gate, screener, verifier and method 4."""

from collections.abc import Callable

import numpy as np

from earshot.features.spectrum import compute_step_features
from earshot.features.stream import FeatureStream
from earshot.models.bundle import Bundle
from earshot.models.gmm import GmmPair
from earshot.models.manifest import CascadeThresholds
from earshot.sample_grid import LEAD_SAMPLES, STEP_SAMPLES
from earshot.sounds.tracker import NO_SCORE

# A step that passes the gate keeps the screener running for this many more.
HOLD_STEPS = 2
# The verifier runs at the next step if its logit reaches the screener's threshold, and does not
# if it is this far below. Otherwise the screener decides.
SKIP_MARGIN = 1.0
# After this many consecutive steps the verifier runs at every other step, to bound its cost.
BURST_STEPS = 80
# One result of method 4 covers this many steps.
METHOD4_STEPS = 3


class Cascade:
    def __init__(
        self,
        bundle: Bundle,
        thresholds: CascadeThresholds,
        stream: FeatureStream,
        score_method4: Callable[[int], float],
    ) -> None:
        self.thresholds = thresholds
        self._gate = GmmPair(bundle.load_array("gate"))
        self._screener = bundle.load_network("screener")
        self._verifier = bundle.load_network("verifier")
        self._stream, self._score_method4 = stream, score_method4
        self._screen_until = self._method4_until = 0
        self._forced_step = self._skipped_step = self._budget_step = 0
        self._method4_score = 0.0

    def score_step(self, step: int) -> tuple[list[float], np.ndarray | None]:
        """Return the scream score and, if the verifier ran, its embedding."""
        thresholds = self.thresholds
        if not self._select_step(step):
            return [NO_SCORE], None
        output = self._verifier(self._stream.get_log_mel(step, self._verifier.input_length))
        logit = float(output[0])
        if logit >= thresholds.screener:
            self._forced_step = step + 1
        elif logit < thresholds.screener - SKIP_MARGIN:
            self._skipped_step = step + 1
        ratio, (low, high) = -np.inf, thresholds.method4_range
        if logit >= thresholds.verifier:
            if step > self._method4_until:
                self._method4_score = self._score_method4(step)
                self._method4_until = step + METHOD4_STEPS - 1
            ratio = self._method4_score
        return [logit + thresholds.method4_weight * (min(max(ratio, low), high) - high)], output[1:]

    def _select_step(self, step: int) -> bool:
        """Return whether the verifier must run at `step`."""
        samples = self._stream.get_padded_samples(step, LEAD_SAMPLES + STEP_SAMPLES)
        gate_score = self._gate.compute_log_ratio(compute_step_features(samples).mfcc).mean()
        if gate_score >= self.thresholds.gate:
            self._screen_until = step + HOLD_STEPS
        passed = step <= self._screen_until and self._screen(step) >= self.thresholds.screener
        if step == self._skipped_step or not (passed or step == self._forced_step):
            return False
        if self._budget_step - step >= BURST_STEPS:
            self._forced_step = step + 1
            return False
        # Each run uses two steps of the budget, which refills at one a step.
        self._budget_step = max(self._budget_step, step) + 2
        return True

    def _screen(self, step: int) -> float:
        log_mel = self._stream.get_log_mel(step, self._screener.input_length)
        return float(self._screener(log_mel)[0])
