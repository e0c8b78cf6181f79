from contextlib import contextmanager

import pytest

from earshot import timestamps
from earshot.config.schema import Config, Detection, Mqtt
from earshot.sensor.controls import Controls
from earshot.store.history import Filter, read_history
from earshot.store.writer import StoreWriter


@pytest.fixture
def run_sensor(tmp_path):
    @contextmanager
    def run_sensor(**detection):
        config = Config(
            state_dir=str(tmp_path), detection=Detection(**detection), mqtt=Mqtt("127.0.0.1")
        )
        store = StoreWriter(config, lambda saved: controls.restore(saved))
        controls = Controls(config, *config.get_sources(), "hall", ["scream", "bark"], store)
        store.start()
        store.flush(30)
        yield controls
        store.stop()
        store.join()

    return run_sensor


def test_a_mute_survives_a_restart_expires_and_is_in_history(run_sensor, monkeypatch, tmp_path):
    with run_sensor() as controls:
        for _ in range(100):
            controls.set_mute(True)
    muted_at_s = timestamps.get_uptime_s()
    monkeypatch.setattr(timestamps, "get_uptime_s", lambda: muted_at_s + 3500)
    with run_sensor() as controls:
        controls.end_expired_mute()
        assert controls.muted_until
        monkeypatch.setattr(timestamps, "get_uptime_s", lambda: muted_at_s + 3601)
        assert not controls.muted_until
        controls.end_expired_mute()
    with run_sensor(mute_minutes=90) as controls:
        assert not controls.muted_until
    history = [(entry.type, entry.duration_s) for entry in read_history(tmp_path, Filter())]
    assert history == [("mute", 3600)]


def test_a_hub_setting_holds_until_the_config_changes_and_never_returns(run_sensor):
    with run_sensor() as controls:
        controls.set_sound_control("scream", "sensitivity", 0.0)
        controls.set_sound_control("bark", "enabled", False)
    for configured, expected in [(50, 0), (30, 30), (50, 50)]:
        with run_sensor(sensitivity=configured) as controls:
            assert controls.sounds == {"scream": (True, expected), "bark": (False, configured)}
