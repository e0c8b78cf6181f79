import os
import tempfile
from pathlib import Path

import pytest
import tomli_w
from fixtures.certificates import self_signed
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from earshot import filesystem
from earshot.boot import intake
from earshot.boot.redaction import erase_passwords
from earshot.config.loader import load_config, parse_config
from earshot.config.schema import Config
from earshot_deploy.tools import FILES

LOGIN = '[mqtt]\nurl = "mqtt://127.0.0.1"\nusername = "ear"\n'
GOOD = f'id = "hall"\n{LOGIN}password = "s3cret"\n'
CAMERA = '[[source]]\nid = "{}"\nurl = "rtsp://{}/live"\n'


class Card:
    def __init__(self, directory):
        self.boot, self.state = directory / "boot", directory / "state"
        self.boot.mkdir()
        self.state.mkdir()
        self.file = self.boot / "earshot.toml"

    def reboot(self, content=None):
        """Boot after saving `content`, and return the explanation."""
        if content is not None:
            self.file.write_bytes(content.encode() if isinstance(content, str) else content)
        assert intake.main([str(self.boot), str(self.state)]) == 0
        return (self.boot / "earshot-status.txt").read_text()

    def edit(self, old, new):
        """Reboot after editing the file as the last boot left it."""
        assert old in self.file.read_text()
        return self.reboot(self.file.read_text().replace(old, new))

    def read_boot_partition(self):
        return b"".join(path.read_bytes() for path in self.boot.iterdir())

    @property
    def config(self):
        return load_config(self.state / "earshot.toml")


@pytest.fixture
def card(tmp_path, monkeypatch):
    # The temporary directory may itself be in memory, or in a container's overlay.
    monkeypatch.setattr(intake, "survives_reboot", lambda _: True)
    return Card(tmp_path)


def test_a_file_from_notepad_is_stored_and_its_password_overwritten_in_place(card):
    typed = ("\ufeff" + GOOD).replace("\n", "\r\n").encode()
    card.file.write_bytes(typed)
    with card.file.open("rb") as same_blocks:
        report = card.reboot()
        assert same_blocks.read() == typed.replace(b'"s3cret"', b'""      ')
    assert report.startswith("OK") and "s3cret" not in report
    assert card.config == parse_config(GOOD)
    assert (card.state / "earshot.toml").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("edit", "password"),
    [(LOGIN, "s3cret"), (LOGIN + 'password = ""', "s3cret"), (LOGIN + "PASSWORD='new'", "new")],
)
def test_a_later_edit_keeps_the_password_unless_it_has_another(card, edit, password):
    card.reboot(GOOD)
    card.reboot(f'id = "attic"\n{edit}')
    assert (card.config.id, card.config.mqtt.password) == ("attic", password)
    assert password not in card.file.read_text()


def test_removing_the_username_forgets_the_password(card):
    card.reboot(GOOD)
    card.reboot('mqtt.url = "127.0.0.1"')
    assert "s3cret" not in (card.state / "earshot.toml").read_text()


@pytest.mark.parametrize(
    ("bad", "explanation"),
    [
        ('id = "a"\nname = \u201cHall\u201d', "line 2 has curly quotes"),
        ("[detection]\nsensitivty = 3", "detection.sensitivity"),
        ("[detection]\nsensitivity = 300", "sensitivity"),
        ('[detection]\nmodels = "nowhere"', "manifest.json"),
        ('[mqtt]\nurl = "mqtts://127.0.0.1"\nca_file = "absent.crt"', "absent.crt"),
        ('state_dir = "/mnt"', "state_dir"),
        (b"\xff\x00\xfe", "UTF-8"),
        ("[sounds.doorbell]", "'doorbell', which the model bundle lacks"),
        (b"", "empty"),
        (b"\0" * 512, "line 1"),
        ("\ufeff# Earshot's settings.\r\n[mqtt]\r\n", "empty"),
    ],
)
def test_a_bad_file_leaves_the_last_good_config(card, bad, explanation):
    card.reboot(GOOD)
    report = card.reboot(bad)
    assert report.startswith("PROBLEM") and explanation in report
    assert card.config == parse_config(GOOD)
    assert card.reboot(GOOD).startswith("OK")


@pytest.mark.parametrize(
    ("correct", "mistyped"),
    [
        ('"hall"', "\u201chall\u201d"),
        ("[mqtt]", "[mqt]"),
        ("[mqtt]", "[mqtt"),
        ("password =", "pasword ="),
        ("password =", "password"),
        ('"mqtt://127.0.0.1"', "mqtt://127.0.0.1"),
        ("mqtt://", "mqt://"),
        ("username", "usrname"),
    ],
)
def test_a_password_beside_a_typing_error_is_erased_and_used_once_that_is_corrected(
    card, correct, mistyped
):
    card.reboot(GOOD)
    assert card.reboot(GOOD.replace("s3cret", "n3w").replace(correct, mistyped)).startswith("PROB")
    assert b"n3w" not in card.read_boot_partition()
    assert card.config == parse_config(GOOD)
    card.reboot()
    assert all(path.stat().st_mode & 0o077 == 0 for path in card.state.iterdir())
    assert card.edit(mistyped, correct).startswith("OK")
    assert card.config.mqtt.password == "n3w"
    assert [path.name for path in card.state.iterdir()] == ["earshot.toml"]


@pytest.mark.parametrize(
    "value", ["n3w", "\u201cn3w\u201d", '"n3w', '"a"n3w"', '"a\\qn3w"', "'a' n3w", '["n3w"]']
)
def test_a_mistyped_password_is_erased_and_requested_at_every_boot(card, value):
    card.reboot(GOOD)
    for report in (card.reboot(f"{LOGIN}password = {value}\n"), card.reboot()):
        assert report.startswith("PROBLEM") and "Type it again" in report
    assert b"n3w" not in card.read_boot_partition()
    assert card.config == parse_config(GOOD)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_password_is_erased_from_a_file_in_a_rejected_encoding(card, encoding):
    assert "UTF-8" in card.reboot(f"# Küche\n{GOOD}".encode(encoding))
    text = card.file.read_bytes().decode(encoding)
    assert text == f"# Küche\n{GOOD}".replace('"s3cret"', '""      ')
    card.reboot(text)
    assert card.config == parse_config(GOOD)


@pytest.mark.parametrize("url", ["mqtt://127.0.0.2", "mqtt://127.0.0.1:1", "ws://127.0.0.1:1883"])
@pytest.mark.parametrize("suffix", ["", "oops"], ids=["stored", "pending"])
def test_a_password_never_goes_to_another_broker(card, url, suffix):
    card.reboot(GOOD + suffix)
    before = card.config
    report = card.reboot(LOGIN.replace("mqtt://127.0.0.1", url))
    assert report.startswith("PROBLEM") and "type it again" in report
    assert card.config == before
    card.reboot(LOGIN.replace("mqtt://127.0.0.1", url) + "password = 'n3w'")
    assert (card.config.mqtt.url, card.config.mqtt.password) == (url, "n3w")


@pytest.mark.parametrize(
    "camera",
    [
        CAMERA.format("a", "127.0.0.1") + 'username = "admin"\npassword = "s3cret"',
        CAMERA.format("a", "admin@127.0.0.1") + 'password = "s3cret"',
        CAMERA.format("a", "admin:s3cret@127.0.0.1"),
        CAMERA.format("a", "admin:é@s3cret#?%2F@127.0.0.1"),
        "[audio]\nurl = 'http://127.0.0.1/live?user=admin&password=s3cret&stream=1'",
        "[audio]\nurl = 'rtsp://127.0.0.1/live/user=admin_password=s3cret_channel=1'",
    ],
)
def test_a_cameras_password_is_erased_and_stays_with_its_host(card, camera):
    card.reboot(camera)
    assert b"s3cret" not in card.read_boot_partition()
    assert card.edit("/live", "/sub").startswith("OK")
    expected = parse_config(camera.replace("/live", "/sub"))
    assert card.config == expected
    assert "type it again" in card.edit("127.0.0.1", "127.0.0.2")
    assert card.config == expected


def test_cameras_on_one_host_keep_their_own_passwords_when_reordered_and_renamed(card):
    card.reboot(CAMERA.format("a", "u:one@127.0.0.1") + CAMERA.format("b", "u:two@127.0.0.1"))
    card.reboot(CAMERA.format("b", "u:***@127.0.0.1") + CAMERA.format("c", "u:***@127.0.0.1"))
    expected = CAMERA.format("b", "u:two@127.0.0.1") + CAMERA.format("c", "u:one@127.0.0.1")
    assert card.config == parse_config(expected)


def test_a_login_in_the_brokers_url_is_rejected_and_erased(card):
    assert "must not hold a login" in card.reboot("mqtt.url = 'mqtt://ear:s3cret@127.0.0.1'")
    assert b"s3cret" not in card.read_boot_partition()


def test_the_template_is_imported_unchanged(card):
    template = (FILES / "earshot.toml").read_bytes()
    assert card.reboot(template).startswith("OK")
    assert card.file.read_bytes() == template


@given(st.binary() | st.lists(st.sampled_from([*"\"'=\n#é@:", "password", "a://"])).map("".join))
def test_erasing_keeps_the_length_of_any_file_and_is_idempotent(content):
    content = content.encode() if isinstance(content, str) else content
    erased = erase_passwords(content)
    assert len(erased) == len(content)
    assert erase_passwords(erased) == erased


def test_a_bad_first_file_still_lets_the_service_start(card):
    report = card.reboot(GOOD + "oops")
    assert card.config == Config()
    assert "No broker is set" in report


def test_a_misnamed_file_is_reported_and_keeps_its_unstored_password(card):
    (card.boot / "earshot.toml.txt").write_text(GOOD)
    assert "earshot.toml.txt is not read" in card.reboot()
    assert (card.boot / "earshot.toml.txt").read_text() == GOOD


def test_an_editors_backup_loses_the_password_too(card):
    (card.boot / "earshot.toml~").write_text(GOOD)
    card.reboot(GOOD)
    assert "s3cret" not in (card.boot / "earshot.toml~").read_text()


def test_the_password_stays_if_the_stored_copy_would_not_survive(card, monkeypatch):
    monkeypatch.setattr(intake, "survives_reboot", filesystem.survives_reboot)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        card.state = Path(memory)
        assert "still readable" in card.reboot(GOOD)
        assert card.config.mqtt.password == "s3cret"
    assert card.file.read_text() == GOOD


def test_the_password_stays_if_it_cannot_be_stored(card, monkeypatch):
    card.reboot(LOGIN)

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    card.file.write_text(GOOD)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert "No space left" in intake.import_config(card.boot, card.state)[1]
    assert card.file.read_text() == GOOD
    assert os.listdir(card.state) == ["earshot.toml"]  # noqa: PTH208


def test_a_spoiled_certificate_leaves_the_last_good_one(card):
    certificate, _ = self_signed(card.boot, "ca")
    good = certificate.read_text()
    card.reboot('[mqtt]\nurl = "mqtts://127.0.0.1"\nca_file = "ca.crt"')
    certificate.write_text("<html>Not found</html>")
    assert "not a PEM certificate" in card.reboot()
    assert Path(card.config.mqtt.ca_file).read_text() == good


def test_an_ordinary_start_writes_nothing(card):
    def get_file_versions():
        files = [*card.boot.iterdir(), *card.state.iterdir()]
        return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in files}

    card.reboot(GOOD)
    before = get_file_versions()
    card.reboot()
    assert get_file_versions() == before


@pytest.mark.parametrize(
    "typed",
    [
        'mqtt = { username = "ear", password = "s3cret" } # the hub',
        "mqtt.username = 'ear'\nmqtt.'Password'\t=\t's3cret'",
        '[mqtt]\nusername = "ear"\n"password" = """\r\ns3\\\r\n  cret"""',
        "[mqtt]\nusername = 'ear'\n# password = 's3cret'\npassword = '''s3cret'''",
        '[mqtt]\nusername = "ear"\npassword = "s3cr\\u0065t"',
    ],
)
def test_every_spelling_of_the_password_is_blanked(card, typed):
    card.reboot(typed)
    assert card.config.mqtt.password == "s3cret"
    assert "s3" not in card.file.read_text()
    assert load_config(card.file).mqtt.username == "ear"


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.text(min_size=1) | st.text("\"'\\\n #=a", min_size=1), st.booleans())
def test_blanking_changes_only_the_password(password, multiline):
    table = {"mqtt": {"password": password, "username": "ear"}}
    typed = tomli_w.dumps(table, multiline_strings=multiline).encode()
    result = erase_passwords(typed)
    assert len(result) == len(typed)
    left = parse_config(result.decode()).mqtt
    assert (left.username, left.password or "") == ("ear", "")
