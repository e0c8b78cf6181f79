"""Saves each sound event's audio while the recording is read, in bounded memory."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from earshot.cli.reports.audio_output import open_audio_output
from earshot.cli.reports.records import get_clip_path
from earshot.events import SoundEvent
from earshot.pipeline import Pipeline, Step
from earshot.sample_grid import SAMPLE_RATE

# A clip has this much audio before the event's `start` and after its `end`.
MARGIN_S = 1.0
# A clip starts at most this long before the event's `decided_at`.
MAX_LEAD_S = 30.0


@dataclass(slots=True)
class _OpenClip:
    stack: ExitStack
    write: Callable[[np.ndarray], None]
    position: int  # the index in the recording of the next sample to write
    end_s: float
    has_ended: bool = False


class ClipWriter:
    """Call `add_block` before feeding each block to `pipeline`, and `add_step` at each step."""

    def __init__(self, prefix: Path, pipeline: Pipeline) -> None:
        self._prefix, self._pipeline = prefix, pipeline
        # An event that resumes after a gap needs the audio of that gap.
        max_gap_s = max(each.timing.gap_s + each.timing.lag_s for each in pipeline.sounds.values())
        self._history_samples = _count_samples(max(MAX_LEAD_S, max_gap_s) + MARGIN_S)
        self._blocks: deque[tuple[int, np.ndarray]] = deque()  # each with its first sample's index
        self._sample_count = 0
        self._clips: dict[tuple[str, float], _OpenClip] = {}

    def add_block(self, block: np.ndarray) -> None:
        self._write_clips()
        oldest_index = self._sample_count - self._history_samples
        while len(self._blocks) > 1 and self._blocks[1][0] <= oldest_index:
            self._blocks.popleft()
        self._blocks.append((self._sample_count, block.copy()))
        self._sample_count += len(block)

    def add_step(self, step: Step) -> None:
        for event in step.ended:
            clip = self._clips[event.type, event.decided_at]
            clip.end_s, clip.has_ended = event.end, True
        for event in step.alerts:
            self._open_clip(event)

    def _open_clip(self, event: SoundEvent) -> None:
        start_s = max(event.start - MARGIN_S, event.decided_at - MAX_LEAD_S, 0)
        stack = ExitStack()
        write = stack.enter_context(open_audio_output(get_clip_path(self._prefix, event)))
        clip = _OpenClip(stack, write, _count_samples(start_s), event.end)
        self._clips[event.type, event.decided_at] = clip

    def _write_clips(self) -> None:
        for event in self._pipeline.get_active_events():
            self._clips[event.type, event.decided_at].end_s = event.end
        for key, clip in list(self._clips.items()):
            end_index = _count_samples(clip.end_s + MARGIN_S)
            for first_index, block in self._blocks:
                if first_index <= clip.position < end_index:
                    samples = block[clip.position - first_index : end_index - first_index]
                    clip.write(samples)
                    clip.position += len(samples)
            if clip.has_ended and clip.position >= end_index:
                self._clips.pop(key).stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: Any) -> None:
        """Commit the open clips, or after an exception discard them."""
        stack = ExitStack()
        for clip in self._clips.values():
            stack.push(clip.stack)
        if exception_info[0]:
            stack.__exit__(*exception_info)
            return
        with stack:
            self._write_clips()


def _count_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)
