"""The arguments that the benchmark commands share, and their Markdown and JSON output."""

import argparse
import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


def parse_positive_int(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def create_parser(module: str, description: str | None) -> argparse.ArgumentParser:
    """Return a parser of `corpus` and `output_directory`."""
    parser = argparse.ArgumentParser(f"python -m {module}", description=description)
    parser.add_argument("corpus", type=Path, help="a manifest, or a directory with manifest.csv")
    parser.add_argument("output_directory", type=Path, help="for the tables and plots")
    return parser


def add_bundle_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--split", default="val", choices=("val", "test"))
    parser.add_argument("--models", type=Path, help="a model bundle (default: the shipped one)")


class Figure(NamedTuple):
    """A measured value, or NaN without data, with its format string and its 95% interval."""

    value: float
    form: str = "{:.1%}"
    interval: tuple[float, float] | None = None

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "n/a"
        text = self.form.format(self.value)
        if self.interval:
            # The unit, which follows the placeholder in `form`, is printed once.
            number_form = self.form[: self.form.index("}") + 1]
            low, high = (number_form.format(bound).rstrip("%") for bound in self.interval)
            text += f" ({low} to {high})"
        return text


Cell = Figure | str | int


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def format_markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        cells = ([str(cell).replace("|", r"\|") for cell in line] for line in lines)
        return f"{self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in cells)


def tabulate_figures(title: str, figures: dict[str, Figure]) -> Table:
    return Table(title, ["Measure", "Result"], list(figures.items()))


def compute_mean(values: Iterable[Any]) -> float:
    """Return NaN for no values."""
    array = np.array(list(values), float)
    return float(array.mean()) if array.size else math.nan


def write_report(
    output_directory: Path, name: str, tables: Sequence[Table], metadata: dict[str, Any]
) -> None:
    """Print the tables, and save them as `name`.md and `name`.json."""
    text = "\n".join(table.format_markdown() for table in tables)
    print(text, flush=True)
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / f"{name}.md").write_text(text, "utf-8")
    encoded = [
        {"title": title, "rows": [dict(zip(header, map(_encode, r), strict=True)) for r in rows]}
        for title, header, rows in tables
    ]
    content = json.dumps(metadata | {"tables": encoded}, indent=1)
    (output_directory / f"{name}.json").write_text(content + "\n")


def _encode(cell: Cell) -> Any:
    if not isinstance(cell, Figure):
        return cell
    value = float(cell.value) if math.isfinite(cell.value) else None
    return {"value": value, "interval": cell.interval}
