import json
import shutil

import pytest

from earshot.errors import EarshotError
from earshot.models.bundle import SHIPPED, Bundle

FILES = sorted(path.name for path in SHIPPED.iterdir())


@pytest.fixture
def bundle_copy(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "bundle")


def test_the_shipped_bundle_is_small_and_has_no_stray_files():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 4_000_000
    assert sorted([*Bundle().manifest.sha256, "manifest.json"]) == FILES


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["missing", "empty", "cut short"])
def test_a_damaged_file_is_refused_by_name(bundle_copy, name, damage):
    content = (bundle_copy / name).read_bytes()
    (bundle_copy / name).unlink()
    if damage != "missing":
        (bundle_copy / name).write_bytes(content[: len(content) // 2 * (damage != "empty")])
    with pytest.raises(EarshotError, match=name):
        Bundle(bundle_copy)


def test_an_enhancer_replaced_after_opening_is_refused(bundle_copy):
    bundle = Bundle(bundle_copy)
    shutil.copy(bundle_copy / "counter.tflite", bundle_copy / "enhancer.tflite")
    with pytest.raises(EarshotError, match=r"enhancer\.tflite is damaged"):
        bundle.load_network("enhancer")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda manifest: manifest.update(format_version=99), "format 99"),
        (lambda manifest: manifest["features"].update(mel_bands=40), "mel_bands"),
        (lambda manifest: manifest["sounds"][0].update(threshold=99.0), "does not match"),
        (lambda manifest: manifest.pop("sounds"), "sounds"),
        (lambda manifest: manifest.pop("detector"), "detector"),
        (lambda manifest: manifest["sounds"][1].update(name="scream"), "listed twice"),
        (lambda manifest: manifest["sounds"][1].update(name="a/#"), "name"),
    ],
)
def test_a_mismatched_manifest_is_refused(bundle_copy, change, named):
    manifest = json.loads((bundle_copy / "manifest.json").read_text())
    change(manifest)
    (bundle_copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(EarshotError, match=named):
        Bundle(bundle_copy)
