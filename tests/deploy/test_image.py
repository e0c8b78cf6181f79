"""All but the install inside the image, which needs emulation: see tests/arm/check_boot.py."""

import hashlib
import json
import lzma
import os
import subprocess

import pytest
from fixtures import standin

from earshot_deploy import tools
from earshot_deploy.image import build, cli, emulation
from earshot_deploy.image.disk import Disk


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def make_image(pi_tree, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "_GROWTH_MIB", 4)
    monkeypatch.setattr(cli, "_check_host", lambda: None)

    def make(*boot_file_names):
        files = dict.fromkeys(["cmdline.txt", *boot_file_names], "rootwait\n")
        return standin.write_disk(tmp_path / "os.img", pi_tree, files, boot_mib=34, root_mib=8)

    return make


@pytest.fixture
def no_install(monkeypatch):
    monkeypatch.setattr(build, "_install_inside", lambda disk: None)


def earshot_image(*arguments):
    return cli.main([str(word) for word in arguments])


@pytest.mark.parametrize(
    ("marker", "init_format"), [("user-data", "cloudinit-rpi"), ("config.txt", "systemd")]
)
def test_the_manifest_describes_the_image(make_image, no_install, out, marker, init_format):
    assert earshot_image(make_image(marker), out / "My Pi.img") == 0
    (entry,) = json.loads((out / "My Pi.rpi-imager-manifest").read_text())["os_list"]
    assert entry["init_format"] == init_format
    assert entry["url"] == (out / "My Pi.img").as_uri()
    assert entry["extract_sha256"] == hashlib.sha256((out / "My Pi.img").read_bytes()).hexdigest()


def test_xz_in_and_out_with_a_config(make_image, no_install, out, tmp_path):
    source, config = tmp_path / "os.img.xz", tmp_path / "mine.toml"
    packed = lzma.compress(make_image().read_bytes(), preset=0)
    source.write_bytes(packed)
    config.write_text('[mqtt]\nusername = "a"\npassword = "b"\nca_file = "ca.crt"\n')
    (tmp_path / "ca.crt").write_text("certificate")

    assert earshot_image(source, out / "a.img.xz", "--config", config) == 0

    assert source.read_bytes() == packed
    assert {file.name for file in out.iterdir()} == {"a.img.xz", "a.rpi-imager-manifest"}
    assert (out / "a.img.xz").stat().st_mode & 0o077 == 0
    card = tmp_path / "card.img"
    card.write_bytes(lzma.decompress((out / "a.img.xz").read_bytes()))
    assert Disk.open(card).list_boot_files() == {"cmdline.txt", "earshot.toml", "ca.crt"}
    table = json.loads(tools.run("sfdisk", "--json", card))["partitiontable"]
    assert (table["id"], table["partitions"][1]["size"]) == ("0x0ea25407", 12 * 2048)
    (entry,) = json.loads((out / "a.rpi-imager-manifest").read_text())["os_list"]
    assert entry["extract_size"] == card.stat().st_size


def test_an_image_with_only_a_camera_password_is_private(make_image, no_install, out, tmp_path):
    config = tmp_path / "mine.toml"
    config.write_text('[[source]]\nid = "a"\nurl = "rtsp://user:secret@127.0.0.1/stream"\n')
    assert earshot_image(make_image(), out / "a.img", "--config", config) == 0
    assert (out / "a.img").stat().st_mode & 0o077 == 0


def test_outputs_that_would_destroy_something_are_refused(make_image, out):
    source = make_image()
    before = source.read_bytes()
    (out / "soft.img").symlink_to(source)
    (out / "hard.img").hardlink_to(source)
    os.mkfifo(out / "special.img")
    for output in (source, *out.iterdir(), out / "notes.txt", out / "absent/a.img"):
        assert earshot_image(source, output) == 2
    assert source.read_bytes() == before


def test_a_bad_config_is_refused_before_any_work(make_image, out, tmp_path, capsys):
    (tmp_path / "a.toml").write_text("name = \u201cHall\u201d")
    assert earshot_image(make_image(), out / "a.img", "--config", tmp_path / "a.toml") == 2
    assert "line 1" in capsys.readouterr().err
    assert not any(out.iterdir())


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda image: b"<html>Not found</html>" * 100, "not a Raspberry Pi OS image"),
        (lambda image: image[:-4096], "cut short"),
        (lambda image: lzma.compress(image[:100_000])[:-20], "xz failed"),
    ],
)
def test_a_bad_download_leaves_the_last_output_alone(make_image, out, capsys, damage, reason):
    source = make_image()
    source.write_bytes(damage(source.read_bytes()))
    (out / "a.img").write_text("yesterday's")
    assert earshot_image(source, out / "a.img") == 1
    assert reason in capsys.readouterr().err
    assert [file.read_text() for file in out.iterdir()] == ["yesterday's"]


def can_mount():
    isolated = subprocess.run([*emulation.ISOLATED, "true"], capture_output=True).returncode == 0
    return isolated and os.access("/dev/loop-control", os.W_OK)


@pytest.mark.skipif(not can_mount(), reason="needs root and loop devices")
def test_a_failure_while_mounted_leaves_no_mount_or_image(pi_tree, make_image, out, capsys):
    (pi_tree / "usr/lib/os-release").write_text("VERSION_CODENAME=bullseye\n")
    assert earshot_image(make_image(), out / "a.img") == 1
    assert "release is bullseye" in capsys.readouterr().err
    assert not any(out.iterdir())
    assert str(out) not in tools.run("findmnt", "--list") + tools.run("losetup", "--list")
