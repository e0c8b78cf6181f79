"""Decides whether a live input is deaf. It has no clock: callers pass the time."""

from collections import deque
from itertools import pairwise

import numpy as np

from earshot.audio.source import STALL_TIMEOUT_S

SILENCE_TIMEOUT_S = 20.0
# A noise gate may stay closed in an empty home, but a day of silence is worth a check.
GATED_SILENCE_TIMEOUT_S = 24 * 3600.0
# A gate opens for a sound and closes after it. Without one, the signal never pauses.
_MAX_GATE_OPEN_S = 60.0
_MIN_GATE_OPEN_S = 0.15
_MIN_GATE_CLOSED_S = 0.5
# A gate would have closed on a noise floor that was steady, within 3 dB, for this long.
_NOISE_FLOOR_S = 3.0
_NOISE_FLOOR_RATIO = 2**0.5
_GATE_CONFIRMATION_COUNT = 2
# The two smallest A-law values are this far apart; ±1 LSB of 16 bits is 8 times less.
_MAX_DEAD_SPAN = 2.0**-11
# Lossy coding spreads ±1 LSB of 16 bits over about this span.
LOSSY_DEAD_SPAN = 2.0**-12

_RATE_INTERVAL_S = 5.0
_RATE_INTERVAL_COUNT = 4
_MIN_RATE_RATIO, _MAX_RATE_RATIO = 0.8, 1.25
# A second stall within this time makes the input intermittent.
_STALL_RECURRENCE_S = 25.0


def is_dead_signal(samples: np.ndarray, noise_span: float = 0.0) -> bool:
    """Return whether each channel of `samples` is constant, or toggles by one quantisation step.

    Pass samples that have not been resampled or mixed. A channel whose peak-to-peak value is at
    most `noise_span` also counts as dead.
    """
    for channel in samples.reshape(len(samples), -1).T:
        first_values = set(channel[:16].tolist())  # nearly always enough, and far cheaper
        if len(first_values) > 3 and max(first_values) - min(first_values) > noise_span:
            return False
        low, high = channel.min(), channel.max()
        if high - low > _MAX_DEAD_SPAN:
            return False
        if high - low > noise_span:
            inner = channel[(low < channel) & (channel < high)]
            if len(inner) and inner.min() != inner.max():
                return False
    return True


class SignalMonitor:
    """Tells the silence of a dead or muted input from that of a noise gate, by what preceded it."""

    def __init__(self) -> None:
        self.has_signal = False  # since the start
        self._silence_s = self._signal_s = 0.0
        # (signal_s, samples). Their levels are computed only when the signal ends, which is rare.
        self._recent_steps: deque[tuple[float, np.ndarray]] = deque()
        self._follows_silence = self._is_gate_closed = False
        self._gate_count = 0

    @property
    def is_dead(self) -> bool:
        is_gated = self._is_gate_closed or self._gate_count >= _GATE_CONFIRMATION_COUNT
        return self._silence_s > (GATED_SILENCE_TIMEOUT_S if is_gated else SILENCE_TIMEOUT_S)

    def update(self, is_silent: bool, steps: list[np.ndarray], duration_s: float) -> None:
        """Add a block of about 100 ms, which completed the mono `steps`."""
        if is_silent:
            self._silence_s += duration_s
            if self._silence_s >= _MIN_GATE_CLOSED_S:
                self._end_signal()
            return
        self._signal_s += duration_s
        self._recent_steps.extend((self._signal_s, step) for step in steps)
        while self._recent_steps and self._recent_steps[0][0] < self._signal_s - _NOISE_FLOOR_S:
            self._recent_steps.popleft()
        if self._signal_s >= _MIN_GATE_OPEN_S:  # a dead input may click when it is opened
            self._silence_s, self.has_signal = 0.0, True

    def _end_signal(self) -> None:
        if self._signal_s >= _MIN_GATE_OPEN_S:
            levels = sorted(float(step.std()) for _, step in self._recent_steps) or [0.0]
            # The lowest levels are those of blocks that are partly silent.
            has_noise_floor = self._signal_s >= _NOISE_FLOOR_S and (
                levels[len(levels) // 2] <= _NOISE_FLOOR_RATIO * levels[len(levels) // 10]
            )
            max_open_s = _MAX_GATE_OPEN_S if self._follows_silence else _MAX_GATE_OPEN_S / 6
            self._is_gate_closed = self._signal_s < max_open_s and not has_noise_floor
            self._gate_count += self._is_gate_closed
        self._signal_s, self._follows_silence = 0.0, True
        self._recent_steps.clear()


class DeliveryMonitor:
    """Compares the audio that arrives with the time that passes."""

    def __init__(self, start_time: float) -> None:
        self.last_arrival_time = start_time
        self._total_s = 0.0
        self._totals: deque[tuple[float, float]] = deque()  # (time, total_s), once a second
        self._stall_end_times: deque[float] = deque(maxlen=2)

    def update(self, now: float, duration_s: float) -> None:
        if self._totals and self.is_stalled(now):
            self._stall_end_times.append(now)
        if not self._totals or now - self._totals[-1][0] >= 1:
            self._totals.append((now, self._total_s))
            while self._totals[0][0] < now - 2 * _RATE_INTERVAL_S * _RATE_INTERVAL_COUNT:
                self._totals.popleft()
        self._total_s += duration_s
        self.last_arrival_time = now

    def is_stalled(self, now: float) -> bool:
        return now - self.last_arrival_time > STALL_TIMEOUT_S

    def is_intermittent(self, now: float) -> bool:
        """Return whether stalls recur, with less than `_STALL_RECURRENCE_S` between them."""
        ends = [*self._stall_end_times, now] if self.is_stalled(now) else [*self._stall_end_times]
        if len(ends) < 2 or now - ends[-1] > _RATE_INTERVAL_S:
            return False
        return ends[-1] - ends[-2] < _STALL_RECURRENCE_S

    def is_slow(self, now: float) -> bool:
        ratios = self._compute_ratios(now)
        return bool(ratios) and max(ratios) < _MIN_RATE_RATIO

    def is_fast(self, now: float) -> bool:
        ratios = self._compute_ratios(now)
        return bool(ratios) and min(ratios) > _MAX_RATE_RATIO

    def _compute_ratios(self, now: float) -> list[float]:
        """Return audio seconds per second in each recent interval; none if a stall explains it."""
        start_time = now - _RATE_INTERVAL_S * _RATE_INTERVAL_COUNT
        if not self._totals or self._totals[0][0] > start_time or self.is_stalled(now):
            return []
        if self._stall_end_times and self._stall_end_times[-1] > start_time:
            return []
        times, totals = zip(*self._totals, (now, self._total_s), strict=True)
        edges = np.interp(np.linspace(start_time, now, _RATE_INTERVAL_COUNT + 1), times, totals)
        return [(end - start) / _RATE_INTERVAL_S for start, end in pairwise(edges)]
