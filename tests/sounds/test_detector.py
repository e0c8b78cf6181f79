from concurrent.futures import ThreadPoolExecutor

import numpy as np
from fixtures.sounds import noise, scene, speech

from earshot import Bundle, Pipeline

BUNDLE = Bundle()


def collect_scores(samples):
    steps = []
    pipeline = Pipeline(BUNDLE, on_step=steps.append)
    for block in np.array_split(samples, 20):
        pipeline.feed(block)
    return [step.scores for step in steps]


def test_streams_that_share_a_bundle_on_several_threads_keep_their_own_state():
    streams = [scene(6, [1]), noise(6), scene(6, [4], [(0, speech())])] * 2
    with ThreadPoolExecutor(len(streams)) as executor:
        assert list(executor.map(collect_scores, streams)) == list(map(collect_scores, streams))


def test_audio_from_before_a_mute_has_no_effect_after_it():
    def score_after_mute(samples_before):
        pipeline, steps = Pipeline(BUNDLE, only="screams"), []
        pipeline.feed(samples_before)
        pipeline.enabled_sounds = set()
        pipeline.feed(noise(3))
        pipeline.enabled_sounds, pipeline.on_step = {"scream"}, steps.append
        pipeline.feed(noise(1, seed=1))
        return [step.scores["scream"] for step in steps]

    assert score_after_mute(scene(2, [1])) == score_after_mute(noise(2))
