"""Imports earshot.toml from the boot partition, and reports the result in a file beside it."""

import argparse
import os
import sys
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from earshot.boot.logins import Login, find_logins, get_logins, restore_passwords
from earshot.boot.redaction import erase_passwords, find_assignments
from earshot.config.loader import MAX_CONFIG_BYTES, load_config
from earshot.config.paths import SYSTEM_CONFIG
from earshot.config.schema import Config
from earshot.errors import EarshotError, UsageError, run_command
from earshot.filesystem import overwrite_in_place, survives_reboot, write_durably
from earshot.hub.client import build_client

CONFIG_NAME = SYSTEM_CONFIG.name
REPORT_NAME = "earshot-status.txt"
# The passwords erased from a rejected file, kept until a valid one is imported.
_PENDING_NAME = "pending-logins.json"
_STORED_HEADER = b"# Made from earshot.toml on the boot partition at every start. Edit that one.\n"
_EXPOSED = "WARNING: a password is still readable on the boot partition"


def import_config(boot_directory: Path, state_directory: Path) -> list[str]:
    """Store the card's config if it is valid, and erase its passwords. Return the report."""
    card_path, stored_path = boot_directory / CONFIG_NAME, state_directory / CONFIG_NAME
    pending_path = state_directory / _PENDING_NAME
    config, pending = _load_stored_config(stored_path), _load_pending_logins(pending_path)
    try:
        imported = restore_passwords(
            _load_card_config(card_path, state_directory), pending + get_logins(config)
        )
        imported = _copy_certificates(imported, state_directory)
        _store_config(imported, stored_path)
    except (EarshotError, OSError) as error:
        fallback = "its last good settings" if config != Config() else "its default settings"
        lines = [
            f"PROBLEM: {CONFIG_NAME} was not taken in.",
            str(error).replace(f"{card_path}: ", ""),
            f"Earshot goes on with {fallback}. Mend the file and restart the Pi.",
        ]
        if not stored_path.exists():
            _store_config(config, stored_path)
        pending = list(dict.fromkeys(find_logins(_read_small_file(card_path)) + pending))
    else:
        config, pending = imported, []
        lines = [f"OK: {CONFIG_NAME} was taken in."]
    broker = config.mqtt.broker
    lines.append(f"Alerts go to {broker}." if broker else "No broker is set, so no alert is sent.")
    if broker and config.mqtt.username and not config.mqtt.password:
        lines.append("No broker password is stored; type it in if the broker needs one.")
    # An editor's backup, or the earshot.toml.txt that Notepad makes of a new file.
    copies = sorted(path for path in boot_directory.glob(f"{CONFIG_NAME}?*") if path.is_file())
    lines += [f"{path.name} is not read; only {CONFIG_NAME} is." for path in copies]
    logins = pending + get_logins(config)
    try:
        _store_pending_logins(pending, pending_path)
        lines += _erase_card_passwords(card_path, copies, logins, state_directory)
    except OSError as error:
        lines.append(f"{_EXPOSED}: {error.strerror}.")
    return lines


def _load_stored_config(path: Path) -> Config:
    try:
        return load_config(path)
    except UsageError:
        return Config()


def _load_pending_logins(path: Path) -> list[Login]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Login])
    except (OSError, ValueError):
        return []


def _store_pending_logins(logins: list[Login], path: Path) -> None:
    if logins:
        write_durably(path, msgspec.json.encode(logins), private=True)
    elif path.exists():
        path.unlink()


def _load_card_config(path: Path, state_directory: Path) -> Config:
    """Reject everything that would keep the sensor from starting, not only bad syntax."""
    config = load_config(path)
    # A power cut, or a card pulled out during a save, truncates the file.
    if not any(value != {} for value in tomllib.loads(path.read_text("utf-8-sig")).values()):
        raise UsageError('the file is empty; to return to the defaults, write id = "" in it')
    if config.state_dir and Path(config.state_dir) != state_directory:
        raise UsageError(f"the service's state is always in {state_directory}; remove state_dir")
    with _run_as_owner(state_directory):
        if config.mqtt.broker:
            build_client(config.mqtt)
        if config.detection.models or config.sounds:
            from earshot.models.bundle import Bundle

            sounds = Bundle(config.detection.models).manifest.sounds
            config.check_sound_names([sound.name for sound in sounds])
    return config


@contextmanager
def _run_as_owner(directory: Path) -> Iterator[None]:
    """Drop root, since the service cannot use a file that only root can read."""
    owner, user_id, group_id = directory.stat(), os.geteuid(), os.getegid()
    os.setegid(owner.st_gid)
    os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(user_id)
        os.setegid(group_id)


def _copy_certificates(config: Config, state_directory: Path) -> Config:
    """Return a config that names private copies, which later edits of the card cannot break."""
    copies = {}
    for key in ("ca_file", "cert_file", "key_file"):
        if config.mqtt.broker and (original := getattr(config.mqtt, key)):
            copies[key] = str(state_directory / f"{key}.pem")
            write_durably(Path(copies[key]), Path(original).read_bytes(), private=True)
    return replace(config, mqtt=replace(config.mqtt, **copies))


def _store_config(config: Config, path: Path) -> None:
    write_durably(path, _STORED_HEADER + msgspec.toml.encode(config), private=True)


def _erase_card_passwords(
    card_path: Path, copies: list[Path], logins: list[Login], state_directory: Path
) -> list[str]:
    """Erase all passwords in `card_path`, and the stored ones in `copies`. Return report lines."""
    secrets = {secret for login in logins for secret in login.secrets}
    changes = {}
    for path in (card_path, *copies):
        content = _read_small_file(path)
        if (erased := erase_passwords(content, None if path == card_path else secrets)) != content:
            changes[path] = erased
    if changes and not survives_reboot(state_directory):
        return [f"{_EXPOSED}, because {state_directory} is lost at every reboot."]
    for path, erased in changes.items():
        overwrite_in_place(path, erased)
    lines = []
    if secrets:
        lines.append(
            'Passwords are stored on the Pi. Leave password = "", or * in a url, as it is.'
        )
    assignments = find_assignments(_read_small_file(card_path))
    if any(a.key == "password" and a.value is None and not a.is_comment for a in assignments):
        lines.append("A password had a typing error and was erased. Type it again, in quotes.")
    return lines


def _read_small_file(path: Path) -> bytes:
    """Return b"" if the file is unreadable or over MAX_CONFIG_BYTES."""
    try:
        return path.read_bytes() if path.stat().st_size <= MAX_CONFIG_BYTES else b""
    except OSError:
        return b""


def _run(boot_directory: Path, state_directory: Path) -> int:
    lines = import_config(boot_directory, state_directory)
    print(*lines, sep="\n", file=sys.stderr)
    write_durably(boot_directory / REPORT_NAME, "\r\n".join([*lines, ""]).encode(errors="replace"))
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boot", type=Path, help="where the boot partition is mounted")
    parser.add_argument("state", type=Path, help="the service's state directory")
    args = parser.parse_args(argv)
    return run_command(lambda: _run(args.boot, args.state))


if __name__ == "__main__":
    sys.exit(main())
