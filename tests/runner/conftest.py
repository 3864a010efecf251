import shlex
from concurrent.futures import Future

import pytest
from click.testing import CliRunner

from pbpbench.cli import main
from pbpbench.errors import RunError
from pbpbench.runner import code
from pbpbench.runner.execute import process, worker
from tests.runner import toys


def submit_here(*task):
    future = Future()
    try:
        future.set_result(worker.attempt(*task))
    except RunError as error:
        future.set_exception(error)
    return future


@pytest.fixture
def spawning(tmp_path, monkeypatch):
    """Runs a command line on the toy protocols in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    toys.install(monkeypatch.setattr)

    def invoke(command, status=0):
        result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


@pytest.fixture
def pbpbench(spawning, monkeypatch):
    """The same with no worker processes, for the tests that are not about them."""
    monkeypatch.setattr(process.WorkerProcess, "submit", staticmethod(submit_here))
    monkeypatch.setattr("pbpbench.runner.session.count_cores", lambda: 1)
    return spawning


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Changes the source that every run reaches. The same text gives the same code again."""
    always = code._IN_EVERY_RUN

    def change(text):
        file = tmp_path / f"edit_{text}.py"
        file.write_text(text)
        monkeypatch.setattr(code, "_IN_EVERY_RUN", (*always, file) if text else always)

    return change
