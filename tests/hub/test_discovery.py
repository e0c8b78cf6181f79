import json

import pytest
from msgspec.structs import replace

from earshot import Bundle
from earshot.config.schema import Config, Detection, Evidence
from earshot.hub.commands import define_commands
from earshot.hub.discovery import Discovery
from earshot.hub.identity import Identity

SOUNDS = Bundle().manifest.sounds
SENDS_AUDIO = Evidence(enabled=True, send_to_hub=True)
RELEASED_KEYS = """scream screaming last_scream men women total talking level muted_until
    microphone_problem fault score load dropped calibration calibration_reply version sensitivity
    mute test not_a_scream reset_calibration"""


def get_components(sounds=SOUNDS, **config):
    discovery = Discovery(Config(**config), Identity("hall", "Hall"), sounds)
    return json.loads(discovery.build_device_payload())["components"]


def get_removed_keys(**config):
    return {key for key, each in get_components(**config).items() if list(each) == ["platform"]}


def test_every_command_has_an_entity_and_released_unique_ids_are_kept():
    components = get_components()
    for key in define_commands(sound.name for sound in SOUNDS).keys() - {"notified"}:
        assert components[key]["command_topic"] == f"earshot/hall/set/{key}"
    for key in RELEASED_KEYS.split():
        assert components[key]["unique_id"] == f"earshot_hall_{key}"


@pytest.mark.parametrize(
    ("counts", "expected"),
    [("all", set()), ("total", {"men", "women"}), ("off", {"men", "women", "total", "talking"})],
)
def test_disabled_counts_have_their_entities_removed(counts, expected):
    assert get_removed_keys(detection=Detection(counts=counts), evidence=SENDS_AUDIO) == expected


def test_evidence_alone_gives_no_media_entities():
    assert get_removed_keys(evidence=Evidence(enabled=True)) == {"spectrogram", "clip"}


def test_a_sound_named_like_another_entity_does_not_replace_it():
    components = get_components([*SOUNDS, replace(SOUNDS[0], name="fault")])
    assert components["fault"]["platform"] == "binary_sensor"
    assert components["sound-fault"]["event_types"] == ["fault", "fault_late"]
