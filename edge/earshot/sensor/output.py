"""Where the sensor shows its events. Its other messages go through `logging`."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from earshot.events import Event
from earshot.pipeline import Step


class Output(Protocol):
    """Called from any thread. No method may block."""

    has_meter: bool
    write_error: OSError | None  # set once an event could not be written

    def show_step(self, step: Step, thresholds: Mapping[str, float]) -> None:
        """Called only if `has_meter`."""

    def show_deafness(self, is_deaf: bool) -> None: ...

    def show_event(
        self, event: Event, fields: dict[str, Any], prepare: Callable[[], object] | None = None
    ) -> None:
        """`fields` is the event's JSON form. `prepare` runs before it is written, and may block."""
