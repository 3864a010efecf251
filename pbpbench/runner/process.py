"""A worker process, as its parent sees it.

multiprocessing would not do: its children cannot be given an environment of their own, which sets
the BLAS threads, and Dask's workers may not start them.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from pbpbench.data import Dataset
from pbpbench.errors import PbpbenchError
from pbpbench.runner.job import Failed, Job, Result

_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "BLIS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    ),
    "1",
)
_PROGRAM = """\
import sys
sys.path[:] = sys.argv[2:]
from pbpbench.runner.worker import serve
serve(parent=int(sys.argv[1]))"""


class WorkerProcess:
    """Starts at its first job, and again after it has died. Any thread may close it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._held: set[str] = set()
        self._closed = False
        self._lock = threading.RLock()

    def run(self, job: Job, dataset: Dataset) -> Result:
        process = self._start()
        assert process.stdin and process.stdout
        label = f"{dataset.name} {dataset.digest}"
        new_datasets = {} if label in self._held else {label: dataset}
        self._held.add(label)
        try:
            # Protocol 5 streams arrays from and into their own memory, with no copy.
            pickle.dump((job, label, new_datasets), process.stdin, protocol=5)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=5)
            self._stop()
            return Failed(_cause_of_death(process.returncode))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def _start(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise RuntimeError("the worker process was closed")
            if self._process is None or self._process.poll() is not None:
                self._stop()
                self._process = _spawn()
            return self._process

    def _stop(self) -> None:
        """End the process, and those that its models started."""
        with self._lock:
            process, self._process, self._held = self._process, None, set()
            if process is None:
                return
            if sys.platform != "win32":
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout)):
                with suppress(OSError):
                    pipe.close()


def _spawn() -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, str(os.getpid()), *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            process_group=0,  # Ctrl-C reaches the parent alone, which ends the group.
        )
    except OSError as error:
        message = f"Cannot start a worker process: {error.strerror}. Try fewer --jobs."
        raise PbpbenchError(message) from error


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"its worker process died with exit status {status}"
    hint = "; if memory ran out, try fewer --jobs" if -status == signal.SIGKILL else ""
    return f"its worker process died of signal {-status} ({signal.strsignal(-status)}){hint}"
