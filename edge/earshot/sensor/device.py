"""One source as the hub sees it: its parts, its `state` message and its commands."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from earshot.alerts import TEST, Alert, Delivery
from earshot.audio.source import AudioSource
from earshot.config.schema import Config, Source
from earshot.events import SCREAM
from earshot.hub.identity import Identity
from earshot.models.bundle import Bundle
from earshot.pipeline import Pipeline
from earshot.sensor.alert_router import AlertRouter
from earshot.sensor.calibration_control import STORE_TIMEOUT_S, CalibrationControl
from earshot.sensor.clip_recorder import ClipRecorder
from earshot.sensor.controls import Controls
from earshot.sensor.jobs import JobThread
from earshot.sensor.output import Output
from earshot.sensor.source_worker import SourceWorker
from earshot.sounds.calibration.manager import CalibrationManager
from earshot.store.evidence import Clip, EvidenceWriter
from earshot.store.writer import StoreWriter
from earshot.timestamps import Timestamp, format_iso_time
from earshot.version import __version__

if TYPE_CHECKING:
    from earshot.hub.commands import Command

MIN_TEST_INTERVAL_S = 5.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class SharedParts:
    """What all sources of a process share."""

    config: Config
    bundle: Bundle
    output: Output
    store: StoreWriter
    evidence: EvidenceWriter | None
    calibration_jobs: JobThread
    media_jobs: JobThread | None
    get_error_messages: Callable[[], list[str]]


class SensorDevice:
    def __init__(
        self, shared: SharedParts, source: Source, identity: Identity, audio: AudioSource
    ) -> None:
        self.identity = identity
        self._shared = shared
        self._tested_at = -math.inf
        config, store = shared.config, shared.store
        source_key = config.get_source_key(source)
        pipeline = Pipeline(shared.bundle, method=config.detection.method)
        self.router = AlertRouter(source_key, identity.id, store)
        self.controls = Controls(config, source, identity.id, pipeline.sounds, store)
        manager = CalibrationManager(config.get_source_directory(source_key), shared.bundle)
        manager.refresh()
        manager.acknowledge_stale_lessons()
        self.calibration = CalibrationControl(
            manager,
            self.router,
            store,
            config.state_path,
            shared.calibration_jobs,
            self.log_message,
        )
        self.worker = SourceWorker(
            audio=audio,
            pipeline=pipeline,
            counts_setting=config.detection.counts,
            controls=self.controls,
            calibration=self.calibration,
            router=self.router,
            recorder=ClipRecorder(config.evidence, self._on_clip) if shared.evidence else None,
            output=shared.output,
            flush_store=partial(store.flush, STORE_TIMEOUT_S),
            extra_fields={"device_id": identity.id} if config.source else {},
        )
        if config.mqtt.broker:
            from earshot.hub.publisher import MqttPublisher

            sounds = shared.bundle.manifest.sounds
            self.router.publisher = MqttPublisher(config, identity, sounds, self, self.log_message)

    def log_message(self, text: str) -> None:
        logger.info("%s", f"{self.identity.id}: {text}" if self._shared.config.source else text)

    def get_faults(self) -> list[str]:
        """Return this source's own errors, besides those that keep it from hearing."""
        publisher = self.router.publisher
        messages = publisher.get_error_messages() if publisher else []
        if error_message := self.calibration.manager.error_message:
            messages.append(error_message)
        if self.worker.load_shedder.is_shedding:
            messages.append("the processor is overloaded, so counting is paused")
        return messages

    def get_state(self) -> dict[str, Any]:
        """Runs on the MQTT thread, so that the state is true even if the detector hangs."""
        audio_errors, readings = self.worker.get_error_messages(), self.worker.readings
        muted_until = self.controls.muted_until
        sounds = {
            name: self._get_sound_state(name, bool(audio_errors)) for name in self.controls.sounds
        }
        scream = sounds.get(SCREAM, {})
        return {
            **readings.get_counts(are_valid=not audio_errors and not muted_until),
            "level_dbfs": None if audio_errors else readings.level_dbfs,
            "sounds": sounds,
            "sensitivity": scream.get("sensitivity"),
            "score_percent": scream.get("score_percent"),
            "last_scream": scream.get("last_time"),
            "microphone_problem": "; ".join(audio_errors) or None,
            "fault": "; ".join(self._shared.get_error_messages() + self.get_faults()) or None,
            "mute": muted_until is not None,
            "muted_until": muted_until and format_iso_time(muted_until),
            "calibration": self.calibration.manager.summary,
            "calibration_reply": self.calibration.reply,
            "load_percent": readings.load_percent,
            "dropped_s": round(self.worker.audio.dropped_s, 1),
            "version": __version__,
        }

    def handle_command(self, command: "Command") -> None:
        match command:
            case field, str(sound_name), value:
                self.controls.set_sound_control(sound_name, field, value)
            case "mute", _, is_muted:
                self.controls.set_mute(is_muted)
            case "test", _, _:
                self._raise_test_alert()
            case "not_a_scream", _, alert_id:
                self.calibration.mark_false_alarm(alert_id)
            case "undo_not_a_scream", _, alert_id:
                self.calibration.unmark_false_alarm(alert_id)
            case "reset_calibration", _, _:
                self.calibration.reset()

    def save_delivery(self, alert: Alert, delivery: Delivery) -> None:
        self._shared.store.save_alert(alert, delivery)

    def _get_sound_state(self, name: str, is_deaf: bool) -> dict[str, Any]:
        alert = self.router.latest.get(name)
        return self.controls.sounds[name]._asdict() | {
            "active": self.worker.is_sound_active(name),
            "score_percent": None if is_deaf else self.worker.readings.score_percents[name],
            "last_time": alert and format_iso_time(alert.timestamp.time),
            "duration_s": alert and alert.duration_s,
        }

    def _raise_test_alert(self) -> None:
        if time.monotonic() - self._tested_at >= MIN_TEST_INTERVAL_S:
            self._tested_at = time.monotonic()
            source_key, device_id = self.router.source_key, self.identity.id
            self.router.add_alert(
                Alert(Timestamp.now(), 0.0, 0.0, sound=TEST, source=source_key, device_id=device_id)
            )

    def _on_clip(self, clip: Clip) -> None:
        if evidence := self._shared.evidence:
            evidence.save_clip(clip)
        if media_jobs := self._shared.media_jobs:
            media_jobs.submit(partial(self._publish_media, clip))

    def _publish_media(self, clip: Clip) -> None:
        from earshot.sensor import media

        publisher = self.router.publisher
        assert publisher
        samples = media.get_excerpt(clip)
        spectrogram = media.render_spectrogram(samples)
        newest = self.router.get_newest_alert()
        if newest and (newest.is_test or newest.timestamp == clip.alert.timestamp):
            publisher.publish_media("spectrogram", spectrogram)
        if clip.is_complete:
            publisher.publish_media("clip", media.render_player(samples, spectrogram))
