"""Sounds that homes have and the corpus lacks. None is a voice."""

import numpy as np

from earshot.sample_grid import SAMPLE_RATE
from earshot_training.mixing.filters import (
    CURVE_HZ,
    compute_high_pass,
    compute_low_pass,
    draw_tone_curve,
    render,
)


def generate_other_sound(rng: np.random.Generator, length: int) -> np.ndarray:
    generators = (
        _generate_beeper,
        _generate_siren,
        _generate_sweep,
        _generate_kettle,
        _generate_melody,
        _generate_squeal,
        _generate_hum,
        _generate_clicks,
        _generate_howl,
        _generate_hiss,
        _generate_steady_tone,
        _generate_steady_tone,
        _generate_chirps,
        _generate_trill,
        _generate_trill,
    )
    time_s = np.arange(length) / SAMPLE_RATE
    return generators[rng.integers(len(generators))](rng, time_s).astype(np.float32)


def generate_colored_noise(rng: np.random.Generator, length: int) -> np.ndarray:
    curve = draw_tone_curve(rng, 5) - rng.uniform(0, 6) * np.log2(CURVE_HZ / 1000)
    return render(rng.standard_normal(length, np.float32), curve_db=curve)


def generate_smoke_alarm(rng: np.random.Generator, length: int) -> np.ndarray:
    """A sounder in the temporal-three pattern of ISO 8201 or beeping evenly."""
    time_s = np.arange(length) / SAMPLE_RATE
    if rng.random() < 0.65:
        cycle = time_s * rng.uniform(0.85, 1.15) % 4
        gate = (cycle < 3) * (cycle % 1 < rng.uniform(0.45, 0.65))
        sounders = [_generate_piezo] * 2 + [_generate_horn, _generate_bedroom_signal]
    else:
        period_s = _draw_log_uniform(rng, 0.12, 1)
        gate = time_s / period_s % 1 < rng.uniform(0.5, 0.85)
        sounders = [_generate_piezo] * 2 + [_generate_horn] * (period_s > 0.45)
    return (sounders[rng.integers(len(sounders))](rng, time_s) * gate).astype(np.float32)


def _generate_piezo(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    """A tone near 3 kHz that is steady, buzzes with sidebands, or sweeps several times a second."""
    deviation = _draw_log_uniform(rng, 1e-4, 4e-3) * _generate_drift(rng, time_s, 50)
    if (choice := rng.random()) < 0.4:
        modulation = np.sin(2 * np.pi * _draw_log_uniform(rng, 40, 500) * time_s)
        deviation += _draw_log_uniform(rng, 0.02, 0.4) * modulation
    elif choice < 0.55:
        deviation += rng.uniform(-0.25, 0.25) * (time_s * _draw_log_uniform(rng, 2, 15) % 1 - 0.5)
    return _generate_tone(rng, rng.uniform(2700, 3700) * (1 + deviation), 3)


def _generate_horn(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    """A building's fire horn: a pulse train through resonances above 1 kHz."""
    jitter = _draw_log_uniform(rng, 1e-3, 2e-2) * _generate_drift(rng, time_s, 200)
    cycles = np.cumsum(_draw_log_uniform(rng, 120, 450) * (1 + jitter)) / SAMPLE_RATE
    pulses = np.diff(np.floor(cycles), prepend=0).astype(np.float32)
    band = compute_high_pass(rng.uniform(1000, 2800), 3) + draw_tone_curve(rng, 4)
    return render(pulses, curve_db=band + compute_low_pass(rng.uniform(2500, 5500), 3))


def _generate_bedroom_signal(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    return _generate_tone(rng, np.full(len(time_s), rng.uniform(500, 540)), 10)


def _draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _generate_drift(rng: np.random.Generator, time_s: np.ndarray, rate_hz: float) -> np.ndarray:
    knots = rng.standard_normal(int(time_s[-1] * rate_hz) + 2)
    return np.interp(time_s * rate_hz, np.arange(len(knots)), knots)


def _generate_tone(rng: np.random.Generator, pitch_hz: np.ndarray, max_partials: int) -> np.ndarray:
    phase = (2 * np.pi * (np.cumsum(pitch_hz / SAMPLE_RATE) % 1)).astype(np.float32)
    slope, stride = rng.uniform(0.3, 2.5), rng.integers(1, 3)
    sound = np.zeros(len(phase), np.float32)
    for partial in range(1, int(rng.integers(1, max_partials + 1)) * stride + 1, stride):
        gain = float(partial**-slope * rng.uniform(0.4, 1))
        sound += gain * np.sin(partial * phase) * (partial * pitch_hz < SAMPLE_RATE / 2)
    return sound


def _generate_beeper(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    """A microwave, a timer or a reversing truck: outside a smoke alarm's ranges of pitch."""
    ranges_hz = ((250, 450), (620, 2500), (3900, 6000))
    pitch = _draw_log_uniform(rng, *ranges_hz[rng.choice(3, p=(0.15, 0.65, 0.2))])
    beats = time_s / _draw_log_uniform(rng, 0.1, 4)
    pitches = pitch * np.where(beats % 2 < 1, 1, rng.choice([1, 1, 0.8, 1.33]))
    return _generate_tone(rng, pitches, 10) * (beats % 1 < rng.uniform(0.3, 1.1))


def _generate_steady_tone(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    pitch_hz = rng.uniform(2700, 3700) if rng.random() < 0.45 else _draw_log_uniform(rng, 80, 7800)
    tone = _generate_tone(rng, np.full(len(time_s), pitch_hz), int(rng.choice([1, 1, 10])))
    return tone * _generate_rare_pauses(rng, time_s)


def _generate_rare_pauses(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    """Return gains with a pause every few seconds. A smoke alarm pauses at least once a second."""
    on_s, pause_s = _draw_log_uniform(rng, 1.4, 6), _draw_log_uniform(rng, 0.1, 3)
    paused = (time_s + rng.uniform(0, on_s - 0.3)) % (on_s + pause_s) > on_s
    return np.where(paused, _draw_log_uniform(rng, 1e-4, 0.3), 1)


def _generate_chirps(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    """One to three short beeps at a smoke alarm's pitch, as from a keypad or a low battery."""
    beats = time_s / rng.uniform(0.15, 0.5)
    gate = (beats < rng.integers(1, 4)) * (beats % 1 < rng.uniform(0.1, 0.4))
    return _generate_tone(rng, np.full(len(time_s), rng.uniform(2500, 4200)), 3) * gate


def _generate_trill(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    """A tree cricket: fast pulses near a smoke alarm's pitch."""
    pulses = np.sin(2 * np.pi * rng.uniform(25, 90) * time_s)
    drift = rng.uniform(0.002, 0.02) * _generate_drift(rng, time_s, 200)
    pitch_hz = rng.uniform(2500, 4200) * (1 + drift + rng.uniform(0, 0.03) * pulses)
    trill = _generate_tone(rng, pitch_hz, 2) * (1 + rng.uniform(0.1, 1) * pulses)
    return trill * _generate_rare_pauses(rng, time_s)


def _generate_siren(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    cycle = time_s * _draw_log_uniform(rng, 0.15, 12) + rng.random()
    shape = np.sin(2 * np.pi * cycle) if rng.random() < 0.6 else 2 * (cycle % 1) - 1
    return _generate_tone(
        rng, _draw_log_uniform(rng, 500, 2800) * (1 + rng.uniform(0.05, 0.45) * shape), 8
    )


def _generate_sweep(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    ends = _draw_log_uniform(rng, 60, 7800), _draw_log_uniform(rng, 60, 7800)
    spacing = np.geomspace if rng.random() < 0.5 else np.linspace
    return _generate_tone(rng, spacing(*ends, len(time_s)), int(rng.choice([1, 8])))


def _generate_kettle(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    rise = 1 - rng.uniform(0, 0.3) * np.exp(-time_s / rng.uniform(0.2, 2))
    flutter = 1 + _draw_log_uniform(rng, 0.001, 0.015) * _generate_drift(
        rng, time_s, _draw_log_uniform(rng, 4, 150)
    )
    pitch = _draw_log_uniform(rng, 900, 4500) * rise * flutter
    whistle = _generate_tone(rng, pitch, 4)
    if rng.random() < 0.4:
        whistle += _generate_tone(rng, pitch * rng.uniform(1.05, 1.6), 3)
    steam = generate_colored_noise(rng, len(time_s))
    swell = np.minimum(time_s / rng.uniform(0.05, 1.5), 1) * np.exp(
        0.3 * _generate_drift(rng, time_s, 12)
    )
    return whistle * swell + steam / steam.std() * _draw_log_uniform(rng, 0.01, 0.4)


def _generate_melody(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    """Whistling, or a lead instrument with vibrato."""
    note = (time_s / rng.uniform(0.15, 1.2)).astype(int)
    semitones = rng.integers(-5, 6, note[-1] + 1)[note]
    vibrato = rng.uniform(0, 0.7) * np.sin(2 * np.pi * rng.uniform(4.5, 7.5) * time_s)
    pitch = _draw_log_uniform(rng, 350, 2200) * 2 ** ((semitones + vibrato) / 12)
    return _generate_tone(rng, pitch, int(rng.choice([2, 12]))) * np.exp(
        0.3 * _generate_drift(rng, time_s, 3)
    )


def _generate_squeal(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    """Brakes and hinges: partials in no harmonic relation."""
    drift = 1 + _draw_log_uniform(rng, 0.001, 0.02) * _generate_drift(
        rng, time_s, _draw_log_uniform(rng, 2, 40)
    )
    partials = [
        _generate_tone(rng, _draw_log_uniform(rng, 900, 7000) * drift, 2)
        * np.exp(_generate_drift(rng, time_s, 6))
        for _ in range(rng.integers(1, 5))
    ]
    return np.sum(partials, axis=0)


def _generate_hum(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    return _generate_tone(rng, np.full(len(time_s), rng.choice([50.0, 60.0, 100.0, 120.0])), 20)


def _generate_clicks(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    sound = np.zeros(len(time_s))
    sound[:: int(SAMPLE_RATE / _draw_log_uniform(rng, 0.5, 200))] = 1
    return sound if rng.random() < 0.5 else rng.permutation(sound)


def _generate_howl(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    """Wind: a narrow band of noise that drifts."""
    pitch = _draw_log_uniform(rng, 250, 1500) * np.exp(0.15 * _generate_drift(rng, time_s, 1.5))
    return _generate_tone(rng, pitch, 2) * _generate_drift(
        rng, time_s, _draw_log_uniform(rng, 30, 300)
    )


def _generate_hiss(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    centre = _draw_log_uniform(rng, 400, 5000)
    band = compute_low_pass(centre * rng.uniform(1, 2), 3) + compute_high_pass(centre, 3)
    hiss = render(rng.standard_normal(len(time_s), np.float32), curve_db=band)
    # Bursts keep a rhythm alone from passing for a fire horn.
    return hiss * (time_s / _draw_log_uniform(rng, 0.2, 1.5) % 1 < rng.uniform(0.4, 1.5))
