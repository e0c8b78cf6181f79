"""Cuts the audio around each alert out of one source's stream, in memory."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from earshot.alerts import Alert
from earshot.config.schema import Evidence
from earshot.events import SoundEvent
from earshot.sample_grid import SAMPLE_RATE
from earshot.store.evidence import Clip

# The longest time from a sound's onset to its alert that a clip covers.
MAX_ALERT_DELAY_S = 3.0
# An episode can last hours, so its clip ends this long after the alert.
MAX_AFTER_ALERT_S = 60.0
# An incomplete clip is emitted this long after its alert too, in case the process is killed.
SNAPSHOT_DELAY_S = 0.5


@dataclass(slots=True)
class _PendingClip:
    alert: Alert
    blocks: list[np.ndarray]
    start_s: float
    alert_s: float
    end_s: float
    snapshot_s: float


class ClipRecorder:
    """Times are seconds of the stream, so give it every block that the pipeline gets."""

    def __init__(self, settings: Evidence, on_clip: Callable[[Clip], None]) -> None:
        self._settings, self._on_clip = settings, on_clip
        self._buffer: deque[np.ndarray] = deque()
        self._buffered_count = self._sample_count = 0
        self._pending: dict[str, _PendingClip] = {}

    def add_block(self, block: np.ndarray, *, is_muted: bool = False) -> None:
        self._sample_count += len(block)
        if is_muted:
            self.finish()
            return
        self._buffer.append(block)
        self._buffered_count += len(block)
        required_count = (self._settings.before_s + MAX_ALERT_DELAY_S) * SAMPLE_RATE
        while self._buffered_count - len(self._buffer[0]) >= required_count:
            self._buffered_count -= len(self._buffer.popleft())
        now_s = self._sample_count / SAMPLE_RATE
        for clip in list(self._pending.values()):
            clip.blocks.append(block)
            if now_s >= clip.end_s:
                self._emit(self._pending.pop(clip.alert.id), is_complete=True)
            elif now_s >= clip.snapshot_s:
                clip.snapshot_s = math.inf
                self._emit(clip, is_complete=False)

    def start_clip(self, alert: Alert, event: SoundEvent) -> None:
        buffered = np.concatenate(self._buffer)
        start_index = round((event.start - self._settings.before_s) * SAMPLE_RATE)
        samples = buffered[max(start_index - (self._sample_count - len(buffered)), 0) :]
        clip = self._pending[alert.id] = _PendingClip(
            alert,
            [samples],
            start_s=(self._sample_count - len(samples)) / SAMPLE_RATE,
            alert_s=event.decided_at,
            end_s=event.decided_at + MAX_AFTER_ALERT_S,
            snapshot_s=event.decided_at + SNAPSHOT_DELAY_S,
        )
        self._emit(clip, is_complete=False)

    def set_sound_end(self, alert_id: str, end_s: float) -> None:
        if clip := self._pending.get(alert_id):
            clip.end_s = min(clip.end_s, end_s + self._settings.after_s)

    def finish(self) -> None:
        """Emit the pending clips as they are, and discard the buffer."""
        for clip in self._pending.values():
            self._emit(clip, is_complete=True)
        self._pending.clear()
        self._buffer.clear()
        self._buffered_count = 0

    def _emit(self, clip: _PendingClip, *, is_complete: bool) -> None:
        samples = np.concatenate(clip.blocks)[: round((clip.end_s - clip.start_s) * SAMPLE_RATE)]
        alert_at_s = round(clip.alert_s - clip.start_s, 3)
        self._on_clip(Clip(clip.alert, samples, alert_at_s, is_complete))
