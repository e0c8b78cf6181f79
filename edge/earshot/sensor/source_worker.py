"""One source's detection thread: audio blocks in, alerts and readings out."""

import logging
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from earshot.alerts import Alert
from earshot.audio.source import STALL_TIMEOUT_S, AudioSource
from earshot.config.schema import COUNT_KEYS
from earshot.errors import EarshotError
from earshot.events import SoundEvent, Speakers
from earshot.pipeline import Pipeline, Step
from earshot.sample_grid import SAMPLE_RATE
from earshot.sensor.alert_router import AlertRouter
from earshot.sensor.calibration_control import CalibrationControl
from earshot.sensor.clip_recorder import ClipRecorder
from earshot.sensor.controls import Controls, SoundControls
from earshot.sensor.load_shedding import LoadShedder
from earshot.sensor.output import Output
from earshot.sensor.readings import Readings
from earshot.timestamps import Timestamp, format_iso_time

READ_TIMEOUT_S = 0.25
DETECTOR_TIMEOUT_S = 10.0

logger = logging.getLogger(__name__)


@dataclass(eq=False, kw_only=True)
class SourceWorker:
    audio: AudioSource
    pipeline: Pipeline
    counts_setting: str
    controls: Controls
    calibration: CalibrationControl
    router: AlertRouter
    recorder: ClipRecorder | None
    output: Output
    flush_store: Callable[[], object]
    # Added to the JSON form of every event.
    extra_fields: dict[str, Any]
    # Why the loop ended, unless it was stopped or its recording ended.
    error: EarshotError | None = None
    load_shedder: LoadShedder = field(default_factory=LoadShedder)
    # Set once the last alert and clip are handed over. The source may still be closing.
    finished: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.readings = Readings(self.counts_setting, self.pipeline.sounds)
        self.thread = threading.Thread(target=self._run, name="detector", daemon=True)
        self.pipeline.on_step = self._on_step
        self._active_alerts: dict[str, Alert] = {}
        self._applied_controls: Mapping[str, SoundControls] = {}
        self._enabled_sounds: set[str] = set()
        self._private_keys = set(COUNT_KEYS["all"]) - set(COUNT_KEYS[self.counts_setting])
        self._iteration_at = self._block_at = time.monotonic()
        self._is_stopping = self._is_interrupted = False

    def start(self) -> None:
        self._iteration_at = self._block_at = time.monotonic()
        self.thread.start()

    def stop(self) -> None:
        self._is_stopping = True

    @property
    def is_responsive(self) -> bool:
        return time.monotonic() - self._iteration_at < DETECTOR_TIMEOUT_S

    def is_sound_active(self, sound_name: str) -> bool:
        return sound_name in self._active_alerts and not self._is_interrupted

    def get_error_messages(self) -> list[str]:
        """Return every reason why the source cannot hear."""
        if self.finished.is_set():
            return [str(self.error)] if self.error else []
        stall_messages = [] if self.is_responsive else ["the detector has stalled"]
        return [*self.audio.error_messages, *stall_messages]

    def _run(self) -> None:
        try:
            self._read_until_stopped()
        except EOFError:
            if self.audio.is_live:
                self.error = EarshotError(f"the live audio from {self.audio.name} has ended")
        except EarshotError as error:
            self.error = error
        except Exception as error:  # its text may hold a stream's URL, so only the type is shown
            self.error = EarshotError(f"the detector failed ({type(error).__name__})")
            logger.error("".join(traceback.format_tb(error.__traceback__)).rstrip())
        finally:
            self._interrupt()
            if self.recorder:
                self.recorder.finish()
            self.finished.set()
            self.audio.close()

    def _read_until_stopped(self) -> None:
        while not self._is_stopping:
            block = self.audio.read(READ_TIMEOUT_S)
            self._iteration_at = now = time.monotonic()
            if block is not None:
                self._block_at, self._is_interrupted = now, False
                self._process_block(block, now)
            elif now - self._block_at > STALL_TIMEOUT_S and not self._is_interrupted:
                self._interrupt()
                self.readings.reset_counts()

    def _process_block(self, block: np.ndarray, now: float) -> None:
        backlog_s = self.audio.backlog_s
        self._block_timestamp = Timestamp.now(ago_s=backlog_s)
        is_muted = self.controls.muted_until is not None
        self._configure_pipeline(is_muted, self.load_shedder.update(backlog_s, now))
        if self.recorder:
            self.recorder.add_block(block, is_muted=is_muted)
        for event in self.pipeline.feed(block):
            if isinstance(event, Speakers):
                self._on_speakers(event)
        self.readings.add_processing_time(time.monotonic() - now, len(block) / SAMPLE_RATE)

    def _configure_pipeline(self, is_muted: bool, is_shedding: bool) -> None:
        pipeline = self.pipeline
        if (sounds := self.controls.sounds) is not self._applied_controls:
            self._applied_controls = sounds
            self._enabled_sounds = {name for name, sound in sounds.items() if sound.enabled}
            for name, sound in sounds.items():
                pipeline.set_sensitivity(name, sound.sensitivity)
        pipeline.enabled_sounds = set() if is_muted else self._enabled_sounds
        pipeline.penalties = self.calibration.manager.penalties
        pipeline.counting = not (is_muted or is_shedding or self.counts_setting == "off")
        if not pipeline.counting:
            self.readings.reset_counts()

    def _on_step(self, step: Step) -> None:
        for event in step.ended:
            self._save_duration(event)
            alert = self._active_alerts.pop(event.type)
            if self.recorder:
                self.recorder.set_sound_end(alert.id, event.end)
        for event in step.alerts:
            self._on_alert(event)
        self.readings.add_step(step)
        if self.output.has_meter:
            thresholds = {name: self.pipeline.get_threshold(name) for name in step.scores}
            self.output.show_step(step, thresholds)

    def _on_alert(self, event: SoundEvent) -> None:
        alert = self._active_alerts[event.type] = Alert(
            self._block_timestamp,
            event.confidence,
            event.level_dbfs,
            sound=event.type,
            source=self.router.source_key,
            device_id=self.router.device_id,
            bundle_id=self.pipeline.bundle.manifest.id,
            fingerprint=event.fingerprint,
        )
        self.router.add_alert(alert)
        if self.recorder:
            self.recorder.start_clip(alert, event)
        fields = event.as_dict() | {"id": alert.id, "time": format_iso_time(alert.timestamp.time)}
        # Flushing first makes every printed alert survive a kill.
        self.output.show_event(event, fields | self.extra_fields, prepare=self.flush_store)

    def _on_speakers(self, window: Speakers) -> None:
        if self.readings.add_speakers(window):
            self.router.notify_state_change()
        fields = {k: v for k, v in window.as_dict().items() if k not in self._private_keys}
        self.output.show_event(window, fields | self.extra_fields)

    def _interrupt(self) -> None:
        """Report each active sound's duration so far. If audio resumes, it is corrected."""
        self._is_interrupted = True
        for event in self.pipeline.get_active_events():
            if event.type in self._active_alerts:
                self._save_duration(event)

    def _save_duration(self, event: SoundEvent) -> None:
        duration_s = round(event.end - event.start, 1)
        alert = self._active_alerts[event.type]
        self.router.end_alert(alert, duration_s, event.confidence, event.fingerprint)
        self.calibration.extend_lesson(alert, event.fingerprint)
