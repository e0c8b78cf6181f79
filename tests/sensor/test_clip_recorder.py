import numpy as np

from earshot.alerts import Alert
from earshot.config.schema import Evidence
from earshot.events import Scream
from earshot.sensor.clip_recorder import MAX_AFTER_ALERT_S, ClipRecorder
from earshot.timestamps import Timestamp


def record(muted_from_s=999, muted_until_s=999, sound_ends=True):
    """Each sample's value is its time. A scream starts at 20 s, and ends at 22 s."""
    recorder = ClipRecorder(Evidence(before_s=2, after_s=3), (clips := []).append)
    alert = Alert(Timestamp.now(), 0.9, -20)
    for step, block in enumerate(np.split(np.arange(90 * 16_000) / 16_000, 900), 1):
        recorder.add_block(block, is_muted=muted_from_s < step / 10 <= muted_until_s)
        if step == 204:
            recorder.start_clip(alert, Scream(20.0, 20.4, 20.4, 0.9, -20))
        if step == 234 and sound_ends:
            recorder.set_sound_end(alert.id, 22.0)
    assert [clip.is_complete for clip in clips] == [False, False, True]
    return [(clip.samples[0], round(clip.samples[-1], 2), clip.alert_at_s) for clip in clips]


def test_a_clip_is_emitted_at_the_alert_half_a_second_later_and_after_the_sound():
    assert record() == [(18, 20.4, 2.4), (18, 20.9, 2.4), (18, 25, 2.4)]


def test_no_muted_audio_is_in_a_clip():
    assert record(muted_from_s=10, muted_until_s=19)[-1] == (19, 25, 1.4)
    assert record(muted_from_s=23)[-1] == (18, 23, 2.4)


def test_the_clip_of_an_endless_sound_is_bounded():
    assert record(sound_ends=False)[-1] == (18, 20.4 + MAX_AFTER_ALERT_S, 2.4)
