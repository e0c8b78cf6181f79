from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from fixtures import sounds
from fixtures.confuser import compute_peak_score, generate_siren, write_bundle_with_threshold
from fixtures.released import RELEASED_BUNDLE, TAUGHT_AUDIO, copy_released_state

from earshot import Bundle, Pipeline
from earshot.audio.file_source import read_blocks
from earshot.errors import EarshotError
from earshot.sounds.calibration import storage
from earshot.sounds.calibration.fingerprint import Fingerprint
from earshot.sounds.calibration.manager import MAX_STORED_POINTS, CalibrationManager


def detect_events(bundle, samples, manager=None, sound_name="scream"):
    """Return each event as it is at its end."""
    ended = []
    pipeline = Pipeline(bundle, only=sound_name, on_step=lambda step: ended.extend(step.ended))
    if manager:
        manager.refresh()
        pipeline.penalties = manager.penalties
    pipeline.feed(samples)
    return ended + pipeline.get_active_events()


def mark_event(manager, event, alert_id="a"):
    return manager.mark_false_alarm(alert_id, event.type, "any", event.fingerprint)


def create_lesson(index, point_count=1):
    points = np.random.default_rng(index).integers(-127, 128, (point_count, 64), np.int8)
    return storage.Lesson(str(index), "scream", Fingerprint(points.tobytes(), 3.0))


@pytest.mark.parametrize("sound_name", [sound.name for sound in Bundle().manifest.sounds])
def test_a_marked_sound_stops_alerting_until_it_is_unmarked(sound_name, tmp_path):
    samples = generate_siren(700)
    threshold = compute_peak_score(Bundle(), samples, sound_name) - 0.3
    bundle = write_bundle_with_threshold(tmp_path / "bundle", sound_name, threshold)
    manager, other_process = (CalibrationManager(tmp_path, bundle) for _ in range(2))
    events = detect_events(bundle, samples, None, sound_name)
    for index, event in enumerate(events):
        assert mark_event(manager, event, str(index)).startswith("learned")
    assert mark_event(manager, events[0], "0").startswith("knew")
    assert list(manager.penalties) == [sound_name]
    for replay in (samples, 0.1 * samples[777:]):
        assert not detect_events(bundle, replay, other_process, sound_name)
    for index in range(len(events)):
        manager.unmark_false_alarm(str(index))
    assert detect_events(bundle, samples, other_process, sound_name) == events


def test_a_scream_still_alerts_right_after_the_taught_sound(nuisance, tmp_path):
    manager = CalibrationManager(tmp_path, nuisance.bundle)
    mark_event(manager, *detect_events(*nuisance))
    samples = np.concatenate([nuisance.samples[:48_000], sounds.scene(3, screams_at=[0])])
    (event,) = detect_events(nuisance.bundle, samples, manager)
    assert event.decided_at > 3


def test_a_mark_made_during_the_sound_is_extended_to_its_end(tmp_path):
    bundle, first = Bundle(), sounds.scream()
    samples = sounds.scene(7, others=[(2, first), (3.6, np.repeat(first, 5)[::4])])
    manager = CalibrationManager(tmp_path, bundle)
    (alert,), (ended,) = (
        Pipeline(bundle, only="scream").feed(samples),
        detect_events(bundle, samples),
    )
    assert manager.extend_lesson("a", "scream", ended.fingerprint) is None
    mark_event(manager, alert)
    assert detect_events(bundle, samples, manager)
    assert manager.extend_lesson("a", "scream", ended.fingerprint).startswith("learned")
    assert not detect_events(bundle, samples, manager)
    assert "1 lesson," in manager.summary


def test_a_lesson_applies_with_another_network(tmp_path):
    samples, released = sounds.scene(5, screams_at=[2]), Bundle(RELEASED_BUNDLE)
    (event,) = detect_events(released, samples)
    mark_event(CalibrationManager(tmp_path, released), event)
    upgraded = CalibrationManager(tmp_path, Bundle())
    assert detect_events(Bundle(), samples)
    assert not detect_events(Bundle(), samples, upgraded)
    assert upgraded.error_message is None


def test_a_sound_that_is_like_true_ones_is_refused(tmp_path):
    manager = CalibrationManager(tmp_path, Bundle())
    points = manager.get_guards("smoke_alarm").points[:3].tobytes()
    fingerprint = msgspec.msgpack.encode(Fingerprint(points, 99.0))
    with pytest.raises(EarshotError, match="too like a true smoke alarm"):
        manager.mark_false_alarm("a", "smoke_alarm", "any", fingerprint)
    assert not (tmp_path / storage.FILE_NAME).exists()


def test_a_sound_that_varies_too_much_is_not_called_learned(tmp_path):
    fingerprint = msgspec.structs.replace(create_lesson(0).fingerprint, coverage=0.2)
    manager, content = CalibrationManager(tmp_path, Bundle()), msgspec.msgpack.encode(fingerprint)
    assert manager.mark_false_alarm("a", "scream", "any", content).startswith("only part")


@pytest.mark.parametrize("fingerprint", [None, b"", b"\1\2\3", np.ones(64, "<f2").tobytes()])
def test_an_unusable_fingerprint_is_an_error(fingerprint, tmp_path):
    with pytest.raises(EarshotError, match="fingerprint"):
        CalibrationManager(tmp_path, Bundle()).mark_false_alarm("a", "scream", "any", fingerprint)


def test_a_format_1_calibration_is_reported_once_and_kept(tmp_path):
    state, samples = copy_released_state(tmp_path), np.concatenate([*read_blocks(TAUGHT_AUDIO)])
    first, second = (CalibrationManager(state, Bundle()) for _ in range(2))
    first.refresh()
    first.acknowledge_stale_lessons()
    assert "1 recording and 1 marked alert" in first.error_message
    second.learn(create_lesson(0))
    assert second.error_message is None
    assert "2 lessons for other models" in second.summary
    released = Bundle(RELEASED_BUNDLE)
    assert detect_events(released, samples)
    assert not detect_events(released, samples, CalibrationManager(state, released))


def test_a_damaged_file_is_reported_and_replaced_by_the_next_lesson(tmp_path):
    manager = CalibrationManager(tmp_path, Bundle())
    manager.learn(create_lesson(0))
    path = tmp_path / storage.FILE_NAME
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_bytes(path.read_bytes()[:-1])
    manager.refresh()
    assert (manager.penalties, "damaged" in manager.error_message) == ({}, True)
    manager.learn(create_lesson(1))
    assert (list(manager.penalties), manager.error_message) == (["scream"], None)


def test_concurrent_lessons_are_all_stored(tmp_path):
    managers = [CalibrationManager(tmp_path, Bundle()) for _ in range(8)]
    with ThreadPoolExecutor() as threads:
        list(threads.map(CalibrationManager.learn, managers, map(create_lesson, range(8))))
    assert len(storage.load_calibration(tmp_path).taught) == 8


def test_the_oldest_lessons_are_dropped_past_the_limit(tmp_path):
    manager = CalibrationManager(tmp_path, Bundle())
    for index in range(3):
        manager.learn(create_lesson(index, MAX_STORED_POINTS // 2))
    assert [lesson.id for lesson in storage.load_calibration(tmp_path).taught] == ["1", "2"]
