"""The status line that `listen` keeps up to date in a terminal."""

from collections.abc import Mapping

from earshot.formatting import format_sound_name
from earshot.pipeline import Step

_CLEAR_LINE = "\r\x1b[K"
_BAR_WIDTH = 12
_LEVEL_RANGE_DBFS = (-80.0, 0.0)
# The score's bar spans this many logits to each side of the threshold.
_SCORE_SPAN = 10.0
# The bar shows the first sound, unless another is higher and this close to its threshold.
_TAKEOVER_MARGIN = -1.0


class StatusLine:
    def __init__(self) -> None:
        self.is_deaf = False
        self.talkers = ""
        self._meters = ""

    def update_meters(self, step: Step, thresholds: Mapping[str, float]) -> None:
        level_bar = _format_bar(step.level_dbfs, *_LEVEL_RANGE_DBFS)
        self._meters = f"level {level_bar} {step.level_dbfs:4.0f} dB  "
        if margins := {name: score - thresholds[name] for name, score in step.scores.items()}:
            name = max(margins, key=margins.__getitem__)
            if margins[name] < _TAKEOVER_MARGIN:
                name = next(iter(margins))
            bar, middle = _format_bar(margins[name], -_SCORE_SPAN, _SCORE_SPAN), _BAR_WIDTH // 2 + 1
            self._meters += f"{format_sound_name(name)} {bar[:middle]}|{bar[middle:]}  "

    def render(self, lines_above: str, width: int) -> str:
        """Return the text that replaces the status line. A `width` of 1 erases it."""
        status = "NOT HEARING" if self.is_deaf else self._meters + self.talkers
        return _CLEAR_LINE + lines_above + status[: width - 1]


def _format_bar(value: float, low: float, high: float) -> str:
    filled_width = min(max(int(_BAR_WIDTH * (value - low) / (high - low)), 0), _BAR_WIDTH)
    return f"[{'#' * filled_width:<{_BAR_WIDTH}}]"
