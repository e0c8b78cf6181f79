"""The blueprint's structure. `python -m earshot_benchmarks.hub` tests its behaviour."""

from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from earshot import Bundle
from earshot_benchmarks.hub.home import BLUEPRINT, CARD, RELEASED_BLUEPRINT


class Input(NamedTuple):
    name: str


class BlueprintLoader(yaml.SafeLoader):
    def construct_mapping(self, node, deep=False):
        """Home Assistant warns of a duplicate key, even one that overrides a merged key."""
        mapping = super().construct_mapping(node, deep)
        assert len(mapping) == len(node.value), f"duplicate key near {node.start_mark}"
        return mapping


BlueprintLoader.add_constructor("!input", lambda _, node: Input(node.value))


def load_blueprint(path: Path):
    return yaml.load(path.read_text(), BlueprintLoader)


def get_inputs(blueprint):
    """Return the inputs by name, with sections flattened."""
    inputs = {}
    for name, definition in blueprint["blueprint"]["input"].items():
        inputs |= definition.get("input", {name: definition})
    return inputs


def walk_nodes(node):
    yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from walk_nodes(child)


def find_values(node, key):
    return [each[key] for each in walk_nodes(node) if isinstance(each, dict) and key in each]


@pytest.fixture(scope="module")
def blueprint():
    return load_blueprint(BLUEPRINT)


def test_the_inputs_used_are_the_inputs_declared(blueprint):
    used = {node.name for node in walk_nodes(blueprint) if isinstance(node, Input)}
    assert used == set(get_inputs(blueprint))


def test_an_automation_from_the_released_blueprint_needs_no_new_input(blueprint):
    inputs, released_inputs = get_inputs(blueprint), get_inputs(load_blueprint(RELEASED_BLUEPRINT))
    for name, released in released_inputs.items():
        assert inputs[name]["selector"] == released["selector"]
        assert inputs[name].get("default") == released.get("default")
    assert all("default" in inputs[name] for name in set(inputs) - set(released_inputs))


def test_each_trigger_has_exactly_one_branch(blueprint):
    branch_ids = []
    for branch in blueprint["actions"][0]["choose"]:
        ids = branch["conditions"][0]["id"]
        branch_ids += ids if isinstance(ids, list) else [ids]
    assert sorted(branch_ids) == sorted({trigger["id"] for trigger in blueprint["triggers"]})


def test_no_trigger_uses_this_which_is_none_during_a_reload(blueprint):
    assert "this." not in str(blueprint["triggers"])


def test_each_internal_event_names_its_automation(blueprint):
    event_data = find_values(blueprint["actions"], "event_data")
    assert {data["automation"] for data in event_data} == {"{{ this.entity_id }}"}
    assert {data["type"] for data in event_data} == {"push", "problem", "superseded"}


def test_only_a_ring_overrides_do_not_disturb(blueprint):
    (urgencies,) = find_values(blueprint, "urgency_data")
    ring = urgencies.pop("ring")
    assert ring["push"]["sound"]["critical"] == 1
    assert (ring["ttl"], ring["priority"], ring["channel"]) == (0, "high", "alarm_stream")
    assert set(urgencies) == {"normal", "silent"}
    assert not any(text in str(urgencies) for text in ("critical", "alarm_stream", "ttl"))


def test_by_default_a_scream_rings_a_bark_is_silent_and_nothing_is_ignored(blueprint):
    inputs = get_inputs(blueprint)
    assert "scream" in inputs["ringing_sounds"]["default"]
    assert inputs["silent_sounds"]["default"] == ["dog_bark"]
    assert inputs["ignored_sounds"]["default"] == []


def test_each_shipped_sound_and_any_other_can_be_selected(blueprint):
    selector = get_inputs(blueprint)["ringing_sounds"]["selector"]["select"]
    assert {sound.name for sound in Bundle().manifest.sounds} <= set(selector["options"])
    assert selector["custom_value"]


def test_the_card_names_only_the_placeholder_sensor():
    card = yaml.safe_load(CARD.read_text())
    entities = find_values(card, "entity")
    assert entities
    assert all(entity.split(".")[1].startswith("kitchen_") for entity in entities)
