import pytest

from pbpbench.errors import UsageError
from pbpbench.evaluation.user_code import find_user_code
from tests.runner.test_user_methods import write


@pytest.mark.parametrize("place", ["site-packages", "checkout"])
def test_the_digest_follows_a_package_outside_the_folder(tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    write("mine.py", "from library import Model")
    write(f"{place}/library/__init__.py", "from .core import Model")
    write(f"{place}/library/core.py", "Model = 1")
    monkeypatch.syspath_prepend(tmp_path / place)
    before = [find_user_code(method) for method in ("mine:Model", "library:Model")]
    assert [set(code.files) for code in before] == [{"mine.py"}, set()]
    write(f"{place}/library/core.py", "Model = 2")
    assert find_user_code("mine:Model").digest != before[0].digest
    assert find_user_code("library:Model").digest != before[1].digest


def test_a_mistyped_name_is_caught_without_running_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("mine.py", "raise SystemExit\nclass Model: ...")
    with pytest.raises(UsageError, match="defines no 'Modle'"):
        find_user_code("mine:Modle")
