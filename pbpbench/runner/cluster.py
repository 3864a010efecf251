"""Executing jobs on a Dask cluster. Its workers need pbpbench, but no disk of ours."""

import logging
import threading
import time
import uuid
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pbpbench import __version__
from pbpbench.data import Dataset
from pbpbench.errors import PbpbenchError, UsageError
from pbpbench.models import ALGORITHM_VERSIONS
from pbpbench.runner import Say
from pbpbench.runner.job import Failed, Job, Result
from pbpbench.runner.pool import Answers
from pbpbench.runner.process import WorkerProcess

_CONNECT_SECONDS = 10
_RELEASE = f"pbpbench {__version__} with algorithms {ALGORITHM_VERSIONS}"
_processes: dict[int, tuple[str, WorkerProcess]] = {}
"""On a worker: each thread's process, and the command that it serves."""


class ClusterPool:
    def __init__(self, address: str, say: Say) -> None:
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
        self._say = say

    def execute(self, jobs: Sequence[Job], datasets: Mapping[str, Dataset]) -> Answers:
        from distributed import as_completed

        try:
            if not self._client.nthreads():
                self._say(f"Waiting for a worker to join {self._address}.")
            futures = self._submit(jobs, datasets)
        except Exception as error:  # Dask raises even a bare Exception for a closed connection.
            raise self._lost() from error
        for future in as_completed(futures, loop=self._client.loop):
            job = futures.pop(future)
            try:
                result = future.result()
            except Exception as error:
                if self._client.status != "running" or future.cancelled():
                    raise self._lost() from error
                result = Failed(f"on the cluster, {type(error).__name__}: {error}")
            future.release()
            yield job, result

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

    def _submit(self, jobs: Sequence[Job], datasets: Mapping[str, Dataset]) -> dict[Any, Job]:
        # A task, unlike scattered data, outlives its worker: the scheduler can make it again.
        # Workers then copy it from each other, once each.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            held = {
                name: self._client.submit(_hold, datasets[name], pure=False)
                for name in dict.fromkeys(job.run.dataset for job in jobs)
            }
        # In order, and behind those of earlier commands, so that processes are rarely replaced.
        first = time.time_ns() // 1000
        return {
            self._client.submit(
                _run_job,
                job,
                held[job.run.dataset],
                self._command,
                _RELEASE,
                pure=False,
                priority=-place,
            ): job
            for place, job in enumerate(jobs, first)
        }


def _hold(dataset: Dataset) -> Dataset:
    return dataset


def _run_job(job: Job, dataset: Dataset, command: str, release: str) -> Result:
    """Run a job in this Dask thread's own process, so that a crash cannot take the worker down."""
    if release != _RELEASE:
        return Failed(f"the worker has {_RELEASE}, and this machine {release}")
    thread = threading.get_ident()
    owner, process = _processes.get(thread, (None, None))
    if process is None or owner != command:
        # The process of an earlier command may have imported an earlier version of a user's code.
        if process:
            process.close()
        process = WorkerProcess()
        _processes[thread] = command, process
    return process.run(job, dataset)


def _end_processes(command: str) -> None:
    for owner, process in list(_processes.values()):
        if owner == command:
            process.close()
