"""One split of a corpus, with its audio decoded once into a memory-mapped cache."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from tqdm import tqdm

from earshot.audio.file_source import read_blocks
from earshot.errors import EarshotError, UsageError
from earshot_training.corpus.cache import get_cached_file
from earshot_training.corpus.manifest import Clip, read_manifest

_FULL_SCALE = 32767


class Split:
    def __init__(self, clips: Iterable[Clip], name: str) -> None:
        self.name = name
        self.clips = [clip for clip in clips if clip.split == name]
        if not self.clips:
            raise UsageError(f"the corpus has no clips in its {name} split")
        self.key = _compute_cache_key(self.clips)
        path = get_cached_file(f"audio-{self.key}.bin", self._write_cache)
        # The file is every clip's 16-bit samples, and then where each clip ends.
        content = np.memmap(path, np.uint8, "r").view(np.ndarray)
        table_start = len(content) - 8 * len(self.clips)
        samples = content[:table_start].view(np.int16)
        ends = content[table_start:].copy().view(np.int64)
        self._pcm = dict(zip(self.clips, np.split(samples, ends[:-1]), strict=True))

    @classmethod
    def open(cls, corpus: Path, name: str) -> "Split":
        """`corpus` is a manifest, or the directory that holds manifest.csv."""
        return cls(read_manifest(corpus / "manifest.csv" if corpus.is_dir() else corpus), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Split, (self.clips, self.name)  # a worker maps the cache for itself

    def of_kind(self, *kinds: str) -> list[Clip]:
        return [clip for clip in self.clips if clip.kind in kinds]

    def length(self, clip: Clip) -> int:
        return len(self._pcm[clip])

    def audio(self, clip: Clip, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Float32 samples at 16 kHz; the whole clip peaks at 1."""
        return self._pcm[clip][start:stop] * np.float32(1 / _FULL_SCALE)

    def _write_cache(self, file: BinaryIO) -> None:
        lengths = []
        with ThreadPoolExecutor() as threads:
            decoded = threads.map(_decode_clip, self.clips)
            for pcm in tqdm(decoded, f"decoding {self.name}", len(self.clips), disable=None):
                file.write(pcm.tobytes())
                lengths.append(len(pcm))
        file.write(np.cumsum(lengths, dtype=np.int64).tobytes())


def _decode_clip(clip: Clip) -> np.ndarray:
    samples = np.concatenate(list(read_blocks(clip.path)))
    return np.round(samples * (_FULL_SCALE / (np.abs(samples).max() + 1e-20))).astype(np.int16)


def _compute_cache_key(clips: list[Clip]) -> str:
    digest = hashlib.sha256()
    for clip in clips:
        try:
            digest.update(clip.kind.encode() + clip.path.read_bytes())
        except OSError as error:
            raise EarshotError(f"{clip.path}: {error.strerror}") from error
    return digest.hexdigest()[:16]
