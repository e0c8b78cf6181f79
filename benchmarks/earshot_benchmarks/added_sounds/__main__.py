"""Add each label as a sound from ten `train` recordings, and count its misses."""

import argparse
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from earshot.errors import UsageError, run_command
from earshot.models.bundle import Bundle
from earshot.pipeline import Pipeline
from earshot_benchmarks.added_sounds.baseline import YamnetHeads
from earshot_benchmarks.baselines.yamnet import Yamnet
from earshot_benchmarks.harness.intervals import bootstrap_mean
from earshot_benchmarks.harness.report import (
    Cell,
    Figure,
    Table,
    add_bundle_arguments,
    create_parser,
    write_report,
)
from earshot_export.adapt.new_sound import TIMING, add_sound, render_training_scenes
from earshot_export.references import generate_background_scenes
from earshot_training.corpus.split import Split
from earshot_training.evaluation.pipeline_detector import create_pipeline_detector
from earshot_training.evaluation.runner import (
    EvaluationAudio,
    collect_traces,
    process_audio,
    trace_audio,
)
from earshot_training.evaluation.scenes import (
    SceneRenderer,
    Sounds,
    generate_negative_stream,
    generate_scenes,
)
from earshot_training.evaluation.scoring import SoundTraces
from earshot_training.recipe import load_recipe

LABELS = ("cat", "cow", "siren", "car_horn", "beep")
_RECORDING_COUNT = 10
_BACKGROUND_CLIP_COUNT = 2400


def main(argv: Sequence[str] | None = None) -> int:
    parser = create_parser("earshot_benchmarks.added_sounds", __doc__)
    add_bundle_arguments(parser)
    parser.add_argument("--peer", type=Path, metavar="YAMNET", help="yamnet.tflite")
    parser.add_argument("--labels", nargs="+", default=LABELS, help="labels of event clips")
    args = parser.parse_args(argv)
    return run_command(lambda: _run_benchmark(args))


def _run_benchmark(args: argparse.Namespace) -> int:
    train, split = (Split.open(args.corpus, name) for name in ("train", args.split))
    base, shipped_sounds = Bundle(args.models), load_recipe().sounds
    template = replace(shipped_sounds["dog_bark"], ambiguous_labels="", timing=TIMING)
    sounds = {label: replace(template, labels=f"^event/{label}$") for label in args.labels}
    recordings = {label: _select_recordings(train, label) for label in sounds}

    def render_audio() -> EvaluationAudio:
        scenes = {label: generate_scenes(split, sounds, label, 0) for label in sounds}
        return EvaluationAudio(scenes, generate_negative_stream(split, shipped_sounds, 0))

    bundle = base
    with tempfile.TemporaryDirectory() as directory:
        for label in sounds:
            add_sound(bundle, label, recordings[label], Path(directory, label))
            bundle = Bundle(Path(directory, label))
    detector = create_pipeline_detector(partial(Pipeline, bundle, only=list(sounds)))
    columns = {"Earshot": trace_audio(detector, sounds, [render_audio()])}
    if args.peer:
        columns |= _trace_yamnet(Yamnet(args.peer), train, sounds, recordings, render_audio())
    rows: list[list[Cell]] = [
        [label, *(_compute_mean_misses(traces[label]) for traces in columns.values())]
        for label in sounds
    ]
    default_rows: list[list[Cell]] = [
        [label, Figure(each.compute_misses(0)), Figure(each.compute_false_alarm_rate(0), "{:.1f}")]
        for label, each in columns["Earshot"].items()
    ]
    tables = [
        Table("Mean misses, at 1 to 30 false alarms an hour", ["Label", *columns], rows),
        Table("Earshot at its default", ["Label", "Misses", "False alarms an hour"], default_rows),
    ]
    metadata = {"bundle": base.manifest.id, "split": args.split}
    write_report(args.output_directory, "added_sounds", tables, metadata)
    return 0


def _select_recordings(train: Split, label: str) -> Split:
    by_group = {clip.group: clip for clip in train.of_kind("event") if clip.label == label}
    clips = list(by_group.values())
    if len(clips) < 2:
        raise UsageError(f"the train split has fewer than two recordings labelled {label!r}")
    indices = np.random.default_rng(0).permutation(len(clips))[:_RECORDING_COUNT]
    return Split([clips[index] for index in indices], train.name)


def _trace_yamnet(
    yamnet: Yamnet,
    train: Split,
    sounds: Sounds,
    recordings: Mapping[str, Split],
    audio: EvaluationAudio,
) -> dict[str, dict[str, SoundTraces]]:
    renderer = SceneRenderer(train, sounds, 0)
    baseline = YamnetHeads(yamnet, generate_background_scenes(renderer, _BACKGROUND_CLIP_COUNT))
    outputs = [process_audio(yamnet.run_stream, audio, yamnet.run_scene)]
    columns: dict[str, dict[str, SoundTraces]] = {}
    for label in sounds:
        for name, head in baseline.fit_heads(render_training_scenes(recordings[label])).items():
            traces = collect_traces(outputs, sounds, label, partial(baseline.compute_trace, head))
            columns.setdefault(f"YAMNet, {name}", {})[label] = traces
    return columns


def _compute_mean_misses(traces: SoundTraces) -> Figure:
    groups = [each.scene.clip.group for each in traces.scenes]
    return bootstrap_mean(traces.compute_scene_mean_misses(), groups)


if __name__ == "__main__":
    sys.exit(main())
