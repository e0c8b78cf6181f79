import pytest

from earshot.hub.commands import Command, define_commands, parse_command

DEFINITIONS = define_commands(["scream", "dog_bark"])
ALERT_ID = "a3f09c1e77b2d845"


@pytest.mark.parametrize(
    ("key", "payload", "expected"),
    [
        ("sensitivity", b" 70.5\n", ("sensitivity", "scream", 70.5)),
        ("dog_bark_sensitivity", b"0", ("sensitivity", "dog_bark", 0)),
        ("dog_bark_enabled", b"OFF", ("enabled", "dog_bark", False)),
        ("mute", b"ON", ("mute", None, True)),
        ("mute", b"false", ("mute", None, False)),
        ("test", b"PRESS", ("test", None, None)),
        ("not_a_scream", b"PRESS", ("not_a_scream", None, None)),
        ("not_a_scream", ALERT_ID.encode(), ("not_a_scream", None, ALERT_ID)),
        ("notified", f"{ALERT_ID} ".encode() * 50, ("notified", None, [ALERT_ID] * 50)),
    ],
)
def test_valid_commands(key, payload, expected):
    assert parse_command(DEFINITIONS, key, payload) == Command(*expected)


@pytest.mark.parametrize(
    "payload", [b"", b"nan", b"inf", b"-1", b"101", b"\xff", b"0" * 4000, b"{}"]
)
def test_invalid_payloads(payload):
    for key in DEFINITIONS:
        with pytest.raises(ValueError, match=f"not valid for {key}$"):
            parse_command(DEFINITIONS, key, payload)


@pytest.mark.parametrize("key", ["evidence", "counts", "scream_enabled"])
def test_the_hub_cannot_change_privacy_settings_or_disable_screams(key):
    with pytest.raises(ValueError, match="name is not one of"):
        parse_command(DEFINITIONS, key, b"OFF")
