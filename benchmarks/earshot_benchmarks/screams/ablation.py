"""Whether adding method 4's score to the network's lowers the mean misses of screams."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from earshot.events import SCREAM
from earshot.models.gmm import GmmPair
from earshot.paper.enhancer import Enhancer
from earshot.paper.gmm_detector import Method4
from earshot.pipeline import Pipeline, Step
from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.harness.intervals import bootstrap_mean
from earshot_benchmarks.harness.report import Cell, Figure, Table
from earshot_benchmarks.screams.benchmark import Benchmark
from earshot_benchmarks.screams.figures import get_scene_groups
from earshot_training.evaluation.runner import collect_traces, process_audio, render_audio
from earshot_training.evaluation.scoring import MEAN_MISS_RATES
from earshot_training.evaluation.trace import Trace

# The most logits that a low method 4 score takes off the network's.
_MAX_PENALTIES = (0.5, 1.0, 2.0)
# Method 4's scores are clipped to these quantiles of those at the scenes' candidate steps.
_QUANTILE_RANGES = ((0.02, 0.2), (0.05, 0.8))

# The network's trace, and method 4's score at each step: NaN where it did not run.
Outputs = tuple[Trace, np.ndarray]


def report_ablation(benchmark: Benchmark) -> list[Table]:
    sounds, network = benchmark.sounds, benchmark.traces[SCREAM]
    # Fusion only lowers scores, so a step under this cannot alert at any of the rates.
    min_score = network.find_threshold(max(MEAN_MISS_RATES)) - max(_MAX_PENALTIES)
    process = partial(_score_with_method4, benchmark, min_score)
    outputs = [
        process_audio(process, render_audio(benchmark.split, sounds, seed, sound_names=[SCREAM]))
        for seed in range(benchmark.seed_count)
    ]
    scores = np.concatenate([output[1] for each in outputs for _, output in each.scenes[SCREAM]])
    control = network.compute_scene_mean_misses()
    rows: list[list[Cell]] = [["None", "", Figure(control.mean()), ""]]
    for quantiles in _QUANTILE_RANGES if np.isfinite(scores).any() else ():
        low, high = np.nanquantile(scores, quantiles)
        for max_penalty in _MAX_PENALTIES:
            fuse = partial(fuse_scores, low=low, high=high, max_penalty=max_penalty)
            misses = collect_traces(outputs, sounds, SCREAM, fuse).compute_scene_mean_misses()
            change = bootstrap_mean(misses - control, get_scene_groups(network), "{:+.1%}")
            span = "{:.0%} to {:.0%}".format(*quantiles)
            rows.append([f"{max_penalty:g} logits", span, Figure(misses.mean()), change])
    header = ["Method 4's weight", "Its range, as quantiles", "Mean misses", "Change"]
    return [Table(benchmark.format_title("Screams with method 4's score added"), header, rows)]


def fuse_scores(outputs: Outputs, low: float, high: float, max_penalty: float) -> Trace:
    """Subtract `max_penalty` where method 4 scores `low` or did not run, and 0 at `high`."""
    trace, method4_scores = outputs
    penalties = np.interp(np.nan_to_num(method4_scores, nan=low - 1), (low, high), (max_penalty, 0))
    return replace(trace, scores=trace.scores - penalties)


def _score_with_method4(
    benchmark: Benchmark, min_score: float, blocks: Iterable[np.ndarray]
) -> Outputs:
    bundle = benchmark.bundle
    method4 = Method4(
        Enhancer(bundle.load_network("enhancer")), GmmPair(bundle.load_array("method4"))
    )
    steps: list[Step] = []
    pipeline = Pipeline(bundle, only=SCREAM, on_step=steps.append)
    history, fed_count, scores = np.zeros(method4.input_length, np.float32), 0, []
    for block in blocks:
        history = np.concatenate([history[-method4.input_length :], block])
        fed_count += len(block)
        pipeline.feed(block)
        for step in steps:
            end = len(history) - fed_count + round(step.end_s * SAMPLE_RATE)
            window, score = history[end - method4.input_length : end], step.scores[SCREAM]
            scores.append((score, method4(window) if score >= min_score else np.nan))
        steps.clear()
    network_scores, method4_scores = np.transpose(scores)
    return Trace.from_steps(network_scores, pipeline.sounds[SCREAM].timing), method4_scores
