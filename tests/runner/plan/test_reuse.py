"""After a change of code, no stale run is shown as today's, and none that holds is lost."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from pbpbench.report.caveats import caveats
from tests.runner.toys import results_in, set_faults, take_log

OUT = Path("results")
FOLDER = OUT / "toy"
TEN = "run toy --repeats 10"


@pytest.fixture
def costly(monkeypatch):
    monkeypatch.setattr("pbpbench.runner.plan.reuse.CHEAP_SECONDS", 0)


@pytest.fixture
def before(pbpbench, edit):
    """The rows of a full folder, whose code has since been edited."""
    pbpbench(TEN)
    take_log()
    edit("first")
    return rows()


def rows():
    return pd.read_csv(FOLDER / "runs.csv").set_index(["dataset", "method", "repeat"])


def notes():
    return caveats(results_in(OUT, "toy"))


def test_cheap_runs_are_all_repeated_once_and_their_records_kept(pbpbench, before):
    assert notes() == "Stale: other code made these runs."
    assert "40 made by other code, 40 to repeat" in pbpbench(f"{TEN} --dry-run")
    pbpbench(TEN)
    assert (len(take_log()), notes()) == (40, "")
    assert rows().equals(before)
    assert "40 stored, 0 to run" in pbpbench(TEN)


def test_a_change_in_a_single_cheap_run_is_shown(pbpbench, before):
    set_faults({"b mean 9": "shift"})
    assert "b: the code changed, so the results of mean are replaced" in pbpbench(TEN)
    change = rows().score - before.score
    assert change[change != 0].to_dict() == {("b", "mean", 9): pytest.approx(0.001)}


@pytest.mark.parametrize("has_store", [True, False])
def test_costly_runs_are_sampled_and_said_to_be(pbpbench, before, costly, has_store, monkeypatch):
    if not has_store:
        shutil.rmtree(FOLDER / "store")
        monkeypatch.setattr("pbpbench.runner.agreement._cost", lambda outcome: 100.0)
    assert "40 are costly, and were only sampled" in pbpbench("run toy --repeats 1")
    assert sorted(entry["repeat"] for entry in take_log()) == sorted([0, 1, 2] * 4)
    assert rows().equals(before)
    assert notes() == "Earlier code made these runs; today's gave the same on a sample."
    assert "0 to run" in pbpbench(TEN)
    assert "on a sample" in notes()


def test_one_differing_run_in_the_sample_replaces_its_method(pbpbench, before, costly):
    set_faults({"a mean 2": "shift", "b mean 7": "shift"})
    pbpbench(TEN)
    assert len(take_log()) == 2 * 10 + 2 * 3
    assert (rows().score != before.score).sum() == 2


def test_undoing_an_edit_runs_nothing(pbpbench, before, edit):
    set_faults({"mean": "shift"})
    pbpbench(TEN)
    take_log()
    edit("")
    pbpbench(TEN)
    assert (take_log(), notes()) == ([], "")
    assert rows().score.equals(before.score)


def test_runs_added_by_an_edit_never_pass_for_the_earlier_codes(pbpbench, edit, costly):
    pbpbench("run toy --repeats 5")
    edit("first")
    set_faults({"a mean 8": "shift"})
    take_log()
    pbpbench(TEN)
    assert (len(take_log()), "on a sample" in notes()) == (4 * (3 + 5), True)
    edit("")
    pbpbench(TEN)
    assert "on a sample" in notes()


def test_rows_with_no_store_are_set_aside_before_they_are_replaced(pbpbench, edit):
    pbpbench("run timed")
    shutil.rmtree(OUT / "timed/store")
    old = (OUT / "timed/runs.csv").read_bytes()
    edit("first")
    set_faults({"mean": "raise"})
    pbpbench("run timed", status=1)
    assert [path.read_bytes() for path in OUT.glob("timed/store/*/runs.csv")] == [old]


def test_runs_are_found_in_the_store_after_other_options(pbpbench, before, costly):
    pbpbench("run toy --quick")
    take_log()
    pbpbench(TEN)
    assert len(take_log()) == 12
    assert rows().equals(before)


def test_what_was_not_asked_for_is_marked_or_dropped(pbpbench, before):
    set_faults({"mean": "shift"})
    pbpbench(f"{TEN} --datasets a")
    assert notes() == "Stale: other code made the runs of median on b."
    assert ("b", "mean") not in rows().droplevel("repeat").index


def test_runs_that_cannot_be_repeated_stay_but_are_stale(pbpbench, before):
    set_faults({"mean": "raise"})
    assert "Failed runs: 20." in pbpbench(TEN, status=1)
    assert rows().equals(before)
    assert notes() == "Stale: other code made the runs of mean."


def test_timed_runs_of_other_code_are_run_again_and_share_no_table(pbpbench, edit):
    pbpbench("run timed")
    edit("first")
    assert "3 runs, 0 stored, 3 to run" in pbpbench("run timed --datasets a --methods mean")
    assert len(list(OUT.glob("timed/store/[!.]*"))) == 15
    results = results_in(OUT, "timed")
    assert list(results.summary.dataset + results.summary.method) == ["amean", "bmean", "bmedian"]
    assert set(results.stale) == {("b", "mean"), ("b", "median")}


def test_a_new_library_is_noted_and_checked(pbpbench, monkeypatch):
    pbpbench("run toy")
    monkeypatch.setattr("pbpbench.runner.code.library_version", lambda name: "99")
    assert notes() == "Other versions of the libraries made these runs."
    assert "12 to repeat" in pbpbench("run toy")
    assert notes() == ""


def test_a_worker_with_other_code_makes_no_run(spawning, edit):
    edit("first")  # Here, and not in the worker's process.
    assert "its worker has other code" in spawning("run toy --quick --jobs 1", status=1)
    assert take_log() == []
