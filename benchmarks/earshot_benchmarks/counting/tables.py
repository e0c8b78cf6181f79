"""The sections of the counting benchmark."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from earshot.models.bundle import Bundle
from earshot.sample_grid import SAMPLE_RATE
from earshot.speakers.counter import PAIRS
from earshot.speakers.smoothing import HISTORY_WINDOWS, CountSmoother
from earshot_benchmarks.counting.conversation import EXCLUDED, read_conversations
from earshot_benchmarks.counting.mixtures import (
    Mixture,
    TalkerMixer,
    compute_squared_errors,
    label_constant,
)
from earshot_benchmarks.counting.plot import plot_counts
from earshot_benchmarks.counting.results import CountResults, count_mixtures, count_windows
from earshot_benchmarks.harness.intervals import bootstrap_proportion
from earshot_benchmarks.harness.report import Cell, Figure, Table, compute_mean, tabulate_figures
from earshot_training.corpus.labels import is_voiceless
from earshot_training.corpus.split import Split
from earshot_training.evaluation.long_hours import generate_long_hour
from earshot_training.mixing.levels import scale_to_rms
from earshot_training.recipe import load_recipe

_ROOM_TALKER_COUNTS = range(5)
_LEVELS_DBFS = (-50, -30, -10)
_COUNTNET_MAE = 0.27
_CONVERSATION_S = 30
_HUB_SCENE_S = 72
# There are too few real conversations to resample, so intervals resample blocks of this length.
_BLOCK_S = 10


@dataclass
class CountingBenchmark:
    """A round is one paper mixture of each pair, and about as much audio of each other kind."""

    bundle: Bundle
    corpus: Path
    split: Split
    round_count: int
    output_directory: Path

    def create_mixer(self, seed: int) -> TalkerMixer:
        return TalkerMixer(self.split, [seed, 8])

    def count(self, mixtures: Iterable[Mixture]) -> CountResults:
        return count_mixtures(self.bundle, mixtures)

    def generate_paper_mixtures(self, round_count: int) -> Iterator[Mixture]:
        mixer = self.create_mixer(1)
        return (mixer.mix_paper(*pair) for _ in range(round_count) for pair in PAIRS)

    def generate_room_mixtures(self, round_count: int) -> Iterator[Mixture]:
        mixer = self.create_mixer(2)
        return (mixer.mix_room(n) for _ in range(20 * round_count) for n in _ROOM_TALKER_COUNTS)

    def format_title(self, subject: str) -> str:
        return f"{subject} (`{self.split.name}`):"


def report_mixtures(benchmark: CountingBenchmark) -> list[Table]:
    round_count, mixer = benchmark.round_count, benchmark.create_mixer(3)
    paper = benchmark.count(benchmark.generate_paper_mixtures(round_count))
    room = benchmark.count(benchmark.generate_room_mixtures(round_count))
    talker_counts = (2, 2, 3, 4) * 2 * round_count
    turns = benchmark.count(mixer.mix_conversation(n, _CONVERSATION_S) for n in talker_counts)
    single, overlaps = room.select(room.true_total == 1), turns.select(turns.true_total >= 2)
    constant_errors = compute_squared_errors(paper.true, paper.true.mean(axis=0))
    figures = {
        "Paper mixtures: MSE": paper.measure_mse(),
        "The same, always answering the mean": Figure(constant_errors.mean(), "{:.4f}"),
        "Paper mixtures: total MAE": paper.measure_total_mae(),
        "Rooms: exact total": room.measure_exact_totals(),
        "Rooms, one talker: exact total": single.measure_exact_totals(),
        "Rooms, one talker: right sex": single.measure_correct_sex(),
        "Simulated conversation: exact total": turns.measure_exact_totals(),
        "The same, overlaps": overlaps.measure_exact_totals(),
    }
    path = benchmark.output_directory / "counting.png"
    plot_counts(paper.true, paper.estimated, f"Paper mixtures of {benchmark.split.name}", path)
    sizes = "{:,} paper, {:,} room and {:,} conversation windows".format(
        *(len(each.total) for each in (paper, room, turns))
    )
    return [
        tabulate_figures(benchmark.format_title(sizes), figures),
        _tabulate_confusion(benchmark.format_title("Totals in rooms"), room.true_total, room.total),
    ]


def report_conversation(benchmark: CountingBenchmark) -> list[Table]:
    windows = [
        (conversation.source, f"{index} {start_s // _BLOCK_S}", true_total, window.total)
        for index, conversation in enumerate(
            read_conversations(benchmark.corpus, benchmark.split.name)
        )
        for start_s, (true_total, window) in enumerate(
            zip(
                conversation.totals,
                count_windows(benchmark.bundle, conversation.samples),
                strict=True,
            )
        )
        if true_total != EXCLUDED
    ]
    title = benchmark.format_title("Real conversation")
    header = ["Windows", "Count", "Exact total"]
    if not windows:
        return [Table(f"{title} none in conversation.csv", header, [])]
    sources, blocks, true, estimated = map(np.array, zip(*windows, strict=True))
    masks = {"All": true >= 0, "Nobody": true == 0, "One talker": true == 1, "Overlaps": true >= 2}
    source_masks = {str(source): sources == source for source in np.unique(sources)}

    def measure_rows(masks: dict[str, np.ndarray]) -> list[list[Cell]]:
        return [
            [name, int(mask.sum()), bootstrap_proportion((estimated == true)[mask], blocks[mask])]
            for name, mask in masks.items()
        ]

    confusion_title = benchmark.format_title("Totals in real conversation")
    return [
        Table(title, header, measure_rows(masks)),
        Table(benchmark.format_title("By source"), header, measure_rows(source_masks)),
        _tabulate_confusion(confusion_title, true, estimated),
    ]


def _tabulate_confusion(title: str, true: np.ndarray, estimated: np.ndarray) -> Table:
    totals = range(int(true.max()) + 2)
    estimated = estimated.clip(max=totals[-1])
    rows: list[list[Cell]] = [
        [int(count), *(Figure((estimated[true == count] == n).mean(), "{:.0%}") for n in totals)]
        for count in np.unique(true)
    ]
    return Table(title, ["Talkers", *(f"Counted {n}" for n in totals[:-1]), "More"], rows)


def report_nobody(benchmark: CountingBenchmark) -> list[Table]:
    mixer, figures = benchmark.create_mixer(4), {}
    kinds = {"noise": "Noise", "event": "Events", "music": "Instrumental music"}
    for kind, name in kinds.items():
        clips = list(filter(is_voiceless, benchmark.split.of_kind(kind)))
        results = benchmark.count(map(mixer.mix_clip, clips))
        groups = np.array([clip.group for clip in clips])[results.group.astype(int)]
        figures[name] = results._replace(group=groups).measure_exact_totals()
    hiss = mixer.rng.standard_normal(10 * SAMPLE_RATE * benchmark.round_count)
    silences = [np.zeros_like(hiss), *(scale_to_rms(hiss, level) for level in (-90, -75, -60))]
    totals = benchmark.count(map(label_constant, silences)).total
    figures["Digital silence and hiss"] = Figure(compute_mean(totals == 0))
    return [
        tabulate_figures(benchmark.format_title("Windows without speech that count 0"), figures)
    ]


def report_gain(benchmark: CountingBenchmark) -> list[Table]:
    """Count the same mixtures at each level."""
    round_count, rows = -(-benchmark.round_count // 4), list[list[Cell]]()
    for level_dbfs in _LEVELS_DBFS:
        paper, room = (
            benchmark.count(
                Mixture(scale_to_rms(samples, level_dbfs), counts)
                for samples, counts in generate(round_count)
            )
            for generate in (benchmark.generate_paper_mixtures, benchmark.generate_room_mixtures)
        )
        rows.append([f"{level_dbfs} dBFS", paper.measure_mse(), room.measure_exact_totals()])
    header = ["RMS level", "Paper MSE", "Exact totals in rooms"]
    return [Table(benchmark.format_title("By gain, as 16-bit audio"), header, rows)]


def report_clean(benchmark: CountingBenchmark) -> list[Table]:
    """Every total occurs equally often, as in CountNet's LibriCount."""
    mixer = benchmark.create_mixer(5)
    totals = np.tile(np.unique(PAIRS.sum(axis=1)), 6 * benchmark.round_count)
    men = mixer.rng.binomial(totals, 0.5)
    pairs = zip(men.tolist(), (totals - men).tolist(), strict=True)
    results = benchmark.count(mixer.mix_paper(*pair, snr_db=None) for pair in pairs)
    rows: list[list[Cell]] = [
        ["Earshot, the mean of the four windows", results.average_by_group().measure_total_mae()],
        ["CountNet as published, on other data and labels", Figure(_COUNTNET_MAE, "{:.2f}")],
    ]
    title = benchmark.format_title("Clean 5 s mixtures of 0 to 10 talkers")
    return [Table(title, ["Counter", "Total MAE"], rows)]


def report_other_voices(benchmark: CountingBenchmark) -> list[Table]:
    split, mixer = benchmark.split, benchmark.create_mixer(6)
    children = [clip for clip in split.of_kind("speech") if clip.sex == "child"]
    singers = [clip for clip in split.of_kind("music") if "singing" in clip.label]
    television = generate_long_hour(
        split, load_recipe().sounds, "television", 0, benchmark.round_count
    )
    voices: dict[str, Iterable[Mixture]] = {
        "One child talking": map(mixer.mix_clip, children),
        "Singing": map(mixer.mix_clip, singers),
        "One voice over music and effects": (label_constant(each.samples) for each in television),
    }
    rows: list[list[Cell]] = []
    for name, mixtures in voices.items():
        results = benchmark.count(mixtures)
        total, (men, women) = results.total, results.estimated.round().T
        masks = [total == 0, (men == 1) & (women == 0), (men == 0) & (women == 1), total > 1]
        rows.append([name, len(total), *(Figure(compute_mean(mask), "{:.0%}") for mask in masks)])
    header = ["Sound", "Windows", "Nobody", "One man", "One woman", "Two or more"]
    return [Table(benchmark.format_title("How other voices are counted"), header, rows)]


def report_hub(benchmark: CountingBenchmark) -> list[Table]:
    mixer = benchmark.create_mixer(7)
    scenes: dict[str, Callable[[], Mixture]] = {
        "One talker": lambda: mixer.mix_room(1, _HUB_SCENE_S),
        "Two at once": lambda: mixer.mix_room(2, _HUB_SCENE_S),
        "Three at once": lambda: mixer.mix_room(3, _HUB_SCENE_S),
        "Two taking turns": lambda: mixer.mix_conversation(2, _HUB_SCENE_S),
    }
    rows: list[list[Cell]] = []
    for name, mix_scene in scenes.items():
        rates = []
        for _ in range(benchmark.round_count):
            windows, smoother = (
                count_windows(benchmark.bundle, mix_scene().samples),
                CountSmoother(),
            )
            states = [smoother.update(window) for window in windows]
            series = [w.total for w in windows], [state.total for state in states], states
            rates.append([compute_changes_per_minute(s[HISTORY_WINDOWS:]) for s in series])
        rows.append([name, *(Figure(rate, "{:.2f}") for rate in np.mean(rates, axis=0))])
    header = ["Scene", "A window's total", "The hub's total", "The hub's men or women"]
    title = f"Changes a minute in steady talk, after the first {HISTORY_WINDOWS} windows"
    return [Table(benchmark.format_title(title), header, rows)]


def compute_changes_per_minute(values_per_second: Iterable[object]) -> float:
    return 60 * compute_mean(before != after for before, after in pairwise(values_per_second))
