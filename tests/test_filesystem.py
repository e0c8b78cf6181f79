import os
import pwd

import pytest

from earshot.errors import UsageError
from earshot.filesystem import get_xdg_directory, open_atomically, write_durably


def test_the_service_writes_private_files_although_it_may_not_chown(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 992)
    monkeypatch.delattr(os, "fchown")
    write_durably(tmp_path / "file", b"secret", private=True)
    assert (tmp_path / "file").read_bytes() == b"secret"
    assert (tmp_path / "file").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("error_type", [ValueError, KeyboardInterrupt])
def test_an_interrupted_write_leaves_only_the_old_file(tmp_path, error_type):
    (path := tmp_path / "file").write_bytes(b"old")
    with pytest.raises(error_type), open_atomically(path) as file:
        file.write(b"new")
        raise error_type
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "file").touch(0o600)
    with open_atomically(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_symbolic_link_is_replaced_and_its_target_is_unchanged(tmp_path):
    (target := tmp_path / "target").write_bytes(b"old")
    (link := tmp_path / "link").symlink_to(target)
    write_durably(link, b"new")
    assert (link.read_bytes(), target.read_bytes()) == (b"new", b"old")


def test_an_error_names_the_destination_and_not_the_temporary_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent/file"):
        write_durably(tmp_path / "absent" / "file", b"")


def test_a_user_without_a_home_is_told_what_to_set(monkeypatch):
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    with pytest.raises(UsageError, match="set HOME or XDG_CACHE_HOME"):
        get_xdg_directory("XDG_CACHE_HOME", ".cache")
