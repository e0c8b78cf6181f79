"""One source's MQTT thread, so that nothing else waits for the network."""

import math
import os
import select
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from earshot.alerts import Alert, Delivery
from earshot.config.schema import Config
from earshot.errors import EarshotError
from earshot.hub.client import build_client
from earshot.hub.commands import define_commands
from earshot.hub.connection import Connection
from earshot.hub.discovery import Discovery
from earshot.hub.identity import Identity, generate_instance_id
from earshot.hub.outbox import Outbox
from earshot.hub.session import Device, Session, SessionContext
from earshot.hub.twins import TwinDetector
from earshot.models.manifest import Sound

MIN_RETRY_S, MAX_RETRY_S = 0.25, 4.0
# A connection that lasted this long resets the backoff.
STABLE_CONNECTION_S = 10.0
# A broker may enforce a packet limit that it does not declare, by disconnecting. After this many
# connections in a row are lost during the announcement, the next assumes such a limit.
MAX_FAILED_ANNOUNCEMENTS = 3
ASSUMED_MAX_PACKET_BYTES = 4000
_STOP_POLL_INTERVAL_S = 0.05


class MqttPublisher(threading.Thread):
    """Its methods may be called from any thread, and none waits for the network."""

    def __init__(
        self,
        config: Config,
        identity: Identity,
        sounds: Sequence[Sound],
        device: Device,
        log_message: Callable[[str], None],
    ) -> None:
        super().__init__(name=f"mqtt-{identity.id}", daemon=True)
        build_client(config.mqtt)  # raises UsageError for an invalid certificate file
        instance_id = generate_instance_id(config)
        self._session_context = SessionContext(
            config=config,
            identity=identity,
            instance_id=instance_id,
            device=device,
            commands=define_commands(sound.name for sound in sounds),
            discovery=Discovery(config, identity, sounds),
            outbox=Outbox(device.save_delivery),
            twin_detector=TwinDetector(identity.id, instance_id),
            log_message=log_message,
        )
        self._lock = threading.RLock()  # guards the context and the session
        self._session: Session | None = None
        self._wakeup_read_fd, self._wakeup_write_fd = os.pipe()
        os.set_blocking(self._wakeup_read_fd, False)
        os.set_blocking(self._wakeup_write_fd, False)
        self._stop_deadline = math.inf
        self._failed_announcement_count = 0
        self._last_status = ""

    def restore(
        self, owed: Iterable[tuple[Alert, Delivery]], recent: Iterable[tuple[Alert, Delivery]]
    ) -> None:
        with self._edit_context() as context:
            for alert, delivery in owed:
                context.outbox.add(alert, delivery, stored=True)
            for alert, delivery in recent:
                context.recent.add(alert, notified=delivery is Delivery.CONFIRMED)

    def publish_alert(self, alert: Alert) -> None:
        with self._edit_context() as context:
            context.outbox.add(alert, stored=False)
            context.recent.add(alert)

    def update_alert(self, alert_id: str, **changes: Any) -> None:
        """Change fields of an alert in `recent`."""
        with self._edit_context() as context:
            context.recent.update(alert_id, **changes)

    def clear_false_alarm_marks(self) -> None:
        with self._edit_context() as context:
            context.recent.clear_false_alarm_marks()

    def publish_media(self, leaf: str, payload: bytes) -> None:
        """Replaces an unsent payload of the same `leaf`."""
        with self._edit_context() as context:
            context.media[leaf] = payload

    def get_error_messages(self) -> list[str]:
        with self._lock:
            messages = self._session.get_error_messages() if self._session else []
            return messages + list(
                filter(None, [self._session_context.twin_detector.error_message])
            )

    def count_pending(self) -> tuple[int, int]:
        """Return how many alerts the broker lacks, and how many others lack only a subscriber."""
        with self._lock:
            return self._session_context.outbox.count_pending()

    def wake(self) -> None:
        """Make the thread read the device's state now."""
        with suppress(BlockingIOError):
            os.write(self._wakeup_write_fd, b"!")

    def stop(self, timeout_s: float) -> None:
        """End the thread once the broker has every alert, or after `timeout_s`."""
        self._stop_deadline = min(self._stop_deadline, time.monotonic() + timeout_s)
        self.wake()

    def run(self) -> None:
        retry_s = MIN_RETRY_S
        while True:
            start_time = time.monotonic()
            try:
                self._run_connection()
                return
            except EarshotError as error:
                self._log_status(str(error))
            except Exception as error:  # ending this thread would disconnect the source for good
                self._log_status(f"the connection to the broker failed ({type(error).__name__})")
            if time.monotonic() - start_time > STABLE_CONNECTION_S:
                retry_s = MIN_RETRY_S
            if not self._wait_for_retry(retry_s):
                return
            retry_s = min(2 * retry_s, MAX_RETRY_S)

    def _run_connection(self) -> None:
        context = self._session_context
        identity, settings = context.identity, context.config.mqtt
        # The client id is unique to the process, so that twins do not disconnect each other.
        client_id = f"earshot_{identity.id}_{context.instance_id[-6:]}"
        with Connection(settings, client_id, identity.get_topic("availability")) as connection:
            if self._failed_announcement_count >= MAX_FAILED_ANNOUNCEMENTS:
                limits = connection.limits
                limits.max_packet_bytes = min(limits.max_packet_bytes, ASSUMED_MAX_PACKET_BYTES)
            with self._lock:
                session = self._session = Session(context, connection)
            try:
                self._run_session(session, connection)
            except Exception:
                with self._lock:
                    self._session = None
                    context.outbox.on_disconnect()
                failure_count = self._failed_announcement_count + 1
                self._failed_announcement_count = 0 if session.is_established else failure_count
                raise

    def _run_session(self, session: Session, connection: Connection) -> None:
        context = self._session_context
        while True:
            self._clear_wakeup()
            with self._lock:
                timeout_s = session.update()
                if session.is_established:
                    broker = context.config.mqtt.broker
                    self._log_status(f"connected to {broker} as {context.identity.id}")
                if self._is_finished():
                    session.close()
                    break
            is_stopping = self._stop_deadline < math.inf
            connection.poll(
                _STOP_POLL_INTERVAL_S if is_stopping else timeout_s, self._wakeup_read_fd
            )
        while not connection.is_idle:
            connection.poll(_STOP_POLL_INTERVAL_S)
            with self._lock:
                connection.dispatch()
        connection.disconnect()

    def _wait_for_retry(self, delay_s: float) -> bool:
        """Return False if the thread must end."""
        retry_at = time.monotonic() + delay_s
        while not self._is_finished():
            if (now := time.monotonic()) >= retry_at:
                return True
            timeout_s = max(min(retry_at, self._stop_deadline) - now, 0)
            select.select([self._wakeup_read_fd], [], [], timeout_s)
            self._clear_wakeup()
        return False

    def _is_finished(self) -> bool:
        if self._stop_deadline == math.inf:
            return False
        return time.monotonic() >= self._stop_deadline or not self.count_pending()[0]

    def _clear_wakeup(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._wakeup_read_fd, 4096)

    def _log_status(self, status: str) -> None:
        if status != self._last_status:
            self._last_status = status
            self._session_context.log_message(status)

    @contextmanager
    def _edit_context(self) -> Iterator[SessionContext]:
        with self._lock:
            yield self._session_context
        self.wake()
