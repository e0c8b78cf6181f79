"""Times the pipeline on 100 ms blocks, by the wall clock, so that load and throttling count."""

import time
from itertools import cycle, islice

import numpy as np

from earshot.pipeline import Pipeline
from earshot.sample_grid import STEP_SAMPLES, STEPS_PER_SECOND
from earshot.speakers.counter import WINDOW_SECONDS

# The required multiple of real time. It reserves CPU for capture, resampling and the system.
MIN_MARGIN = 1.5
SLOW_REMEDY = "stop other busy programs; `vcgencmd get_throttled` shows a weak power supply or heat"


def time_blocks(pipeline: Pipeline, samples: np.ndarray, duration_s: int) -> list[float]:
    """Return the seconds that each block took, after a warm-up. `samples` repeats as needed."""
    blocks = cycle(samples.reshape(-1, STEP_SAMPLES))
    for block in islice(blocks, WINDOW_SECONDS * STEPS_PER_SECOND):  # loads every network
        pipeline.feed(block)
    block_times_s = []
    for block in islice(blocks, duration_s * STEPS_PER_SECOND):
        start_time = time.perf_counter()
        pipeline.feed(block)
        block_times_s.append(time.perf_counter() - start_time)
    return block_times_s


def compute_real_time_factor(block_times_s: list[float]) -> float:
    """Return the seconds of work for each second of audio."""
    return sum(block_times_s) / len(block_times_s) * STEPS_PER_SECOND


def compute_margin(block_times_s: list[float], source_count: int = 1) -> float:
    """Return the multiple of real time at which one core processes `source_count` sources."""
    return 1 / (compute_real_time_factor(block_times_s) * source_count)
