"""The pipeline's events. Times are seconds since its first sample."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

SCREAM = "scream"


@dataclass(frozen=True, slots=True)
class SoundEvent:
    """One occurrence of the sound named `type`. In a live alert, `end` equals `decided_at`."""

    start: float
    decided_at: float
    end: float
    confidence: float
    level_dbfs: float
    type: str = field(kw_only=True)
    # Calibration's description of the sound, opaque to other code. It cannot be played back.
    fingerprint: bytes | None = field(default=None, kw_only=True, repr=False, compare=False)

    def as_dict(self) -> dict[str, Any]:
        return _get_fields(self, "type", "start", "decided_at", "end", "confidence", "level_dbfs")


@dataclass(frozen=True, slots=True)
class Scream(SoundEvent):
    """A SoundEvent whose `type` is "scream", so that programs can select it with isinstance."""

    type: str = field(default=SCREAM, kw_only=True)


@dataclass(frozen=True, slots=True)
class Speakers:
    """Voices talking at once in one window. `round(men) + round(women) == total`."""

    type: ClassVar[str] = "speakers"
    start: float
    end: float
    men: float
    women: float
    total: int

    def as_dict(self) -> dict[str, Any]:
        return _get_fields(self, "type", "start", "end", "men", "women", "total")


Event = SoundEvent | Speakers


def get_event_class(sound_name: str) -> type[SoundEvent]:
    return Scream if sound_name == SCREAM else SoundEvent


def _get_fields(event: Event, *names: str) -> dict[str, Any]:
    return {name: getattr(event, name) for name in names}
