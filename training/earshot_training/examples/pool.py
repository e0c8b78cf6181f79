"""Mixes examples in worker processes into shared memory, and draws batches from it.

Mixing costs more than a training step, so each example is used several times before a
new one replaces it. Shard n holds the same examples in every run with the same seed and batch size.
"""

import ctypes
import itertools
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any

import numpy as np

from earshot_training.corpus.split import Split
from earshot_training.mixing.mixer import Mixer
from earshot_training.mixing.rooms import load_simulated_rooms
from earshot_training.recipe import Recipe, Training

# Inputs, targets and, optionally, the input of an Annotator.
Example = tuple[np.ndarray, ...]
# Given a mixer and a recipe, returns a function that yields one scene's examples each call.
Maker = Callable[[Mixer, Recipe], Callable[[], Iterator[Example]]]
# Computes further targets, by name, for a shard.
Annotator = Callable[[np.ndarray], dict[str, np.ndarray]]


class Shards:
    """The examples of one split, a seeded shard at a time."""

    def __init__(self, maker: Maker, split: Split, recipe: Recipe) -> None:
        self._seed = recipe.seed
        self._mixer = Mixer(split, 0, load_simulated_rooms(recipe.simulated_rooms, 1))
        self._scene = maker(self._mixer, recipe)

    def make(self, number: int, count: int) -> Example:
        self._mixer.reseed([self._seed, number])
        scenes = (self._scene() for _ in itertools.count())
        examples = itertools.islice(itertools.chain.from_iterable(scenes), count)
        return tuple(map(np.stack, zip(*examples, strict=True)))


def _create_views(memories: list[Any], sample: Example, shard_size: int) -> list[np.ndarray]:
    return [
        np.frombuffer(memory, part.dtype).reshape(-1, shard_size, *part.shape[1:])
        for memory, part in zip(memories, sample, strict=True)
    ]


_worker: tuple[Shards, list[np.ndarray]]


def _start_worker(
    arguments: tuple[Any, ...], memories: list[Any], sample: Example, shard_size: int
) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the trainer saves, and then ends its workers
    threading.Thread(target=_end_with_trainer, daemon=True).start()
    _worker = Shards(*arguments), _create_views(memories, sample, shard_size)


def _end_with_trainer() -> None:
    """A killed trainer must not leave workers behind, holding gigabytes."""
    if trainer := multiprocessing.parent_process():
        trainer.join()
        os._exit(1)


def _fill_slot(position: int, number: int) -> None:
    shards, arrays = _worker
    for array, part in zip(arrays, shards.make(number, arrays[0].shape[1]), strict=True):
        array[position % len(array)] = part


class Pool:
    def __init__(
        self,
        maker: Maker,
        split: Split,
        recipe: Recipe,
        section: Training,
        workers: int,
        first_shard: int = 0,
    ) -> None:
        arguments = (maker, split, recipe)
        sample = Shards(*arguments).make(0, 1)  # also fills the caches that the workers read
        self._section, self._shard_size = section, 2 * section.batch
        self._in_flight = 2 * workers + 1
        self._slots = section.pool // self._shard_size + 1 + self._in_flight
        context = multiprocessing.get_context("spawn")
        # The annotator's input is needed only until its shard has been annotated.
        slot_counts = (self._slots, self._slots, self._in_flight)
        memories = [
            context.RawArray(ctypes.c_char, slot_count * self._shard_size * part.nbytes)
            for slot_count, part in zip(slot_counts, sample, strict=False)
        ]
        self._arrays = _create_views(memories, sample, self._shard_size)
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the workers, which have a core each
        self._workers = ProcessPoolExecutor(
            workers, context, _start_worker, (arguments, memories, sample, self._shard_size)
        )
        self._rng = np.random.default_rng([recipe.seed, first_shard])
        self._first_shard = first_shard
        self._filling: deque[Future[None]] = deque()
        self._filled = self._used = 0
        self._submit_shards()

    @property
    def next_shard(self) -> int:
        return self._first_shard + self._filled

    def generate_batches(
        self, annotate: Annotator | None = None
    ) -> Iterator[tuple[np.ndarray, Any]]:
        """With `annotate`, the targets are a dict of its results and the examples' "labels"."""
        batch, annotations = self._section.batch, dict[str, np.ndarray]()
        while True:
            self._used += batch
            while self._is_stale() or (self._filling and self._filling[0].done()):
                self._filling.popleft().result()
                slot = self._filled % self._slots
                for name, values in (
                    annotate(self._arrays[2][self._filled % self._in_flight]).items()
                    if annotate
                    else ()
                ):
                    if name not in annotations:
                        annotations[name] = np.empty((self._slots, *values.shape), values.dtype)
                    annotations[name][slot] = values
                self._filled += 1
                if not self._filling:
                    self._submit_shards()
            self._submit_shards()
            ready = min(self._filled, self._slots - self._in_flight)
            slots = (self._filled - 1 - self._rng.integers(ready, size=batch)) % self._slots
            rows = self._rng.integers(self._shard_size, size=batch)
            inputs, targets = (array[slots, rows] for array in self._arrays[:2])
            named = {name: array[slots, rows] for name, array in annotations.items()}
            yield inputs, {"labels": targets, **named} if annotate else targets

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)

    def _is_stale(self) -> bool:
        return self._used > self._section.replays * self._filled * self._shard_size

    def _submit_shards(self) -> None:
        """Mix ahead, but no more than is needed: on a CPU the trainer needs the cores."""
        needed_shards = (
            self._used / (self._section.replays * self._shard_size) + 2 * self._in_flight
        )
        while len(self._filling) < self._in_flight:
            number = self._filled + len(self._filling)
            if number > needed_shards:
                return
            task = self._workers.submit(_fill_slot, number, self._first_shard + number)
            self._filling.append(task)
