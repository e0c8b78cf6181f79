"""YAMNet's outputs for a window, or for a stream with a disk cache keyed by its samples."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import ModelT

from earshot.errors import UsageError
from earshot.sample_grid import SAMPLE_RATE
from earshot_training.corpus.cache import get_cached_file
from earshot_training.evaluation.scenes import Scene

SHA256 = "10c95ea3eb9a7bb4cb8bddf6feb023250381008177ac162ce169694d05c317de"
WINDOW_SAMPLES = 15_600
# About four decisions a second, so that every fourth window is one of Frigate's back-to-back ones.
HOPS_PER_WINDOW = 4
HOP_SAMPLES = WINDOW_SAMPLES // HOPS_PER_WINDOW
CLASS_COUNT = 521
EMBEDDING_SIZE = 1024
_EMBEDDING_TENSOR = 115
_SCORE_STEPS = 256
_WINDOWS_PER_FILE = 512


class Windows(NamedTuple):
    """Consecutive windows, with a row for each."""

    end_s: np.ndarray
    rms: np.ndarray
    quantized_scores: np.ndarray
    embedding: np.ndarray

    def get_scores(self, class_indices: list[int]) -> np.ndarray:
        return self.quantized_scores[:, class_indices] / _SCORE_STEPS


class Yamnet:
    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != SHA256:
            raise UsageError(f"{path} is not YAMNet's TFLite classifier (sha256 {SHA256})")
        model = ModelT.InitFromPackedBuf(bytearray(content))
        graph = model.subgraphs[0]
        self._input_tensor, self._score_tensor = int(graph.inputs[0]), int(graph.outputs[0])
        graph.outputs = [self._score_tensor, _EMBEDDING_TENSOR]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        self._interpreter = Interpreter(model_content=bytes(builder.Output()), num_threads=1)
        self._interpreter.allocate_tensors()

    def run_window(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the class scores and the int8 embedding of `WINDOW_SAMPLES` float32 samples."""
        self._interpreter.set_tensor(self._input_tensor, window)
        self._interpreter.invoke()
        scores = self._interpreter.get_tensor(self._score_tensor).reshape(CLASS_COUNT)
        return scores, self._interpreter.get_tensor(_EMBEDDING_TENSOR).reshape(EMBEDDING_SIZE)

    def run_scene(self, scene: Scene) -> Windows:
        """Return only the windows that end from the onset on: no other can be a hit."""
        start = max(int(scene.onset_s * SAMPLE_RATE) - WINDOW_SAMPLES, 0)
        start -= start % HOP_SAMPLES
        return self._run_cached(scene.samples[start:], start, HOP_SAMPLES)

    def run_stream(self, blocks: Iterable[np.ndarray], hop_samples: int = HOP_SAMPLES) -> Windows:
        """`blocks` must total at least `WINDOW_SAMPLES`."""
        stride = _WINDOWS_PER_FILE * hop_samples
        span = stride - hop_samples + WINDOW_SAMPLES
        pending: list[np.ndarray] = []
        parts: list[Windows] = []
        for block in blocks:
            pending.append(block)
            while sum(map(len, pending)) >= span:
                samples = np.concatenate(pending)
                parts.append(self._run_cached(samples[:span], len(parts) * stride, hop_samples))
                pending = [samples[stride:]]
        if sum(map(len, pending)) >= WINDOW_SAMPLES:
            parts.append(
                self._run_cached(np.concatenate(pending), len(parts) * stride, hop_samples)
            )
        return Windows(*map(np.concatenate, zip(*parts, strict=True)))

    def _run_cached(self, samples: np.ndarray, start: int, hop_samples: int) -> Windows:
        samples = samples.astype(np.float32)
        windows = np.lib.stride_tricks.sliding_window_view(samples, WINDOW_SAMPLES)[::hop_samples]

        def write_outputs(file: BinaryIO) -> None:
            scores, embedding = map(np.array, zip(*map(self.run_window, windows), strict=True))
            np.savez(file, scores=(scores * _SCORE_STEPS).astype(np.uint8), embedding=embedding)

        name = f"yamnet-outputs-{hop_samples}-{hashlib.sha256(samples.data).hexdigest()[:24]}.npz"
        end_s = (start + hop_samples * np.arange(len(windows)) + WINDOW_SAMPLES) / SAMPLE_RATE
        rms = np.sqrt(np.einsum("ij,ij->i", windows, windows) / WINDOW_SAMPLES)
        with np.load(get_cached_file(name, write_outputs)) as arrays:
            return Windows(end_s, rms, arrays["scores"], arrays["embedding"])
