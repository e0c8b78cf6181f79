"""Runs the streaming network, which scores every sound at each step."""

import numpy as np

from earshot.features.spectrum import MEL_BANDS
from earshot.features.stream import FeatureStream
from earshot.models.bundle import Bundle
from earshot.models.manifest import DetectorLayout
from earshot.sample_grid import STEP_FRAMES

# The network maps [one step's log-mel, state] to [scores, embedding, zeros, next state]. In both
# vectors, the state starts at this index.
STEP_VALUES = STEP_FRAMES * MEL_BANDS


class StreamingDetector:
    """Holds one stream's state, so that any number of streams can share the network."""

    def __init__(self, bundle: Bundle, layout: DetectorLayout, stream: FeatureStream) -> None:
        self._network, self._stream = bundle.load_network("detector"), stream
        self._scores = slice(layout.output_count)
        self._embedding = slice(layout.output_count, layout.output_count + layout.embedding_length)
        self._vector = np.zeros(self._network.input_length, np.float32)
        self._next_step = 1

    def score_step(self, step: int) -> tuple[list[float], np.ndarray]:
        """Return the score of each output, and the hidden features that they are computed from."""
        if step != self._next_step:  # the state describes audio from before a mute or a silence
            self._vector.fill(0)
        self._next_step = step + 1
        self._vector[:STEP_VALUES] = self._stream.get_log_mel(step, STEP_FRAMES).ravel()
        vector = self._vector = self._network(self._vector)
        return vector[self._scores].tolist(), vector[self._embedding].copy()
