import pytest

from pbpbench.runner import code
from tests.command_line import output_of, use_no_workers
from tests.runner import toys


@pytest.fixture
def spawning(tmp_path, monkeypatch):
    """Runs a command line on the toy protocols in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    toys.install(monkeypatch.setattr)
    return output_of


@pytest.fixture
def pbpbench(spawning, monkeypatch):
    """The same with no worker processes, for the tests that are not about them."""
    use_no_workers(monkeypatch)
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
