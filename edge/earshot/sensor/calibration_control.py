"""Runs one source's calibration commands, and keeps the reply to the last one."""

from collections.abc import Callable
from pathlib import Path

from earshot.alerts import Alert
from earshot.errors import EarshotError
from earshot.sensor.alert_router import AlertRouter
from earshot.sensor.jobs import JobThread
from earshot.sounds.calibration.manager import CalibrationManager
from earshot.store import queries
from earshot.store.database import open_database
from earshot.store.writer import StoreWriter

STORE_TIMEOUT_S = 2.0


class CalibrationControl:
    """No method blocks: a command needs the disk and a refit, so it runs on `jobs`."""

    def __init__(
        self,
        manager: CalibrationManager,
        router: AlertRouter,
        store: StoreWriter,
        state_directory: Path,
        jobs: JobThread,
        log_message: Callable[[str], None],
    ) -> None:
        self.manager = manager
        self.reply: str | None = None
        self._router, self._store, self._state_directory = router, store, state_directory
        self._jobs, self._log_message = jobs, log_message

    def mark_false_alarm(self, alert_id: str | None) -> None:
        """None selects the newest alert, even if it is a test, since that is the one shown."""
        if not alert_id and (newest := self._router.get_newest_alert()):
            alert_id = newest.id
        if alert_id:
            self._submit(alert_id, lambda: self._mark(alert_id))
        else:
            self._set_reply(None, "there has been no alert yet")

    def unmark_false_alarm(self, alert_id: str | None) -> None:
        """None selects the newest marked alert."""
        self._submit(alert_id, lambda: self._unmark(alert_id))

    def extend_lesson(self, alert: Alert, fingerprint: bytes | None) -> None:
        """If `alert` was marked while its sound lasted, learn the rest of that sound too."""

        def run_job() -> None:
            try:
                reply = self.manager.extend_lesson(alert.id, alert.sound, fingerprint)
            except EarshotError as error:
                reply = f"only its start was learned: {error}"
            if reply:
                self._set_reply(alert.id, reply)

        self._jobs.submit(run_job)

    def reset(self) -> None:
        self._submit(None, self._reset)

    def _mark(self, alert_id: str) -> str:
        if not (alert := self._find_alert(alert_id)):
            return "nothing was learned: this is a test alert, or not in this source's history"
        # History shows the user's verdict even if the sound cannot be learned.
        self._router.set_false_alarm_mark(alert.id, True)
        try:
            return self.manager.mark_false_alarm(
                alert.id, alert.sound, alert.bundle_id, alert.fingerprint
            )
        except EarshotError as error:
            return f"marked as false, but not learned: {error}"

    def _unmark(self, alert_id: str | None) -> str:
        if not (alert := self._find_alert(alert_id, false_alarm=True)):
            return "there is no mark to undo"
        self._router.set_false_alarm_mark(alert.id, False)
        return self.manager.unmark_false_alarm(alert.id)

    def _reset(self) -> str:
        reply = self.manager.reset()
        self._router.clear_false_alarm_marks()
        return reply

    def _find_alert(self, alert_id: str | None, false_alarm: bool | None = None) -> Alert | None:
        self._store.flush(STORE_TIMEOUT_S)
        with open_database(self._state_directory) as database:
            return queries.find_alert(
                database, alert_id, source=self._router.source_key, false_alarm=false_alarm
            )

    def _submit(self, alert_id: str | None, command: Callable[[], str]) -> None:
        def run_command() -> None:
            try:
                reply = command()
            except EarshotError as error:
                reply = str(error)
            self._set_reply(alert_id, reply)

        if not self._jobs.submit(run_command):
            self._set_reply(alert_id, "too many calibration commands are queued; try again")

    def _set_reply(self, alert_id: str | None, text: str) -> None:
        reply = f"{alert_id}: {text}" if alert_id else text
        if reply != self.reply:
            self.reply = reply
            self._log_message(reply)
            self._router.notify_state_change()
