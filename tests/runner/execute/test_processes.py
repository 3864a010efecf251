"""Real worker processes, and what can happen to them and to the command."""

import errno
import os
import signal
from itertools import pairwise
from pathlib import Path

import pandas as pd
import psutil
import pytest

from pbpbench.runner.store.folder import catch_up, folder_lock
from tests.runner.toys import Toy, results_in, set_faults, start_program, take_log, wait_for

OUT = Path("results")
TWENTY = "run toy --datasets a --methods mean --repeats 20 --jobs 1"


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def hang_after_three(fault="hang"):
    set_faults({"a mean 3": fault})
    program = start_program(TWENTY)
    wait_for(lambda: Path("hanging.log").exists() and Path("hanging.log").read_text())
    set_faults({})
    return program, take_log("hanging.log")[0]


def test_workers_are_reused_and_change_no_result(spawning, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    set_faults({"a mean 0": "print", "a mean 1": "warn", "a mean 2": "warn"})
    assert spawning("run toy --jobs 2").count("UserWarning: told to") == 1
    ran = pd.DataFrame(take_log())
    assert ran.pid.nunique() == 2
    assert set(ran.threads) == {1}
    assert all(map(is_gone, ran.pid.tolist()))

    spawning("run toy timed --jobs 1 --out one")
    assert len({entry["pid"] for entry in take_log()} - {os.getpid()}) == 1
    assert Path("one/toy/runs.csv").read_text() == (OUT / "toy/runs.csv").read_text()


def test_timed_runs_go_one_at_a_time_here_with_methods_interleaved(spawning):
    spawning("run timed --datasets a --jobs 2 --scheduler unused")
    ran = take_log()
    assert [(entry["repeat"], entry["method"]) for entry in ran] == [
        (repeat, method) for repeat in range(3) for method in ("mean", "median")
    ]
    assert all(first["end"] <= second["start"] for first, second in pairwise(ran))


def test_a_dying_worker_fails_only_its_own_run(spawning):
    set_faults({"a median 1": "fork and die"})
    output = spawning("run toy --jobs 1", status=1)
    assert "median on a, repeat 1: its worker process died of signal 9" in output
    assert list(results_in(OUT, "toy").summary.runs) == [3, 2, 3, 3]
    assert all(map(is_gone, take_log("forked.log")))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_no_worker_and_resumes(pbpbench, how):
    program, worker = hang_after_three("spawn and hang")
    # A terminal sends Ctrl-C to every process of the command, and `kill -9` names one.
    (os.killpg if how == signal.SIGINT else os.kill)(program.pid, how)
    assert "Traceback" not in program.communicate(timeout=60)[1]
    assert program.returncode == (-how if how == signal.SIGKILL else 128 + how)
    started = [worker, *take_log("spawned.log")]
    assert len(started) == 4
    wait_for(lambda: all(map(is_gone, started)), seconds=20)
    assert (catch_up(OUT, Toy()) is not None) == (how == signal.SIGKILL)
    summary = pd.read_csv(OUT / "toy/summary.csv")
    assert (summary.runs[0], summary.planned[0]) == (3, 20)
    assert "3 stored, 17 to run" in pbpbench(TWENTY)


def test_ctrl_c_while_a_worker_starts_gives_no_traceback(pbpbench):
    program = start_program(TWENTY)

    def is_importing():
        children = psutil.Process(program.pid).children()
        workers = [each for each in children if "popen_loky" in " ".join(each.cmdline())]
        return any(each.cpu_times().user > 0.1 for each in workers)

    wait_for(is_importing)
    os.killpg(program.pid, signal.SIGINT)
    assert "Traceback" not in program.communicate(timeout=60)[1]
    assert program.returncode == 130


def test_runs_that_were_stored_but_not_exported_are_caught_up(pbpbench):
    pbpbench("run toy --repeats 1")
    manifest = OUT / "toy/manifest.json"
    manifest.write_text(manifest.read_text().replace('"exported": true', '"exported": false'))
    (OUT / "toy/runs.csv").unlink()
    with folder_lock(OUT / "toy"):
        catch_up(OUT, Toy())
        assert results_in(OUT, "toy") is None
    catch_up(OUT, Toy())
    assert len(results_in(OUT, "toy").runs) == 4


def test_a_second_command_waits_and_then_merges(pbpbench):
    first, worker = hang_after_three()
    second = start_program("run toy --datasets b --jobs 1")
    assert "Waiting for another" in second.stderr.readline()
    os.kill(worker, signal.SIGKILL)
    for program in (first, second):
        program.communicate(timeout=60)
    assert (first.returncode, second.returncode) == (1, 0)
    assert list(results_in(OUT, "toy").summary.runs) == [19, 3, 3]


def test_a_full_disk_gives_a_message_and_loses_no_stored_run(pbpbench, monkeypatch):
    def fsync(descriptor):
        if len(list(OUT.rglob("*.npz"))) >= 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left" in pbpbench(TWENTY, status=1)
    assert not list(OUT.rglob("*.partial"))
    assert "3 stored, 17 to run" in pbpbench(TWENTY)


def test_a_csv_file_that_cannot_be_replaced_is_named_and_stops_no_run(pbpbench, monkeypatch):
    def replace(source, target):
        if Path(target).name == "runs.csv":
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        real_replace(source, target)

    pbpbench("run toy --repeats 1")
    real_replace = os.replace
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        output = pbpbench("run toy timed", status=1)
    assert output.count(f"Cannot replace {OUT / 'toy/runs.csv'}") == 1
    assert len(list(OUT.rglob("*.npz"))) == 24
    assert len(catch_up(OUT, Toy()).runs) == 12
    assert len(results_in(OUT, "toy").runs) == 12
