"""The counting paper's study: trains its networks for equal steps on the same paper mixtures, and
scores them on the val split. Run the same command again to resume."""

import hashlib
import multiprocessing
import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from itertools import repeat
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import numpy as np
from tqdm import tqdm

from earshot.errors import UsageError, run_command
from earshot.features.spectrum import MEL_BANDS, compute_clip_features
from earshot.filesystem import write_durably
from earshot.sample_grid import FRAMES_PER_SECOND
from earshot.speakers.counter import PAIRS, WINDOW_SECONDS, count_window_frames
from earshot_benchmarks.counting.mixtures import DURATION_S, TalkerMixer, compute_squared_errors
from earshot_benchmarks.counting.plot import plot_counts
from earshot_benchmarks.counting.variants import BASE_VARIANT, Variant, list_variants
from earshot_benchmarks.harness.report import (
    Cell,
    Figure,
    Table,
    create_parser,
    parse_positive_int,
    write_report,
)
from earshot_training.corpus.cache import get_cached_file
from earshot_training.corpus.split import Split

_FRAMES = DURATION_S * FRAMES_PER_SECOND
_LEARNING_RATE = 3e-3
_VAL_STARTS = np.arange(DURATION_S - WINDOW_SECONDS + 1) * FRAMES_PER_SECOND + 2


class Budget(NamedTuple):
    steps: int
    batch: int
    train: Path  # log-mel mixtures, of each pair in turn
    val: Path


class Result(msgspec.Struct):
    weights: int
    backend: str
    seconds: float
    true: list[list[float]]
    estimated: list[list[float]]


def main(argv: Sequence[str] | None = None) -> int:
    parser = create_parser("earshot_benchmarks.counting.study", __doc__)
    parser.add_argument("--jobs", type=parse_positive_int, default=1, help="processes")
    parser.add_argument("--steps", type=parse_positive_int, default=500)
    parser.add_argument("--batch", type=parse_positive_int, default=32)
    parser.add_argument(
        "--rounds", type=parse_positive_int, default=60, help="mixtures of each pair"
    )
    parser.add_argument(
        "--only", nargs="+", choices=[v.name for v in list_variants()], metavar="NAME"
    )
    args = parser.parse_args(argv)

    def run() -> int:
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # the jobs may share a GPU
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        train, val = (Split.open(args.corpus, name) for name in ("train", "val"))
        selected = [v for v in list_variants() if not args.only or v.name in args.only]
        with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
            data = (
                _cache_mixtures(train, args.rounds, pool),
                _cache_mixtures(val, min(args.rounds, 10), pool),
            )
            budget = Budget(args.steps, args.batch, *data)
            results = _train_variants(selected, budget, args.output_directory, pool)
        _report_results(results, budget, args.rounds, args.output_directory)
        return len(results) < len(selected)

    return run_command(run)


def _cache_mixtures(split: Split, rounds: int, pool: Executor) -> Path:
    TalkerMixer(split, 0)  # refuses a split that is too small

    def write(file: BinaryIO) -> None:
        mixed = pool.map(_mix_round, repeat(split), range(rounds), chunksize=3)
        file.writelines(tqdm(mixed, f"mixing {split.name}", rounds, disable=None))

    return get_cached_file(f"paper-mixtures-{split.key}-{rounds}.bin", write)


def _mix_round(split: Split, index: int) -> bytes:
    mixer = TalkerMixer(split, [index, 3])
    log_mels = [compute_clip_features(mixer.mix_paper(*pair).samples).log_mel for pair in PAIRS]
    return np.array(log_mels, np.float16).tobytes()


def _train_variants(
    selected: list[Variant], budget: Budget, output_directory: Path, pool: Executor
) -> list[tuple[Variant, Result]]:
    """A variant that fails is reported and omitted; the others continue."""
    paths = [
        output_directory / "variants" / _get_result_name(variant, budget) for variant in selected
    ]
    (output_directory / "variants").mkdir(parents=True, exist_ok=True)
    tasks = {
        pool.submit(_train, variant, budget, path): variant.name
        for variant, path in zip(selected, paths, strict=True)
        if not path.exists()
    }
    for task in as_completed(tasks):
        print(f"{tasks[task]}: {task.exception() or 'done'}", file=sys.stderr)
    return [
        (variant, msgspec.json.decode(path.read_bytes(), type=Result))
        for variant, path in zip(selected, paths, strict=True)
        if path.exists()
    ]


def _get_result_name(variant: Variant, budget: Budget) -> str:
    terms = (variant.recipe, variant.seed, budget.steps, budget.batch, budget.train.name)
    digest = hashlib.sha256(msgspec.json.encode((terms, budget.val.name))).hexdigest()[:8]
    return f"{variant.name.replace(' ', '-')}-{digest}.json"


def _train(variant: Variant, budget: Budget, path: Path) -> None:
    import keras

    from earshot_training.networks.cnn_lstm import plan_counter

    start_time = time.monotonic()
    keras.utils.set_random_seed(variant.seed)
    plan, frames = plan_counter(variant.recipe), count_window_frames(variant.recipe.window_s)
    warm_up = budget.steps // 20
    rate = keras.optimizers.schedules.CosineDecay(
        _LEARNING_RATE / 10, budget.steps - warm_up, 0.01, "rate", _LEARNING_RATE, warm_up
    )
    plan.trainee.compile(keras.optimizers.Adam(rate, global_clipnorm=5.0), plan.loss)
    batches = _generate_batches(_map_mixtures(budget.train), frames, budget.batch, variant.seed)
    plan.trainee.fit(batches, steps_per_epoch=budget.steps, shuffle=False, verbose=0)

    val = _map_mixtures(budget.val)
    windows = np.concatenate([val[:, start : start + frames] for start in _VAL_STARTS])
    estimated = plan.trainee.predict(windows, len(PAIRS), verbose=0)[:, :2]
    if not np.isfinite(estimated).all():
        raise UsageError("training diverged: the estimates are not finite")
    result = Result(
        plan.trainee.count_params(),
        keras.backend.backend(),
        round(time.monotonic() - start_time, 1),
        np.resize(PAIRS, (len(windows), 2)).tolist(),
        estimated.astype(float).round(3).tolist(),
    )
    write_durably(path, msgspec.json.encode(result))


def _map_mixtures(path: Path) -> np.ndarray:
    return np.memmap(path, np.float16, "r").view(np.ndarray).reshape(-1, _FRAMES, MEL_BANDS)


def _generate_batches(
    mixtures: np.ndarray, frames: int, batch: int, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(seed)
    while True:
        rows = rng.integers(len(mixtures), size=batch)
        starts = rng.integers(_FRAMES - frames + 1, size=(batch, 1))
        windows = mixtures[rows[:, None], starts + np.arange(frames)]
        yield windows.astype(np.float32), PAIRS[rows % len(PAIRS)].astype(np.float32)


def _report_results(
    results: list[tuple[Variant, Result]], budget: Budget, rounds: int, output_directory: Path
) -> None:
    rows: list[list[Cell]] = []
    for variant, result in results:
        true, estimated = np.array(result.true), np.array(result.estimated)
        mse = Figure(float(compute_squared_errors(true, estimated).mean()), "{:.4f}")
        mae = Figure(float(np.abs(estimated.sum(1).round() - true.sum(1)).mean()), "{:.2f}")
        rows.append([variant.name, f"{result.weights:,}", mse, mae, str(variant.paper_mse or "")])
    title = (
        f"Paper mixtures of `val`, after {budget.steps:,} steps of {budget.batch} windows"
        f" from {rounds * len(PAIRS):,} mixtures of `train`:"
    )
    table = Table(title, ["Network", "Weights", "MSE", "Total MAE", "The paper's MSE"], rows)
    write_report(
        output_directory,
        "study",
        [table],
        {"backends": sorted({result.backend for _, result in results})},
    )
    for variant, result in results:
        if variant.name == BASE_VARIANT:
            plot_counts(
                np.array(result.true),
                np.array(result.estimated),
                BASE_VARIANT,
                output_directory / "study.png",
            )


if __name__ == "__main__":
    sys.exit(main())
