"""The program of a worker process: pickled jobs on its input, their results on its output."""

import ctypes
import os
import pickle
import random
import signal
import sys
import threading
import time
import traceback
import warnings
from pathlib import Path

import numpy as np

from pbpbench.data import Dataset
from pbpbench.errors import PbpbenchError
from pbpbench.runner.environment import describe_environment
from pbpbench.runner.experiment import Outcome
from pbpbench.runner.job import Failed, Finished, Job, Result
from pbpbench.runner.store import StoredRun

_PR_SET_PDEATHSIG = 1


def serve(parent: int) -> None:
    """Answer jobs until the input ends. A data set comes with the first job that uses it."""
    _die_with(parent)
    jobs, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What a model prints or reads must not touch the two channels.
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    if sys.platform != "win32":  # A forked child that kept the channel open would hide our death.
        os.register_at_fork(after_in_child=lambda: os.dup2(nothing, results.fileno()))
    datasets: dict[str, Dataset] = {}
    while jobs.peek(1):
        job, label, new_datasets = pickle.load(jobs)
        datasets |= new_datasets
        pickle.dump(attempt(job, datasets[label]), results, protocol=5)
        sys.stdout.flush()
        results.flush()


def attempt(job: Job, dataset: Dataset) -> Result:
    # A model with no random_state of its own must not depend on the runs before it.
    random.seed(job.run.seed)
    np.random.seed(job.run.seed)  # noqa: NPY002
    if job.user_code:
        sys.meta_path.insert(0, job.user_code)
    try:
        with warnings.catch_warnings(record=True) as caught:
            outcome = _storable(job.experiment.execute(job.run, dataset))
    except (Exception, SystemExit) as error:
        return Failed(_explain(error, job))
    finally:
        if job.user_code:
            sys.meta_path.remove(job.user_code)
    notes = dict.fromkeys(f"{each.category.__name__}: {each.message}" for each in caught)
    return Finished(StoredRun(job.key, job.run, outcome, describe_environment()), tuple(notes))


def _storable(outcome: Outcome) -> Outcome:
    scores = {name: np.asarray(value).item() for name, value in outcome.scores.items()}
    arrays = {name: np.asarray(array) for name, array in outcome.arrays.items()}
    if objects := [name for name, array in arrays.items() if array.dtype.hasobject]:
        raise TypeError(f"the array {objects[0]!r} holds Python objects, which are not stored")
    return Outcome(scores, arrays)


def _explain(error: BaseException, job: Job) -> str:
    """The error in a line, with the last place in the user's own files that it passed."""
    reason = str(error) if isinstance(error, PbpbenchError) else f"{type(error).__name__}: {error}"
    if code := job.user_code:
        own = {str(Path(code.folder, file)): file for file in code.files}
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if frame.filename in own:
                return f"{reason} ({own[frame.filename]}, line {frame.lineno})"
    return reason


def _die_with(parent: int) -> None:
    """Leave no orphan, even where the parent is killed outright."""
    if sys.platform == "linux":  # The kernel does it, also while a model holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
