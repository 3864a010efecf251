from pathlib import Path

import pytest

from pbpbench.errors import UsageError
from pbpbench.runner.results import read_results
from pbpbench.runner.user_code import find_user_code

OUT = Path("results")
MODEL = """
import numpy as np

class Constant:
    def fit(self, X, y):
        from parts.level import LEVEL
        self.level = LEVEL
        return self

    def predict(self, X):
        return np.full(len(X), self.level)

class Unseeded(Constant):
    def predict(self, X):
        return np.random.random(len(X))

def broken():
    return 1 / 0

def quitter():
    raise SystemExit(3)

instance = Constant()
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def scores():
    return read_results(OUT, "toy").summary.set_index("method").score


def test_an_edit_to_a_local_import_is_never_served_stale_results(spawning):
    write("mine.py", MODEL)
    write("parts/level.py", "LEVEL = 1.0")
    command = "run toy --quick --jobs 1 --methods mean,mine:Constant,mine.py:Unseeded"
    spawning(command)
    first = scores()
    write("unrelated.py", "")
    assert "0 to run" in spawning(command)
    write("parts/level.py", "LEVEL = 2.0")
    assert "2 to run" in spawning(command)
    assert (first["mine:Constant"], scores()["mine:Constant"]) == (1, 2)
    assert scores()["mine.py:Unseeded"] == first["mine.py:Unseeded"]


def test_an_edit_drops_the_results_on_other_data_sets_too(spawning):
    write("mine.py", MODEL)
    write("parts/level.py", "LEVEL = 1.0")
    spawning("run toy --repeats 1 --jobs 1 --methods mine:Constant")
    write("parts/level.py", "LEVEL = 2.0")
    output = spawning("run toy --repeats 1 --methods mine:Constant --datasets a")
    assert "b: the code changed" in output
    assert list(read_results(OUT, "toy").runs.score) == [2]


def test_a_faulty_estimator_fails_its_own_runs_and_is_then_forgotten(spawning):
    write("mine.py", MODEL)
    write("typo.py", "class Model(:")
    methods = "mine:broken,mine:quitter,mine:instance,typo:Model,builtins_free:dict,mean"
    write("builtins_free.py", "dict = dict")
    output = spawning(f"run toy --quick --jobs 1 --methods {methods}", status=1)
    assert "ZeroDivisionError: division by zero (mine.py, line 18)" in output
    for reason in ("SystemExit", "must be a class", "SyntaxError", "a dict with no fit()"):
        assert reason in output
    assert list(scores().dropna().index) == ["mean"]
    spawning("run toy --quick --methods mean")
    assert list(scores().index) == ["mean"]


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
