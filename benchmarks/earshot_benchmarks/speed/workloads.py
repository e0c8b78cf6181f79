"""Workloads that are measured within one process, by any clock.

This file also runs as a script under QEMU, so it imports only what a Pi has.
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from earshot.native_logging import suppress_native_logging
from earshot.pipeline import Pipeline
from earshot.sample_grid import SAMPLE_RATE, STEP_SAMPLES, STEPS_PER_SECOND

Clock = Callable[[], float]
YAMNET_WINDOW_SAMPLES = 15_600
_WARM_UP_SAMPLES = 2 * SAMPLE_RATE


def load_yamnet(path: str | Path) -> Callable[[np.ndarray], object]:
    """Return the unmodified classifier on one thread, as Frigate runs it."""
    with suppress_native_logging():
        interpreter = Interpreter(str(path), num_threads=1)
        interpreter.allocate_tensors()
    (window_tensor,), (score_tensor,) = (
        interpreter.get_input_details(),
        interpreter.get_output_details(),
    )

    def classify_window(window: np.ndarray) -> np.ndarray:
        interpreter.set_tensor(window_tensor["index"], window)
        interpreter.invoke()
        return interpreter.get_tensor(score_tensor["index"])

    return classify_window


def split_blocks(samples: np.ndarray, block_samples: int) -> np.ndarray:
    return samples[: len(samples) // block_samples * block_samples].reshape(-1, block_samples)


def measure_yamnet(path: str | Path, samples: np.ndarray, clock: Clock) -> float:
    """Return the mean cost of a second of audio, on back-to-back windows."""
    costs = _measure_blocks(load_yamnet(path), samples, YAMNET_WINDOW_SAMPLES, clock)
    return float(costs.mean()) * SAMPLE_RATE / YAMNET_WINDOW_SAMPLES


def measure_pipeline(pipeline: Pipeline, samples: np.ndarray, clock: Clock) -> np.ndarray:
    """Return the cost of every run of ten consecutive 100 ms blocks."""
    costs = _measure_blocks(pipeline.feed, samples, STEP_SAMPLES, clock)
    return np.convolve(costs, np.ones(STEPS_PER_SECOND), "valid")


def _measure_blocks(
    process: Callable[[np.ndarray], object], samples: np.ndarray, block_samples: int, clock: Clock
) -> np.ndarray:
    readings = []
    for block in split_blocks(samples, block_samples):
        process(block)
        readings.append(clock())
    return np.diff(readings[_WARM_UP_SAMPLES // block_samples - 1 :])


def _read_instruction_count() -> int:
    os.getppid()  # makes instructions.c write the count
    return int.from_bytes(Path(os.environ["INSTRUCTION_COUNT"]).read_bytes(), "little")


def _count_instructions(yamnet_path: str, models: str, samples_path: str) -> dict[str, float]:
    samples = np.load(samples_path)
    counts = measure_pipeline(Pipeline(models), samples, _read_instruction_count)
    return {
        "yamnet": measure_yamnet(yamnet_path, samples[: 10 * SAMPLE_RATE], _read_instruction_count),
        "mean": float(counts.mean()),
        "worst": float(counts.max()),
    }


if __name__ == "__main__":
    print(json.dumps(_count_instructions(*sys.argv[1:])))
