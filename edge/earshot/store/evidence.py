"""Stores the audio around alerts, under a quota and an age limit, on its own thread."""

import hashlib
import json
import math
import shutil
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from earshot.alerts import Alert
from earshot.config.schema import Evidence
from earshot.events import SCREAM
from earshot.filesystem import write_durably
from earshot.sample_grid import SAMPLE_RATE
from earshot.timestamps import Timestamp, format_iso_time

if TYPE_CHECKING:
    import numpy as np

EVIDENCE_DIRECTORY = "evidence"
PRUNE_INTERVAL_S = 600.0
MAX_QUEUED_BYTES = 32_000_000
# Evidence leaves this much of the disk for alerts and the system.
RESERVED_BYTES = 20_000_000
_METADATA_NAME = "alert.json"
_CHECKSUMS_NAME = "SHA256SUMS"

Enhance = Callable[[Iterable["np.ndarray"]], Iterator["np.ndarray"]]


class Clip(NamedTuple):
    alert: Alert
    samples: "np.ndarray"  # float32, 16 kHz mono
    alert_at_s: float  # the offset at which the alert was decided
    is_complete: bool = True  # False if a longer clip of the same alert will replace it


class _StoredClip(NamedTuple):
    timestamp: Timestamp
    is_scream: bool
    keep_days: float  # as configured when it was written
    size_bytes: int
    directory: Path


class EvidenceWriter(threading.Thread):
    """Writes each clip at once, and enhances complete screams while no clip is queued."""

    def __init__(self, state_directory: Path, settings: Evidence, enhance: Enhance) -> None:
        super().__init__(name="evidence", daemon=True)
        self.error_message: str | None = None
        self._state_directory, self._settings, self._enhance = state_directory, settings, enhance
        self._condition = threading.Condition()
        self._clips: dict[str, Clip] = {}
        self._enhancements: deque[tuple[Clip, Iterator[None]]] = deque()
        self._stopping = self._skip_enhancement = False

    def save_clip(self, clip: Clip) -> None:
        """Queue the clip without blocking. It replaces any earlier clip of its alert."""
        with self._condition:
            if _count_bytes(self._clips.values()) > MAX_QUEUED_BYTES:
                self.error_message = "evidence was dropped: the disk is too slow"
            else:
                self._clips[clip.alert.id] = clip
                self._condition.notify()

    def stop(self, *, skip_enhancement: bool = False) -> None:
        """End the thread once the queue is written. May be called again to skip enhancement."""
        with self._condition:
            self._stopping, self._skip_enhancement = True, skip_enhancement
            self._condition.notify()

    def run(self) -> None:
        prune_at = time.monotonic()
        while True:
            with self._condition:
                self._condition.wait_for(
                    lambda: self._clips or self._enhancements or self._stopping,
                    prune_at - time.monotonic(),
                )
                clip = self._clips.pop(next(iter(self._clips))) if self._clips else None
            try:
                if time.monotonic() >= prune_at:
                    prune_at = time.monotonic() + PRUNE_INTERVAL_S
                    self._prune()
                if clip:
                    self.error_message = self._write_clip(clip)
                elif self._enhancements and not self._skip_enhancement:
                    self._advance_enhancement()
            except OSError as error:
                directory = self._state_directory / EVIDENCE_DIRECTORY
                self.error_message = f"cannot keep evidence in {directory}: {error.strerror}"
            must_enhance = self._enhancements and not self._skip_enhancement
            if self._stopping and not (self._clips or must_enhance):
                return

    def _prune(self, new_clip: Clip | None = None, required_bytes: int = 0) -> float:
        quota_bytes = self._settings.quota_mb * 1e6 - required_bytes
        alert = new_clip.alert if new_clip else None
        return prune_evidence(self._state_directory, self._settings.keep_days, quota_bytes, alert)

    def _write_clip(self, clip: Clip) -> str | None:
        """Return an error message if the clip was not written."""
        alert = clip.alert
        is_scream = alert.sound == SCREAM
        # The WAV files, and one block each for their headers, the metadata and the checksums.
        required_bytes = (1 + is_scream) * clip.samples.nbytes + 4 * 4096
        if required_bytes > self._settings.quota_mb * 1e6:
            return "evidence was not kept: one clip is larger than evidence.quota_mb"
        if self._prune(clip, required_bytes) < 0:
            return "evidence was not kept: screams fill evidence.quota_mb"
        directory = get_clip_directory(self._state_directory, alert.id)
        self._state_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if shutil.disk_usage(self._state_directory).free < required_bytes + RESERVED_BYTES:
            return "evidence was not kept: the disk is nearly full"
        for path in (directory.parent, directory):
            path.mkdir(mode=0o700, exist_ok=True)
        checksums = _write_wav(directory / "original.wav", [clip.samples])
        write_durably(directory / _CHECKSUMS_NAME, checksums, private=True)
        fields = {"sound": alert.sound, "source": alert.source, "confidence": alert.confidence}
        fields |= {"alert_at_s": clip.alert_at_s, "keep_days": self._settings.keep_days}
        _write_metadata(directory, alert.timestamp, fields)
        backlog_bytes = _count_bytes(queued for queued, _ in self._enhancements)
        if clip.is_complete and is_scream and backlog_bytes < MAX_QUEUED_BYTES:
            self._enhancements.append((clip, self._write_enhanced(clip, directory, checksums)))
        return None

    def _advance_enhancement(self) -> None:
        """Process one block, so that a new clip never waits for a whole enhancement."""
        job = self._enhancements.popleft()
        for _ in job[1]:
            self._enhancements.appendleft(job)
            break

    def _write_enhanced(self, clip: Clip, directory: Path, checksums: bytes) -> Iterator[None]:
        blocks = []
        for block in self._enhance([clip.samples]):
            blocks.append(block)
            yield
        if directory.exists():  # else it was pruned or renamed meanwhile
            checksums += _write_wav(directory / "enhanced.wav", blocks)
            write_durably(directory / _CHECKSUMS_NAME, checksums, private=True)
            self._prune()


def get_clip_directory(state_directory: Path, alert_id: str) -> Path:
    return state_directory / EVIDENCE_DIRECTORY / alert_id


def prune_evidence(
    state_directory: Path,
    keep_days: float | None,
    quota_bytes: float = math.inf,
    new_alert: Alert | None = None,
) -> float:
    """Delete expired clips, then the oldest over the quota, screams last. Return the bytes left.

    Only directories named as alert ids are touched. A `new_alert` that is no scream evicts no
    scream, so the result is negative if it does not fit. With `keep_days` None, each clip has
    the limit that it was written under.
    """
    directories = (state_directory / EVIDENCE_DIRECTORY).glob("[0-9a-f]" * 16 + "/")
    clips = [
        _read_stored_clip(directory)
        for directory in directories
        if not (new_alert and directory.name == new_alert.id)
    ]
    clips.sort(key=lambda clip: (clip.is_scream, clip.timestamp.sort_key))
    for clip in clips:
        if clip.timestamp.age_s > (keep_days or clip.keep_days) * 86_400:
            shutil.rmtree(clip.directory)
    clips = [clip for clip in clips if clip.directory.exists()]
    free_bytes = quota_bytes - sum(clip.size_bytes for clip in clips)
    for clip in clips:
        if free_bytes >= 0 or (clip.is_scream and new_alert and new_alert.sound != SCREAM):
            break
        shutil.rmtree(clip.directory)
        free_bytes += clip.size_bytes
    return free_bytes


def _count_bytes(clips: Iterable[Clip]) -> int:
    return sum(clip.samples.nbytes for clip in clips)


def _read_stored_clip(directory: Path) -> _StoredClip:
    keep_days = Evidence().keep_days
    try:
        metadata = json.loads((directory / _METADATA_NAME).read_bytes())
        timestamp = Timestamp(*metadata["moment"])
        keep_days = float(metadata.get("keep_days", keep_days))
        if timestamp.time != timestamp.recorded_time:  # the clock has jumped
            _write_metadata(directory, timestamp, metadata)
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        metadata, timestamp = {}, Timestamp("", 0.0, directory.stat().st_mtime)
    size_bytes = sum(file.stat().st_size for file in directory.iterdir())
    is_scream = metadata.get("sound", SCREAM) == SCREAM
    return _StoredClip(timestamp, is_scream, keep_days, size_bytes, directory)


def _write_metadata(directory: Path, timestamp: Timestamp, fields: dict[str, Any]) -> None:
    timestamp = timestamp._replace(recorded_time=timestamp.time)
    metadata = {"format": 1, "id": directory.name} | fields
    metadata |= {"time": format_iso_time(timestamp.time), "moment": timestamp}
    write_durably(directory / _METADATA_NAME, json.dumps(metadata, indent=2).encode(), private=True)


def _write_wav(path: Path, blocks: list["np.ndarray"]) -> bytes:
    """Write float32 samples unchanged. Return the file's line for `sha256sum -c`."""
    data = b"".join(block.astype("<f4").tobytes() for block in blocks)
    ieee_float, sample_bytes = 3, 4
    content = struct.pack(
        "<4sI4s 4sIHHIIHHH 4sII 4sI",
        *(b"RIFF", 50 + len(data), b"WAVE"),
        *(b"fmt ", 18, ieee_float, 1, SAMPLE_RATE, SAMPLE_RATE * sample_bytes, sample_bytes, 32, 0),
        *(b"fact", 4, len(data) // sample_bytes),
        *(b"data", len(data)),
    )
    content += data
    write_durably(path, content, private=True)
    return f"{hashlib.sha256(content).hexdigest()}  {path.name}\n".encode()
