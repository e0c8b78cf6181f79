"""Runs earshot-image on a stand-in, boots the result, and lives with it. The tests run in order.

sudo .venv/bin/pytest -sx tests/arm/check_boot.py
"""

import json
import shutil
import sys
from pathlib import Path

import pytest
from fixtures import sounds, standin
from fixtures.guest import Guest, add_shell

from earshot_deploy import release, tools
from earshot_deploy.image import cli, manifest

pytestmark = pytest.mark.timeout(7200)

CHECKOUT = Path(__file__).parents[2]
PASSWORD = "correct-horse-battery"
CONFIG = f"""\ufeffid = "hall"
[mqtt]
url = "mqtt://localhost"
username = "ear"
password = "{PASSWORD}"
[audio]
device = "Loopback: PCM (hw:0,1)"
[evidence]
enabled = true
after_s = 1
""".replace("\n", "\r\n")
BROKER = "listener 1883 127.0.0.1\npassword_file /etc/mosquitto/passwords\n"
SUBSCRIBE = f"mosquitto_sub -h 127.0.0.1 -u ear -P {PASSWORD} -C 1 -W 60 -t"
INSTALL = "PIP_NO_INDEX=1 PIP_FIND_LINKS=/opt/check/wheels /opt/check/deploy/install.sh"
SITE = "/opt/check/edge/earshot"
PID = "systemctl show --property=MainPID --value earshot"


def make_stand_in(directory):
    tree = standin.system_tree(directory / "tree")
    add_shell(tree)
    (tree / "etc/mosquitto/conf.d/check.conf").write_text(BROKER)
    tools.run("mosquitto_passwd", "-b", "-c", tree / "etc/mosquitto/passwords", "ear", PASSWORD)
    (tree / "etc/mosquitto/passwords").chmod(0o644)
    check = tree / "opt/check"
    for part in ("deploy", "edge"):
        shutil.copytree(CHECKOUT / part, check / part)
    shutil.copy(tree / "etc/shadow", check)
    sounds.write(directory / "scream.wav", sounds.scene(6, screams_at=[2]))
    tools.run("sox", directory / "scream.wav", "-r48000", "-c2", check / "scream.wav")
    tools.run(sys.executable, "-m", "pip", "download", *release.WHEEL_OPTIONS, f"-d{check}/wheels")
    boot_files = {"cmdline.txt": standin.CMDLINE + "\n", "config.txt": "arm_64bit=1\n"}
    boot_files["user-data"] = "#cloud-config\n"
    return standin.write_disk(directory / "stand-in.img", tree, boot_files)


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    source, card = make_stand_in(directory), directory / "card.img"
    (directory / "earshot.toml").write_bytes(CONFIG.encode())
    before = tools.run("cksum", source)
    assert cli.main([str(source), str(card), f"--config={directory}/earshot.toml"]) == 0
    assert tools.run("cksum", source) == before
    guest = Guest(card)
    assert PASSWORD in tools.run("mtype", "-i", guest.boot_partition, "::earshot.toml")
    guest.power_on()
    yield guest
    guest.cut_power()


def plug_in_microphone(guest):
    guest.run("for module in /opt/sound-modules/*; do insmod $module; result")


def wait_until_hearing(guest):
    guest.wait_for("grep -qs RUNNING /proc/asound/card0/pcm1c/sub0/status")


def alert_for_played_scream(guest):
    wait_until_hearing(guest)
    play = "sleep 2; aplay -q -D plughw:0,0 /opt/check/scream.wav"
    return json.loads(guest.run(f"{SUBSCRIBE} earshot/hall/scream & {play}; wait $!"))


def history(guest):
    lines = guest.run("runuser -u earshot -- /usr/local/bin/earshot events --json").splitlines()
    return [json.loads(line)["id"] for line in lines]


def test_the_manifest_names_the_systems_first_boot_format(guest):
    (entry,) = json.loads(guest.image.with_suffix(manifest.SUFFIX).read_text())["os_list"]
    assert entry["init_format"] == "cloudinit-rpi"
    assert entry["extract_size"] == guest.image.stat().st_size


def test_the_service_comes_up_with_no_network_and_no_microphone(guest):
    guest.wait_for("systemctl is-active --quiet earshot")
    assert guest.run("ls /sys/class/net") == "lo"
    assert guest.run(f"{SUBSCRIBE} earshot/hall/availability") == "online"
    assert guest.run(f"stat -c %U /proc/$({PID})") == "earshot"
    guest.run("systemd-analyze verify --recursive-errors=no /etc/systemd/system/earshot*.service")
    guest.run("systemd-analyze security --threshold=25 earshot >/tmp/report; tail -1 /tmp/report")


def test_the_only_new_account_cannot_log_in(guest):
    _, changes = guest.attempt("diff /opt/check/shadow /etc/shadow | grep '^[<>]'")
    assert changes.startswith("> earshot:!") and "\n" not in changes
    assert guest.run("getent passwd earshot").endswith("/nologin")


def test_the_password_has_left_the_boot_partition(guest):
    assert guest.run("cat /boot/firmware/earshot-status.txt").startswith("OK")
    assert guest.attempt(f"grep -c {PASSWORD} /dev/vda1") == (1, "0")
    assert guest.run("stat -c '%U %a' /var/lib/earshot/earshot.toml") == "earshot 600"


def test_a_microphone_plugged_in_later_hears_a_scream(guest):
    plug_in_microphone(guest)
    alert = alert_for_played_scream(guest)
    assert alert["event_type"] == "scream"
    assert alert["id"] in history(guest)
    evidence = f"/var/lib/earshot/evidence/{alert['id']}"
    guest.wait_for(f"cd {evidence} && test -f enhanced.wav && sha256sum -c SHA256SUMS", 30)
    assert guest.run("systemctl show --property=NRestarts --value earshot") == "0"
    group = "/sys/fs/cgroup/system.slice/earshot.service"
    peak, cap = map(int, guest.run(f"cat {group}/memory.peak {group}/memory.max").split())
    assert peak < cap


def test_any_user_can_analyze_a_file(guest):
    analyze = "/usr/local/bin/earshot analyze --json --only screams /opt/check/scream.wav"
    assert json.loads(guest.run(f"runuser -u nobody -- {analyze} 2>/dev/null"))["type"] == "scream"


def test_bench_runs_with_the_services_config(guest):
    bench = "runuser -u earshot -- /usr/local/bin/earshot bench --seconds 2 --json"
    assert json.loads(guest.run(bench))["to_subscriber"]


def test_the_watchdog_replaces_a_frozen_sensor(guest):
    frozen = guest.run(PID)
    guest.run(f"kill -STOP {frozen}")
    guest.wait_for(f"systemctl is-active --quiet earshot && [ $({PID}) != {frozen} ]", 150)
    assert "Watchdog timeout" in guest.run("journalctl --no-pager -u earshot")


def test_doctor_finds_nothing_wrong(guest):
    guest.run(
        "systemctl stop earshot; sound=/opt/check/scream.wav\n"
        "aplay -q -D plughw:0,0 $sound $sound $sound $sound & trap 'kill $!' EXIT\n"
        "runuser -u earshot -- /usr/local/bin/earshot doctor"
    )
    guest.run("systemctl start earshot")


def test_a_bad_edit_and_a_power_cut_leave_the_last_good_config_running(guest):
    guest.cut_power()
    guest.save_on_boot_partition("earshot.toml", 'id = "hall"\r\nname = \u201cHall\u201d\r\n')
    guest.power_on()
    guest.wait_for("systemctl is-active --quiet earshot")
    assert "line 2 has curly quotes" in guest.run("cat /boot/firmware/earshot-status.txt")
    plug_in_microphone(guest)
    assert alert_for_played_scream(guest)["id"] == history(guest)[-1]
    assert len(history(guest)) == 2


def test_an_upgrade_that_will_not_start_gives_way_to_the_old_version(guest):
    old = guest.run("readlink /opt/earshot/current")
    guest.run(f"printf 'def run(args):\\n    return 1\\n' >>{SITE}/cli/commands/listen.py")
    status, output = guest.attempt(INSTALL)
    guest.run(f"truncate -s -28 {SITE}/cli/commands/listen.py")
    assert status == 1 and "the previous version is running again" in output
    assert guest.run("ls -d /opt/earshot/releases/*") == old
    guest.run("systemctl is-active earshot")


def test_an_upgrade_keeps_config_and_history(guest):
    old, before = guest.run("readlink /opt/earshot/current"), history(guest)
    guest.run(INSTALL)
    assert old not in guest.run("ls -d /opt/earshot/releases/*")
    alert = alert_for_played_scream(guest)
    assert history(guest) == [*before, alert["id"]]


def test_uninstall_keeps_the_history_until_it_is_purged(guest):
    guest.run(f"{INSTALL} --uninstall")
    assert guest.attempt("systemctl is-active earshot")[0]
    guest.run("test -f /var/lib/earshot/events.db -a ! -e /opt/earshot")
    guest.run(f"{INSTALL} --uninstall --purge")
    assert guest.run("find /boot /etc /var/lib /usr/local -name '*earshot*'") == ""
    assert guest.attempt("id earshot")[0]


def test_a_first_install_on_a_running_system(guest):
    guest.run(INSTALL)
    guest.run("systemctl is-active earshot")
    assert "No broker is set" in guest.run("cat /boot/firmware/earshot-status.txt")


def test_a_read_only_root_with_the_state_on_another_disk(guest):
    guest.run(
        "systemctl stop earshot\n"
        "mount LABEL=earshot /mnt && cp -a /var/lib/earshot/. /mnt && umount /mnt\n"
        "echo 'LABEL=earshot /var/lib/earshot ext4 noatime,nofail 0 2' >>/etc/fstab\n"
        "sed -i '1s/^/overlayroot=tmpfs:recurse=0 /' /boot/firmware/cmdline.txt; sync"
    )
    guest.cut_power()
    guest.save_on_boot_partition("earshot.toml", CONFIG)
    guest.power_on()
    plug_in_microphone(guest)
    assert [alert_for_played_scream(guest)["id"]] == history(guest)
    assert guest.run("findmnt -no FSTYPE /") == "overlay"
    assert guest.run("findmnt -no SOURCE -T /var/lib/earshot/events.db") == "/dev/vdb"
    assert guest.attempt(f"grep -c {PASSWORD} /dev/vda1") == (1, "0")
    assert "read-only" in guest.attempt(INSTALL)[1]
