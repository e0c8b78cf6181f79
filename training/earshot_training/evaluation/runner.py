"""Runs a detector over a split's scenes and negative stream, and keeps its traces."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np

from earshot.models.manifest import Timing
from earshot_training.corpus.labels import holds_sound, may_hold_sound
from earshot_training.corpus.split import Split
from earshot_training.evaluation.camera import apply_camera_channel
from earshot_training.evaluation.scenes import (
    NO_SAMPLES,
    Scene,
    Segment,
    Sounds,
    generate_negative_stream,
    generate_scenes,
)
from earshot_training.evaluation.scoring import SoundTraces
from earshot_training.evaluation.trace import SceneTrace, StreamTrace, Trace

# Maps 16 kHz blocks, from a fresh state, to scores of shape (steps, sounds).
Scorer = Callable[[Iterable[np.ndarray]], np.ndarray]
# Maps 16 kHz blocks, from a fresh state, to a trace for each sound name.
Detector = Callable[[Iterable[np.ndarray]], Mapping[str, Trace]]


class EvaluationAudio(NamedTuple):
    """The audio of one seed. It can be iterated once, or repeatedly after `load`."""

    scenes: Mapping[str, Iterable[Scene]]
    segments: Iterable[Segment]

    def load(self) -> Self:
        scenes = {name: list(scenes) for name, scenes in self.scenes.items()}
        return self._replace(scenes=scenes, segments=list(self.segments))


class AudioOutputs[Output](NamedTuple):
    """A model's outputs for one `EvaluationAudio`, with its scenes and segments less samples."""

    scenes: Mapping[str, list[tuple[Scene, Output]]]
    segments: list[Segment]
    stream: Output


def evaluate_scorer(
    split: Split, sounds: Sounds, scorer: Scorer, seeds: Iterable[int] = (0,), camera: bool = False
) -> dict[str, SoundTraces]:
    """The columns of `scorer` are in the order of `sounds`."""
    detector = create_detector(scorer, {name: sound.timing for name, sound in sounds.items()})
    return trace_audio(detector, sounds, [render_audio(split, sounds, s, camera) for s in seeds])


def create_detector(scorer: Scorer, timings: Mapping[str, Timing]) -> Detector:
    """The columns of `scorer` are in the order of `timings`."""

    def detect(blocks: Iterable[np.ndarray]) -> dict[str, Trace]:
        columns = zip(timings.items(), scorer(blocks).T, strict=True)
        return {name: Trace.from_steps(scores, timing) for (name, timing), scores in columns}

    return detect


def render_audio(
    split: Split,
    sounds: Sounds,
    seed: int,
    camera: bool = False,
    sound_names: Iterable[str] | None = None,
) -> EvaluationAudio:
    """`sound_names` limits the scenes to those sounds, and alters no audio."""
    room_probability = 1.0 if camera else 0.5

    def apply_channel[Item: (Scene, Segment)](items: Iterator[Item]) -> Iterator[Item]:
        for item in items:
            yield item._replace(samples=apply_camera_channel(item.samples)) if camera else item

    scenes = {
        name: apply_channel(generate_scenes(split, sounds, name, seed, room_probability))
        for name in (sounds if sound_names is None else sound_names)
    }
    segments = generate_negative_stream(split, sounds, seed, room_probability)
    return EvaluationAudio(scenes, apply_channel(segments))


def trace_audio(
    detector: Detector, sounds: Sounds, audios: Sequence[EvaluationAudio]
) -> dict[str, SoundTraces]:
    """Return the traces, pooled over `audios`, of each sound in their `scenes`."""
    outputs = [process_audio(detector, audio) for audio in audios]
    return {
        name: collect_traces(outputs, sounds, name, itemgetter(name)) for name in audios[0].scenes
    }


def process_audio[Output](
    process: Callable[[Iterable[np.ndarray]], Output],
    audio: EvaluationAudio,
    process_scene: Callable[[Scene], Output] | None = None,
) -> AudioOutputs[Output]:
    """Apply `process` to the stream, and to each scene unless `process_scene` is given."""
    process_scene = process_scene or (lambda scene: process([scene.samples]))
    scenes = {
        name: [(scene._replace(samples=NO_SAMPLES), process_scene(scene)) for scene in scenes]
        for name, scenes in audio.scenes.items()
    }
    return AudioOutputs(scenes, *process_stream(process, audio.segments))


def process_stream[Output](
    process: Callable[[Iterable[np.ndarray]], Output], segments: Iterable[Segment]
) -> tuple[list[Segment], Output]:
    """Return the segments without their samples, and the output for the whole stream."""
    consumed: list[Segment] = []

    def generate_blocks() -> Iterator[np.ndarray]:
        for segment in segments:
            consumed.append(segment._replace(samples=NO_SAMPLES))
            yield segment.samples

    return consumed, process(generate_blocks())


def collect_traces[Output](
    outputs: Sequence[AudioOutputs[Output]],
    sounds: Sounds,
    sound_name: str,
    get_trace: Callable[[Output], Trace],
) -> SoundTraces:
    sound, scenes, negative, ambiguous = sounds[sound_name], [], [], []
    for scene_outputs, segments, stream_output in outputs:
        scenes += [SceneTrace(scene, get_trace(each)) for scene, each in scene_outputs[sound_name]]
        trace = get_trace(stream_output)
        others = [segment for segment in segments if not holds_sound(segment.clip, sound)]
        negative.append(
            StreamTrace([s for s in others if not may_hold_sound(s.clip, sound)], trace)
        )
        ambiguous.append(StreamTrace([s for s in others if may_hold_sound(s.clip, sound)], trace))
    return SoundTraces(scenes, negative, ambiguous)


def trace_scenes(detector: Detector, sound_name: str, scenes: Iterable[Scene]) -> list[SceneTrace]:
    return [
        SceneTrace(scene._replace(samples=NO_SAMPLES), detector([scene.samples])[sound_name])
        for scene in scenes
    ]
