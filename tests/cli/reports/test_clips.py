import tracemalloc

import numpy as np
import pytest
import soundfile
from fixtures import sounds
from fixtures.bundles import write_bundle_with_extra_sound
from hypothesis import given, settings
from hypothesis import strategies as st

from earshot import Bundle, Pipeline
from earshot.analysis import finalize_events
from earshot.cli.reports.clips import ClipWriter
from earshot.cli.reports.records import get_clip_path

SCENE = sounds.scene(45, screams_at=[0.6, 4, 43.2])


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models") / "bundle"
    return Bundle(write_bundle_with_extra_sound(directory, gap_s=45, max_duration_s=3600))


def write_clips(bundle, prefix, blocks):
    pipeline = Pipeline(bundle, only=["scream", "doorbell"])
    with ClipWriter(prefix, pipeline) as writer:
        pipeline.on_step = writer.add_step
        blocks = (writer.add_block(block) or block for block in blocks)
        return [event for events in finalize_events(pipeline, blocks) for event in events]


@settings(max_examples=4)
@given(st.integers(1000, 200_000))
def test_each_clip_is_its_event_and_a_second_on_either_side(bundle, tmp_path_factory, block_size):
    prefix = tmp_path_factory.mktemp("clips") / "a"
    events = write_clips(bundle, prefix, np.split(SCENE, range(block_size, len(SCENE), block_size)))
    assert sorted(event.type for event in events) == ["doorbell", "scream", "scream", "scream"]
    assert len(list(prefix.parent.iterdir())) == 4
    for event in events:
        start, end = (round(16_000 * time_s) for time_s in (event.start - 1, event.end + 1))
        samples, _ = soundfile.read(get_clip_path(prefix, event))
        np.testing.assert_allclose(samples, SCENE[max(start, 0) : end], atol=1e-6)


def test_a_long_episode_is_not_held_in_memory(bundle, tmp_path):
    block = sounds.scene(10, screams_at=[2])
    write_clips(bundle, tmp_path / "warm-up", [block])
    tracemalloc.start()
    try:
        events = write_clips(bundle, tmp_path / "a", [block] * 30)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    (episode,) = (event for event in events if event.type == "doorbell")
    assert soundfile.info(get_clip_path(tmp_path / "a", episode)).duration > 290
    assert peak_bytes < 15 * block.nbytes


def test_an_interrupt_leaves_no_unfinished_clip(bundle, tmp_path):
    def read_blocks():
        yield SCENE[: 2 * 16_000]
        assert len(list(tmp_path.iterdir())) == 2
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_clips(bundle, tmp_path / "a", read_blocks())
    assert not list(tmp_path.iterdir())
