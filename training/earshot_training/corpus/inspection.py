"""Decodes each of a user's files, to find the unreadable ones and the duplicates."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from earshot.audio.file_source import read_blocks
from earshot.errors import EarshotError
from earshot.formatting import escape_unprintable
from earshot.sample_grid import SAMPLE_RATE
from earshot_training.corpus.manifest import Clip

_SIGNATURE_SAMPLES = 2048
# A copy at another level, rate or bit rate still correlates this well.
_DUPLICATE_CORRELATION = 0.9
_DUPLICATE_TOLERANCE_S = 0.1
_MIN_DURATION_S = 0.1
_MAX_SCREAM_S = 15


class InspectedClip(NamedTuple):
    clip: Clip
    duration_s: float
    signature: np.ndarray  # evenly spaced samples, of unit norm


def inspect_clips(clips: Sequence[Clip], log_message: Callable[[str], None]) -> list[InspectedClip]:
    """Return the usable clips, and log the path of each other one."""
    usable = []
    with ThreadPoolExecutor() as threads:
        results = list(tqdm(threads.map(_inspect_clip, clips), "reading", len(clips), disable=None))
    for result in results:
        if isinstance(result, str):
            log_message(f"unreadable, left out: {result}")
            continue
        usable.append(result)
        if result.clip.kind == "scream" and result.duration_s > _MAX_SCREAM_S:
            log_message(
                f"{format_path(result.clip)} is long, and only its first scream is used: cut it up"
            )
    return usable


def find_duplicates(inspected: Sequence[InspectedClip]) -> list[tuple[int, int]]:
    """Return pairs of indices into `inspected` that hold the same audio."""
    order = np.argsort([each.duration_s for each in inspected], kind="stable")
    duration_s = np.array([inspected[index].duration_s for index in order])
    signatures = np.array([inspected[index].signature for index in order])
    pairs = []
    for first in range(0, len(order), 256):
        rows = slice(first, first + 256)
        end = duration_s.searchsorted(duration_s[rows][-1] + _DUPLICATE_TOLERANCE_S, "right")
        matches = np.abs(signatures[rows] @ signatures[first:end].T) > _DUPLICATE_CORRELATION
        matches &= duration_s[first:end] - duration_s[rows, None] <= _DUPLICATE_TOLERANCE_S
        later = np.triu(matches, 1)
        # Pairing each clip with its next duplicate connects them all.
        for row in np.flatnonzero(later.any(axis=1)):
            pairs.append((int(order[first + row]), int(order[first + later[row].argmax()])))
    return pairs


def format_path(clip: Clip) -> str:
    return escape_unprintable(str(clip.path))


def _inspect_clip(clip: Clip) -> InspectedClip | str:
    decimated, stride, sample_count, peak = np.empty(0, np.float32), 1, 0, 0.0
    try:
        for block in read_blocks(clip.path):
            decimated = np.concatenate([decimated, block[-sample_count % stride :: stride]])
            sample_count, peak = sample_count + len(block), max(peak, float(np.ptp(block)))
            while len(decimated) > _SIGNATURE_SAMPLES:
                decimated, stride = decimated[::2], 2 * stride
    except EarshotError as error:
        return str(error)
    if not peak:
        return f"{format_path(clip)} holds only silence"
    if sample_count < _MIN_DURATION_S * SAMPLE_RATE and clip.kind != "rir":
        return f"{format_path(clip)} is shorter than {_MIN_DURATION_S} s"
    signature = np.pad(decimated - decimated.mean(), (0, _SIGNATURE_SAMPLES - len(decimated)))
    return InspectedClip(
        clip, sample_count / SAMPLE_RATE, signature / (np.linalg.norm(signature) + 1e-20)
    )
