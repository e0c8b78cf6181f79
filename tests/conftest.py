"""Keeps every test away from this machine's own sensor, and makes the random ones repeatable."""

import os
from contextlib import ExitStack

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from fixtures.microphone import VirtualMicrophone
from hypothesis import settings

from earshot_benchmarks.harness.broker import Broker

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def _own_config_and_state(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    (home / "earshot").mkdir()
    (home / "earshot" / "earshot.toml").touch()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
    monkeypatch.setenv("STATE_DIRECTORY", str(home / "state"))
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)


@pytest.fixture
def microphone(monkeypatch):
    """A virtual microphone, which is the only one that this test and its children can see."""
    with VirtualMicrophone() as virtual:
        for name, value in virtual.env.items():
            monkeypatch.setenv(name, value)
        yield virtual


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def broker(stack):
    return stack.enter_context(Broker())


@pytest.fixture
def hub(stack, broker):
    return stack.enter_context(broker.subscribe())
