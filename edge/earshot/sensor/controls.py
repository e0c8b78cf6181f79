"""One source's settings that the hub can change: mute, and each sound's switch and sensitivity."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from earshot.alerts import Mute
from earshot.config.schema import Config, Source
from earshot.store.queries import SavedState, SettingKey
from earshot.store.writer import StoreWriter
from earshot.timestamps import Timestamp

# A mute command this soon after the last one does not start a new mute.
MIN_MUTE_INTERVAL_S = 5.0


class SoundControls(NamedTuple):
    enabled: bool
    sensitivity: float


class Controls:
    """Safe from any thread."""

    def __init__(
        self,
        config: Config,
        source: Source,
        device_id: str,
        sound_names: Iterable[str],
        store: StoreWriter,
    ) -> None:
        # Replaced on each change and never mutated, so a reader detects a change by identity.
        self.sounds: Mapping[str, SoundControls] = {
            name: SoundControls(config.is_sound_enabled(name), config.get_sensitivity(name, source))
            for name in sound_names
        }
        self._source_key, self._device_id = config.get_source_key(source), device_id
        self._mute_duration_s = 60 * config.detection.mute_minutes
        self._store = store
        self._mute: Mute | None = None
        self._lock = threading.RLock()

    def restore(self, saved: SavedState) -> None:
        with self._lock:
            for key, value in saved.settings.items():
                if key.source == self._source_key and key.sound in self.sounds:
                    self._assign(key.sound, key.name, value)
            self._mute = self._mute or saved.mutes.get(self._source_key)

    def set_sound_control(self, sound_name: str, field: str, value: float | bool) -> None:
        """`field` is one of SoundControls."""
        with self._lock:
            if getattr(self.sounds[sound_name], field) != value:
                self._assign(sound_name, field, value)
                self._store.save_setting(SettingKey(field, self._source_key, sound_name), value)

    @property
    def muted_until(self) -> float | None:
        """Unix time in whole seconds, or None unless muted."""
        mute = self._mute
        if mute and mute.is_active(self._mute_duration_s):
            return round(mute.timestamp.time + self._mute_duration_s)
        return None

    def set_mute(self, is_muted: bool) -> None:
        """Muting again ends the current mute and starts another, so that history shows both."""
        with self._lock:
            if mute := self._mute:
                age_s = mute.timestamp.age_s
                if is_muted and age_s < min(MIN_MUTE_INTERVAL_S, self._mute_duration_s):
                    return
                duration_s = round(min(age_s, self._mute_duration_s), 1)
                self._store.save_mute(replace(mute, duration_s=duration_s))
            if is_muted:
                mute = Mute(Timestamp.now(), source=self._source_key, device_id=self._device_id)
                self._store.save_mute(mute)
            self._mute = mute if is_muted else None

    def end_expired_mute(self) -> None:
        """Store the end, or a reboot with a slow clock would bring the mute back."""
        with self._lock:
            if self._mute and not self.muted_until:
                self.set_mute(False)

    def _assign(self, sound_name: str, field: str, value: Any) -> None:
        self.sounds = {
            **self.sounds,
            sound_name: self.sounds[sound_name]._replace(**{field: value}),
        }
