"""Estimated against true counts."""

from pathlib import Path

import numpy as np

from earshot.speakers.counter import MAX_TALKERS


def plot_counts(true: np.ndarray, estimated: np.ndarray, title: str, path: Path) -> None:
    """Both are (windows, 2): men and women."""
    from matplotlib.figure import Figure

    figure = Figure((10, 3.6), layout="constrained")
    figure.suptitle(title)
    columns = (np.column_stack([counts, counts.sum(axis=1)]).T for counts in (true, estimated))
    panels = figure.subplots(1, 3, sharey=True)
    for axes, name, actual, estimates in zip(
        panels, ("men", "women", "total"), *columns, strict=True
    ):
        counts = np.unique(actual)
        percentiles = [
            np.percentile(estimates[actual == count], [5, 25, 50, 75, 95]) for count in counts
        ]
        lowest, low, median, high, highest = np.transpose(percentiles)
        axes.plot([0, MAX_TALKERS], [0, MAX_TALKERS], ":", color="grey")
        axes.fill_between(counts, lowest, highest, color="C0", alpha=0.15, label="90% of windows")
        axes.fill_between(counts, low, high, color="C0", alpha=0.3, label="50% of windows")
        axes.plot(counts, median, "o-", color="C0", label="median")
        axes.set_xlabel(f"true {name}")
    panels[0].set_ylabel("estimated")
    panels[0].legend()
    figure.savefig(path, dpi=90)
