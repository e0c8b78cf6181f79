from pathlib import Path

import pytest

from earshot_training.corpus.labels import holds_sound, is_voiceless, may_hold_sound
from earshot_training.corpus.manifest import Clip
from earshot_training.recipe import load_recipe

SOUNDS = load_recipe().sounds


def create_clip(kind_and_label):
    return Clip(Path("a.wav"), *kind_and_label.split("/"))


@pytest.mark.parametrize(
    ("kind_and_label", "positive", "ambiguous"),
    [
        ("scream/scream", {"scream"}, set()),
        ("scream/shout", set(), {"scream"}),
        ("event/crying_baby", {"baby_cry"}, set()),
        ("event/baby_laugh", set(), set()),
        ("event/fire_alarm", set(), {"smoke_alarm"}),
        ("event/clock_alarm", set(), set()),
        ("event/dog", {"dog_bark"}, set()),
    ],
)
def test_a_label_selects_its_sounds(kind_and_label, positive, ambiguous):
    clip = create_clip(kind_and_label)
    assert {name for name, sound in SOUNDS.items() if holds_sound(clip, sound)} == positive
    possible = {name for name, sound in SOUNDS.items() if may_hold_sound(clip, sound)}
    assert possible == positive | ambiguous


@pytest.mark.parametrize(
    ("kind_and_label", "expected"),
    [
        *((name, False) for name in ("noise/home", "noise/television", "event/with_speech")),
        *((name, False) for name in ("noise/crowd", "music/rock", "speech/speech")),
        *((name, True) for name in ("noise/rain", "event/dishes", "music/instrument")),
    ],
)
def test_only_clips_without_talk_are_voiceless(kind_and_label, expected):
    assert is_voiceless(create_clip(kind_and_label)) == expected
