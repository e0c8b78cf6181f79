"""The baseline: python -m earshot_benchmarks.files.yamnet_command YAMNET FILE...

It has the decoder and the process count of `earshot analyze`. It classifies back-to-back windows,
as Frigate does, and imports nothing else, since start-up is timed.
"""

import os
import sys
from functools import cache, partial

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from earshot.audio.file_source import read_blocks

_WINDOW_SAMPLES = 15_600


def classify_file(model_path: str, path: str) -> list[int]:
    """Return each window's top class."""
    interpreter, input_index, output_index = _load_model(model_path)
    top_classes = []
    pending = np.empty(0, np.float32)
    for block in read_blocks(path):
        pending = np.concatenate([pending, block])
        while len(pending) >= _WINDOW_SAMPLES:
            window, pending = pending[:_WINDOW_SAMPLES], pending[_WINDOW_SAMPLES:]
            interpreter.set_tensor(input_index, window)
            interpreter.invoke()
            top_classes.append(int(interpreter.get_tensor(output_index).argmax()))
    return top_classes


def classify_files(model_path: str, *paths: str) -> list[list[int]]:
    if len(paths) == 1:
        return [classify_file(model_path, paths[0])]
    import multiprocessing

    with multiprocessing.get_context("fork").Pool(os.process_cpu_count()) as pool:
        return pool.map(partial(classify_file, model_path), paths)


@cache
def _load_model(path: str) -> tuple[Interpreter, int, int]:
    interpreter = Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    (inputs,), (outputs,) = interpreter.get_input_details(), interpreter.get_output_details()
    return interpreter, inputs["index"], outputs["index"]


if __name__ == "__main__":
    print(*classify_files(*sys.argv[1:]), sep="\n")
