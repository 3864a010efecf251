import shlex

import pytest
from click.testing import CliRunner

from pbpbench.cli import main
from pbpbench.runner.execute import process
from tests.runner.conftest import submit_here


@pytest.fixture
def pbpbench(tmp_path, monkeypatch):
    """Runs a command line in an empty folder with no worker processes, and checks its status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(process.WorkerProcess, "submit", staticmethod(submit_here))

    def invoke(command, status=0):
        result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke
