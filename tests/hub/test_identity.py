import re

from hypothesis import given
from hypothesis import strategies as st

from earshot.config.schema import Config
from earshot.hub.identity import get_identities, make_topic_safe


def get_identity(config, *root):
    (identity,) = get_identities(config, *root)
    return identity


def create_root(root, serial):
    (root / "etc").mkdir(parents=True)
    (root / "etc/machine-id").write_text("the same on every card\n")
    (root / "sys/firmware/devicetree/base").mkdir(parents=True)
    (root / "sys/firmware/devicetree/base/serial-number").write_text(serial + "\0")
    return root


def test_two_cards_from_one_image_get_different_and_lasting_ids(tmp_path):
    one, other = (
        create_root(tmp_path / "a", "10000000aa01"),
        create_root(tmp_path / "b", "10000000aa02"),
    )
    config = Config(name="Hall")
    assert get_identity(config, one).id != get_identity(config, other).id
    assert get_identity(config, one).id == get_identity(Config(name="Renamed"), one).id


def test_a_plain_id_is_kept_and_the_name_stays_as_typed():
    assert get_identity(Config(id="Hall_2")).get_topic("scream") == "earshot/Hall_2/scream"
    assert get_identity(Config(id='Zoë\'s "den" #1/+')).name == 'Zoë\'s "den" #1/+'


@given(st.sets(st.text('ab/+# é厨\n"', min_size=1, max_size=4), min_size=2))
def test_any_names_give_safe_and_different_ids(names):
    ids = set(map(make_topic_safe, names))
    assert len(ids) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]+", each) for each in ids)
