"""A progress bar over sound files, shown if standard error is a terminal."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Self

import numpy as np

from earshot.audio.file_source import Recording
from earshot.formatting import escape_unprintable, format_duration
from earshot.sample_grid import SAMPLE_RATE


class ProgressBar:
    """Each file's share of the bar is its share of the bytes."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]]) -> None:
        self.read_s = 0.0  # by the latest `read_blocks`
        self._paths = paths
        self._bar = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # no thread, since `analyze` forks
            self._sizes = [_get_size(path) for path in paths]
            self._read_bytes = [0] * len(paths)
            layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"
            self._bar = tqdm(total=sum(self._sizes), bar_format=layout, leave=False, miniters=0)

    def update(self, file_index: int, read_s: float, fraction: float) -> None:
        if self._bar is None:
            return
        name = escape_unprintable(Path(self._paths[file_index]).name)[-30:]
        self._bar.set_description_str(f"{name} {format_duration(read_s)}", refresh=False)
        read_bytes = int(fraction * self._sizes[file_index])
        self._bar.update(read_bytes - self._read_bytes[file_index])
        self._read_bytes[file_index] = read_bytes

    def read_blocks(self, recording: Recording, file_index: int = 0) -> Iterator[np.ndarray]:
        """Yield the blocks of `recording`, and update the bar."""
        self.read_s = sample_count = 0
        for block in recording.blocks():
            sample_count += len(block)
            self.read_s = sample_count / SAMPLE_RATE
            self.update(file_index, self.read_s, recording.progress)
            yield block
        self.update(file_index, self.read_s, 1)

    def suspend(self) -> AbstractContextManager[object]:
        """Return a context in which printing does not corrupt the bar."""
        return nullcontext() if self._bar is None else self._bar.external_write_mode()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


def _get_size(path: str | os.PathLike[str]) -> int:
    try:
        return Path(path).stat().st_size or 1
    except OSError:  # reported when the file is read
        return 1
