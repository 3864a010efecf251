"""Executing jobs on a Dask cluster. Its workers need pbpbench, but no disk of ours."""

import logging
import threading
import uuid
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from pbpbench import __version__
from pbpbench.data import Dataset
from pbpbench.errors import PbpbenchError, UsageError
from pbpbench.models import ALGORITHM_VERSIONS
from pbpbench.runner.plan import Job
from pbpbench.runner.pool import Answers
from pbpbench.runner.process import WorkerProcess
from pbpbench.runner.request import Say
from pbpbench.runner.worker import Failed, Result

_CONNECT_SECONDS = 10
_RELEASE = f"pbpbench {__version__} with algorithms {ALGORITHM_VERSIONS}"
_this_thread = threading.local()


class ClusterPool:
    def __init__(self, address: str, say: Say) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            message = "--scheduler needs Dask: pip install 'pbpbench[cluster]'"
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

        if not self._client.nthreads():
            self._say(f"Waiting for a worker to join {self._address}.")
        futures = self._submit(jobs, datasets)
        for future in as_completed(futures, loop=self._client.loop):
            job = futures.pop(future)
            try:
                result = future.result()
            except Exception as error:
                if self._client.status != "running" or future.cancelled():
                    raise PbpbenchError(
                        f"Lost the scheduler at {self._address}. "
                        "The finished runs are stored; the same command runs the rest."
                    ) from error
                result = Failed(f"on the cluster, {type(error).__name__}: {error}")
            future.release()
            yield job, result

    def close(self) -> None:
        self._client.close()

    def _submit(self, jobs: Sequence[Job], datasets: Mapping[str, Dataset]) -> dict[Any, Job]:
        # A task, unlike scattered data, outlives its worker: the scheduler can make it again.
        # Workers then copy it from each other, once each.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            held = {
                name: self._client.submit(_hold, datasets[name], pure=False)
                for name in dict.fromkeys(job.run.dataset for job in jobs)
            }
        return {
            self._client.submit(
                _run_job,
                job,
                held[job.run.dataset],
                self._command,
                _RELEASE,
                pure=False,
                priority=-index,
            ): job
            for index, job in enumerate(jobs)
        }


def _hold(dataset: Dataset) -> Dataset:
    return dataset


def _run_job(job: Job, dataset: Dataset, command: str, release: str) -> Result:
    """Run a job in this Dask thread's own process, so that a crash cannot take the worker down."""
    if release != _RELEASE:
        return Failed(f"the worker has {_RELEASE}, and this machine {release}")
    if getattr(_this_thread, "command", None) != command:
        # The process of an earlier command may have imported an earlier version of a user's code.
        if hasattr(_this_thread, "process"):
            _this_thread.process.close()
        _this_thread.process, _this_thread.command = WorkerProcess(), command
    return _this_thread.process.run(job, dataset)
