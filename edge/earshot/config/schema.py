"""The tables and keys of the config file, with their types, limits and defaults."""

import hashlib
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from earshot.config.paths import get_default_state_directory
from earshot.config.urls import Broker, get_stream_origin, get_url_username, parse_broker
from earshot.errors import UsageError

# The fields that each value of detection.counts publishes.
COUNT_KEYS = {"all": ("men", "women", "total", "talking"), "total": ("total", "talking"), "off": ()}

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Sensitivity = Annotated[float, Meta(ge=0, le=100)]
Days = Annotated[float, Meta(gt=0, le=36_500)]
# The loader resolves a relative path against the config file's directory.
FilePath = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$", description="path")]


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Audio(_Table, frozen=True, kw_only=True):
    """One microphone, or with `url` one stream."""

    url: str | None = None
    username: str | None = None
    password: str | None = None
    device: Name | None = None
    channel: Annotated[int, Meta(ge=1, le=64)] | None = None  # 1 is the first

    def __post_init__(self) -> None:
        if self.url and self.device:
            raise ValueError("url selects a stream and device a microphone; set only one")
        if not self.origin and (self.username or self.password):
            raise ValueError("username and password need a url")
        if self.password and not (self.username or get_url_username(self.url or "")):
            raise ValueError("password needs a username")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.origin or self.device or 'default microphone'})"

    @property
    def origin(self) -> str | None:
        """The stream's scheme, host and port, which are safe to log."""
        return get_stream_origin(self.url) if self.url else None


class Source(Audio, frozen=True):
    id: Name | None = None
    name: Name | None = None
    sensitivity: Sensitivity | None = None


class Detection(_Table, frozen=True):
    sensitivity: Sensitivity = 50
    method: Literal["fused", "paper"] = "fused"
    models: FilePath | None = None
    counts: Literal["all", "total", "off"] = "all"
    mute_minutes: Annotated[float, Meta(gt=0, le=7 * 24 * 60)] = 60


class SoundSettings(_Table, frozen=True):
    enabled: bool = True
    sensitivity: Sensitivity | None = None


class Mqtt(_Table, frozen=True):
    url: str | None = None
    username: str | None = None
    password: str | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    protocol: Literal["5", "3.1.1"] = "5"
    discovery: bool = True
    birth_topic: Annotated[str, Meta(pattern=r"\A[^+#\x00-\x1f]+\Z", max_length=200)] | None = None
    discovery_prefix: Annotated[str, Meta(pattern=r"\A[\w-]+(/[\w-]+)*\Z")] = "homeassistant"

    def __post_init__(self) -> None:
        broker = self.broker
        if self.password and not self.username:
            raise ValueError("password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        if broker and not broker.tls and (self.ca_file or self.cert_file):
            raise ValueError("certificates are set, so the url must start with mqtts:// or wss://")

    def __repr__(self) -> str:
        return f"Mqtt({self.broker})"  # omits the password

    @property
    def broker(self) -> Broker | None:
        return parse_broker(self.url) if self.url else None


class Evidence(_Table, frozen=True):
    enabled: bool = False
    before_s: Annotated[float, Meta(ge=0, le=30)] = 5
    after_s: Annotated[float, Meta(ge=0, le=30)] = 5
    send_to_hub: bool = False
    quota_mb: Annotated[float, Meta(gt=0, le=1_000_000)] = 200
    keep_days: Days = 30


class Config(_Table, frozen=True):
    id: Name | None = None
    name: Name | None = None
    state_dir: FilePath | None = None
    history_days: Days = 365
    audio: Audio = Audio()
    detection: Detection = Detection()
    mqtt: Mqtt = Mqtt()
    evidence: Evidence = Evidence()
    sounds: dict[str, SoundSettings] = {}
    source: tuple[Source, ...] = ()

    def __post_init__(self) -> None:
        if self.source and self.audio != Audio():
            raise ValueError("with [[source]], move the keys of [audio] or [microphone] into one")
        ids = [unicodedata.normalize("NFC", source.id or "") for source in self.source]
        for index, source_id in enumerate(ids):
            if not source_id:
                raise ValueError(f"[[source]] number {index + 1} needs an id")
            if source_id in ids[:index]:
                raise ValueError(f"two [[source]] tables have the id {source_id!r}")

    @property
    def state_path(self) -> Path:
        return Path(self.state_dir) if self.state_dir else get_default_state_directory()

    def get_sources(self) -> list[Source]:
        """Return the `[[source]]` tables, or the one source that `[audio]` describes."""
        audio = msgspec.structs.asdict(self.audio)
        return list(self.source) or [Source(self.id, self.name, **audio)]

    def get_source_key(self, source: Source) -> str:
        """Return the key of the source's stored state: its id, or "" for `[audio]`."""
        return (source.id or "") if self.source else ""

    def get_source_directory(self, source_key: str) -> Path:
        """Return the directory of the source's calibration and remembered microphone."""
        if not source_key:
            return self.state_path
        if not re.fullmatch(r"[A-Za-z0-9_-]+", source_key):
            source_key = hashlib.sha256(source_key.encode()).hexdigest()[:16]
        return self.state_path / f"source-{source_key}"

    def is_sound_enabled(self, sound_name: str) -> bool:
        return self.sounds.get(sound_name, SoundSettings()).enabled

    def get_sensitivity(self, sound_name: str, source: Source | None = None) -> float:
        """Return the sound's own value, else the source's, else `detection.sensitivity`."""
        own = self.sounds.get(sound_name, SoundSettings()).sensitivity
        values = (own, source.sensitivity if source else None, self.detection.sensitivity)
        return next(value for value in values if value is not None)

    def check_sound_names(self, bundle_sound_names: Collection[str]) -> None:
        """Raise UsageError if a `[sounds.NAME]` table names a sound that the bundle lacks."""
        for name in self.sounds:
            if name not in bundle_sound_names:
                raise UsageError(
                    f"[sounds] names {name!r}, which the model bundle lacks;"
                    f" its sounds are {', '.join(bundle_sound_names)}"
                )
