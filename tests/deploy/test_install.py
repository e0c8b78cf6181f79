"""The order and undoing of the steps. tests/arm/check_boot.py runs them on a real system."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from earshot.errors import EarshotError
from earshot_deploy import install, release
from earshot_deploy.target import Target

ROOT = Path(__file__).parents[2]


class FakePi(Target):
    """Files are real. Programs are only noted, except that the service can start or fail to."""

    running = True

    def __init__(self, root):
        super().__init__(root)
        self.commands, self.failing, self.serving = [], [], None

    def run(self, *arguments):
        line = " ".join(map(str, arguments))
        self.commands.append(line)
        if "restart" in arguments or "--now" in arguments:
            self.serving = None
        if self.failing and self.failing[0] in line:
            raise EarshotError(f"{self.failing.pop()} failed")
        if "venv" in arguments:
            (self.path(arguments[-1]) / "bin").mkdir()
        elif arguments[0] == "install":
            self.path(arguments[-1]).mkdir(parents=True, exist_ok=True)
        elif "restart" in arguments:
            self.serving = self.path(install.CURRENT).readlink()
        return "active" if "show" in arguments and self.serving else ""

    def files(self):
        paths = (path for path in self.root.rglob("*") if path.is_symlink() or path.is_file())
        return {path: path.readlink() if path.is_symlink() else path.read_bytes() for path in paths}


@pytest.fixture
def pi(pi_tree, monkeypatch):
    monkeypatch.setattr(release, "unpack_wheels", lambda site: site.mkdir(parents=True))
    return FakePi(pi_tree)


@pytest.fixture
def used_pi(pi):
    install.install(pi)
    pi.path(install.BOOT_CONFIG).write_text('id = "hall"')
    pi.path(install.STATE / "earshot.toml").write_text('id = "hall"')
    pi.path(install.STATE / "events.db").write_text("history")
    return pi


def test_an_upgrade_replaces_the_program_and_nothing_else(used_pi):
    def outside_home():
        home = used_pi.path(install.HOME)
        return {path: data for path, data in used_pi.files().items() if home not in path.parents}

    old, before = used_pi.serving, outside_home()
    install.install(used_pi)
    assert used_pi.serving not in (old, None)
    assert list(used_pi.path(old.parent).iterdir()) == [used_pi.path(used_pi.serving)]
    assert outside_home() == before


def test_the_memory_controller_is_switched_on_in_the_one_line_that_counts(used_pi):
    cmdline = used_pi.path("/boot/firmware/cmdline.txt").read_bytes()
    assert cmdline == b"console=tty1 rootwait cgroup_enable=memory\n"


@pytest.mark.parametrize("step", ["apt-get", "compileall", "selftest", "enable", "restart"])
def test_a_failed_upgrade_leaves_the_old_version_running(used_pi, step):
    old, before = used_pi.serving, used_pi.files()
    used_pi.failing = [step]
    with pytest.raises(EarshotError):
        install.install(used_pi)
    assert used_pi.serving == old
    assert used_pi.files() == before


def test_a_deleted_boot_config_is_not_replaced_by_the_empty_template(used_pi):
    used_pi.path(install.BOOT_CONFIG).unlink()
    install.install(used_pi)
    assert not used_pi.path(install.BOOT_CONFIG).exists()


def test_uninstall_keeps_the_history_until_it_is_purged(used_pi):
    install.uninstall(used_pi, purge=False)
    assert used_pi.serving is None and not used_pi.path(install.HOME).exists()
    assert used_pi.path(install.STATE / "events.db").read_text() == "history"
    install.uninstall(used_pi, purge=True)
    assert list(used_pi.root.rglob("*earshot*")) == []


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("/usr/lib/os-release", b"VERSION_CODENAME=bookworm\n", "release is bookworm"),
        ("/usr/bin/dpkg", b"\x7fELF".ljust(18, b"\0") + b"\x28\0", "not for 64-bit Arm"),
        ("/boot/firmware/cmdline.txt", None, "no /boot/firmware/cmdline.txt"),
        ("/etc/earshot/earshot.toml", b'id = "hall"', "move it to /boot/firmware"),
    ],
)
def test_an_unsupported_system_is_told_so_before_anything_changes(pi, file, content, reason):
    pi.path(file).parent.mkdir(exist_ok=True)
    pi.path(file).write_bytes(content) if content else pi.path(file).unlink()
    before = pi.files()
    with pytest.raises(EarshotError, match=reason):
        install.install(pi)
    assert pi.files() == before and pi.commands == []


def test_a_full_card_is_refused_before_anything_changes(pi, monkeypatch):
    monkeypatch.setattr(install, "_MIN_FREE_MIB", 1 << 40)
    with pytest.raises(EarshotError, match="MiB free"):
        install.install(pi)
    assert pi.commands == []


@pytest.mark.skipif(Path("/boot/firmware/cmdline.txt").exists(), reason="it would install")
@pytest.mark.parametrize(
    "command",
    [["sh", ROOT / "deploy/install.sh"], [sys.executable, "-SPm", "earshot_deploy.installer"]],
)
def test_the_installer_refuses_this_machine_with_only_the_standard_library(command):
    env = os.environ | {"PYTHONPATH": f"{ROOT}/deploy:{ROOT}/edge"}
    result = subprocess.run(command, capture_output=True, text=True, env=env)
    assert result.returncode == 1
    assert result.stderr.endswith("nothing was changed\n") and result.stderr.count("\n") == 1
