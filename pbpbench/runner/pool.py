"""Executing jobs on this machine."""

from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Protocol

from pbpbench.data import Dataset
from pbpbench.runner.job import Job, Result
from pbpbench.runner.process import WorkerProcess

Answers = Generator[tuple[Job, Result], None, None]


class Pool(Protocol):
    def execute(self, jobs: Sequence[Job], datasets: Mapping[str, Dataset]) -> Answers:
        """Each job with its result, as it finishes."""

    def close(self) -> None:
        """Abandon what is still running."""


class _Lane:
    """A worker process, and the thread that waits for it."""

    def __init__(self) -> None:
        self.process = WorkerProcess()
        self.thread = ThreadPoolExecutor(max_workers=1)


class LocalPool:
    """Up to `size` worker processes, which serve all the protocols of a command."""

    def __init__(self, size: int) -> None:
        self._lanes = [_Lane() for _ in range(size)]

    def execute(self, jobs: Sequence[Job], datasets: Mapping[str, Dataset]) -> Answers:
        """A lane gets its next job only once its result is taken, so storing is never timed."""
        waiting = iter(jobs)
        running: dict[Future[Result], tuple[Job, _Lane]] = {}

        def feed(lane: _Lane) -> None:
            if job := next(waiting, None):
                future = lane.thread.submit(lane.process.run, job, datasets[job.run.dataset])
                running[future] = job, lane

        timed = any(job.experiment.timed for job in jobs)
        for lane in self._lanes[: 1 if timed else None]:
            feed(lane)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, lane = running.pop(future)
                yield job, future.result()
                feed(lane)

    def close(self) -> None:
        for lane in self._lanes:
            lane.process.close()
            lane.thread.shutdown()
