import shutil

from earshot.cli.doctor import models
from earshot.config.loader import parse_config
from earshot.models.bundle import SHIPPED

SOURCES = "source = [{id = 'a'}, {id = 'b'}]"


def test_a_damaged_bundle_is_named(tmp_path):
    bundle = shutil.copytree(SHIPPED, tmp_path / "bundle")
    (bundle / "counter.tflite").write_bytes(b"")
    (finding,) = models.check_models(parse_config(f"detection.models = '{bundle}'"))
    assert "counter.tflite" in finding.detail and "detection.models" in finding.remedy


def test_a_sound_that_the_bundle_lacks_fails():
    finding = next(models.check_models(parse_config("[sounds.doorbell]")))
    assert not finding.ok and "doorbell" in finding.detail


def test_a_damaged_calibration_names_its_source():
    config = parse_config(SOURCES)
    (directory := config.get_source_directory("b")).mkdir(parents=True)
    (directory / "calibration.bin").write_text("oops")
    _, calibration, _ = models.check_models(config)
    assert calibration.source == "b"
    assert "damaged" in calibration.detail and "--reset" in calibration.remedy


def test_the_speed_must_suffice_for_all_sources(monkeypatch):
    monkeypatch.setattr(models, "time_blocks", lambda *_: [0.05])
    assert list(models.check_models(parse_config("")))[-1].ok
    assert "power supply" in list(models.check_models(parse_config(SOURCES)))[-1].remedy
