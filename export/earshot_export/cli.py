"""The `earshot-export` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from earshot.errors import run_command
from earshot_export.export import export_bundle
from earshot_training.corpus.split import Split
from earshot_training.recipe import load_recipe
from earshot_training.run import parse_run_directory


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="earshot-export",
        description="Quantize a run's networks, fit the GMMs, choose thresholds, write a bundle.",
    )
    parser.add_argument("corpus", type=Path, help="a manifest, or a directory with manifest.csv")
    parser.add_argument(
        "run", type=parse_run_directory, help="a directory of earshot-train's, or 'shipped'"
    )
    parser.add_argument("bundle", type=Path, help="the directory to write, for --models")
    parser.add_argument(
        "--recipe", default="shipped", help="a preset's name or a TOML file, for [gmm] and [export]"
    )
    args = parser.parse_args(argv)
    return run_command(lambda: _export(args))


def _export(args: argparse.Namespace) -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    recipe = load_recipe(args.recipe)
    train, val = (Split.open(args.corpus, name) for name in ("train", "val"))
    manifest = export_bundle(args.run, recipe, train, val, args.bundle)
    provenance = manifest.provenance
    for title, figures in {"parity": provenance["parity"], **provenance["val"]}.items():
        print(f"{title}: {', '.join(f'{name} {value:g}' for name, value in figures.items())}")
    print(f"bundle {manifest.id} is in {args.bundle}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
