"""Adds a named sound to a bundle from a few recordings, as a head on the detector's embedding."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from earshot.errors import UsageError
from earshot.models.bundle import Bundle
from earshot.models.manifest import Sound, Timing
from earshot.sample_grid import STEP_FRAMES
from earshot.sounds.calibration.fingerprint import normalize
from earshot.sounds.heads import EmbeddingSpace, SoundHead
from earshot_export.references import (
    LEAD_STEPS,
    Background,
    build_guards,
    read_excerpt,
    render_scene,
    run_pipeline,
)
from earshot_export.writing import encode_arrays, open_temporary_bundle, write_bundle
from earshot_training.corpus.directories import list_files
from earshot_training.corpus.inspection import find_duplicates, format_path, inspect_clips
from earshot_training.corpus.manifest import Clip
from earshot_training.corpus.split import Split
from earshot_training.evaluation.scenes import SceneRenderer
from earshot_training.mixing.levels import compute_frame_powers, find_active_frames, scale_to_level

TIMING = Timing(gap_s=3, max_duration_s=60, lag_s=0.3, release_margin=2)
_MIN_RECORDINGS, _MAX_RECORDINGS = 3, 200
_TAKES_PER_RECORDING = 12
# The embedding describes a sound from this many steps after each audible one.
_LAG_STEPS = 2
# At least this share of the bundle's background steps must score below the threshold.
_BACKGROUND_QUANTILE = 0.997
# With this scale, sensitivity 0 to 100 spans about as many false alarms as for the other sounds.
_LOGITS_PER_COSINE = 30.0


class TrainingScene(NamedTuple):
    samples: np.ndarray
    audible_steps: np.ndarray  # indices of the steps in which the sound is near its loudest


def read_recordings(directory: Path, log_message: Callable[[str], None]) -> Split:
    """Return the readable, distinct files under `directory`."""
    paths = list_files(directory) if directory.is_dir() else [directory]
    if len(paths) > _MAX_RECORDINGS:
        raise UsageError(f"{directory} has {len(paths)} files; the limit is {_MAX_RECORDINGS}")
    inspected = inspect_clips([Clip(path, "event", split="train") for path in paths], log_message)
    duplicates = {index for _, index in find_duplicates(inspected)} if inspected else set()
    for index in sorted(duplicates):
        log_message(f"duplicate, left out: {format_path(inspected[index].clip)}")
    clips = [each.clip for index, each in enumerate(inspected) if index not in duplicates]
    if len(clips) < _MIN_RECORDINGS:
        raise UsageError(
            f"a new sound needs at least {_MIN_RECORDINGS} recordings, one a file, and ten are"
            f" better; {directory} has {len(clips)}"
        )
    return Split(clips, "train")


def render_training_scenes(recordings: Split) -> list[list[TrainingScene]]:
    """Return each recording in several generated rooms and noises."""
    renderer, scenes = SceneRenderer(recordings, {}, 0), []
    for clip in recordings.clips:
        takes = []
        for _ in range(_TAKES_PER_RECORDING):
            room = renderer.draw_room(1.0) if renderer.draw_chance(0.7) else None
            sound = renderer.augment(
                read_excerpt(recordings, clip), renderer.draw_speed(0.93, 1.08), 3, room
            )
            frames = np.flatnonzero(find_active_frames(compute_frame_powers(sound)))
            steps = np.unique((frames - frames[0]) // STEP_FRAMES) + LEAD_STEPS
            samples = render_scene(renderer, scale_to_level(sound, 0), renderer.rng.uniform(5, 35))
            takes.append(TrainingScene(samples, steps))
        scenes.append(takes)
    return scenes


def fit_head(
    takes: Sequence[Sequence[np.ndarray]], background: np.ndarray
) -> tuple[SoundHead, int]:
    """Return a head whose threshold is 0, and how many recordings it detects when held out.

    `takes[i][j]` holds the directions of the audible steps of take j of recording i.
    """
    centers = np.array([np.concatenate(recording).mean(axis=0) for recording in takes])
    held_out_peaks, held_out_floors = [], []
    for index, recording in enumerate(takes):
        weights = normalize(centers.sum(axis=0) - centers[index])
        held_out_peaks.append(np.median([(take @ weights).max() for take in recording]))
        held_out_floors.append(np.quantile(background @ weights, _BACKGROUND_QUANTILE))
    weights = normalize(centers.sum(axis=0))
    floor = np.quantile(background @ weights, _BACKGROUND_QUANTILE)
    # A sound that repeats closely, such as one doorbell, affords fewer false alarms.
    rise = max((min(held_out_peaks) - floor) / 2, 0)
    detected_count = np.greater_equal(held_out_peaks, np.add(held_out_floors, rise)).sum()
    parameters = _LOGITS_PER_COSINE * np.append(weights, -floor - rise)
    return SoundHead(parameters.astype(np.float32)), int(detected_count)


def add_sound(base: Bundle, name: str, recordings: Split, directory: Path) -> int:
    """Write `base` with the sound `name`. Return how many held-out recordings are detected."""
    space, scenes = EmbeddingSpace.load(base), render_training_scenes(recordings)

    def compute_directions(scene: TrainingScene) -> np.ndarray:
        embeddings = np.array([step.embedding for step in run_pipeline(base, scene.samples)])
        return space.project(embeddings[scene.audible_steps + _LAG_STEPS])

    takes = [list(map(compute_directions, recording)) for recording in scenes]
    head, detected_count = fit_head(takes, normalize(Background.load(base).directions))
    sound = Sound(name=name, output=None, threshold=0.0, confidence=(0.5, 0.0), timing=TIMING)
    added = {"recordings": len(scenes), "detected_when_held_out": detected_count}
    manifest = replace(
        base.manifest,
        sounds=[*(each for each in base.manifest.sounds if each.name != name), sound],
        sha256=base.manifest.sha256 | {f"{head.get_array_name(name)}.npy": ""},
        provenance=base.manifest.provenance | {f"added_{name}": added},
    )
    files = base.get_files() | encode_arrays({head.get_array_name(name): head.parameters})
    with open_temporary_bundle(files, manifest) as bundle:
        interleaved = (scene.samples for row in zip(*scenes, strict=True) for scene in row)
        files |= encode_arrays(build_guards(bundle, name, interleaved).get_arrays(name))
    write_bundle(directory, files, manifest)
    return detected_count
