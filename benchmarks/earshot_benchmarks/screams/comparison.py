"""Earshot beside YAMNet at equal false alarms, on the plain pass and on the camera pass."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from earshot.events import SCREAM
from earshot_benchmarks.baselines.detectors import FRIGATE_THRESHOLD, YamnetBaselines
from earshot_benchmarks.baselines.retrained import RetrainedHead
from earshot_benchmarks.harness.report import Cell, Figure, Table
from earshot_benchmarks.screams import figures
from earshot_benchmarks.screams.benchmark import Benchmark
from earshot_benchmarks.screams.plot import plot_curves
from earshot_export.tuning import MAX_FALSE_ALARM_RATE
from earshot_training.corpus.split import Split
from earshot_training.evaluation.runner import trace_audio
from earshot_training.evaluation.scoring import SoundTraces

# For each detector's name, its forms. Each figure is that of the form that does best on it.
Detectors = dict[str, Sequence[SoundTraces]]
_RATE_LABEL = f"at {MAX_FALSE_ALARM_RATE:g} false alarms an hour"
_MEASURES: dict[str, Callable[[Sequence[SoundTraces]], Figure]] = {
    f"Misses {_RATE_LABEL}": lambda forms: figures.measure_misses(*_select_form(forms)),
    f"Median delay {_RATE_LABEL}": lambda forms: figures.measure_median_delay(*_select_form(forms)),
    "Mean misses": lambda forms: figures.measure_mean_misses(
        min(forms, key=SoundTraces.compute_mean_misses)
    ),
}


def report_comparison(benchmark: Benchmark) -> list[Table]:
    baselines = _run_baselines(benchmark, camera=False)
    detectors = _collect_detectors(benchmark.traces, baselines)
    tables = []
    if baselines and benchmark.yamnet:
        train, val = (Split.open(benchmark.corpus, name) for name in ("train", "val"))
        head = RetrainedHead(benchmark.yamnet, train, val, benchmark.sounds)
        detectors[SCREAM]["Retrained YAMNet"] = [baselines.trace_retrained(head)]
        frigate = baselines.trace_frigate()
        row: list[Cell] = [
            figures.measure_misses(frigate, FRIGATE_THRESHOLD),
            figures.measure_false_alarms(frigate, FRIGATE_THRESHOLD),
        ]
        title = benchmark.format_title("Screams, by YAMNet at Frigate's defaults")
        tables.append(Table(title, ["Misses", "False alarms an hour"], [row]))
    plot_curves(detectors, benchmark.output_directory / "screams.png")
    return [*_tabulate(benchmark.format_title("without a camera"), detectors), *tables]


def report_camera(benchmark: Benchmark) -> list[Table]:
    camera = trace_audio(benchmark.detect, benchmark.sounds, benchmark.render_audios(camera=True))
    rows: list[list[Cell]] = []
    for name, sound in benchmark.measured_sounds.items():
        plain = benchmark.traces[name]
        first_seed = replace(plain, scenes=plain.scenes[: len(camera[name].scenes)])
        rows.append(
            [
                f"`{name}`",
                Figure(first_seed.compute_misses(sound.threshold)),
                figures.measure_misses(camera[name], sound.threshold),
                figures.measure_false_alarms(camera[name], sound.threshold),
            ]
        )
    header = ["Sound", "Misses without the camera", "Misses", "False alarms an hour"]
    detectors = _collect_detectors(camera, _run_baselines(benchmark, camera=True))
    return [
        Table(benchmark.format_title("The camera at default settings", 1), header, rows),
        *_tabulate(benchmark.format_title("through the camera", 1), detectors),
    ]


def _run_baselines(benchmark: Benchmark, camera: bool) -> YamnetBaselines | None:
    if not benchmark.yamnet:
        return None
    return YamnetBaselines(benchmark.yamnet, benchmark.sounds, benchmark.render_audios(camera))


def _collect_detectors(
    earshot: dict[str, SoundTraces], baselines: YamnetBaselines | None
) -> dict[str, Detectors]:
    detectors: dict[str, Detectors] = {}
    for name, traces in earshot.items():
        detectors[name] = {"Earshot": [traces]}
        if baselines and (forms := baselines.trace_tuned_forms(name)):
            detectors[name]["Tuned YAMNet"] = forms
    return detectors


def _tabulate(subtitle: str, detectors: dict[str, Detectors]) -> list[Table]:
    """Return a table for each measure, with a row for each sound and a column for each detector."""
    names = list(dict.fromkeys(name for each in detectors.values() for name in each))
    tables = []
    for title, measure in _MEASURES.items():
        rows: list[list[Cell]] = [
            [f"`{sound_name}`", *(measure(forms[n]) if n in forms else "" for n in names)]
            for sound_name, forms in detectors.items()
        ]
        tables.append(Table(f"{title}, {subtitle}", ["Sound", *names], rows))
    return tables


def _select_form(forms: Sequence[SoundTraces]) -> tuple[SoundTraces, float]:
    """Return the form with the fewest misses at `MAX_FALSE_ALARM_RATE`, and its threshold."""
    best = min(forms, key=lambda form: form.compute_misses_at_rate(MAX_FALSE_ALARM_RATE))
    return best, best.find_threshold(MAX_FALSE_ALARM_RATE)
