"""Executing runs on a Dask cluster. Its workers need pbpbench, but no disk of ours."""

import logging
import multiprocessing
import threading
import time
import uuid
import warnings
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pbpbench.data import Dataset
from pbpbench.errors import PbpbenchError, RunError, UsageError
from pbpbench.evaluation.methods import Method
from pbpbench.evaluation.run import Outcome, Run
from pbpbench.runner.execute.local import WorkerProcess, outcome_of
from pbpbench.runner.plan.plans import Plan
from pbpbench.runner.protocol import Protocol

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_processes: dict[int, tuple[str, WorkerProcess]] = {}
"""On a worker: each thread's process, and the command that it serves."""


class ClusterPool:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            message = "--scheduler needs Dask: in pbpbench's folder, pip install '.[cluster]'"
            raise PbpbenchError(message) from error
        # Its log shows a lost connection as pages of traceback; we say it in a line.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise UsageError(f"--scheduler takes tcp://HOST:PORT, not {address!r}.") from error
        except OSError as error:
            raise PbpbenchError(f"No Dask scheduler answers at {address}.") from error
        self._address = address
        self._command = uuid.uuid4().hex

    def execute(
        self, plan: Plan, runs: Sequence[Run], datasets: Mapping[str, Dataset]
    ) -> Generator[tuple[Run, Outcome | RunError], None, None]:
        """Each run as it ends."""
        from distributed import as_completed

        try:
            if not self._client.nthreads():
                log.info(f"Waiting for a worker to join {self._address}.")
            futures = self._submit(plan, runs, datasets)
        except Exception as error:  # Dask raises even a bare Exception for a closed connection.
            raise self._lost() from error
        for future in as_completed(futures, loop=self._client.loop):
            run = futures.pop(future)
            try:
                outcome = future.result()
            except Exception as error:
                if self._client.status != "running" or future.cancelled():
                    raise self._lost() from error
                outcome = RunError(f"on the cluster, {type(error).__name__}: {error}")
            future.release()
            yield run, outcome

    def close(self) -> None:
        # Dask cannot stop a running task, so end its process. The cluster may be gone already.
        with suppress(Exception):
            if self._client.status == "running":
                self._client.run(
                    _end_processes,
                    self._command,
                    on_error="ignore",
                    callback_timeout=_CONNECT_SECONDS,
                )
        self._client.close()

    def _lost(self) -> PbpbenchError:
        return PbpbenchError(
            f"Lost the scheduler at {self._address}. "
            "The finished runs are stored; the same command runs the rest."
        )

    def _submit(
        self, plan: Plan, runs: Sequence[Run], datasets: Mapping[str, Dataset]
    ) -> dict[Any, Run]:
        # A task, unlike scattered data, outlives its worker: the scheduler can make it again.
        # Workers then copy it from each other, once each.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            held = {
                name: self._client.submit(_hold, datasets[name], pure=False)
                for name in dict.fromkeys(run.dataset for run in runs)
            }
        # In order, and behind those of earlier commands, so that processes are rarely replaced.
        first = time.time_ns() // 1000
        return {
            self._client.submit(
                _execute,
                plan.protocol,
                run,
                plan.method_of(run),
                held[run.dataset],
                self._command,
                pure=False,
                priority=-place,
            ): run
            for place, run in enumerate(runs, first)
        }


def _hold(dataset: Dataset) -> Dataset:
    return dataset


def _execute(
    protocol: Protocol, run: Run, method: Method, dataset: Dataset, command: str
) -> Outcome | RunError:
    """Execute a run in this Dask thread's own process, so that a crash spares the worker."""
    thread = threading.get_ident()
    owner, process = _processes.get(thread, (None, None))
    if process is None or owner != command:
        # The process of an earlier command may have imported an earlier version of a user's code.
        if process:
            process.close()
        process = WorkerProcess()
        _processes[thread] = command, process
    # Dask's nanny starts a worker as a daemon, which may have no children. Ours die with it.
    multiprocessing.current_process().daemon = False
    return outcome_of(process.submit(protocol, run, method, dataset))


def _end_processes(command: str) -> None:
    for owner, process in list(_processes.values()):
        if owner == command:
            process.close()
