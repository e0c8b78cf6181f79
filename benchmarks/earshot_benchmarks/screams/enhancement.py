"""How much noise the enhancer removes, and whether it clicks at the borders of its chunks."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from earshot.events import SCREAM
from earshot.paper.enhancer import Enhancer
from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.harness.intervals import bootstrap_mean
from earshot_benchmarks.harness.report import Figure, Table, tabulate_figures
from earshot_benchmarks.screams.benchmark import Benchmark
from earshot_training.corpus.manifest import Clip
from earshot_training.evaluation.scenes import SceneRenderer
from earshot_training.mixing.levels import find_active_span

LEVEL_DBFS = -25
# A high-order difference keeps a step in the waveform and removes most of a voice.
_DIFFERENCE_ORDER = 6
_NEIGHBORHOOD_SAMPLES = 256


class NoisyScream(NamedTuple):
    clean: np.ndarray
    mixture: np.ndarray
    group: str


def report_enhancer(benchmark: Benchmark) -> list[Table]:
    enhancer = Enhancer(benchmark.bundle.load_network("enhancer"))
    renderer = SceneRenderer(benchmark.split, benchmark.sounds, [0, 9])
    backgrounds = {
        "noise": renderer.render_noise,
        "noise, speech or music": renderer.render_background,
    }
    figures = {}
    for name, render_background in backgrounds.items():
        examples = []
        for clip in renderer.select_positive_clips(SCREAM):
            clean = render_padded_scream(renderer, clip)
            mixture = clean + render_background(len(clean), LEVEL_DBFS)
            examples.append(NoisyScream(clean, mixture, clip.group))
        tracks = [enhancer.clip(example.mixture) for example in examples]
        figures[f"SI-SDR gain over {name}"] = measure_gain_db(examples, tracks)
    size = enhancer.chunk_samples
    unfaded = (
        np.concatenate(
            [enhancer.chunk(mixture[i : i + size]) for i in range(0, len(mixture), size)]
        )
        for _, mixture, _ in examples
    )
    figures["Discontinuity at chunk borders, relative to nearby"] = Figure(
        compute_click_db(tracks, enhancer.hop_samples), "{:+.1f} dB"
    )
    figures["The same without the cross-fade"] = Figure(
        compute_click_db(unfaded, size), "{:+.1f} dB"
    )
    return [tabulate_figures(benchmark.format_title("The Wave-U-Net at 0 dB", 1), figures)]


def render_padded_scream(renderer: SceneRenderer, clip: Clip) -> np.ndarray:
    return np.pad(renderer.render_sound(clip, SCREAM, LEVEL_DBFS), SAMPLE_RATE // 2)


def compute_si_sdr_db(estimate: np.ndarray, reference: np.ndarray) -> float:
    target = reference * (float(estimate @ reference) / float(reference @ reference))
    error_energy = np.sum((estimate - target) ** 2)
    return float(10 * np.log10((target @ target + 1e-20) / (error_energy + 1e-20)))


def measure_gain_db(examples: Sequence[NoisyScream], tracks: Iterable[np.ndarray]) -> Figure:
    """Measure from onset to end only: removing the noise around a scream would inflate it."""
    gains_db = []
    for (clean, mixture, _), track in zip(examples, tracks, strict=True):
        span = slice(*find_active_span(clean))
        after, before = (compute_si_sdr_db(each[span], clean[span]) for each in (track, mixture))
        gains_db.append(after - before)
    return bootstrap_mean(np.array(gains_db), [each.group for each in examples], "{:.1f} dB")


def compute_click_db(tracks: Iterable[np.ndarray], period_samples: int) -> float:
    """Return the discontinuity power at multiples of `period_samples`, relative to nearby."""
    ratios = []
    for track in tracks:
        power = np.diff(track.astype(float), _DIFFERENCE_ORDER) ** 2 + 1e-30
        for border in range(period_samples, len(power) - _NEIGHBORHOOD_SAMPLES, period_samples):
            nearby = power[border - _NEIGHBORHOOD_SAMPLES : border + _NEIGHBORHOOD_SAMPLES]
            ratios.append(power[border - _DIFFERENCE_ORDER : border].mean() / nearby.mean())
    return float(10 * np.log10(np.mean(ratios)))
