"""The plots. Importing this without Matplotlib raises an EarshotError that names the extra."""

import warnings
from typing import BinaryIO

import numpy as np

from earshot.cli.reports.traces import Timeline, Trace
from earshot.errors import EarshotError
from earshot.features.filterbank import BIN_HZ, mel_bank
from earshot.features.spectrum import MEL_BANDS, PRE_EMPHASIS
from earshot.formatting import escape_unprintable, format_sound_name
from earshot.sample_grid import SAMPLE_RATE

try:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise EarshotError('--plot needs Matplotlib: pip install ".[plot]" in the checkout') from error

_ALERT_COLOR, _SCORE_COLOR, _MEN_COLOR, _WOMEN_COLOR = "#d62728", "#222222", "#0072b2", "#e69f00"
_EVENT_ALPHA = 0.15
_SPECTROGRAM_HEIGHT, _COUNTS_HEIGHT = 2.2, 1.2  # inches
_COLOR_RANGE = np.log(10) * 6  # 60 dB
_TICKS_HZ = (250, 500, 1000, 2000, 4000, 7000)
_MEL_BANK = mel_bank(MEL_BANDS)
_BAND_HZ = BIN_HZ @ _MEL_BANK / _MEL_BANK.sum(axis=0)
# Subtracted, so that the spectrogram shows the audio without the models' pre-emphasis.
_EMPHASIS = 2 * np.log(np.abs(1 - PRE_EMPHASIS * np.exp(-2j * np.pi * _BAND_HZ / SAMPLE_RATE)))


def draw_analysis(title: str, subtitle: str, timeline: Timeline) -> Figure:
    """Draw the spectrogram, a panel for each enabled sound, and the talker counts."""
    sound_count = len(timeline.thresholds)
    heights = [_SPECTROGRAM_HEIGHT] + [1.5 if sound_count < 3 else 0.85] * sound_count
    heights += [_COUNTS_HEIGHT] * bool(timeline.counts)
    figure, panels, unit_s = _create_figure(title, heights, timeline.spectrogram)
    panels[0].set_title(subtitle, loc="left", fontsize=8, color="#666666", parse_math=False)
    _draw_spectrogram(panels[0], timeline.spectrogram, unit_s, _compute_peak(timeline.spectrogram))
    for index in range(sound_count):
        _draw_sound(panels[1 + index], timeline, index, unit_s)
    if sound_count:
        _add_sound_legend(figure)
    if timeline.counts:
        _draw_counts(panels[-1], timeline.counts, unit_s)
    figure.align_ylabels(panels)
    return figure


def draw_enhancement(title: str, before: Trace, after: Trace) -> Figure:
    figure, panels, unit_s = _create_figure(title, [_SPECTROGRAM_HEIGHT] * 2, before)
    names = ("Before", "After: the scream track, on the same colour scale")
    for panel, spectrogram, name in zip(panels, (before, after), names, strict=True):
        _draw_spectrogram(panel, spectrogram, unit_s, _compute_peak(before))
        panel.set_title(name, loc="left", fontsize=10)
    return figure


def save_figure(figure: Figure, file: BinaryIO, suffix: str) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # in a file's name
        figure.savefig(file, format=suffix[1:].lower())


def _create_figure(
    title: str, heights: list[float], spectrogram: Trace
) -> tuple[Figure, list[Axes], int]:
    """Also return the seconds in one unit of the time axis."""
    duration_s = max(spectrogram.edges_s[-1], 0.1)
    unit_s, unit = (
        (1, "seconds") if duration_s < 300
        else (60, "minutes") if duration_s < 3 * 3600
        else (3600, "hours")
    )  # fmt: skip
    figure = Figure(figsize=(11, sum(heights) + 1.3), dpi=110, layout="constrained")
    figure.suptitle(escape_unprintable(title), parse_math=False)
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    panels[-1].set(xlabel=unit, xlim=(0, duration_s / unit_s))
    return figure, list(panels), unit_s


def _compute_peak(spectrogram: Trace) -> float:
    return float((spectrogram.columns - _EMPHASIS).max(initial=-20))


def _draw_spectrogram(panel: Axes, spectrogram: Trace, unit_s: int, peak: float) -> None:
    if len(spectrogram.columns):
        panel.imshow(
            (spectrogram.columns - _EMPHASIS).T,
            cmap="magma",
            aspect="auto",
            origin="lower",
            extent=(0, spectrogram.edges_s[-1] / unit_s, -0.5, MEL_BANDS - 0.5),
            vmin=peak - _COLOR_RANGE,
            vmax=peak,
        )
    bands = np.interp(_TICKS_HZ, _BAND_HZ, np.arange(MEL_BANDS))
    panel.set_yticks(bands, [f"{hz / 1000:g}" for hz in _TICKS_HZ])
    panel.set_ylabel("kHz")


def _draw_sound(panel: Axes, timeline: Timeline, index: int, unit_s: int) -> None:
    name, threshold = list(timeline.thresholds.items())[index]
    scores, edges = timeline.scores.columns[:, index], timeline.scores.edges_s / unit_s
    low, high = threshold - 12, float(scores.max(initial=threshold)) + 4
    if len(scores):
        panel.stairs(scores.clip(min=low), edges, baseline=None, color=_SCORE_COLOR)
    panel.axhline(threshold, color=_ALERT_COLOR, linestyle="--", linewidth=1)
    if timeline.intervals[name]:
        start, decided_at, end = np.array(timeline.intervals[name]).T / unit_s
        spans = list(zip(start, end - start, strict=True))
        panel.broken_barh(spans, (low - 1, high - low + 1), color=_ALERT_COLOR, alpha=_EVENT_ALPHA)
        panel.plot(decided_at, np.full_like(decided_at, high - 2), "v", color=_ALERT_COLOR)
    panel.set(ylabel=format_sound_name(name).replace(" ", "\n"), ylim=(low - 0.5, high))


def _add_sound_legend(figure: Figure) -> None:
    handles = [
        Line2D([], [], color=_SCORE_COLOR, linewidth=1, label="score"),
        Line2D([], [], color=_ALERT_COLOR, linestyle="--", linewidth=1, label="threshold"),
        Line2D([], [], color=_ALERT_COLOR, linestyle="", marker="v", label="alert"),
        Patch(color=_ALERT_COLOR, alpha=_EVENT_ALPHA, label="event"),
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)


def _draw_counts(panel: Axes, counts: Trace, unit_s: int) -> None:
    men, women, total = counts.columns.T
    if len(total):
        edges = counts.edges_s / unit_s
        panel.stairs(total, edges, fill=True, color="#dddddd", label="total")
        panel.stairs(men, edges, baseline=None, color=_MEN_COLOR, linewidth=1.5, label="men")
        panel.stairs(women, edges, baseline=None, color=_WOMEN_COLOR, linewidth=1.5, label="women")
        panel.legend(loc="upper right", ncols=3, frameon=False, borderaxespad=0)
    panel.set(ylabel="talkers", ylim=(-0.1, 1.4 * total.max(initial=2)))
    panel.yaxis.set_major_locator(MaxNLocator(4, integer=True))
