"""The `earshot-train` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from earshot.errors import run_command
from earshot_training.corpus.split import Split
from earshot_training.fitting.network import train_network
from earshot_training.pretrained import READERS, find_pretrained, save_pretrained
from earshot_training.recipe import load_recipe
from earshot_training.run import NETWORKS, TEACHERS, parse_run_directory


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="earshot-train",
        description="Train Earshot's networks. Run the same command again to resume.",
    )
    parser.add_argument("corpus", type=Path, help="a manifest, or a directory with manifest.csv")
    parser.add_argument("run", type=Path, help="the directory for weights and checkpoints")
    parser.add_argument("--recipe", default="shipped", help="a preset's name or a TOML file")
    parser.add_argument("--only", nargs="+", choices=TEACHERS + NETWORKS)
    parser.add_argument("--yamnet", metavar="FILE", help="YAMNet's classification model for TFLite")
    parser.add_argument(
        "--whisper", metavar="MODEL", help="a directory, or a Hugging Face id: openai/whisper-base"
    )
    parser.add_argument(
        "--start-from",
        type=parse_run_directory,
        metavar="RUN",
        help="begin from the weights of another run, or of 'shipped'",
    )
    parser.add_argument("--workers", type=int, help="mixing processes (default: cores less one)")
    args = parser.parse_args(argv)
    return run_command(lambda: _train(args))


def _train(args: argparse.Namespace) -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    recipe = load_recipe(args.recipe)
    for name, read_weights in READERS.items():
        if location := getattr(args, name):
            save_pretrained(args.run, name, read_weights(location))
    teachers = recipe.detector.teachers if recipe.detector.teacher_weight else {}
    names = args.only or (*teachers, *NETWORKS)
    for name in names:
        if name in TEACHERS:
            find_pretrained(args.run, name)  # a missing model is refused before any training
    train, val = (Split.open(args.corpus, name) for name in ("train", "val"))
    for name in names:
        record = train_network(name, recipe, train, val, args.run, args.start_from, args.workers)
        print(record.summary(name))
    return 0


if __name__ == "__main__":
    sys.exit(main())
