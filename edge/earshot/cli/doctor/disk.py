"""Checks that alerts can be stored, and that no saved setting keeps screams from alerting."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from earshot.cli.doctor.finding import Finding
from earshot.config.schema import Config, Source
from earshot.events import SCREAM
from earshot.filesystem import survives_reboot
from earshot.formatting import format_count
from earshot.store.database import (
    FILE_NAME,
    DamagedStoreError,
    StoreError,
    get_damage_message,
    has_database,
    open_database,
)
from earshot.store.queries import SavedState, SettingKey, load_state
from earshot.timestamps import format_iso_time

MIN_FREE_MIB = 20
_OWNER_REMEDY = "run this as the directory's owner (on a Pi, sudo -u earshot), on a writable disk"


def check_disk(config: Config) -> Iterator[Finding]:
    """Create nothing that stays, since a directory owned by root would lock the service out."""
    directory, state = config.state_path.absolute(), SavedState()
    yield _check_space(directory)
    try:
        if has_database(directory):
            state = _load_verified_state(config)
            owed = format_count(len(state.owed), "alert", "alerts")
            if message := get_damage_message(directory):
                yield Finding("history", message, "check the card and the power supply")
            else:
                yield Finding("history", f"the event store is intact, with {owed} to deliver")
    except DamagedStoreError as error:
        remedy = f"stop the sensor and move {directory / FILE_NAME} away; it will start a new one"
        yield Finding("history", str(error), remedy)
    except StoreError as error:
        yield Finding("history", str(error), f"{_OWNER_REMEDY}, with the release that wrote it")
    for source in config.get_sources():
        yield from _check_settings(config, source, state)


def _check_space(state_directory: Path) -> Finding:
    existing = next(filter(os.path.lexists, (state_directory, *state_directory.parents)))
    try:
        if (free_mib := shutil.disk_usage(existing).free >> 20) < MIN_FREE_MIB:
            remedy = "free some space, or lower evidence.quota_mb"
            return Finding("disk", f"only {free_mib} MiB free for {state_directory}", remedy)
        with tempfile.TemporaryFile(dir=existing, buffering=0) as probe:
            probe.write(b"probe")
            os.fsync(probe.fileno())
    except OSError as error:
        detail = f"cannot write to {state_directory}: {error.strerror}"
        return Finding("disk", detail, _OWNER_REMEDY)
    if sys.platform == "linux" and not survives_reboot(existing):
        remedy = "mount a real partition there, as docs/install.md shows for a read-only root"
        return Finding("disk", f"{state_directory} is lost at every reboot", remedy)
    return Finding("disk", f"{state_directory} is writable, with {free_mib} MiB free")


def _load_verified_state(config: Config) -> SavedState:
    with open_database(config.state_path) as database:
        if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise DamagedStoreError("the event store is damaged")
        return load_state(database, config)


def _check_settings(config: Config, source: Source, state: SavedState) -> list[Finding]:
    key, failures = config.get_source_key(source), []
    mute, max_mute_s = state.mutes.get(key), 60 * config.detection.mute_minutes
    if mute and mute.is_active(max_mute_s):
        end_time = format_iso_time(mute.timestamp.time + max_mute_s)
        failures.append((f"muted until {end_time}", "turn the mute switch off in the hub"))
    if not config.is_sound_enabled(SCREAM):
        failures.append(("screams are switched off", "remove sounds.scream.enabled"))
    saved = state.settings.get(SettingKey("sensitivity", key, SCREAM))
    sensitivity = config.get_sensitivity(SCREAM, source) if saved is None else saved
    origin = "the config" if saved is None else "the hub"
    detail = f"scream sensitivity is {sensitivity:g}, set in {origin}"
    if sensitivity == 0:
        failures.append((detail, f"raise it in {origin}"))
    findings = [Finding("settings", *failure, key or None) for failure in failures]
    return findings or [Finding("settings", detail, source=key or None)]
