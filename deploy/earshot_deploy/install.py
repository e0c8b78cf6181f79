"""Install, upgrade and uninstall: the one logic behind the installer and the image builder."""

import os
import shutil
import tempfile
from pathlib import Path

from earshot.errors import EarshotError
from earshot.filesystem import write_durably
from earshot.version import __version__
from earshot_deploy import release, tools
from earshot_deploy.target import BOOT, Target

HOME = Path("/opt/earshot")
CURRENT = HOME / "current"
COMMAND = Path("/usr/local/bin/earshot")
UNIT_DIRECTORY = Path("/etc/systemd/system")
USER_FILE = Path("/etc/sysusers.d/earshot.conf")
LOG_LIMITS = Path("/etc/systemd/journald.conf.d/earshot.conf")
STATE = Path("/var/lib/earshot")
CONFIG = Path("/etc/earshot/earshot.toml")
BOOT_CONFIG = Path(BOOT, "earshot.toml")
BOOT_REPORT = Path(BOOT, "earshot-status.txt")
_MIN_FREE_MIB = 500
_MEMORY_CGROUP = b"cgroup_enable=memory"


def install(target: Target) -> None:
    """Nothing of a running version is touched until the new one has passed its self-test."""
    target.require_supported()
    _require_free_space(target)
    _refuse_second_config(target)
    os.umask(0o022)
    _add_debian_packages(target)
    releases = target.path(HOME / "releases")
    releases.mkdir(parents=True, exist_ok=True)
    previous = _get_current_release(target)
    new_release = HOME / "releases" / Path(tempfile.mkdtemp("", f"{__version__}-", releases)).name
    try:
        release.stage_release(target, new_release)
        _add_user_and_directories(target)
        _prepare_boot_partition(target)
        _switch_release(target, new_release, previous)
    finally:
        in_use = _get_current_release(target)
        for directory in releases.iterdir():
            if in_use is None or directory.name != in_use.name:
                shutil.rmtree(directory)


def uninstall(target: Target, *, purge: bool) -> None:
    """The config and the history stay for a later install, unless `purge`."""
    _deactivate(target)
    target.path(LOG_LIMITS).unlink(missing_ok=True)
    if target.path(HOME).exists():
        shutil.rmtree(target.path(HOME))
    if not purge:
        return
    for file in (USER_FILE, BOOT_CONFIG, BOOT_REPORT):
        target.path(file).unlink(missing_ok=True)
    for directory in map(target.path, (STATE, CONFIG.parent)):
        # The state directory may be a mount point, which can be emptied but not removed.
        if directory.is_mount():
            tools.run("find", directory, "-mindepth", "1", "-delete")
        elif directory.exists():
            shutil.rmtree(directory)
    if "\nearshot:" in target.path("/etc/passwd").read_text():
        target.run("userdel", "earshot")


def _require_free_space(target: Target) -> None:
    if (free_mib := shutil.disk_usage(target.root).free >> 20) < _MIN_FREE_MIB:
        raise EarshotError(
            f"Earshot needs {_MIN_FREE_MIB} MiB free, and there are {free_mib}; nothing was changed"
        )


def _refuse_second_config(target: Target) -> None:
    if target.path(CONFIG).exists() and not target.path(CONFIG).is_symlink():
        raise EarshotError(
            f"the service would ignore {CONFIG}: move it to {BOOT_CONFIG}; nothing was changed"
        )


def _add_debian_packages(target: Target) -> None:
    # An image is given its wheels by the workstation's pip.
    required = ["python3-pyaudio", *(["python3-pip"] if target.running else [])]
    listing = target.run("dpkg-query", "--show", "--showformat=${Package}:${db:Status-Status}\n")
    missing = [name for name in required if f"{name}:installed" not in listing.split()]
    if missing:
        tools.log_progress(f"Installing {' and '.join(missing)}")
        apt = ("apt-get", "--quiet", "--yes", "--option=DPkg::Lock::Timeout=300")
        target.run(*apt, "update")
        target.run(*apt, "install", "--no-install-recommends", *missing)


def _add_user_and_directories(target: Target) -> None:
    _copy_file(tools.FILES / "sysusers.conf", target.path(USER_FILE))
    target.run("systemd-sysusers", USER_FILE)
    target.run("install", "--directory", "--mode=750", "--owner=earshot", "--group=earshot", STATE)
    # For commands run by hand. The state directory stays writable under a read-only root.
    _replace_symlink(target.path(CONFIG), STATE / CONFIG.name)


def _prepare_boot_partition(target: Target) -> None:
    # A new template would replace a stored config at the next start.
    configs = (BOOT_CONFIG, STATE / CONFIG.name)
    if not any(target.path(config).exists() for config in configs):
        _copy_file(tools.FILES / "earshot.toml", target.path(BOOT_CONFIG))
    # Raspberry Pi OS boots with the memory controller off, and systemd then ignores MemoryMax.
    cmdline = target.path(f"{BOOT}/cmdline.txt")
    first_line, *rest = cmdline.read_bytes().strip().splitlines()
    if _MEMORY_CGROUP not in first_line.split():
        write_durably(cmdline, b"\n".join([first_line + b" " + _MEMORY_CGROUP, *rest, b""]))


def _switch_release(target: Target, new_release: Path, previous: Path | None) -> None:
    """Roll back only to a version that was running, so that a broken one can be replaced."""
    if previous is None or not _is_active(target):
        _activate(target, new_release)
        return
    try:
        _activate(target, new_release)
    except (EarshotError, OSError) as error:
        _activate(target, previous)
        raise EarshotError(f"{error}; the previous version is running again") from error
    except KeyboardInterrupt:
        _activate(target, previous)
        raise


def _is_active(target: Target) -> bool:
    query = ("systemctl", "show", "--property=ActiveState", "--value", "earshot.service")
    return target.running and target.run(*query).strip() == "active"


def _activate(target: Target, release_path: Path) -> None:
    _replace_symlink(target.path(CURRENT), release_path)
    _replace_symlink(target.path(COMMAND), CURRENT / "bin/earshot")
    for unit in release.UNITS:
        _copy_file(target.path(release_path / unit), target.path(UNIT_DIRECTORY / unit))
    target.run("systemctl", "enable", "earshot.service")
    if target.running:
        tools.log_progress("Starting the service")
        os.sync()
        target.run("systemctl", "daemon-reload")
        try:
            # Returns once the sensor says that it is ready.
            target.run("systemctl", "restart", "earshot.service")
        except EarshotError:
            raise EarshotError("the service did not start (see journalctl -u earshot)") from None


def _deactivate(target: Target) -> None:
    if target.path(UNIT_DIRECTORY / "earshot.service").exists():
        target.run("systemctl", "disable", *["--now"] * target.running, "earshot.service")
    for file in (CURRENT, COMMAND, *(UNIT_DIRECTORY / unit for unit in release.UNITS)):
        target.path(file).unlink(missing_ok=True)
    if target.running:
        target.run("systemctl", "daemon-reload")


def _get_current_release(target: Target) -> Path | None:
    link = target.path(CURRENT)
    return link.readlink() if link.is_symlink() else None


def _replace_symlink(link: Path, destination: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = link.with_name(f".{link.name}.new")
    temporary_path.unlink(missing_ok=True)
    temporary_path.symlink_to(destination)
    temporary_path.replace(link)


def _copy_file(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    write_durably(destination, source.read_bytes())
