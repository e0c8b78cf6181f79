"""Misses against false alarms, with a panel for each sound."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from earshot_training.evaluation.scoring import MEAN_MISS_RATES, SoundTraces


def plot_curves(detectors: Mapping[str, Mapping[str, Sequence[SoundTraces]]], path: Path) -> None:
    """`detectors[sound][detector]` lists forms; each point is that of the best one."""
    figure = Figure((1.5 + 2.2 * len(detectors), 3.4), layout="constrained")
    panels = figure.subplots(1, len(detectors), sharey=True, squeeze=False)[0]
    for axes, (sound_name, sound_detectors) in zip(panels, detectors.items(), strict=True):
        for detector_name, forms in sound_detectors.items():
            misses = [
                100 * min(form.compute_misses_at_rate(rate) for form in forms)
                for rate in MEAN_MISS_RATES
            ]
            axes.plot(MEAN_MISS_RATES, misses, ".-", label=detector_name)
        axes.set(title=sound_name, xscale="log", ylim=(0, 100))
        axes.set_xticks([1, 3, 10, 30], ["1", "3", "10", "30"])
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("misses (%)")
    figure.supxlabel("false alarms an hour on the negative stream", size="medium")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path, dpi=90)
