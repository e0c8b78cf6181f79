"""Alerts on synthetic signals, which share no code with those of training."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from scipy import signal

from earshot.sample_grid import SAMPLE_RATE
from earshot_benchmarks.harness.report import Cell, Table
from earshot_benchmarks.screams.benchmark import Benchmark
from earshot_training.evaluation.scenes import SceneRenderer
from earshot_training.mixing.levels import add_at, scale_to_level, scale_to_rms

_DURATION_S = 8
_TIME_S = np.arange(_DURATION_S * SAMPLE_RATE) / SAMPLE_RATE


def _generate_harmonics(pitch_hz: float, orders: range = range(1, 2)) -> np.ndarray:
    audible = [order for order in orders if order * pitch_hz < SAMPLE_RATE / 2]
    return np.sum([np.sin(2 * np.pi * order * pitch_hz * _TIME_S) / order for order in audible], 0)


def _generate_beep_mask(count: int, on_s: float, period_s: float) -> np.ndarray:
    within_s = _TIME_S % period_s
    return (within_s < 2 * count * on_s) & (within_s % (2 * on_s) < on_s)


def generate_signals() -> Iterator[tuple[str, np.ndarray]]:
    """Yield the kind and the samples of each signal."""
    odd, every = range(1, 99, 2), range(1, 99)
    yield "Digital silence", np.zeros_like(_TIME_S)
    for mains_hz in (50, 60, 100, 120):
        yield "Hum", _generate_harmonics(mains_hz)
        yield "Hum", _generate_harmonics(mains_hz, every)
    for per_second in (0.5, 2, 10, 50):
        yield "Clicks", np.arange(len(_TIME_S)) % int(SAMPLE_RATE / per_second) == 0
    for pitch_hz in (220, 440, 700, 1000, 1400, 2000, 3000, 4500, 7000):
        for orders in (range(1, 2), odd, every):
            yield "Tones", _generate_harmonics(pitch_hz, orders) * _generate_beep_mask(1, 2, 4)
    for low_hz, high_hz in ((20, 7900), (300, 3000), (800, 1600)):
        for period_s in (1, 4):
            for ends_hz in ((low_hz, high_hz), (high_hz, low_hz)):
                for method in ("linear", "logarithmic"):
                    sweep = signal.chirp(
                        _TIME_S % period_s, ends_hz[0], period_s, ends_hz[1], method
                    )
                    yield "Sweeps", sweep
    for pitch_hz in (2000, 2400, 4000):
        yield "Microwave beeps", _generate_harmonics(pitch_hz) * _generate_beep_mask(5, 0.4, 9)
        yield "Timers", _generate_harmonics(pitch_hz) * _generate_beep_mask(4, 0.06, 1)
    for pitch_hz in (1000, 1250, 1400):
        yield (
            "Reversing trucks",
            _generate_harmonics(pitch_hz, odd) * _generate_beep_mask(1, 0.45, 0.9),
        )
    # The three-beep fire pattern and the four-beep carbon monoxide one; 520 Hz is for bedrooms.
    for pitch_hz in (520, 2800, 3150, 3500):
        for pattern in (_generate_beep_mask(3, 0.5, 4), _generate_beep_mask(4, 0.1, 5.7)):
            yield "Smoke alarms", _generate_harmonics(pitch_hz) * pattern
            yield "Smoke alarms", _generate_harmonics(pitch_hz, odd) * pattern


def report_signals(benchmark: Benchmark) -> list[Table]:
    """Play each signal loud and dry after digital silence, and then in a room over white noise.

    A recorded noise, such as crickets, could raise an alert that the signal is not the cause of.
    """
    renderer = SceneRenderer(benchmark.split, benchmark.sounds, [0, 7], room_probability=1)
    sounds = benchmark.bundle.manifest.sounds
    signal_counts: Counter[str] = Counter()
    alert_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for kind, samples in generate_signals():
        samples = samples.astype(np.float32)
        dry = np.pad(scale_to_level(samples, -15), SAMPLE_RATE)
        noise = renderer.rng.standard_normal(len(dry), np.float32)
        reverberant = scale_to_rms(noise, -55) * samples.any()
        add_at(reverberant, renderer.apply_room(samples, -30), SAMPLE_RATE)
        for traces in (benchmark.detect([dry]), benchmark.detect([reverberant])):
            signal_counts[kind] += 1
            for sound in sounds:
                alerts = traces[sound.name].find_alert_indices(sound.threshold)
                alert_counts[kind][sound.name] += len(alerts) > 0
    rows: list[list[Cell]] = [
        [kind, count, *alert_counts[kind].values()] for kind, count in signal_counts.items()
    ]
    header = ["Kind", "Signals", *(f"`{sound.name}`" for sound in sounds)]
    return [Table("Synthetic signals that alert:", header, rows)]
