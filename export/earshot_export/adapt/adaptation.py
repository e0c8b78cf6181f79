"""Trains a candidate on a user's split, and writes a bundle with only what proves better."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from earshot.errors import UsageError
from earshot.events import SCREAM
from earshot.models.bundle import Bundle
from earshot.models.manifest import Sound
from earshot_export.adapt.comparison import (
    COUNTING,
    Measure,
    choose_verdict,
    compare_counters,
    compare_sounds,
    format_comparison,
)
from earshot_export.adapt.coverage import find_scarce_kinds
from earshot_export.adapt.refit import refit_sound
from earshot_export.export import export_bundle, quantize_networks
from earshot_export.writing import write_bundle
from earshot_training.corpus.labels import holds_sound
from earshot_training.corpus.manifest import SPLITS, Clip
from earshot_training.corpus.split import Split
from earshot_training.fitting.network import train_network
from earshot_training.recipe import Recipe
from earshot_training.run import NETWORKS, SHIPPED_RUN

RUN, CANDIDATE, BUNDLE = "run", "candidate", "bundle"
# Mixtures hold up to ten different people, and fewer voices teach the counter only those voices.
_MIN_SPEAKERS = {"train": 10, "val": 2, "test": 2}

# A sound's new entry in the manifest, or None for the counter, and the files that change.
_Part = tuple[Sound | None, dict[str, bytes]]


class Adaptation(NamedTuple):
    recipe: Recipe
    train: Split
    val: Split
    test: Split
    output_directory: Path
    worker_count: int | None

    def fine_tune(self, parts: Sequence[str]) -> str:
        """Return the report. Each of `parts` replaces its shipped form only if it is better."""
        shipped = Bundle()
        fitted: dict[str, _Part] = {
            sound.name: refit_sound(shipped, sound, self.recipe, self.train, self.val)
            for sound in shipped.manifest.sounds
            if sound.name in parts
        }
        if COUNTING in parts:
            run = self._train_network("counter", SHIPPED_RUN)
            fitted[COUNTING] = None, quantize_networks(run, self.recipe, self.val, ["counter"])[0]
        self._write_parts(shipped, fitted, CANDIDATE)
        measures = self._compare_candidate(shipped, parts)
        better = {
            part: fitted[part] for part in parts if choose_verdict(measures[part]) == "BETTER"
        }
        self._write_parts(shipped, better, BUNDLE)
        return self._format_report(measures, list(better))

    def train_afresh(self, parts: Sequence[str]) -> str:
        """Return the report. The candidate replaces the shipped bundle whole, or not at all."""
        if not {SCREAM, COUNTING} <= set(parts):
            raise UsageError("--afresh needs screams, and speech by 17 women and 17 men")
        sounds = {name: sound for name, sound in self.recipe.sounds.items() if name in parts}
        detector = replace(self.recipe.detector, teacher_weight=0.0, embedding_weight=0.0)
        recipe = replace(self.recipe, sounds=sounds, detector=detector)
        for name in NETWORKS:
            run = self._replace(recipe=recipe)._train_network(name, None)
        export_bundle(run, recipe, self.train, self.val, self.output_directory / CANDIDATE)
        shipped = Bundle()
        measures = self._compare_candidate(shipped, parts)
        is_better = choose_verdict([m for each in measures.values() for m in each]) == "BETTER"
        # A new network has heard only the user's clips, and detects only their sounds.
        is_proven = len(sounds) == len(self.recipe.sounds) and not find_scarce_kinds(self.test)
        kept = Bundle(self.output_directory / CANDIDATE) if is_better and is_proven else shipped
        write_bundle(self.output_directory / BUNDLE, kept.get_files(), kept.manifest)
        report = self._format_report(measures, [] if kept is shipped else parts)
        unproven = "\nUNPROVEN: the clips do not cover every sound and every kind of false alarm."
        return report + unproven * (is_better and not is_proven)

    def _train_network(self, name: str, start_from: Path | None) -> Path:
        run, splits = self.output_directory / RUN, (self.train, self.val)
        record = train_network(name, self.recipe, *splits, run, start_from, self.worker_count)
        print(record.summary(name), flush=True)
        return run

    def _write_parts(self, shipped: Bundle, parts: dict[str, _Part], directory_name: str) -> None:
        files, manifest = shipped.get_files(), shipped.manifest
        for name, (sound, changed_files) in parts.items():
            files |= changed_files
            corpus = {"train": self.train.key, "val": self.val.key, "base": shipped.manifest.id}
            manifest = replace(
                manifest,
                sounds=[sound if sound and each.name == name else each for each in manifest.sounds],
                provenance=manifest.provenance | {f"adapted_{name}": corpus},
            )
        write_bundle(self.output_directory / directory_name, files, manifest)

    def _compare_candidate(self, shipped: Bundle, parts: Sequence[str]) -> dict[str, list[Measure]]:
        candidate = Bundle(self.output_directory / CANDIDATE)
        names = [part for part in parts if part != COUNTING]
        measures = compare_sounds(shipped, candidate, names, self.recipe, self.test)
        if COUNTING in parts:
            measures[COUNTING] = compare_counters(shipped, candidate, self.recipe, self.test)
        return measures

    def _format_report(self, measures: dict[str, list[Measure]], replaced: Sequence[str]) -> str:
        lines = [format_comparison(measures), ""]
        if not replaced:
            return "\n".join([*lines, "Nothing proved better, so the shipped bundle is kept."])
        lines.append(f"Replaced: {', '.join(replaced)}.")
        if scarce_kinds := find_scarce_kinds(self.test):
            lines.append(
                f"NOT MEASURED: false alarms on {', '.join(scarce_kinds)}, of which the clips hold"
                " too little. Run `earshot analyze` on a day of your own audio first."
            )
        return "\n".join(lines)


def find_trainable_parts(clips: Sequence[Clip], recipe: Recipe) -> list[str]:
    """Return the sounds with clips in every split, and COUNTING if there are enough speakers."""
    parts = [
        name
        for name, sound in recipe.sounds.items()
        if {clip.split for clip in clips if holds_sound(clip, sound)} >= set(SPLITS)
    ]
    speakers = {(clip.split, clip.sex, clip.group) for clip in clips if clip.kind == "speech"}
    counts = Counter((split, sex) for split, sex, _ in speakers)
    if all(counts[split, sex] >= count for split, count in _MIN_SPEAKERS.items() for sex in "fm"):
        parts.append(COUNTING)
    return parts
