"""From a user's directories or manifest to clips that are checked and split."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from earshot.audio.file_source import read_blocks
from earshot.errors import UsageError
from earshot.sample_grid import SAMPLE_RATE
from earshot_training.corpus.directories import read_directories
from earshot_training.corpus.inspection import InspectedClip, format_path, inspect_clips
from earshot_training.corpus.manifest import SPLITS, Clip, read_manifest
from earshot_training.corpus.splitting import SPLIT_FRACTIONS, split_by_group

OTHER_KINDS = ("noise", "event", "music", "speech")
_MIN_DIVISIBLE_S = 15


def prepare_clips(
    data: Path,
    excerpt_directory: Path,
    log_message: Callable[[str], None],
    sound_labels: Sequence[str] = (),
) -> list[Clip]:
    """A recording that must serve every split is divided into files in `excerpt_directory`.

    The clips that match each regular expression of `sound_labels` are split separately.
    """
    manifest = data / "manifest.csv" if data.is_dir() else data
    listed = (
        read_directories(data)
        if data.is_dir() and not manifest.exists()
        else read_manifest(manifest)
    )
    if not (inspected := inspect_clips(list(dict.fromkeys(listed)), log_message)):
        raise UsageError(f"{data} holds no sound to use: it needs screams, and noise or the like")
    clips = split_by_group(inspected, log_message, sound_labels)
    for kind in ("noise", "event", "music"):
        clips = _split_long_recordings(kind, clips, inspected, excerpt_directory, log_message)
    for description, kinds in (("scream", ("scream",)), ("other sound", OTHER_KINDS)):
        groups = {(clip.split, clip.group) for clip in clips if clip.kind in kinds}
        missing = [split for split in SPLITS if split not in dict(groups)]
        # With `sound_labels`, the clips may be of other sounds than screams alone.
        if missing and (groups or not sound_labels or description != "scream"):
            raise UsageError(
                f"no {description} is left for {' or '.join(missing)}: each split needs"
                f" a person or recording of its own, and {data} has {len(groups)}"
            )
    return clips


def _split_long_recordings(
    kind: str,
    clips: list[Clip],
    inspected: list[InspectedClip],
    excerpt_directory: Path,
    log_message: Callable[[str], None],
) -> list[Clip]:
    """With only one or two recordings of a kind, each split gets an excerpt of each."""
    same_kind = [clip for clip in clips if clip.kind == kind]
    if len({clip.path for clip in same_kind}) >= len(SPLITS):
        return clips
    long_paths = {
        h.clip.path for h in inspected if h.duration_s >= _MIN_DIVISIBLE_S and not h.clip.split
    }
    divisible = {clip.path: clip for clip in same_kind if clip.path in long_paths}
    clips = [clip for clip in clips if clip.path not in divisible]
    for index, clip in enumerate(divisible.values()):
        log_message(
            f"{format_path(clip)} is cut into an excerpt for each split, as there is little {kind}"
        )
        samples = np.concatenate(list(read_blocks(clip.path)))
        ends = np.cumsum(list(SPLIT_FRACTIONS.values()))[:-1] * len(samples)
        excerpt_directory.mkdir(parents=True, exist_ok=True)
        for split, excerpt in zip(
            SPLIT_FRACTIONS, np.split(samples, ends.astype(int)), strict=True
        ):
            path = excerpt_directory / f"{kind}-{index}-{split}.flac"
            soundfile.write(path, excerpt / (np.abs(samples).max() * 1.001), SAMPLE_RATE)
            clips.append(replace(clip, path=path, split=split, group=path.name))
    return clips
