import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from earshot.audio.resampling import StepResampler, resample_stream
from earshot.errors import UsageError

RATES = [8000, 11_025, 16_000, 22_050, 32_000, 44_100, 48_000, 96_000]


def create_noise(frames):
    return np.random.default_rng(0).normal(0, 0.1, (frames, 2)).astype(np.float32)


def split_frames(frames, size):
    return [frames[start : start + size] for start in range(0, len(frames), size)]


@settings(max_examples=40)
@given(st.sampled_from(RATES), st.integers(1, 30_000), st.integers(100, 30_000))
def test_a_stream_in_any_blocks_is_the_whole_resampled(rate, length, size):
    frames = create_noise(length)
    streamed = np.concatenate(list(resample_stream(split_frames(frames, size), rate, 2)))
    whole = soxr.resample(frames, rate, 16_000)
    assert len(streamed) == round(length * 16_000 / rate)
    inner = slice(200, max(len(streamed) - 200, 0))
    np.testing.assert_allclose(streamed[inner], whole[inner], atol=1e-4)


@pytest.mark.parametrize("rate", RATES)
def test_an_offset_is_no_click_at_either_end(rate):
    offset = np.full((rate, 2), 0.5, np.float32)
    for blocks in resample_stream([offset], rate, 2), StepResampler(rate).push(offset):
        np.testing.assert_allclose(np.concatenate(list(blocks)), 0.5, atol=5e-5)


@pytest.mark.parametrize("rate", RATES)
def test_steps_are_continuous(rate):
    frames, resampler = create_noise(rate), StepResampler(rate)
    steps = [step for block in split_frames(frames, 777) for step in resampler.push(block)]
    delay = np.ceil(80 * rate / min(rate, 16_000)).astype(int) * (rate != 16_000)
    whole = soxr.resample(np.concatenate([frames[:1].repeat(delay, 0), frames]), rate, 16_000)
    assert [len(step) for step in steps] == [1600] * 10
    np.testing.assert_allclose(np.concatenate(steps)[200:], whole[200:16_000], atol=1e-4)


@pytest.mark.parametrize("rate", RATES)
def test_each_tenth_of_a_second_gives_its_step_at_once(rate):
    frames, resampler = create_noise(3 * rate), StepResampler(rate)
    for tenth in range(30):
        block = frames[tenth * rate // 10 : (tenth + 1) * rate // 10]
        assert len(list(resampler.push(block))) == 1


@pytest.mark.parametrize("rate", RATES)
def test_flush_yields_the_incomplete_last_step(rate):
    resampler = StepResampler(rate)
    steps = [*resampler.push(create_noise(rate * 24 // 100)), *resampler.flush()]
    assert [len(step) for step in steps] == [1600, 1600, 640]


@pytest.mark.parametrize("rate", [0, -1, 3999, 768_001, 44_100.5, float("nan"), "16000", None])
def test_a_rate_outside_the_limits_is_refused(rate):
    with pytest.raises(UsageError, match="sample_rate must be a whole number from 4000 to 768000"):
        StepResampler(rate)
