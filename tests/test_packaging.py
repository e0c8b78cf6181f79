"""A plain install, outside the checkout, with no extra. Needs the package index."""

import json
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from fixtures import sounds
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from earshot_deploy.entry_points import EXTRA_MODULES

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SCRIPTS_WITH_EXTRA = sorted(PROJECT["scripts"].keys() - {"earshot"})


def run_pip(*arguments, python=sys.executable):
    command = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check", "-q"]
    subprocess.run([*command, *arguments], check=True)


def run_program(prefix, program, *arguments):
    command = [prefix / "bin" / program, *arguments]
    return subprocess.run(command, cwd=prefix, env={"HOME": prefix}, capture_output=True, text=True)


def assert_detects_scream(prefix):
    result = run_program(prefix, "earshot", "analyze", "a.wav", "--json")
    assert result.returncode == 0, result.stderr
    assert [json.loads(line)["type"] for line in result.stdout.splitlines()].count("scream") == 1
    location = run_program(prefix, "python", "-c", "import earshot; print(earshot.__file__)").stdout
    assert Path(location).is_relative_to(prefix)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    venv.create(directory, symlinks=True)
    run_pip("wheel", "--no-deps", "--wheel-dir", directory, ROOT)
    (wheel,) = directory.glob("*.whl")
    run_pip("install", "--no-compile", "-c", ROOT / "requirements.lock", wheel, python=directory)
    sounds.write(directory / "a.wav", sounds.scene(4, screams_at=[1]))
    return directory


def test_install_from_wheel(prefix):
    assert_detects_scream(prefix)
    for module in "tensorflow", "pyaudio", "scipy":
        result = run_program(prefix, "python", "-c", f"import {module}")
        assert "ModuleNotFoundError" in result.stderr


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("earshot devices", "mic"),
        ("earshot analyze a.wav --plot a.png", "plot"),
        ("earshot-train --help", "train"),
        ("earshot-export --help", "train"),
        ("earshot-adapt --help", "train"),
        ("earshot-adapt recordings out", "train"),
        ("earshot-image --help", "image"),
    ],
)
def test_missing_extra_is_named_in_one_line(prefix, command, extra):
    result = run_program(prefix, *command.split())
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert f'pip install ".[{extra}]"' in line


@pytest.mark.parametrize("script", SCRIPTS_WITH_EXTRA)
def test_script_runs_when_its_extra_is_installed(script):
    result = run_program(Path(sys.prefix), script, "--help")
    assert result.returncode == 0, result.stderr
    assert f"usage: {script}" in result.stdout


def test_checked_modules_are_those_of_the_extras():
    distributions = packages_distributions()
    for extra, modules in EXTRA_MODULES.items():
        expected = {Requirement(text).name for text in PROJECT["optional-dependencies"][extra]}
        assert {canonicalize_name(distributions[module][0]) for module in modules} == expected


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_install_from_git(prefix):
    run_pip("install", "--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}", python=prefix)
    assert_detects_scream(prefix)
