import re
import subprocess
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from earshot.boot import intake
from earshot.config import paths
from earshot_deploy import install, release
from earshot_deploy.tools import FILES

ROOT = Path(__file__).parents[2]


def read_pins(path):
    return dict(re.findall(r"^([\w-]+)==(\S+)", path.read_text(), re.MULTILINE))


def test_the_installer_and_the_sensor_agree_on_paths():
    assert (paths.SYSTEM_CONFIG, paths.SYSTEM_STATE_DIRECTORY) == (install.CONFIG, install.STATE)
    assert install.BOOT_REPORT.name == intake.REPORT_NAME


def test_the_pins_for_the_pi_meet_the_projects_dependencies():
    pins = read_pins(release.REQUIREMENTS)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for requirement in map(Requirement, project["dependencies"]):
        assert pins[requirement.name] in requirement.specifier


def test_the_pi_gets_the_versions_that_are_tested():
    pins = read_pins(release.REQUIREMENTS)
    del pins["numpy"]  # TensorFlow holds back the lock file's; `scripts/test --pi` uses the Pi's
    assert pins.items() <= read_pins(ROOT / "requirements.lock").items()


def test_systemd_accepts_the_units(tmp_path):
    for unit in release.UNITS:
        text = re.sub(r"/opt/earshot/current/bin/\w+", "/bin/true", (FILES / unit).read_text())
        (tmp_path / unit).write_text(text)
    verify = ["systemd-analyze", "verify", "--recursive-errors=no", *tmp_path.iterdir()]
    result = subprocess.run(verify, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_services_exposure_is_at_most_two_and_a_half():
    rate = ["systemd-analyze", "security", "--offline=true", "--threshold=25"]
    result = subprocess.run([*rate, FILES / "earshot.service"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
