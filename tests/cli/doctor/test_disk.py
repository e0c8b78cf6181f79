import tempfile

import pytest

from earshot.alerts import Mute
from earshot.cli.doctor import disk
from earshot.config.loader import parse_config
from earshot.store import queries
from earshot.store.database import FILE_NAME, open_database, quarantine_database
from earshot.timestamps import Timestamp


@pytest.fixture
def state(tmp_path, monkeypatch):
    # The temporary directory may itself be in memory, or in a container's overlay.
    monkeypatch.setattr(disk, "survives_reboot", lambda _: True)
    return tmp_path


def list_failures(directory, config=""):
    findings = disk.check_disk(parse_config(f"state_dir = '{directory}'\n{config}"))
    return [finding for finding in findings if not finding.ok]


def test_a_missing_directory_passes_and_is_not_created(state):
    assert list_failures(state / "new/state") == []
    assert not any(state.iterdir())


@pytest.mark.parametrize("is_truncated", [False, True])
def test_a_damaged_store_fails_even_after_it_is_recreated(state, is_truncated):
    with open_database(state, write=True):
        pass
    assert list_failures(state) == []
    content = (state / FILE_NAME).read_bytes()
    damaged = b"" if is_truncated else content[:4096] + b"\xff" * 4096 + content[8192:]
    (state / FILE_NAME).write_bytes(damaged)
    (failure,) = list_failures(state)
    assert "damaged" in failure.detail and FILE_NAME in failure.remedy
    quarantine_database(state)
    with open_database(state, write=True):
        pass
    assert "alerts may be lost" in list_failures(state)[0].detail


def test_a_saved_mute_and_sensitivity_0_fail_for_their_own_source(state):
    sources = "source = [{id = 'a'}, {id = 'b'}, {id = 'c'}]"
    with open_database(state, write=True) as database:
        queries.save_mute(database, Mute(Timestamp.now(), source="a"))
        queries.save_mute(database, Mute(Timestamp.now(ago_s=3601), source="b"))
        for source, sound in [("a", "scream"), ("b", "dog_bark"), ("c", "scream")]:
            key = queries.SettingKey("sensitivity", source, sound)
            queries.save_setting(database, parse_config(sources), key, 0)
    failures = [(each.source, each.detail.split()[0]) for each in list_failures(state, sources)]
    assert failures == [("a", "muted"), ("a", "scream"), ("c", "scream")]


@pytest.mark.parametrize("config", ["detection.sensitivity = 0", "sounds.scream.enabled = false"])
def test_a_config_that_silences_screams_fails(state, config):
    assert [failure.check for failure in list_failures(state, config)] == ["settings"]


def test_a_nearly_full_disk_fails(state, monkeypatch):
    monkeypatch.setattr(disk, "MIN_FREE_MIB", 2**40)
    assert "MiB free" in list_failures(state)[0].detail


def test_a_file_at_the_directorys_path_fails(state):
    (state / "file").touch()
    assert "cannot write" in list_failures(state / "file")[0].detail


def test_a_directory_in_memory_fails():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        assert "lost at every reboot" in list_failures(directory)[0].detail
