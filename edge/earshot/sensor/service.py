"""Starts the threads of every source, supervises them, and stops them in order."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence

from earshot.audio.source import AudioSource
from earshot.config.schema import Config
from earshot.errors import EarshotError
from earshot.formatting import format_count
from earshot.hub.identity import get_identities
from earshot.models.bundle import Bundle
from earshot.paper.enhancer import Enhancer
from earshot.sensor import systemd
from earshot.sensor.calibration_control import STORE_TIMEOUT_S
from earshot.sensor.device import SensorDevice, SharedParts
from earshot.sensor.jobs import JobThread
from earshot.sensor.output import Output
from earshot.store.evidence import EvidenceWriter
from earshot.store.queries import SavedState
from earshot.store.writer import StoreWriter

SUPERVISION_INTERVAL_S = 1.0
# How long the end of a file or pipe waits for the broker.
DELIVERY_TIMEOUT_S = 10.0
# The limit on each stage of a shutdown that no signal requested.
STAGE_TIMEOUT_S = 30.0
MAX_QUEUED_JOBS = 16

logger = logging.getLogger(__name__)


class Sensor:
    """Takes one AudioSource for each of `config.get_sources()`, and closes them when it has run."""

    def __init__(
        self, config: Config, audio_sources: Sequence[AudioSource], output: Output
    ) -> None:
        bundle = Bundle(config.detection.models)
        config.check_sound_names([sound.name for sound in bundle.manifest.sounds])
        self._config, self._output = config, output
        self._store = StoreWriter(config, self._restore, self._log_message)
        self._evidence = self._media_jobs = None
        if config.evidence.enabled:
            enhancer = Enhancer(bundle.load_network("enhancer"))
            self._evidence = EvidenceWriter(config.state_path, config.evidence, enhancer.stream)
            if config.evidence.send_to_hub and config.mqtt.broker:
                self._media_jobs = JobThread("media", MAX_QUEUED_JOBS)
        self._calibration_jobs = JobThread("calibration", MAX_QUEUED_JOBS)
        shared = SharedParts(
            config=config,
            bundle=bundle,
            output=output,
            store=self._store,
            evidence=self._evidence,
            calibration_jobs=self._calibration_jobs,
            media_jobs=self._media_jobs,
            get_error_messages=self._get_error_messages,
        )
        parts = zip(config.get_sources(), get_identities(config), audio_sources, strict=True)
        self.devices = [SensorDevice(shared, *each) for each in parts]
        self._workers = [device.worker for device in self.devices]
        self._publishers = [each.router.publisher for each in self.devices if each.router.publisher]
        self._stop_requested_at: float | None = None
        self._logged_conditions: dict[object, set[str]] = {}
        self._status = ""

    def run(self) -> None:
        """Run until `stop`, or until every source has ended. Raise if that was a failure."""
        self._start()
        try:
            while not self._should_stop():
                self._supervise()
                self._wait_for_workers()
        finally:
            self._shut_down()
        self._raise_failure()

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stop_requested_at = self._stop_requested_at or time.monotonic()
        for worker in self._workers:
            worker.stop()

    def wait_until(
        self, is_done: Callable[[], bool], after_stop_s: float, timeout_s: float = STAGE_TIMEOUT_S
    ) -> None:
        """Wait for a stage of the shutdown, but no longer than `after_stop_s` after `stop`."""
        deadline = time.monotonic() + timeout_s
        while not is_done():
            if self._stop_requested_at is not None:
                deadline = self._stop_requested_at + after_stop_s
            if time.monotonic() >= deadline:
                return
            time.sleep(0.01)

    def _start(self) -> None:
        self._store.start()
        self._store.flush(STORE_TIMEOUT_S)  # loads the saved settings and the owed alerts
        for thread in (self._evidence, self._media_jobs, self._calibration_jobs):
            if thread:
                thread.start()
        for device in self.devices:
            device.log_message(f"listening to {device.worker.audio.name}")
            device.worker.start()
        for publisher in self._publishers:
            publisher.start()
        systemd.send_notification("READY=1")

    def _restore(self, saved: SavedState) -> None:
        other_keys = {device.router.source_key for device in self.devices[1:]}
        for index, device in enumerate(self.devices):
            if device.router.publisher:  # with no hub, nobody could undo the hub's settings
                device.controls.restore(saved)
            # The first source also publishes what is owed by sources that have left the config.
            device.router.restore(saved, None if index else other_keys)

    def _should_stop(self) -> bool:
        if self._output.write_error and not self._publishers:
            self.stop()  # its events would reach nobody
        has_ended = all(worker.finished.is_set() for worker in self._workers)
        return has_ended or self._stop_requested_at is not None

    def _wait_for_workers(self) -> None:
        if running := [worker for worker in self._workers if not worker.finished.is_set()]:
            running[0].finished.wait(SUPERVISION_INTERVAL_S)

    def _supervise(self) -> None:
        # A restart would interrupt every source, so one that hangs alone is only reported.
        if any(worker.is_responsive for worker in self._workers):
            systemd.send_notification("WATCHDOG=1")
        if not self._calibration_jobs.queued_count:
            self._calibration_jobs.submit(self._refresh_calibrations)
        audio_errors = []
        for device in self.devices:
            device.controls.end_expired_mute()
            messages = device.worker.get_error_messages()
            audio_errors += messages
            muted = ["muted from the hub"] if device.controls.muted_until else []
            self._log_changes(device.log_message, messages + device.get_faults() + muted)
        self._log_changes(self._log_message, self._get_error_messages())
        if (status := "; ".join(audio_errors) or "listening") != self._status:
            self._status = status
            self._output.show_deafness(bool(audio_errors))
            systemd.send_notification(f"STATUS={status}")

    def _refresh_calibrations(self) -> None:
        for device in self.devices:
            device.calibration.manager.refresh()

    def _get_error_messages(self) -> list[str]:
        """Return the errors that affect every source."""
        writers = (self._store, self._evidence)
        messages = [text for writer in writers if writer and (text := writer.error_message)]
        error = self._output.write_error
        if error and self._publishers and not isinstance(error, BrokenPipeError):
            messages.append(describe_write_error(error))
        return messages

    def _log_message(self, text: str) -> None:
        logger.info("%s", text)

    def _log_changes(self, log_message: Callable[[str], None], conditions: list[str]) -> None:
        previous = self._logged_conditions.get(log_message, set())
        current = self._logged_conditions[log_message] = set(conditions)
        for text in sorted(current - previous):
            log_message(text)
        for text in sorted(previous - current):
            log_message(f"cleared: {text}")

    def _shut_down(self) -> None:
        """After `stop`, the deadlines of all stages fit in two seconds."""
        systemd.send_notification("STOPPING=1")
        for worker in self._workers:
            worker.stop()
        self.wait_until(lambda: all(worker.finished.is_set() for worker in self._workers), 0.5)
        job_threads = [each for each in (self._calibration_jobs, self._media_jobs) if each]
        for thread in job_threads:
            thread.stop()
        if self._evidence:
            self._evidence.stop()
        self._join(job_threads, 0.5)
        for publisher in self._publishers:
            publisher.stop(DELIVERY_TIMEOUT_S if self._stop_requested_at is None else 0.3)
        self._join(self._publishers, 1.0, DELIVERY_TIMEOUT_S + 1)
        self._store.stop()
        self._join([self._store], 1.3)
        if self._evidence:
            self._join([self._evidence], 1.1)
            self._evidence.stop(skip_enhancement=True)
            self._join([self._evidence], 1.5)
        self._join([worker.thread for worker in self._workers], 1.5)
        self._log_changes(self._log_message, self._get_error_messages())

    def _join(
        self,
        threads: Iterable[threading.Thread],
        after_stop_s: float,
        timeout_s: float = STAGE_TIMEOUT_S,
    ) -> None:
        self.wait_until(
            lambda: not any(thread.is_alive() for thread in threads), after_stop_s, timeout_s
        )

    def _raise_failure(self) -> None:
        counts = [publisher.count_pending() for publisher in self._publishers]
        fate = "kept for the next run" if self._store.flush(0) else "lost"
        if unsubscribed_count := sum(count for _, count in counts):
            logger.info("%s had no subscriber: %s", _count_alerts(unsubscribed_count), fate)
        if self._stop_requested_at is not None:
            return
        messages = [str(worker.error) for worker in self._workers if worker.error]
        if undelivered_count := sum(count for count, _ in counts):
            broker = self._config.mqtt.broker
            messages.append(f"{_count_alerts(undelivered_count)} did not reach {broker}: {fate}")
        if messages:
            raise EarshotError("; ".join(messages))


def describe_write_error(error: OSError) -> str:
    return f"cannot write events to standard output: {error.strerror}"


def _count_alerts(count: int) -> str:
    return format_count(count, "alert", "alerts")
