"""The scream paper's experiment: methods 1 to 4 at 0 dB, in six kinds of noise.

The GMMs are fitted on `train` with the three seen kinds. All are scored on the held-out noise
of each kind: that of `val` and, for the test split, that of `test` too.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from earshot.errors import UsageError
from earshot.events import SCREAM
from earshot.features.spectrum import compute_clip_features
from earshot.models.gmm import GmmPair
from earshot.paper.enhancer import Enhancer
from earshot_benchmarks.harness.intervals import bootstrap_statistic
from earshot_benchmarks.harness.report import Cell, Figure, Table
from earshot_benchmarks.screams.benchmark import Benchmark
from earshot_benchmarks.screams.enhancement import LEVEL_DBFS, render_padded_scream
from earshot_training.corpus.manifest import Clip
from earshot_training.corpus.split import Split
from earshot_training.evaluation.scenes import SceneRenderer, Sounds
from earshot_training.fitting.gmms import fit_pair
from earshot_training.mixing.levels import compute_frame_powers, find_active_frames, scale_to_level

# The corpus's nearest labels to the paper's station, factory and intersection.
SEEN_NOISES = {
    "Aircraft and stations": "airplane.*|helicopter|subway_station",
    "Machines": "washing_machine|vacuum_cleaner|dishwasher|.*dryer|appliance|shaver|laundry_room",
    "Traffic": "engine.*|traffic|highway|road|busy_street",
}
# The same for its train, computer room and air conditioner.
UNSEEN_NOISES = {
    "Trains": "(inside_a_|moving_)?train",
    "Keyboards and fans": "keyboard.*|typewriter|ceiling_fan",
    "Air conditioners": "air_conditioner",
}
# For each measure, the fraction of screams that the threshold may reject.
MEASURES = {"FAR_min": 0.0, "FAR with 5% rejected": 0.05}
_COMPONENT_COUNT = 32
_MAX_FIT_SCREAMS = 300
_MAX_FIT_FRAMES = 20_000
_MAX_ATTENUATION_DB = 10

Enhance = Callable[[np.ndarray], np.ndarray]


class Frames(NamedTuple):
    """One signal's MFCCs before and after enhancement, and the attenuation of each frame."""

    raw: np.ndarray
    enhanced: np.ndarray
    attenuation_db: np.ndarray


class Method(NamedTuple):
    gmms: GmmPair
    uses_enhancer: bool = True
    max_attenuation_db: float = np.inf

    def score_frames(self, frames: Frames) -> np.ndarray:
        ratios = self.gmms.compute_log_ratio(frames.enhanced if self.uses_enhancer else frames.raw)
        # A frame over the limit ranks below every other, and keeps its order among its like.
        return ratios - 1000 * (frames.attenuation_db > self.max_attenuation_db)


class Trial(NamedTuple):
    """One method's result for one seed and one kind of noise."""

    scream_peaks: np.ndarray
    # The frames of each noise clip (columns) that reach each scream's peak (rows).
    accepted_counts: np.ndarray
    frame_counts: np.ndarray

    @classmethod
    def from_scores(cls, scream_peaks: np.ndarray, noise_scores: Sequence[np.ndarray]) -> "Trial":
        counts = [len(each) - np.sort(each).searchsorted(scream_peaks) for each in noise_scores]
        return cls(scream_peaks, np.transpose(counts), np.array(list(map(len, noise_scores))))

    def compute_far(
        self, rejected_fraction: float, scream_indices: np.ndarray, noise_weights: np.ndarray
    ) -> float:
        """Return the fraction of noise frames accepted at the highest permitted threshold.

        A scream is detected if any of its frames is accepted, so only its peak matters.
        """
        order = scream_indices[np.argsort(self.scream_peaks[scream_indices])]
        accepted_counts = self.accepted_counts[order[int(rejected_fraction * len(order))]]
        return float(accepted_counts @ noise_weights / (self.frame_counts @ noise_weights))


def report_paper(benchmark: Benchmark) -> list[Table]:
    enhancer = Enhancer(benchmark.bundle.load_network("enhancer"))
    train, val = (Split.open(benchmark.corpus, name) for name in ("train", "val"))
    held_out = [val] if benchmark.split.name == "val" else [val, benchmark.split]
    return run_experiment(train, held_out, benchmark.sounds, enhancer.clip, benchmark.seed_count)


def run_experiment(
    train: Split, held_out: Sequence[Split], sounds: Sounds, enhance: Enhance, seed_count: int
) -> list[Table]:
    """The screams are those of the last of `held_out`, and the noise is that of all."""
    split, kinds = held_out[-1], SEEN_NOISES | UNSEEN_NOISES
    noises = {kind: _load_noises(held_out, [pattern]) for kind, pattern in kinds.items()}
    noise_frames = {
        kind: [_compute_frames(x, enhance) for x in noises[kind].values()] for kind in kinds
    }
    train_noises = list(_load_noises([train], SEEN_NOISES.values()).values())
    train_frames = _concatenate(_compute_frames(samples, enhance) for samples in train_noises)
    screams = SceneRenderer(split, sounds, 0).select_positive_clips(SCREAM)
    # trials[method][kind] has one trial for each seed.
    trials: dict[str, dict[str, list[Trial]]] = {}
    for seed in range(seed_count):
        methods = _fit_methods(train, sounds, enhance, train_noises, train_frames, seed)
        renderer = SceneRenderer(split, sounds, [seed, 10], room_probability=0)
        for kind in kinds:
            samples = list(noises[kind].values())
            examples = [_compute_scream_frames(renderer, c, samples, enhance) for c in screams]
            for name, method in methods.items():
                peaks = np.array([method.score_frames(each).max() for each in examples])
                scores = [method.score_frames(each) for each in noise_frames[kind]]
                trial = Trial.from_scores(peaks, scores)
                trials.setdefault(name, {}).setdefault(kind, []).append(trial)
    basis = f"(`{split.name}`, {seed_count} seed{'s' * (seed_count > 1)}):"
    return _tabulate(trials, screams, {kind: list(noises[kind]) for kind in kinds}, basis)


def _fit_methods(
    train: Split,
    sounds: Sounds,
    enhance: Enhance,
    noises: Sequence[np.ndarray],
    noise_frames: Frames,
    seed: int,
) -> dict[str, Method]:
    renderer = SceneRenderer(train, sounds, [seed, 11], room_probability=0)
    clips = renderer.select_positive_clips(SCREAM)
    clips = [clips[index] for index in renderer.rng.permutation(len(clips))[:_MAX_FIT_SCREAMS]]
    clean, noisy = (
        _concatenate(_compute_scream_frames(renderer, clip, each, enhance) for clip in clips)
        for each in ((), noises)
    )

    def fit(*classes: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng(seed)
        scream, noise = (rng.permutation(frames)[:_MAX_FIT_FRAMES] for frames in classes)
        return fit_pair(scream, noise, _COMPONENT_COUNT, seed)

    raw, enhanced = fit(clean.raw, noise_frames.raw), fit(clean.enhanced, noise_frames.enhanced)
    return {
        "Method 1": Method(GmmPair(raw), uses_enhancer=False),
        "Method 2": Method(GmmPair(raw)),
        "Method 3": Method(GmmPair(np.stack([enhanced[0], raw[1]]))),
        "Method 4": Method(GmmPair(enhanced)),
        "4, fitted on noisy screams": Method(GmmPair(fit(noisy.enhanced, noise_frames.enhanced))),
        # MFCCs 1 to 12 carry no energy, so the GMMs cannot tell how much the enhancer removed.
        "4, without attenuated frames": Method(GmmPair(enhanced), True, _MAX_ATTENUATION_DB),
    }


def _load_noises(splits: Iterable[Split], patterns: Iterable[str]) -> dict[Clip, np.ndarray]:
    pattern = "|".join(patterns)
    noises = {
        clip: split.audio(clip)
        for split in splits
        for clip in split.of_kind("noise")
        if re.fullmatch(pattern, clip.label)
    }
    if not noises:
        raise UsageError(f"the paper's experiment needs noise whose label matches {pattern}")
    return noises


def _compute_frames(samples: np.ndarray, enhance: Enhance) -> Frames:
    raw, enhanced = map(compute_clip_features, (samples, enhance(samples)))
    attenuation_db = 10 * np.log10((raw.mean_square + 1e-20) / (enhanced.mean_square + 1e-20))
    return Frames(raw.mfcc, enhanced.mfcc, attenuation_db)


def _compute_scream_frames(
    renderer: SceneRenderer, clip: Clip, noises: Sequence[np.ndarray], enhance: Enhance
) -> Frames:
    """Return the scream's active frames, mixed at 0 dB with one of `noises` if there are any."""
    mixture = clean = render_padded_scream(renderer, clip)
    if noises:
        noise = renderer.pick(noises)
        indices = renderer.rng.integers(len(noise)) + np.arange(len(clean))
        mixture = clean + scale_to_level(noise.take(indices, mode="wrap"), LEVEL_DBFS)
    frames = _compute_frames(mixture, enhance)
    active = find_active_frames(compute_frame_powers(clean))[: len(frames.raw)]
    return Frames(*(values[active] for values in frames))


def _concatenate(frames: Iterable[Frames]) -> Frames:
    return Frames(*map(np.concatenate, zip(*frames, strict=True)))


def _tabulate(
    trials: dict[str, dict[str, list[Trial]]],
    screams: Sequence[Clip],
    noises: dict[str, list[Clip]],
    basis: str,
) -> list[Table]:
    clips = [*screams, *(clip for each in noises.values() for clip in each)]
    starts = np.cumsum([len(screams), *map(len, noises.values())])[:-1]
    all_indices = np.arange(len(clips))

    def compute_fars(method: str, rejected: float, indices: np.ndarray) -> np.ndarray:
        """Return each kind's FAR, averaged over the seeds, for a resample of `clips`."""
        # The small weight keeps a FAR defined when a resample draws no clip of its kind.
        _, *weights = np.split(np.bincount(indices, minlength=len(clips)) + 1e-9, starts)
        scream_indices = indices[indices < len(screams)]
        scream_indices = scream_indices if len(scream_indices) else all_indices[: len(screams)]
        return np.mean(
            [
                [trial.compute_far(rejected, scream_indices, kind_weights) for trial in kind_trials]
                for kind_trials, kind_weights in zip(trials[method].values(), weights, strict=True)
            ],
            axis=1,
        )

    def measure_ratio(method: str, rejected: float) -> Figure:
        def compute_ratio(indices: np.ndarray) -> float:
            far, control = (compute_fars(m, rejected, indices).mean() for m in (method, "Method 1"))
            return (far + 1e-12) / (control + 1e-12)

        return bootstrap_statistic(compute_ratio, [clip.group for clip in clips], "{:.2f}")

    ratios: list[list[Cell]] = [
        [method, *(measure_ratio(method, rejected) for rejected in MEASURES.values())]
        for method in list(trials)[1:]
    ]
    tables = [Table(f"Mean FAR as a multiple of method 1's {basis}", ["Method", *MEASURES], ratios)]
    names = [f"{kind} ({'seen' if kind in SEEN_NOISES else 'unseen'})" for kind in noises]
    frame_counts = [f"{each[0].frame_counts.sum():,}" for each in trials["Method 1"].values()]
    for measure, rejected in MEASURES.items():
        fars = np.transpose([compute_fars(method, rejected, all_indices) for method in trials])
        rows: list[list[Cell]] = [
            [name, frame_count, *(Figure(far, "{:.2%}") for far in row)]
            for name, frame_count, row in zip(
                [*names, "Mean"], [*frame_counts, ""], [*fars, fars.mean(axis=0)], strict=True
            )
        ]
        tables.append(Table(f"{measure} {basis}", ["Noise", "Frames", *trials], rows))
    return tables
