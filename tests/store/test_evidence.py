import json
import signal
import subprocess
import threading
import time

import numpy as np
from fixtures import sounds
from fixtures.broker import wait_until

from earshot.alerts import Alert
from earshot.audio.file_source import read_blocks
from earshot.config.schema import Evidence
from earshot.store.evidence import Clip, EvidenceWriter, get_clip_directory
from earshot.timestamps import Timestamp, format_iso_time
from earshot_benchmarks.harness.sensor_process import SensorProcess

SECOND = np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32)


def save_clips(directory, alerts, **settings):
    writer = EvidenceWriter(directory, Evidence(enabled=True, **settings), iter)
    for alert in alerts:
        writer.save_clip(Clip(alert, SECOND, 0.5))
    writer.stop()
    writer.run()
    return writer.error_message, {path.name for path in directory.glob("evidence/*")}


def create_alert(days_ago=0, sound="scream"):
    return Alert(Timestamp.now(ago_s=days_ago * 86_400), 0.9, -20.0, sound=sound)


def test_the_oldest_clips_are_evicted_by_the_quota(tmp_path):
    alerts = [create_alert() for _ in range(5)]
    assert save_clips(tmp_path, alerts, quota_mb=0.3) == (None, {each.id for each in alerts[-2:]})
    assert sum(file.stat().st_size for file in tmp_path.glob("evidence/*/*")) <= 300_000


def test_other_sounds_never_evict_a_scream(tmp_path):
    save_clips(tmp_path, [scream := create_alert()])
    barks = [create_alert(sound="dog_bark") for _ in range(5)]
    assert save_clips(tmp_path, barks, quota_mb=0.25) == (None, {scream.id, barks[-1].id})
    message, stored = save_clips(tmp_path, barks[:1], quota_mb=0.15)
    assert "screams fill" in message and stored == {scream.id}


def test_expired_clips_are_deleted_and_renamed_ones_are_kept(tmp_path):
    old, new = create_alert(days_ago=8), create_alert(days_ago=6)
    save_clips(tmp_path, [old, new])
    (tmp_path / "evidence" / "for the police").mkdir()
    assert save_clips(tmp_path, [], keep_days=7) == (None, {new.id, "for the police"})


def test_a_clip_larger_than_the_quota_is_an_error_and_evicts_nothing(tmp_path):
    save_clips(tmp_path, [first := create_alert()])
    message, stored = save_clips(tmp_path, [create_alert()], quota_mb=0.135)
    assert "quota_mb" in message and stored == {first.id}


def test_a_clock_jump_corrects_a_clip_and_does_not_expire_it(tmp_path, monkeypatch):
    with monkeypatch.context() as before_ntp:
        before_ntp.setattr(time, "time", lambda: 1e9)
        save_clips(tmp_path, [early := create_alert()])
    assert save_clips(tmp_path, [], keep_days=1)[1] == {early.id}
    metadata = json.loads((tmp_path / "evidence" / early.id / "alert.json").read_text())
    assert metadata["time"] > format_iso_time(time.time() - 600)


def test_a_directory_that_cannot_be_created_is_an_error(tmp_path):
    (tmp_path / "evidence").touch()
    assert "cannot keep evidence" in save_clips(tmp_path, [create_alert()])[0]


def test_a_partial_clip_is_written_during_an_enhancement_and_later_replaced(tmp_path):
    enhancing, finished = threading.Event(), threading.Event()

    def enhance(blocks):
        enhancing.set()
        while not finished.wait(0.01):
            yield SECOND[:0]
        yield from blocks

    writer = EvidenceWriter(tmp_path, Evidence(enabled=True), enhance)
    writer.start()
    writer.save_clip(Clip(create_alert(), SECOND, 0.5))
    assert enhancing.wait(30)
    directory = get_clip_directory(tmp_path, (alert := create_alert()).id)
    writer.save_clip(Clip(alert, SECOND[:8000], 0.5, is_complete=False))
    wait_until((directory / "alert.json").exists)
    assert np.array_equal(np.concatenate([*read_blocks(directory / "original.wav")]), SECOND[:8000])
    writer.save_clip(Clip(alert, SECOND, 0.5))
    finished.set()
    writer.stop()
    writer.join()
    assert np.array_equal(np.concatenate([*read_blocks(directory / "original.wav")]), SECOND)
    verified = subprocess.check_output(["sha256sum", "-c", "SHA256SUMS"], cwd=directory, text=True)
    assert verified.count(": OK") == 2


def test_a_clip_survives_sigkill_before_it_is_complete(tmp_path):
    with SensorProcess(tmp_path, "--json", config="evidence.enabled = true") as sensor:
        sensor.write_audio(sounds.scene(4.5, [3]))  # ends long before after_s has passed
        (event,) = wait_until(lambda: sensor.get_events("scream"))
        directory = get_clip_directory(sensor.state_dir, event["id"])
        wait_until((directory / "alert.json").exists)
        sensor.stop(signal.SIGKILL)
    samples = np.concatenate([*read_blocks(directory / "original.wav")])
    assert len(samples) >= round(event["decided_at"] * 16_000)
    assert np.allclose(samples, sounds.scene(4.5, [3])[: len(samples)], atol=2**-15)
