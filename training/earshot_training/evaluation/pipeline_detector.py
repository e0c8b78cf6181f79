"""The product's pipeline as a detector. Unlike the rest of this package, it needs LiteRT."""

from collections.abc import Callable, Iterable

import numpy as np

from earshot.pipeline import Pipeline
from earshot_training.evaluation.runner import Detector
from earshot_training.evaluation.trace import Trace


def trace_pipeline(pipeline: Pipeline, blocks: Iterable[np.ndarray]) -> dict[str, Trace]:
    """Return the trace of each enabled sound. `pipeline` must not have been fed yet."""
    step_scores: list[dict[str, float]] = []
    pipeline.on_step = lambda step: step_scores.append(step.scores)
    pipeline.counting = False
    for block in blocks:
        pipeline.feed(block)
    return {
        name: Trace.from_steps(np.array([scores[name] for scores in step_scores]), sound.timing)
        for name, sound in pipeline.sounds.items()
        if name in pipeline.enabled_sounds
    }


def create_pipeline_detector(create_pipeline: Callable[[], Pipeline]) -> Detector:
    return lambda blocks: trace_pipeline(create_pipeline(), blocks)
