"""One source's calibration: what the pipeline applies, and every way to change it."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from threading import Lock

import msgspec
import numpy as np
from msgspec.structs import replace

from earshot.errors import EarshotError
from earshot.events import SCREAM
from earshot.formatting import format_count, format_sound_name
from earshot.models.bundle import Bundle
from earshot.sounds.calibration import storage
from earshot.sounds.calibration.fingerprint import Candidate, Fingerprint
from earshot.sounds.calibration.guards import Guards
from earshot.sounds.calibration.legacy import LegacySuppressor, describe_legacy_lessons
from earshot.sounds.calibration.storage import Calibration, Lesson
from earshot.sounds.calibration.suppressor import Suppressor

# Past this the oldest lessons are dropped, which bounds the cost of a step.
MAX_STORED_POINTS = 4096

Penalty = Callable[[Candidate], float]


class CalibrationManager:
    """Safe from any thread. If the file is unusable, `penalties` is empty."""

    def __init__(self, directory: Path, bundle: Bundle) -> None:
        # The value for `Pipeline.penalties`.
        self.penalties: dict[str, Penalty] = {}
        self.error_message: str | None = None
        self.summary: str | None = None
        self.get_guards = cache(partial(Guards.load, bundle))
        self._directory, self._bundle = directory, bundle
        self._calibration = storage.EMPTY
        self._file_version: tuple[int | None, ...] = ()
        self._refresh_lock = Lock()

    def refresh(self) -> None:
        """Read the file if it has changed, and fit its lessons to the bundle."""
        with self._refresh_lock:
            if (version := self._get_file_version()) == self._file_version:
                return
            self._file_version = version
            try:
                self._apply(storage.load_calibration(self._directory))
            except EarshotError as error:
                self._apply(storage.EMPTY)
                self.error_message = str(error)

    def acknowledge_stale_lessons(self) -> None:
        """Call after showing `error_message`: later managers omit a notice of stale lessons."""
        if self._has_stale_lessons(self._calibration):
            with suppress(OSError):
                (self._directory / storage.NOTIFIED_NAME).touch(0o600)

    def learn(self, lesson: Lesson) -> bool:
        """Return False if `lesson` was known. A damaged file is replaced."""
        with storage.lock_calibration(self._directory):
            calibration = self._load_or_discard()
            if is_new := lesson not in calibration.taught:
                others = [each for each in calibration.taught if each.id != lesson.id]
                taught = _select_newest_lessons([*others, lesson])
                if not self._fit_suppressor(taught, lesson.sound).is_effective:
                    raise EarshotError(
                        f"this sound is too like a true {format_sound_name(lesson.sound)}:"
                        " suppressing it would hide real ones"
                    )
                storage.save_calibration(self._directory, replace(calibration, taught=taught))
        self.refresh()
        return is_new

    def mark_false_alarm(
        self, alert_id: str, sound_name: str, bundle_id: str, fingerprint: bytes | None
    ) -> str:
        """Return a reply for the user, or raise EarshotError if the sound cannot be learned.

        A fingerprint is valid with any bundle, so `bundle_id` only appears in error messages.
        """
        if not fingerprint:
            raise EarshotError(f"alert {alert_id} has no fingerprint to learn from")
        if all(sound.name != sound_name for sound in self._bundle.manifest.sounds):
            raise EarshotError(f"{sound_name} is a sound of bundle {bundle_id}, not of this one")
        try:
            decoded = msgspec.msgpack.decode(fingerprint, type=Fingerprint)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise EarshotError(
                f"the fingerprint of alert {alert_id} is damaged or from an earlier Earshot;"
                " mark the sound's next alert"
            ) from error
        verb = "learned" if self.learn(Lesson(alert_id, sound_name, decoded)) else "knew"
        reply = f"{verb} that alert {alert_id} was not a {format_sound_name(sound_name)}"
        suppressor = self._fit_suppressor(self._calibration.taught, sound_name)
        if decoded.coverage < suppressor.min_similarity:
            reply = f"only part of alert {alert_id} can be suppressed: the sound varies too much"
        return f"{reply}; calibration: {self.summary}"

    def extend_lesson(
        self, alert_id: str, sound_name: str, fingerprint: bytes | None
    ) -> str | None:
        """Give an alert that was marked before its sound ended the whole sound's fingerprint.

        Return None if the alert has no lesson, and otherwise act as `mark_false_alarm`.
        """
        self.refresh()
        if all(lesson.id != alert_id for lesson in self._calibration.taught):
            return None
        return self.mark_false_alarm(alert_id, sound_name, self._bundle.manifest.id, fingerprint)

    def unmark_false_alarm(self, alert_id: str) -> str:
        with storage.lock_calibration(self._directory):
            self._remove_lesson(storage.load_calibration(self._directory), alert_id)
        self.refresh()
        return f"removed the mark on alert {alert_id}; calibration: {self.summary or 'none'}"

    def undo(self) -> str:
        with storage.lock_calibration(self._directory):
            calibration = storage.load_calibration(self._directory)
            if not (lessons := calibration.taught or calibration.lessons):
                raise EarshotError(f"there is no calibration in {self._directory}")
            self._remove_lesson(calibration, lessons[-1].id)
        self.refresh()
        return f"removed the last lesson; calibration: {self.summary or 'none'}"

    def reset(self) -> str:
        with storage.lock_calibration(self._directory):
            storage.save_calibration(self._directory, storage.EMPTY)
        self.refresh()
        return "the calibration is reset: no sound is suppressed"

    def _apply(self, calibration: Calibration) -> None:
        penalties: dict[str, Penalty] = {}
        parts, error_message = [], None
        for sound in self._bundle.manifest.sounds:
            if count := sum(lesson.sound == sound.name for lesson in calibration.taught):
                name = format_sound_name(sound.name)
                suppressor = self._fit_suppressor(calibration.taught, sound.name)
                penalties[sound.name] = suppressor
                parts.append(f"{name}: {_format_lessons(count)}, costing {suppressor.loss:.1%}")
                if not suppressor.is_effective:
                    error_message = f"with these models, the {name} lessons may no longer apply"
        legacy_count = _format_lessons(len(calibration.lessons))
        if self._has_stale_lessons(calibration):
            parts.append(f"{legacy_count} for other models, unused")
            if not (self._directory / storage.NOTIFIED_NAME).exists():
                error_message = (
                    "the calibration from an earlier Earshot is stale with these models; teach"
                    f" again what was no scream: {describe_legacy_lessons(calibration)}"
                )
        elif calibration.lessons:
            legacy, current = LegacySuppressor(calibration, self._bundle), penalties.get(SCREAM)
            penalties[SCREAM] = (lambda each: legacy(each) + current(each)) if current else legacy
            parts.append(f"{legacy_count}, costing at most {calibration.cost:.1%} of screams")
        self._calibration, self.penalties = calibration, penalties
        self.summary, self.error_message = "; ".join(parts) or None, error_message

    def _has_stale_lessons(self, calibration: Calibration) -> bool:
        return bool(calibration.lessons) and calibration.bundle != self._bundle.manifest.id

    def _fit_suppressor(self, lessons: list[Lesson], sound_name: str) -> Suppressor:
        fingerprints = [each.fingerprint for each in lessons if each.sound == sound_name]
        return Suppressor(fingerprints, self.get_guards(sound_name))

    def _remove_lesson(self, calibration: Calibration, lesson_id: str) -> None:
        lessons = [each for each in calibration.lessons if each.id != lesson_id]
        taught = [each for each in calibration.taught if each.id != lesson_id]
        storage.save_calibration(
            self._directory, replace(calibration, lessons=lessons, taught=taught)
        )

    def _load_or_discard(self) -> Calibration:
        try:
            return storage.load_calibration(self._directory)
        except storage.DamagedError:
            return storage.EMPTY

    def _get_file_version(self) -> tuple[int | None, ...]:
        try:
            status = (self._directory / storage.FILE_NAME).stat()
        except FileNotFoundError:
            return ()
        except OSError as error:
            return (error.errno,)
        return status.st_ino, status.st_ctime_ns, status.st_size


def _format_lessons(count: int) -> str:
    return format_count(count, "lesson", "lessons")


def _select_newest_lessons(lessons: list[Lesson]) -> list[Lesson]:
    totals = np.cumsum([lesson.fingerprint.point_count for lesson in reversed(lessons)])
    return lessons[-int((totals <= MAX_STORED_POINTS).sum()) :]
