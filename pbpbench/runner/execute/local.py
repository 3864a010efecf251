"""Executing runs in worker processes on this machine.

Each has a loky executor to itself, because a process that dies fails all the runs of its executor.
"""

import os
import re
import signal
import threading
import warnings
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from pbpbench.data import Dataset
from pbpbench.errors import PbpbenchError, RunError
from pbpbench.evaluation.methods import Method
from pbpbench.evaluation.run import Outcome, Run
from pbpbench.runner import code
from pbpbench.runner.execute.worker import attempt, prepare_process
from pbpbench.runner.plan.plans import Plan
from pbpbench.runner.protocol import Protocol
from pbpbench.signals import handling

_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "BLIS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # Unless this is set, loky prints a traceback for a crash, which we report in a line.
    "PYTHONFAULTHANDLER": os.environ.get("PYTHONFAULTHANDLER", ""),
}


class LocalPool:
    """Up to `size` worker processes, which serve all the protocols of a command."""

    def __init__(self, size: int) -> None:
        self._processes = [WorkerProcess() for _ in range(size)]
        self._other_threads = set(threading.enumerate())

    def execute(
        self, plan: Plan, runs: Sequence[Run], datasets: Mapping[str, Dataset], alone: bool = False
    ) -> Generator[tuple[Run, Outcome | RunError], None, None]:
        """Each run as it ends. With `alone`, they go one at a time, and none while it is stored."""
        waiting = iter(runs)
        running: dict[Future[Outcome], tuple[Run, WorkerProcess]] = {}

        def start_next(process: WorkerProcess) -> None:
            if run := next(waiting, None):
                method, dataset = plan.method_of(run), datasets[run.dataset]
                running[process.submit(plan.protocol, run, method, dataset)] = run, process

        for process in self._processes[: 1 if alone else None]:
            start_next(process)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                run, process = running.pop(future)
                if not alone:
                    start_next(process)
                yield run, outcome_of(future)
                if alone:
                    start_next(process)

    def close(self) -> None:
        """Abandon what is still running."""
        for process in self._processes:
            process.close()
        # If Python exits while such a thread frees its locks, loky warns that they have leaked.
        for thread in set(threading.enumerate()) - self._other_threads:
            if thread.name == "QueueFeederThread":
                thread.join(timeout=0.1)


class WorkerProcess:
    """Starts at its first run, and again after it has died. Any thread may close it."""

    def __init__(self) -> None:
        self._executor: ProcessPoolExecutor | None = None

    def submit(
        self, protocol: Protocol, run: Run, method: Method, dataset: Dataset
    ) -> Future[Outcome]:
        task = attempt, protocol, run, method, dataset
        if self._executor:
            try:
                return self._executor.submit(*task)
            except BrokenExecutor:
                self.close()
        # loky replaces a process whose memory has grown, which does no harm between two runs.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        try:
            # The process inherits this, so Ctrl-C cannot break into its imports.
            with handling(signal.SIGINT, signal.SIG_IGN):
                self._executor = ProcessPoolExecutor(
                    1, initializer=_prepare, initargs=(os.getpid(), code.parsed), env=_ENVIRONMENT
                )
                return self._executor.submit(*task)
        except OSError as error:
            message = f"Cannot start a worker process: {error.strerror}. Try fewer --jobs."
            raise PbpbenchError(message) from error

    def close(self) -> None:
        """End the process, and those that its models started."""
        executor, self._executor = self._executor, None
        if executor:
            executor.shutdown(kill_workers=True)


def outcome_of(future: Future[Outcome]) -> Outcome | RunError:
    """Wait for a submitted run, and give its outcome or the reason why it has none."""
    try:
        return future.result()
    except RunError as error:
        return error
    except BrokenExecutor as error:
        return RunError(_cause_of_death(str(error)))


def _prepare(parent: int, parsed: Mapping[bytes, Any]) -> None:
    prepare_process(parent)
    code.parsed.update(parsed)


def _cause_of_death(message: str) -> str:
    """loky gives the exit status only in its message, as in `{SIGKILL(-9)}`."""
    if not (found := re.search(r"\((-?\d+)\)\}", message)):
        return "its worker process died"
    if (status := int(found[1])) >= 0:
        return f"its worker process died with exit status {status}"
    hint = "; if memory ran out, try fewer --jobs" if -status == signal.SIGKILL else ""
    return f"its worker process died of signal {-status} ({signal.strsignal(-status)}){hint}"
