import pytest
from hypothesis import given
from hypothesis import strategies as st

from earshot.config.loader import list_valid_keys, load_config, parse_config
from earshot.config.schema import Config
from earshot.config.urls import parse_broker
from earshot.errors import UsageError

CLEAN = """\
name = "Küche"
[detection]
sensitivity = 70
method = "paper"
[mqtt]
url = "mqtts://hub.example"
username = "ear"
password = "pa“ss#word"
"""


def test_the_defaults_contact_nothing_and_keep_no_sound():
    config = load_config()
    assert config == Config()
    assert config.mqtt.broker is None
    assert not config.evidence.enabled


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("[mqtt]", "[MQTT]").replace("url", "URL").replace("paper", "Paper"),
        CLEAN.replace("\n", "  \n\n").rstrip(),
        CLEAN.replace("70", '"70"') + 'discovery = "true"',
        'id = ""\n' + CLEAN + 'ca_file = ""',
    ],
)
def test_a_file_as_editors_save_it_reads_like_a_clean_one(tmp_path, text):
    (tmp_path / "c.toml").write_bytes(text.encode())
    config = load_config(tmp_path / "c.toml")
    assert config == parse_config(CLEAN)
    assert (config.name, config.mqtt.password) == ("Küche", "pa“ss#word")


def test_flags_override_the_file_and_leave_the_rest(tmp_path):
    (tmp_path / "c.toml").write_text(CLEAN)
    config = load_config(tmp_path / "c.toml", {"detection.sensitivity": 0, "mqtt.url": None})
    assert (config.detection.sensitivity, config.detection.method) == (0, "paper")
    assert config.mqtt.broker == ("hub.example", 8883, True, None)


def test_paths_start_at_the_config_file(tmp_path):
    (tmp_path / "c.toml").write_text('state_dir = "state"\ndetection.models = "/models"')
    config = load_config(tmp_path / "c.toml")
    assert (config.state_path, config.detection.models) == (tmp_path / "state", "/models")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[detection]\nsensitivty = 3", "'detection.sensitivty'.*'detection.sensitivity'"),
        ("[mqtt]\nsensitivity = 3", "'mqtt.sensitivity'.*'detection.sensitivity'"),
        ("[mqtt]\nhost = 'hub'", "'mqtt.host'.*'mqtt.url'"),
        ("[evidense]", "'evidense'.*'evidence'"),
        ("detection.sensitivity = 101", "100.*detection.sensitivity"),
        ("detection.sensitivity = nan", "detection.sensitivity"),
        ("detection.method = 'fast'", 'detection.method must be "fused" or "paper"'),
        ("evidence.enabled = 'no'", "`bool`.*evidence.enabled"),
        ("microphone.channel = 0", "audio.channel"),
        ("id = 'a'\r\nname = “Hall”\r\n", "line 2 has curly quotes"),
        ('name = "Hall”\nid = "a"', "line 1 has curly quotes"),
        ("\nname = Hall", "line 2.*straight quotes"),
        ("id = 'a'\nID = 'b'", "'id' is set twice"),
        ("[mqtt]\nurl = 'mqtt://hub'\nca_file = 'ca.pem'", "must start with mqtts://"),
        ("[sounds.scream]\nenable = 1", "'sounds.scream.enable'.*'sounds.NAME.enabled'"),
        ("[sounds.Scream]\nenabled = 1\n[sounds.SCREAM]\nenabled = 0", "twice"),
        ("```toml\nid = 'a'\n```", "line 1 is a Markdown code fence"),
        ("[source]\nid = 'a'", "double brackets"),
        ("[[source]]\nid = 'a'\n[[source]]", "number 2 needs an id"),
        ("[[source]]\nid = 'é'\n[[source]]\nid = 'e\u0301'", "two .* have the id"),
        ("[[source]]\nid = 'a'\nhost = 'b'", "'source.host'.*'source.url'"),
        ("audio.device = 'USB'\n[[source]]\nid = 'a'", "move the keys of"),
        ("audio = {url = 'rtsp://camera', device = 'USB'}", "only one"),
        ("audio.url = 'camera/stream'", "must look like rtsp://"),
        ("mqtt.birth_topic = 'hub/#'", "mqtt.birth_topic"),
        ("mqtt.discovery_prefix = 'a/#'", "mqtt.discovery_prefix"),
    ],
)
def test_a_mistake_is_named(text, expected):
    with pytest.raises(UsageError, match=expected):
        parse_config(text)


@pytest.mark.parametrize(
    "line",
    [
        "password = “s3cret”",
        "password = s3cret",
        "password = ['s3cret']",
        "password = 's3cret'",
        "url = 'mqtt://ear:s3cret@hub'",
        "url = 'mqtt://ear:s3cret'",
        "url = 'rtsp://ear:s3cret/1@camera'",
        "url = 'rtsp://ear:12/s3cret@camera'",
        "url = 'rtsp://ear:[s3cret]@camera:0'",
    ],
)
@pytest.mark.parametrize("header", ["[mqtt]", "[audio]", "[[source]]\nid = 'a'"])
def test_no_error_repeats_a_password(header, line):
    with pytest.raises(UsageError) as error:
        parse_config(f"{header}\n{line}")
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize(
    ("content", "expected"),
    [(None, "cannot read"), (CLEAN.encode("utf-16"), "UTF-8"), (b"#" * 70_000, "is over")],
    ids=["missing", "utf-16", "huge"],
)
def test_an_unreadable_file_is_refused(tmp_path, content, expected):
    if content:
        (tmp_path / "c.toml").write_bytes(content)
    with pytest.raises(UsageError, match=expected):
        load_config(tmp_path / "c.toml")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("hub", "mqtt://hub:1883"),
        ("hub:1884", "mqtt://hub:1884"),
        (" MQTTS://Hub/ ", "mqtts://hub:8883"),
        ("tcp://hub", "mqtt://hub:1883"),
        ("ssl://hub", "mqtts://hub:8883"),
        ("tls://hub:1", "mqtts://hub:1"),
        ("ws://hub:9001", "ws://hub:9001/mqtt"),
        ("wss://hub/a/b", "wss://hub:443/a/b"),
        ("mqtt://[::1]", "mqtt://[::1]:1883"),
    ],
)
def test_broker_addresses(url, expected):
    assert str(parse_broker(url)) == expected


@pytest.mark.parametrize(
    "url", ["http://hub", "mqtt://", "hub:0", "hub:99999", "a b", "a..b", "h/x"]
)
def test_bad_broker_addresses(url):
    with pytest.raises(UsageError, match="must look like"):
        load_config(overrides={"mqtt.url": url})


@given(
    st.sampled_from(list_valid_keys()), st.text() | st.sampled_from(["1", "[1]", "{}", "''", "inf"])
)
def test_any_text_is_a_config_or_one_line_of_error(key, value):
    try:
        assert isinstance(parse_config(f"{key} = {value}"), Config)
    except UsageError as error:
        assert "\n" not in str(error)
