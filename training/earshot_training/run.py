"""A run directory: for each network its weights, its record and, until it is done, a checkpoint."""

from pathlib import Path
from typing import Any

import msgspec

from earshot.errors import EarshotError
from earshot.filesystem import write_durably
from earshot_training.recipe import Recipe

# The networks in a bundle, and before them the teachers that only training needs.
NETWORKS = ("detector", "counter", "enhancer")
TEACHERS = ("yamnet", "whisper")
# The run that the shipped bundle was exported from.
SHIPPED_RUN = Path(__file__).parent / "shipped"


class Record(msgspec.Struct):
    """How a network was trained, and how far that has come."""

    recipe: dict[str, Any]
    seed: int
    corpus: str
    steps: int = 0
    minutes: float = 0.0
    shards: int = 0
    done: bool = False
    trained_on: str = ""
    scores: dict[str, float] = {}

    def summary(self, name: str) -> str:
        scores = ", ".join(f"{key} {value:.4g}" for key, value in self.scores.items())
        return f"{name}: {self.steps} steps in {self.minutes:.1f} min; {scores}"

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def parse_run_directory(text: str) -> Path:
    return SHIPPED_RUN if text == "shipped" else Path(text)


def read_record(run: Path, name: str) -> Record | None:
    path = run / f"{name}.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=Record) if path.exists() else None
    except ValueError as error:
        raise EarshotError(f"{path} is damaged ({error})") from error


def read_trained_record(run: Path, name: str) -> Record:
    if record := read_record(run, name):
        return record
    raise EarshotError(f"{run} holds no {name}: train it first")


def apply_trained_sections(recipe: Recipe, run: Path) -> Recipe:
    """`recipe`, with each network's section as `run` was trained."""
    sections = {name: read_trained_record(run, name).recipe for name in NETWORKS}
    return msgspec.convert(msgspec.to_builtins(recipe) | sections, Recipe)


def write_record(run: Path, name: str, record: Record) -> None:
    write_durably(run / f"{name}.json", record.to_json())
