"""The paper's lock-free workers, for the NumPy engine: processes that write into shared weights.

Threads would not do, since the interpreter runs one at a time. An update can be lost in a race,
but every number written is sound.
"""

import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pbpbench.models import Array
from pbpbench.models.pbp.engine import Batching
from pbpbench.models.pbp.posterior import Gamma, Posterior
from pbpbench.models.pbp.reference import NumpyEngine


class SharingNumpyEngine(NumpyEngine):
    """This process is the first worker. The others start when needed, and stay until `close`."""

    def __init__(self, posterior: Posterior, likelihood: int) -> None:
        super().__init__(posterior, likelihood)
        self._others: list[tuple[BaseProcess, Connection]] = []

    def count_workers(self, rows: int, n_workers: int) -> int:
        """A daemon, such as a worker of a `multiprocessing.Pool`, may start no process."""
        is_daemon = multiprocessing.current_process().daemon
        return 1 if is_daemon else super().count_workers(rows, n_workers)

    def learn(self, X: Array, y: Array, order: Array, batching: Batching) -> int:
        own, *parts = np.array_split(order, self.count_workers(len(order), batching.workers))
        before = self.noise
        try:
            if len(self._others) != len(parts):
                self._start(len(parts))
            for (_, pipe), part in zip(self._others, parts, strict=True):
                pipe.send((X[part], y[part], batching, before))
            updates = super().learn(X, y, own, batching)
            answers = [pipe.recv() for _, pipe in self._others]
        except (EOFError, ConnectionError) as error:
            raise RuntimeError(
                "A worker process of engine='numpy' has died. Where processes are spawned, a "
                "script must call fit under `if __name__ == '__main__':`."
            ) from error
        # Each worker has kept a noise of its own, and what they have learnt of it adds up.
        for made, noise in answers:
            total = Gamma(self.noise.a + noise.a - before.a, self.noise.b + noise.b - before.b)
            self.noise = total if total.a > 1 and total.b > 0 else noise
            updates += made
        return updates

    def close(self) -> None:
        if self._others:  # Leave the mapped file, which a process forked later would share.
            copy = self.posterior()
            self.means, self.variances = copy.means, copy.variances
        while self._others:
            process, pipe = self._others.pop()
            process.terminate()
            process.join()
            pipe.close()

    def _start(self, count: int) -> None:
        self.close()
        posterior = self.posterior()
        # A mapped file can be shared under every start method, joblib's too.
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            file = Path(folder, "weights")
            np.concatenate([*self.means, *self.variances], axis=None).tofile(file)
            _map_weights(file, self)
            for _ in range(count):
                ours, theirs = multiprocessing.Pipe()
                task = theirs, file, posterior, self.likelihood
                process = multiprocessing.get_context().Process(
                    target=_serve, args=task, daemon=True
                )
                process.start()
                theirs.close()
                self._others.append((process, ours))
            for _, pipe in self._others:  # Once all have mapped the file, it needs no name.
                pipe.recv()


def _map_weights(file: Path, engine: NumpyEngine) -> None:
    """Make the engine's layers views of the file."""
    weights = np.asarray(np.memmap(file, float))
    layers = [*engine.means, *engine.variances]
    parts = np.split(weights, np.cumsum([layer.size for layer in layers])[:-1])
    views = [part.reshape(layer.shape) for part, layer in zip(parts, layers, strict=True)]
    engine.means, engine.variances = views[: len(engine.means)], views[len(engine.means) :]


def _serve(pipe: Connection, file: Path, posterior: Posterior, likelihood: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends us.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A forked process inherits any handler.
    threading.Thread(target=_exit_after, args=(os.getppid(),), daemon=True).start()
    engine = NumpyEngine(posterior, likelihood)
    _map_weights(file, engine)
    with suppress(EOFError, ConnectionError):
        pipe.send("ready")
        while True:
            X, y, batching, engine.noise = pipe.recv()
            updates = engine.learn(X, y, np.arange(len(y)), batching)
            pipe.send((updates, engine.noise))


def _exit_after(started_by: int) -> None:
    """End with the parent, also in the middle of an epoch."""
    # Under forkserver we are the server's child, and under loky the parent has no sentinel.
    parent = multiprocessing.parent_process()
    sentinels = [parent.sentinel] if parent and parent.sentinel is not None else []
    while os.getppid() == started_by and not wait(sentinels, timeout=0):
        time.sleep(0.2)
    os._exit(1)
