"""The `earshot-adapt` command."""

import argparse
import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from earshot.errors import UsageError, run_command
from earshot.formatting import escape_unprintable
from earshot.models.bundle import Bundle
from earshot.models.manifest import RESERVED_SOUND_NAMES, SOUND_NAME_PATTERN
from earshot_export.adapt.adaptation import BUNDLE, CANDIDATE, RUN, Adaptation, find_trainable_parts
from earshot_export.adapt.new_sound import add_sound, read_recordings
from earshot_export.writing import check_destination
from earshot_training.corpus.manifest import KINDS, SPLITS, Clip, write_manifest
from earshot_training.corpus.preparation import prepare_clips
from earshot_training.corpus.split import Split
from earshot_training.recipe import Recipe, load_recipe

_CLIPS, _EXCERPTS, _COMPARISON = "clips.csv", "pieces", "comparison.txt"
_OUTPUT_NAMES = {_CLIPS, _EXCERPTS, _COMPARISON, RUN, CANDIDATE, BUNDLE}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="earshot-adapt",
        description="Add a sound from a few recordings, or tune the shipped sounds to your own"
        " and keep only what is better on held-out clips.",
    )
    add = parser.add_argument
    add("data", type=Path, help="a directory with scream/, noise/ and so on, or a manifest")
    add("out", type=Path, nargs="?", help="a new directory (default with --sound: earshot-NAME)")
    add("--sound", metavar="NAME", help="add this sound; `data` is a directory of its recordings")
    add("--models", metavar="DIR", help="with --sound, the bundle to add it to (default: shipped)")
    add("--check", action="store_true", help="only read and split the recordings")
    add("--afresh", action="store_true", help="do not start from the shipped weights")
    add("--recipe", help="a preset or a TOML file (default: fine-tune, or quick with --afresh)")
    add("--workers", type=int, help="mixing processes (default: cores less one)")
    args = parser.parse_args(argv)
    return run_command(lambda: _run_adapt(args) if args.sound is None else _run_add_sound(args))


def _run_add_sound(args: argparse.Namespace) -> int:
    name, base = args.sound, Bundle(args.models)
    if args.afresh or args.recipe:
        raise UsageError("--sound takes neither --afresh nor --recipe")
    if not re.match(SOUND_NAME_PATTERN, name) or name in RESERVED_SOUND_NAMES:
        raise UsageError(
            "--sound must be a lowercase letter and then at most 31 of a-z, 0-9 and _, and none"
            f" of {', '.join(RESERVED_SOUND_NAMES)}; got {name!r}"
        )
    if any(sound.name == name and sound.output is not None for sound in base.manifest.sounds):
        raise UsageError(f"the bundle detects {name} already; to tune it, omit --sound")
    if base.manifest.cascade:
        raise UsageError(f"{base.directory} has format 1, to which no sound can be added")
    output_directory = args.out or Path(f"earshot-{name}")
    _validate_directories(args.data, output_directory)
    recordings = read_recordings(args.data, _log_message)
    recording_count = len(recordings.clips)
    print(f"{recording_count} recordings of {name}", flush=True)
    if not args.check:
        detected_count = add_sound(base, name, recordings, output_directory / BUNDLE)
        print(f"Detected when held out from training: {detected_count} of {recording_count}")
        _print_bundle_flag(output_directory)
    return 0


def _run_adapt(args: argparse.Namespace) -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if args.out is None or args.models:
        raise UsageError("without --sound, give an output directory and no --models")
    if args.workers is not None and args.workers < 1:
        raise UsageError("--workers must be 1 or more")
    preset = "quick" if args.afresh else "fine-tune"
    recipe = _accept_names_as_labels(load_recipe(args.recipe or preset, preset))
    _validate_directories(args.data, args.out)
    sound_labels = [sound.labels for sound in recipe.sounds.values()]
    clips = prepare_clips(args.data, args.out / _EXCERPTS, _log_message, sound_labels)
    args.out.mkdir(parents=True, exist_ok=True)
    write_manifest(args.out / _CLIPS, clips)
    if not (parts := find_trainable_parts(clips, recipe)):
        directories = ", ".join(f"event/{name}/" for name in list(recipe.sounds)[1:])
        raise UsageError(
            f"{args.data} needs three or more people or files in one of scream/, {directories}"
        )
    print(f"{_format_clip_counts(clips)}\nEnough clips to train: {', '.join(parts)}", flush=True)
    if args.check:
        return 0
    train, val, test = (Split(clips, name) for name in SPLITS)
    adaptation = Adaptation(recipe, train, val, test, args.out, args.workers)
    (args.out / _COMPARISON).unlink(missing_ok=True)  # it must never describe an older bundle
    report = adaptation.train_afresh(parts) if args.afresh else adaptation.fine_tune(parts)
    (args.out / _COMPARISON).write_text(report + "\n", "utf-8")
    print(f"\n{report}\n")
    _print_bundle_flag(args.out)
    return 0


def _accept_names_as_labels(recipe: Recipe) -> Recipe:
    """Make event/dog_bark/ hold dog barks, as the corpus's event/dog/ does."""
    sounds = {
        name: replace(sound, labels=f"{sound.labels}|/{name}$")
        for name, sound in recipe.sounds.items()
    }
    return replace(recipe, sounds=sounds)


def _validate_directories(data: Path, output_directory: Path) -> None:
    if not data.exists():
        raise UsageError(f"there is no {data}")
    if data.is_dir() and output_directory.resolve().is_relative_to(data.resolve()):
        raise UsageError(f"{output_directory} lies among the recordings: put it beside {data}")
    if data.resolve() == (output_directory / _CLIPS).resolve():
        raise UsageError(f"{data} would be overwritten: give another output directory")
    if others := {path.name for path in output_directory.glob("[!.]*")} - _OUTPUT_NAMES:
        raise UsageError(f"{output_directory} holds {min(others)}: give a new or empty directory")
    for name in (CANDIDATE, BUNDLE):
        check_destination(output_directory / name)


def _format_clip_counts(clips: list[Clip]) -> str:
    counts = Counter((clip.kind, clip.split) for clip in clips)
    rows = [["clips", *SPLITS]]
    rows += [[kind, *(str(counts[kind, split]) for split in SPLITS)] for kind in KINDS]
    return "\n".join(f"{name:8}" + "".join(f"{n:>7}" for n in rest) for name, *rest in rows)


def _print_bundle_flag(output_directory: Path) -> None:
    print(f"To use it: --models {escape_unprintable(shlex.quote(str(output_directory / BUNDLE)))}")


def _log_message(line: str) -> None:
    print(line, file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
