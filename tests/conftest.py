import gc
import os
import signal
import sys

import pytest

from rlrun.cli.main import run_command
from rlrun.core.traits import Traits
from tests.helpers import Result


def pytest_configure(config):
    """Parallel test processes keep to their own cores, or their simulators wait for each other."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts deaf to it
    if hasattr(config, "workerinput") and hasattr(os, "sched_setaffinity"):
        cores, count = sorted(os.sched_getaffinity(0)), config.workerinput["workercount"]
        os.sched_setaffinity(0, cores[int(config.workerinput["workerid"][2:]) :: count] or cores)


def pytest_collection_finish():
    gc.freeze()  # each full collection would search all of torch
    gc.set_threshold(10_000)  # as in a command


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RLRUN_TRUST", raising=False)


@pytest.fixture(autouse=True)
def _curves_only_on_request(request, monkeypatch):
    """Drawing them takes longer than all else in a tiny run."""
    if not request.node.get_closest_marker("draws_curves"):
        monkeypatch.setattr("rlrun.training.loop.plot_curves", lambda *_: None)
        monkeypatch.setattr("rlrun.training.loop.plot_visits", lambda *_: None)


@pytest.fixture(autouse=True)
def _trials_only_on_request(request, monkeypatch):
    """A trial starts a process, which takes longer than most tiny runs."""
    if not request.node.get_closest_marker("tries_the_env"):
        monkeypatch.setattr("rlrun.envs.state.trial._Trial.run", lambda _: Traits())


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """Only a power cut could tell, and a tiny run flushes dozens of files."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(autouse=True)
def _forget_users_modules(tmp_path, monkeypatch):
    """Each test may write a module of the same name."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    earlier = set(sys.modules)
    yield
    for name in sys.modules.keys() - earlier:
        if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def stranger(tmp_path_factory, monkeypatch):
    """Call it to go on as a user who has made and trusted nothing."""
    return lambda: monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def cli(capfd):
    """Runs `rlrun WORDS` in this process, and checks its exit status."""

    def run(*words, status=0):
        capfd.readouterr()
        result = Result(run_command([str(word) for word in words]), *capfd.readouterr())
        assert result.status == status, result.err
        return result

    return run
