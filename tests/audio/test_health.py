"""Faults of a live input, on a simulated clock and with the default timeouts."""

import numpy as np
import pytest
from fixtures import sounds

from earshot.audio import threaded_source
from earshot.audio.samples import Chunk

RATE = 48_000
RANDOM = np.random.default_rng(0)
LSB = 2.0**-15


class SimulatedSource(threaded_source.ThreadedSource):
    def __init__(self, monkeypatch):
        self.now = 0.0
        monkeypatch.setattr(threaded_source, "time", self)
        super().__init__("the input")
        self._first_attempt_done.set()

    def monotonic(self):
        return self.now

    def _run(self):
        raise NotImplementedError

    def play(self, samples, rate=16_000, speed=1.0):
        """Deliver `samples` at `speed` times real time; return the errors after each 100 ms."""
        history = []
        for block in samples.astype(np.float32).reshape(-1, rate // 10, 1):
            self.now += 0.1 / speed
            self._push(Chunk(block, rate))
            while self.read(0) is not None:
                pass
            history.append(self.error_messages)
        return history

    def stall(self, duration_s):
        history = []
        for _ in range(10 * duration_s):
            self.now += 0.1
            history.append(self.error_messages)
        return history


@pytest.fixture
def source(monkeypatch):
    return SimulatedSource(monkeypatch)


def create_silence(duration_s):
    return np.zeros(duration_s * 16_000)


def create_speech(duration_s):
    return np.resize(sounds.speech(), duration_s * 16_000)


def create_noise(duration_s):
    return sounds.noise(duration_s, -60)


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(30 * RATE),
        np.full(30 * RATE, 0.25),
        RANDOM.integers(-1, 2, 30 * RATE) * LSB,
        RANDOM.integers(99, 101, 30 * RATE) * LSB,
        RANDOM.integers(-1, 2, 30 * RATE) * 2.0**-23,
        RANDOM.choice([-8, 8], 30 * RATE) * LSB,
    ],
    ids=["zeros", "constant", "16-bit LSB", "offset LSB", "24-bit LSB", "A-law silence"],
)
@pytest.mark.parametrize("working_s", [0, 5, 100])
def test_a_dead_input_is_reported_within_30_s_and_until_it_recovers(source, samples, working_s):
    assert not any(source.play(create_noise(100)[: working_s * 16_000]))
    assert source.play(samples, RATE)[-1] == ["the input gives only digital silence: is it muted?"]
    assert source.has_signal == bool(working_s)
    assert source.play(create_noise(1))[-1] == []


def test_a_quiet_24_bit_microphone_is_healthy(source):
    samples = np.round(RANDOM.normal(0, 1e-5, 40 * RATE) * 2**23) / 2**23
    assert not any(source.play(samples, RATE))


@pytest.mark.parametrize("initial_silence_s", [0, 10])
def test_gated_silence_is_healthy_for_a_day(source, initial_silence_s):
    parts = [create_silence(initial_silence_s), create_speech(4), create_silence(300)]
    parts += [create_noise(1), create_silence(60), create_noise(70), create_silence(60)]
    assert not any(source.play(np.concatenate(parts)))
    source._signal.update(True, 0.0, 24 * 3600)
    assert "digital silence" in source.error_messages[0]


def test_a_mute_during_continuous_speech_is_not_a_gate(source):
    speech = create_speech(20) + create_noise(20)
    assert "digital silence" in source.play(np.concatenate([speech, create_silence(30)]))[-1][0]


def test_clicks_are_not_signal(source):
    samples = create_silence(30)
    samples[:: 8 * 16_000] = 0.5
    assert "digital silence" in source.play(samples)[-1][0]


@pytest.mark.parametrize(
    ("speed", "text"), [(1 / 3, "slower"), (0.5, "slower"), (2, "faster"), (6, "faster")]
)
def test_a_wrong_rate_is_reported_within_30_s_without_flapping(source, speed, text):
    history = source.play(create_noise(round(60 * speed)), speed=speed)
    assert all(text in "".join(errors) for errors in history[len(history) // 2 :])
    assert source.play(create_noise(10))[-1] == []


@pytest.mark.parametrize("speed", [0.98, 1.02])
def test_clock_drift_is_healthy(source, speed):
    assert not any(source.play(create_noise(60), speed=speed))


def test_one_second_in_every_15_is_reported_within_30_s_without_flapping(source):
    history = []
    for _ in range(8):
        history += source.play(create_noise(1)) + source.stall(14)
    assert all("the input stalls repeatedly" in errors for errors in history[300:])
    assert source.play(create_noise(10))[-1] == []


@pytest.mark.parametrize("burst_s", [0, 20])
def test_one_stall_is_reported_only_while_it_lasts(source, burst_s):
    source.play(create_noise(30))
    assert source.stall(20)[-1] == ["no sound is arriving from the input"]
    history = source.play(create_noise(20)[: burst_s * 16_000], speed=100)
    assert not any(history + source.play(create_noise(30)))


def test_several_faults_are_reported_at_once(source):
    assert len(source.play(create_silence(60), speed=2)[-1]) == 2
