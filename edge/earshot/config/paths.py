"""The default locations of the config file and the state directory."""

import os
from pathlib import Path

from earshot.errors import UsageError
from earshot.filesystem import get_xdg_directory

SYSTEM_CONFIG = Path("/etc/earshot/earshot.toml")
SYSTEM_STATE_DIRECTORY = Path("/var/lib/earshot")
SERVICE_USER_HINT = "run this with sudo -u earshot"


def get_default_config_path() -> Path:
    """Return the user's config file if it exists, else the service's."""
    directory = _get_user_directory("XDG_CONFIG_HOME", ".config")
    if directory and os.access(path := directory / SYSTEM_CONFIG.name, os.F_OK):
        return path
    return SYSTEM_CONFIG


def get_default_state_directory() -> Path:
    """Return the service's directory if it exists or the user has no home, else the user's."""
    if systemd_directory := os.environ.get("STATE_DIRECTORY"):
        return Path(systemd_directory)
    if os.path.lexists(SYSTEM_STATE_DIRECTORY):
        return SYSTEM_STATE_DIRECTORY
    return _get_user_directory("XDG_STATE_HOME", ".local/state") or SYSTEM_STATE_DIRECTORY


def _get_user_directory(variable: str, path_in_home: str) -> Path | None:
    """Return None if `variable` and HOME are unset and the user has no passwd entry."""
    try:
        return get_xdg_directory(variable, path_in_home)
    except UsageError:
        return None
