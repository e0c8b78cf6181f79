"""The totals of one recording."""

from collections.abc import Iterable
from datetime import datetime

from earshot.cli.reports.event_text import format_sound_counts, format_talkers
from earshot.errors import EarshotError
from earshot.events import Event, SoundEvent, Speakers
from earshot.formatting import escape_unprintable, format_duration
from earshot.pipeline import SILENT_DBFS, Step
from earshot.sample_grid import STEPS_PER_SECOND


class FileSummary:
    def __init__(
        self,
        path: str,
        sound_names: Iterable[str],
        counting: bool,
        start_time: datetime | None = None,
    ) -> None:
        self.path, self.counting, self.start_time = path, counting, start_time
        self.sound_counts = dict.fromkeys(sound_names, 0)
        self.errors: list[EarshotError] = []
        self.duration_s = 0.0
        # One window ends each second, so a count of windows is a number of seconds.
        self.men_s = self.women_s = 0
        self._window_count = self._talk_window_count = self._silent_step_count = 0
        self._max_talkers: Speakers | None = None

    @property
    def silence_s(self) -> float:
        """The duration of digital silence: zeros, or one constant value."""
        return self._silent_step_count / STEPS_PER_SECOND

    def add_step(self, step: Step) -> None:
        if step.level_dbfs <= SILENT_DBFS:
            self._silent_step_count += 1

    def add_event(self, event: Event) -> None:
        if isinstance(event, SoundEvent):
            self.sound_counts[event.type] += 1
            return
        self._window_count += 1
        self._talk_window_count += event.total > 0
        self.men_s += round(event.men) > 0
        self.women_s += round(event.women) > 0
        if event.total > (self._max_talkers.total if self._max_talkers else 0):
            self._max_talkers = event

    def format_line(self) -> str:
        parts = [f"{format_duration(self.duration_s)} long"]
        if self.silence_s >= 1:
            parts.append(f"{format_duration(self.silence_s)} of digital silence")
        parts += format_sound_counts(self.sound_counts)
        if event := self._max_talkers:
            talk_fraction = max(self._talk_window_count / self._window_count, 0.01)
            parts.append(f"talk {talk_fraction:.0%} of the time")
            parts.append(f"at most {event.total} at once ({format_talkers(event)})")
        elif self._window_count:
            parts.append("nobody talking")
        return f"{escape_unprintable(self.path)}: {', '.join(parts)}"
