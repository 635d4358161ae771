import pytest

from rlrun.cli.main import run_command
from tests.helpers import Result


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RLRUN_TRUST", raising=False)


@pytest.fixture
def cli(capfd):
    """Runs `rlrun WORDS` in this process, and checks its exit status."""

    def run(*words, status=0):
        capfd.readouterr()
        result = Result(run_command([str(word) for word in words]), *capfd.readouterr())
        assert result.status == status, result.err
        return result

    return run
