"""The inputs that the sections share, and the traces that more than one of them reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from earshot.events import SCREAM
from earshot.models.bundle import Bundle
from earshot.models.manifest import Sound
from earshot.pipeline import Pipeline
from earshot_benchmarks.baselines.yamnet import Yamnet
from earshot_training.corpus.labels import holds_sound
from earshot_training.corpus.split import Split
from earshot_training.evaluation.pipeline_detector import trace_pipeline
from earshot_training.evaluation.runner import (
    EvaluationAudio,
    render_audio,
    trace_audio,
    trace_scenes,
)
from earshot_training.evaluation.scenes import Scene, Sounds
from earshot_training.evaluation.scoring import SoundTraces
from earshot_training.evaluation.trace import Trace


@dataclass
class Benchmark:
    bundle: Bundle
    corpus: Path
    split: Split
    sounds: Sounds
    seed_count: int
    output_directory: Path
    yamnet: Yamnet | None = None

    @cached_property
    def measured_sounds(self) -> dict[str, Sound]:
        """The bundle's sounds that `sounds` defines and `split` has clips of."""
        return {
            sound.name: sound
            for sound in self.bundle.manifest.sounds
            if sound.name in self.sounds
            and any(holds_sound(clip, self.sounds[sound.name]) for clip in self.split.clips)
        }

    @property
    def scream_threshold(self) -> float:
        return self.measured_sounds[SCREAM].threshold

    @cached_property
    def traces(self) -> dict[str, SoundTraces]:
        return trace_audio(self.detect, self.sounds, self.render_audios())

    def render_audios(self, camera: bool = False) -> list[EvaluationAudio]:
        """The camera pass has the first seed only."""
        return [
            render_audio(self.split, self.sounds, seed, camera, self.measured_sounds)
            for seed in range(1 if camera else self.seed_count)
        ]

    def detect(self, blocks: Iterable[np.ndarray]) -> dict[str, Trace]:
        return trace_pipeline(Pipeline(self.bundle), blocks)

    def trace_screams(self, scenes: Iterable[Scene]) -> SoundTraces:
        return SoundTraces(trace_scenes(self.detect, SCREAM, scenes), [])

    def format_title(self, subject: str, seed_count: int | None = None) -> str:
        seed_count = seed_count or self.seed_count
        return f"{subject} (`{self.split.name}`, {seed_count} seed{'s' * (seed_count > 1)}):"
