import re
import shutil
from pathlib import Path

import pytest

from pbpbench.data.catalogue import recipes
from tests.runner.test_user_methods import MODEL, write
from tests.runner.toys import Toy, set_faults, take_log

CHECK = "check --against results --jobs 1"


@pytest.fixture
def stored(pbpbench):
    pbpbench("run toy timed --seed 5 --set noise=2")
    shutil.rmtree("results/toy/store")
    take_log()


def test_results_that_hold_pass_and_nothing_is_written(pbpbench, stored):
    files = {path: path.stat().st_mtime_ns for path in Path("results").rglob("*")}
    output = pbpbench(CHECK)
    assert output.count("holds in 6 runs repeated, of 6") == 2
    assert "not checked: it is timed" in output
    assert len(take_log()) == 12
    assert {path: path.stat().st_mtime_ns for path in Path("results").rglob("*")} == files
    assert "all 6 runs" in pbpbench(f"{CHECK} timed --datasets a")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("shift", "(+0.001)"),
        ("raise", "failed: ArithmeticError"),
        ("unseeded", "1 of 3 runs moved"),
        ("chaos", "1 of 3 runs moved"),
    ],
)
def test_one_run_that_moved_is_named(pbpbench, stored, fault, words):
    set_faults({"b median 2": fault})
    output = pbpbench(CHECK, status=1)
    first, second = output.partition("toy             b")[2].splitlines()[:2]
    assert "MOVED in 1 of 6" in first
    assert second.startswith("    median: 1 of 3")
    assert words in second


def test_a_run_that_the_last_digits_decide_is_no_failure(pbpbench):
    set_faults({"a mean 0": "shift"})  # The other side of the edge, as on another processor.
    pbpbench("run toy")
    set_faults({"a mean 0": "knife edge"})
    assert "mean: 1 of 3 runs differ, within what rounding" in pbpbench(CHECK)
    set_faults({"a mean 0": "knife edge", "a mean 1": "shift"})
    assert "mean: 1 of 3 runs moved" in pbpbench(CHECK, status=1)


@pytest.mark.parametrize("options", ["--against nowhere", "--datasets a,c", "tables"])
def test_checking_nothing_is_no_pass(pbpbench, stored, options):
    assert "which is no pass" in pbpbench(f"{CHECK} {options}", status=1)


def test_a_curve_that_moved_is_named(pbpbench, stored):
    path = Path("results/toy/first.csv")
    path.write_text(re.sub(r"a,mean,1,.*", "a,mean,1,9.0", path.read_text()))
    assert "mean: 1 of 3 runs moved in first.csv" in pbpbench(CHECK, status=1)


def test_the_curves_of_runs_that_were_chosen_among_others_hold(pbpbench, monkeypatch):
    export = Toy.export
    monkeypatch.setattr(Toy, "export", lambda self, finished: export(self, finished[:1]))
    pbpbench("run toy")
    assert pbpbench(CHECK).count("holds in 6 runs") == 2


def test_a_method_or_data_that_went_wrong_is_no_pass(pbpbench, monkeypatch, tmp_path):
    monkeypatch.setenv("PBPBENCH_CACHE", str(tmp_path / "cache"))
    pbpbench("run toy tables --datasets a,yacht")
    with monkeypatch.context() as patch:
        patch.delitem(Toy.methods, "median")
        assert "no longer has this method" in pbpbench(CHECK, status=1)
    shutil.rmtree(tmp_path / "cache")
    parse = recipes.parse
    monkeypatch.setattr(recipes, "parse", lambda *a: (got := parse(*a))._replace(y=got.y + 1))
    assert "other values than the catalogue" in pbpbench(CHECK, status=1)


def test_a_users_model_is_guarded(spawning):
    write("mine.py", MODEL)
    write("parts/level.py", "LEVEL = 1.0")
    spawning("run toy --quick --jobs 1 --methods mean,Mine=mine:Constant")
    write("parts/level.py", "LEVEL = 2.0")
    assert "Mine: 1 of 1 runs moved, at most: score from 1 to 2" in spawning(CHECK, status=1)
    Path("mine.py").unlink()
    assert "Mine: not checked: mine:Constant: no module" in spawning(CHECK, status=1)


def test_a_users_table_is_read_again_as_it_was(pbpbench):
    lines = [f"{i};{i % 7},500;{-1 if i == 3 else i * i}" for i in range(40)]
    write("data/mine.csv", "\n".join(["x;y;z", *lines]))
    pbpbench("run tables --datasets data/mine.csv --target y --decimal , --na -1")
    assert "holds in 2 runs" in pbpbench(CHECK)
    Path("data").rename("moved")
    assert "not checked" in pbpbench(CHECK, status=1)
    assert "holds in 2 runs" in pbpbench(f"{CHECK} --datasets moved/mine.csv")
    write("data/mine.csv", "\n".join(["x;y;z", *lines[1:]]))
    assert "MOVED" in pbpbench(CHECK, status=1)
