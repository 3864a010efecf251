"""The command line, run in the test's own process."""

import shlex
from concurrent.futures import Future

from click.testing import CliRunner

from pbpbench.cli import main
from pbpbench.errors import RunError
from pbpbench.runner.execute import local, worker


def invoke(command, status=0):
    """The result of a line of text, or of a list of arguments, which must exit with `status`."""
    arguments = shlex.split(command) if isinstance(command, str) else list(map(str, command))
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def output_of(command, status=0):
    return invoke(command, status).output


def use_no_workers(monkeypatch):
    """For the tests that are not about worker processes, each of which takes seconds to start."""

    def submit(_, *task):
        future = Future()
        try:
            future.set_result(worker.attempt(*task))
        except RunError as error:
            future.set_exception(error)
        return future

    monkeypatch.setattr(local.WorkerProcess, "submit", submit)
