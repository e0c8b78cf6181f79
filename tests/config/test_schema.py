import pwd
import re
import tomllib

import pytest
from msgspec.structs import asdict

from earshot.config import paths
from earshot.config.loader import list_valid_keys, load_config, parse_config
from earshot.config.schema import Config
from earshot.errors import UsageError
from earshot_deploy.tools import FILES

CAMERAS = """\
detection.sensitivity = 70
mqtt = {username = "ear", password = "s3cret"}
[sounds.Dog_Bark]
enabled = false
sensitivity = 10
[[source]]
id = "garden"
url = "rtsp://camera.example/live?password=s3cret"
username = "a@b"
password = "s3cret"
sensitivity = 30
[[source]]
ID = "../door"
url = "rtsp://admin:s3cret@camera.example"
"""


def test_no_repr_shows_a_password():
    config = parse_config(CAMERAS)
    assert "s3cret" not in repr(config) + repr(config.get_sources())


def test_sensitivity_is_the_sounds_then_the_sources_then_the_general_one():
    config = parse_config(CAMERAS)
    garden, door = config.get_sources()
    assert config.get_sensitivity("dog_bark", garden) == 10
    assert [config.get_sensitivity("scream", source) for source in (garden, door)] == [30, 70]
    assert (config.is_sound_enabled("scream"), config.is_sound_enabled("dog_bark")) == (True, False)


def test_a_sound_that_the_bundle_lacks_is_named():
    config = parse_config(CAMERAS)
    config.check_sound_names(["scream", "dog_bark"])
    with pytest.raises(UsageError, match=r"'dog_bark'.*are scream, baby_cry"):
        config.check_sound_names(["scream", "baby_cry"])


def test_each_source_has_its_own_directory_inside_the_state_directory():
    config = parse_config(CAMERAS)
    directories = {config.get_source_directory(source.id) for source in config.source}
    assert [directory.parent for directory in directories] == [config.state_path] * 2
    single = parse_config('id = "hall"')
    key = single.get_source_key(*single.get_sources())
    assert single.get_source_directory(key) == single.state_path


@pytest.mark.parametrize(
    "text",
    [
        "[microphone]\nname = 'USB'\nchannel = 2",
        "[audio]\ndevice = 'USB'\nchannel = 2",
        "[microphone]\n[audio]\nname = 'USB'\nchannel = 2",
        "[audio]\ndevice = 'USB'\nchannel = 2\n[microphone]",
    ],
)
def test_audio_or_microphone_is_the_one_source(text):
    (source,) = parse_config(f"id = 'hall'\n{text}").get_sources()
    assert (source.id, source.device, source.channel) == ("hall", "USB", 2)


@pytest.mark.parametrize(
    "text", [CAMERAS, "audio = {url = 'rtsp://a.example', username = 'u', password = 'p'}"]
)
def test_an_input_flag_replaces_the_sources_and_gets_none_of_their_logins(tmp_path, text):
    (tmp_path / "c.toml").write_text(text)
    config = load_config(tmp_path / "c.toml", {"audio.url": "rtsp://b.example"})
    (source,) = config.get_sources()
    assert (source.url, source.username, source.password) == ("rtsp://b.example", None, None)


def test_a_user_without_a_home_gets_the_system_paths(monkeypatch):
    for name in ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "STATE_DIRECTORY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert paths.get_default_config_path() == paths.SYSTEM_CONFIG
    assert Config().state_path == paths.SYSTEM_STATE_DIRECTORY


def test_the_template_shows_every_everyday_key_with_its_default():
    template = (FILES / "earshot.toml").read_text()
    assert template.isascii()
    assert parse_config(template) == Config()
    document = tomllib.loads(re.sub(r"^#(?=\w+ = |\[\S+\]$)", "", template, flags=re.MULTILINE))
    shown = set(document)
    document["sounds.NAME"] = document.pop("sounds")["dog_bark"]
    (document["source"],) = document["source"]
    for name, table in document.items():
        shown |= {f"{name}.{key}" for key in table} if isinstance(table, dict) else set()
    assert set(list_valid_keys()) ^ shown == {
        *("state_dir", "detection.method", "detection.models", "source.device", "source.channel"),
        *("audio.url", "audio.username", "audio.password"),
    }
    for name in ("detection", "evidence"):
        assert document[name].items() <= asdict(getattr(Config(), name)).items()
    assert document["history_days"] == Config().history_days
