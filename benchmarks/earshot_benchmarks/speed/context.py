"""The inputs that every section of the speed benchmark shares."""

import os
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile

from earshot.errors import UsageError
from earshot.events import SCREAM
from earshot.models.bundle import Bundle
from earshot.sample_grid import SAMPLE_RATE
from earshot_training.corpus.split import Split
from earshot_training.evaluation.scenes import (
    EVERYDAY_KINDS,
    NO_SAMPLES,
    generate_negative_stream,
    generate_scenes,
)
from earshot_training.recipe import load_recipe

EVERYDAY_DURATION_S = 600
_SCREAM_SCENE_COUNT = 15
_EXCERPT_S = 5


@dataclass
class Context:
    bundle: Bundle
    split: Split
    yamnet_path: Path
    scratch_directory: Path

    @cached_property
    def everyday(self) -> np.ndarray:
        """Excerpts of the negative stream's noise, speech and music, repeated if too few."""
        segments = generate_negative_stream(self.split, load_recipe().sounds, seed=0)
        excerpts = (
            segment.samples[: _EXCERPT_S * SAMPLE_RATE]
            for segment in segments
            if segment.clip.kind in EVERYDAY_KINDS
        )
        samples = np.concatenate([NO_SAMPLES, *islice(excerpts, EVERYDAY_DURATION_S // _EXCERPT_S)])
        if not len(samples):
            raise UsageError(f"the {self.split.name} split has no noise, speech or music")
        return np.resize(samples.clip(-1, 1), EVERYDAY_DURATION_S * SAMPLE_RATE)

    @cached_property
    def screams(self) -> np.ndarray:
        """Screams one after another, from onset to end, which exercise the path of an alert."""
        scenes = generate_scenes(self.split, load_recipe().sounds, SCREAM, seed=0)
        parts = [
            scene.samples[round(scene.onset_s * SAMPLE_RATE) :]
            for scene in islice(scenes, _SCREAM_SCENE_COUNT)
        ]
        if not parts:
            raise UsageError(f"the {self.split.name} split has no screams")
        return np.concatenate(parts).clip(-1, 1)

    def build_mixed_audio(self, duration_s: int) -> np.ndarray:
        """Return everyday audio in which the third quarter is screams."""
        samples = np.resize(self.everyday, duration_s * SAMPLE_RATE)
        quarter = len(samples) // 4
        samples[2 * quarter : 3 * quarter] = np.resize(self.screams, quarter)
        return samples

    def write_wav(self, name: str, samples: np.ndarray) -> Path:
        path = self.scratch_directory / name
        soundfile.write(path, samples, SAMPLE_RATE, "PCM_16")
        return path

    def build_analyze_arguments(self, *arguments: object) -> list[object]:
        """Return Python's arguments for an `analyze` that ignores this machine's own config."""
        flags = f"--models={self.bundle.directory}", f"--config={os.devnull}", "--json"
        return ["-m", "earshot", "analyze", *flags, *arguments]
