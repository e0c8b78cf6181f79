"""Trains one network, with periodic checkpoints that the same command resumes from."""

import math
import os
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from tqdm import tqdm

from earshot.errors import EarshotError, UsageError
from earshot.filesystem import open_atomically
from earshot_training.corpus.split import Split
from earshot_training.examples.enhancement import EnhancementExamples
from earshot_training.examples.pool import Example, Maker, Pool, Shards
from earshot_training.examples.sounds import DetectorExamples, TeacherExamples
from earshot_training.examples.talkers import TalkerExamples
from earshot_training.recipe import Recipe, Training
from earshot_training.run import Record, read_record, write_record

if TYPE_CHECKING:
    import keras

EXAMPLE_MAKERS: dict[str, Maker] = {
    "yamnet": TeacherExamples,
    "whisper": TeacherExamples,
    "detector": DetectorExamples,
    "counter": TalkerExamples,
    "enhancer": EnhancementExamples,
}
_CHECKPOINT_EVERY_S = 120
_ROUND_S = 3
_WARM_UP = 0.02
# A run may be resumed with other values of these.
_BUDGET_KEYS = ("steps", "minutes", "pool", "replays", "precision")


def train_network(
    name: str,
    recipe: Recipe,
    train: Split,
    val: Split,
    run: Path,
    start_from: Path | None = None,
    workers: int | None = None,
) -> Record:
    """Leaves the weights and the record in `run`. A finished network is not trained again."""
    section: Training = getattr(recipe, name)
    record = _resume_record(name, recipe, train, run)
    if record.done:
        return record
    run.mkdir(parents=True, exist_ok=True)
    workers = workers or max((os.cpu_count() or 1) - 1, 1)
    maker = EXAMPLE_MAKERS[name]
    with closing(Pool(maker, train, recipe, section, workers, record.shards)) as pool:
        # Keras takes seconds to load; the workers are mixing meanwhile.
        import keras

        from earshot_training.fitting.distillation import build_annotator
        from earshot_training.fitting.muon import Muon
        from earshot_training.networks.catalogue import build_network, load_network, save_weights

        keras.utils.set_random_seed(recipe.seed + record.steps)
        create_network = load_network if start_from else build_network
        network = create_network(name, recipe, start_from or run, section.precision)
        model = network.trainee
        optimizer_class = Muon if section.optimizer == "muon" else keras.optimizers.AdamW
        optimizer = optimizer_class(weight_decay=section.weight_decay, global_clipnorm=5.0)
        optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
        model.compile(optimizer, network.loss, network.loss_weights, network.metrics or None)
        optimizer.build(model.trainable_variables)
        checkpoint = run / f"{name}.checkpoint.npz"
        if record.steps:
            _restore_checkpoint(model, checkpoint)
        annotate = build_annotator(recipe, run) if name == "detector" else None
        val_inputs, labels, *val_samples = mix_examples(name, recipe, val, 4 * section.batch)
        val_targets = {"labels": labels, **annotate(*val_samples)} if annotate else labels
        record.trained_on = keras.backend.backend()
        batches, round_steps, saved_at = pool.generate_batches(annotate), 5, time.monotonic()
        compiled = False  # the first round is mostly compiling, which is not training time
        bar = tqdm(
            desc=name, total=100, bar_format="{l_bar}{bar}| {remaining} left{postfix}", disable=None
        )
        while not record.done:
            start_time = time.monotonic()
            optimizer.learning_rate = section.learning_rate * _compute_rate(
                _compute_progress(record, section)
            )
            steps = min(round_steps, section.steps - record.steps)
            if steps > 0:
                round_batches = (next(batches) for _ in range(steps))
                logs = model.fit(round_batches, steps_per_epoch=steps, shuffle=False, verbose=0)
                record.scores |= {key: values[-1] for key, values in logs.history.items()}
                if not math.isfinite(record.scores["loss"]):
                    raise EarshotError(f"the {name} diverged: lower its learning_rate")
                record.steps += steps
            elapsed_s = time.monotonic() - start_time
            record.minutes += elapsed_s / 60 * compiled
            compiled = True
            round_steps = int(min(max(steps * _ROUND_S / elapsed_s, 20), section.steps / 50 + 1))
            record.done = _compute_progress(record, section) >= 1
            if record.done or time.monotonic() - saved_at > _CHECKPOINT_EVERY_S:
                scores = model.evaluate(
                    val_inputs, val_targets, section.batch, verbose=0, return_dict=True
                )
                record.scores |= {f"val_{key}": value for key, value in scores.items()}
                record.shards = pool.next_shard
                _save_checkpoint(model, checkpoint)
                save_weights(name, network, run)
                write_record(run, name, record)
                saved_at = time.monotonic()
                bar.set_postfix({"steps": record.steps} | record.scores, refresh=False)
                if bar.disable and not record.done:
                    print(record.summary(name), flush=True)
            bar.update(int(100 * min(_compute_progress(record, section), 1)) - bar.n)
        bar.close()
    checkpoint.unlink()
    return record


def mix_examples(name: str, recipe: Recipe, split: Split, count: int) -> Example:
    return Shards(EXAMPLE_MAKERS[name], split, recipe).make(0, count)


def _resume_record(name: str, recipe: Recipe, train: Split, run: Path) -> Record:
    settings = msgspec.json.decode(msgspec.json.encode(getattr(recipe, name)))
    record = read_record(run, name) or Record(settings, recipe.seed, train.key)
    changed = [
        key
        for key in settings
        if key not in _BUDGET_KEYS and record.recipe.get(key) != settings[key]
    ]
    changed += ["seed"] * (record.seed != recipe.seed) + ["corpus"] * (record.corpus != train.key)
    if changed:
        raise UsageError(
            f"{run} holds a {name} trained with another {', '.join(changed)}:"
            " use a new run directory"
        )
    if not record.done:
        record.recipe = settings
    return record


def _compute_progress(record: Record, section: Training) -> float:
    return max(record.steps / section.steps, record.minutes / section.minutes)


def _compute_rate(progress: float) -> float:
    """A short warm-up, then half a cosine."""
    return min(progress / _WARM_UP + 0.1, 1) * (0.505 + 0.495 * math.cos(math.pi * progress))


def _get_state(model: "keras.Model") -> list["keras.Variable"]:
    return [*model.weights, *model.optimizer.variables]


def _save_checkpoint(model: "keras.Model", path: Path) -> None:
    with open_atomically(path) as file:
        np.savez(file, *(variable.numpy() for variable in _get_state(model)))


def _restore_checkpoint(model: "keras.Model", path: Path) -> None:
    with np.load(path) as arrays:
        for variable, value in zip(_get_state(model), arrays.values(), strict=True):
            variable.assign(value)
