import msgspec
import numpy as np
import pytest
from fixtures.generated_split import generated_corpus, generated_split
from fixtures.traces import create_scene_trace, create_stream_trace

from earshot.errors import UsageError
from earshot.models.bundle import Bundle
from earshot.models.manifest import Sound
from earshot_export.tuning import MIN_THRESHOLD, compute_figures, tune_sound, tune_sounds
from earshot_training.corpus.split import Split
from earshot_training.evaluation.scoring import SoundTraces
from earshot_training.recipe import load_recipe

__all__ = ["generated_corpus", "generated_split"]


def create_sound(name):
    return Sound(name=name, output=0, threshold=0, confidence=(1, 0))


def create_traces(kind, false_peaks, true_peaks=(12,)):
    stream = create_stream_trace([kind], {10 * (i + 1): peak for i, peak in enumerate(false_peaks)})
    return SoundTraces([create_scene_trace({3.5: peak}) for peak in true_peaks], [stream])


@pytest.mark.parametrize(
    ("name", "kind", "false_peaks", "expected"),
    [
        ("scream", "event", [9, 8, 7, 6, 5], 6),
        ("scream", "music", [9, 8, 7, 6, 5], 9),
        ("smoke_alarm", "music", [9, 8, 7, 6, 5], 6),
        ("dog_bark", "music", [9, 8, 7, 6, 5], 8),
        ("dog_bark", "event", [-4, -5, -6, -7, -8], MIN_THRESHOLD),
        ("dog_bark", "event", [], MIN_THRESHOLD),
    ],
)
def test_the_threshold_is_the_lowest_within_the_limits(name, kind, false_peaks, expected):
    sound = tune_sound(create_sound(name), create_traces(kind, false_peaks))
    assert sound.threshold == pytest.approx(expected, abs=1e-3)


def test_false_alarms_get_a_lower_confidence_however_many_true_alerts_there_are():
    rng = np.random.default_rng(0)
    traces = create_traces("event", 2 + rng.exponential(0.7, 200), rng.uniform(4, 12, 1000))
    sound = tune_sound(create_sound("scream"), traces)
    figures = compute_figures(sound, traces)
    assert sound.compute_confidence(sound.threshold) == pytest.approx(0.5)
    assert figures["false_event_confidence"] < 0.75 < 0.9 < figures["true_event_confidence"]


def test_confidence_is_one_half_where_false_alarms_score_higher():
    traces = create_traces("event", [15, 15, 15, 5], true_peaks=[5.1] * 20)
    assert tune_sound(create_sound("scream"), traces).confidence == (0, 0)


def test_a_bundle_is_tuned_through_its_pipeline(generated_split):
    bundle, recipe = Bundle(), load_recipe()
    export = msgspec.structs.replace(recipe.export, tuning_seeds=1)
    sounds, paper, figures = tune_sounds(
        bundle, generated_split, msgspec.structs.replace(recipe, export=export)
    )
    for tuned, draft in zip(sounds, bundle.manifest.sounds, strict=True):
        assert (tuned.name, tuned.output, tuned.timing) == (draft.name, draft.output, draft.timing)
    assert min(sound.threshold for sound in [*sounds, paper]) >= MIN_THRESHOLD
    # Under 20 minutes of audio allow no false alarm at 3 an hour.
    assert {each["false_alarms_per_hour"] for each in figures.values()} == {0}
    assert figures["scream"]["misses"] < 0.5


def test_a_sound_without_validation_clips_is_named(generated_split):
    val = Split([clip for clip in generated_split.clips if clip.kind != "scream"], "val")
    with pytest.raises(UsageError, match=r"sounds\.scream\.labels"):
        tune_sounds(Bundle(), val, load_recipe())
