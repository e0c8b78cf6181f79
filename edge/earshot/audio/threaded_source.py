"""A source whose thread receives audio and queues it, so that capture never waits for inference."""

import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Iterable

import numpy as np

from earshot.audio.health import DeliveryMonitor, SignalMonitor, is_dead_signal
from earshot.audio.samples import Chunk, StepConverter
from earshot.audio.source import AudioSource
from earshot.errors import EarshotError
from earshot.sample_grid import STEPS_PER_SECOND

# After a pause this long, the audio that follows may be a burst of old audio.
_BURST_GAP_S = 1.0
# A burst has ended when its audio arrives at less than twice real time for this long.
_BURST_SETTLE_S = 0.25
_CLOSE_TIMEOUT_S = 0.8


class ThreadedSource(AudioSource):
    """A subclass implements `_run`, and calls `_start` at the end of its constructor."""

    # Past this, a live source drops its oldest audio and any other stops receiving.
    _max_backlog_s = 120.0
    _drops_audio = True
    _dead_noise_span = 0.0
    _rate_advice = ""

    def __init__(self, name: str) -> None:
        self.name = name
        self._closed, self._first_attempt_done = threading.Event(), threading.Event()
        self._condition = threading.Condition()
        self._steps: deque[np.ndarray] = deque()
        self._end: Exception | None = None
        self._first_error: EarshotError | None = None
        self._connection_error: str | None = None
        self._converter: StepConverter | None = None
        self._pending_frames: list[np.ndarray] = []
        self._pending_count = 0  # frames toward the next step, times `STEPS_PER_SECOND`
        self._has_received = False
        self._signal, self._delivery = SignalMonitor(), DeliveryMonitor(time.monotonic())
        self._release_time = self._burst_start_time = self._burst_s = self._gap_s = 0.0
        self._thread = threading.Thread(target=self._run, name="audio", daemon=True)

    @abstractmethod
    def _run(self) -> None:
        """Call `_push` until `_closed` is set or `_finish` has been called."""

    def read(self, timeout_s: float) -> np.ndarray | None:
        deadline = time.monotonic() + timeout_s
        with self._condition:
            while True:
                now = time.monotonic()
                if self._steps and (now >= self._release_time or self._end):
                    self._condition.notify_all()
                    return self._steps.popleft()
                if self._end:
                    raise self._end
                if now >= deadline:
                    return None
                wake_time = min(deadline, self._release_time) if self._steps else deadline
                self._condition.wait(wake_time - now)

    @property
    def error_messages(self) -> list[str]:
        now, messages = time.monotonic(), []
        with self._condition:
            delivery = self._delivery
            expects_audio = self._first_attempt_done.is_set() and not (self._is_full() or self._end)
            if self._connection_error:
                messages.append(self._connection_error)
            elif delivery.is_stalled(now) and expects_audio:
                messages.append(f"no sound is arriving from {self.name}")
            if self.is_live and delivery.is_intermittent(now):
                messages.append(f"{self.name} stalls repeatedly")
            if self.is_live and delivery.is_slow(now):
                messages.append(f"{self.name} is slower than real time{self._rate_advice}")
            if self.is_live and delivery.is_fast(now):
                messages.append(f"{self.name} is faster than real time{self._rate_advice}")
            if self._signal.is_dead and not delivery.is_stalled(now):
                messages.append(f"{self.name} gives only digital silence: is it muted?")
        return messages

    @property
    def has_signal(self) -> bool:
        return self._signal.has_signal

    @property
    def backlog_s(self) -> float:
        if not (self.is_live and self._steps):
            return 0.0
        idle_s = time.monotonic() - self._delivery.last_arrival_time
        return len(self._steps) / STEPS_PER_SECOND + idle_s

    def wait_until_open(self) -> None:
        self._first_attempt_done.wait()
        if self._first_error:
            raise self._first_error

    def close(self) -> None:
        self._closed.set()
        self._first_attempt_done.set()
        with self._condition:
            self._condition.notify_all()
        self._interrupt()
        self._thread.join(_CLOSE_TIMEOUT_S)

    def _start(self) -> None:
        self._thread.start()

    def _interrupt(self) -> None:
        """End a blocking call of the thread, if that is possible."""

    def _push(self, chunk: Chunk) -> None:
        """Queue a float32 chunk of the selected channels."""
        frames, rate = chunk
        if not self._converter or self._converter.format != (rate, frames.shape[1]):
            self._flush()
            self._converter = StepConverter(rate, frames.shape[1])
        self._pending_frames.append(frames)
        # Small packets are converted together, once they complete a step.
        self._pending_count += len(frames) * STEPS_PER_SECOND
        if self._pending_count >= rate:
            self._pending_count %= rate
            frames = np.concatenate(self._pending_frames)
            self._pending_frames = []
            steps = list(self._converter.push(frames))
            is_silent = is_dead_signal(frames, self._dead_noise_span)
            self._signal.update(is_silent, steps, len(frames) / rate)
            self._enqueue(steps)

    def _flush(self) -> None:
        """Queue the incomplete last step; the next chunk starts a new signal."""
        if self._converter:
            steps = [
                step for frames in self._pending_frames for step in self._converter.push(frames)
            ]
            self._enqueue([*steps, *self._converter.flush()])
        self._converter, self._pending_frames, self._pending_count = None, [], 0

    def _finish(self, error: Exception) -> None:
        """Make `read` raise `error` once the queue is empty."""
        self._flush()
        with self._condition:
            self._end = error
            self._condition.notify_all()
        self._first_attempt_done.set()

    def _report_failure(self, error: Exception) -> None:
        """Show `error` until audio arrives again."""
        self._converter = None
        if not isinstance(error, EarshotError):
            error = EarshotError(f"{self.name} failed ({type(error).__name__})")
        self._connection_error = str(error)
        if not self._first_attempt_done.is_set():
            self._first_error = error
            self._first_attempt_done.set()

    def _enqueue(self, steps: Iterable[np.ndarray]) -> None:
        with self._condition:
            for step in steps:
                while self._is_full() and not self._drops_audio and not self._closed.is_set():
                    self._condition.wait()
                    self._delivery.last_arrival_time = time.monotonic()  # the input did not stall
                if self._is_full():
                    self._steps.popleft()
                    self.dropped_s += 1 / STEPS_PER_SECOND
                self._steps.append(step)
                self._record_arrival(time.monotonic())
                self._connection_error = None
                self._condition.notify_all()

    def _record_arrival(self, now: float) -> None:
        """Withhold a burst until all of it is queued, so that `backlog_s` gives its true age."""
        gap_s = now - self._delivery.last_arrival_time
        self._delivery.update(now, 1 / STEPS_PER_SECOND)
        if gap_s > _BURST_GAP_S and self._has_received:
            self._burst_start_time, self._burst_s, self._gap_s = now, 0.0, gap_s
            self._release_time = now + _BURST_SETTLE_S
        self._has_received = True
        if now < self._release_time:
            self._burst_s += 1 / STEPS_PER_SECOND
            if self._burst_s >= self._gap_s or self._is_full():
                self._release_time = now
            elif self._burst_s > 2 * (now - self._burst_start_time) + _BURST_SETTLE_S:
                self._release_time = now + _BURST_SETTLE_S

    def _is_full(self) -> bool:
        return len(self._steps) >= round(self._max_backlog_s * STEPS_PER_SECOND)
