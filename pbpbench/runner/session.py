"""Carrying out orders: plan, execute what is not stored, store, export."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from pbpbench.errors import PbpbenchError
from pbpbench.runner import Say
from pbpbench.runner.cluster import ClusterPool
from pbpbench.runner.datasets import gather_datasets
from pbpbench.runner.environment import count_cores
from pbpbench.runner.job import Failed, Job
from pbpbench.runner.ledger import Ledger
from pbpbench.runner.lock import folder_lock
from pbpbench.runner.plan import Plan, make_plan
from pbpbench.runner.pool import LocalPool, Pool
from pbpbench.runner.request import Order, is_catalogued
from pbpbench.runner.succession import can_merge, open_ledger

_MISSING = "no sound copy was found or could be downloaded"


@dataclass(frozen=True)
class Tally:
    planned_runs: int
    failed_runs: int
    missing_datasets: Sequence[str]


class Session:
    """One command's work in the folder `out`. Close it to end its worker processes."""

    def __init__(
        self,
        out: Path,
        say: Say,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        force: bool = False,
    ) -> None:
        self._out = out
        self._say = say
        self._scheduler = scheduler
        self._force = force
        self._local = LocalPool(jobs or count_cores())
        self._cluster: Pool | None = None

    def close(self) -> None:
        self._local.close()
        if self._cluster:
            self._cluster.close()

    def run(self, order: Order) -> Tally:
        experiment = order.experiment
        folder = self._out / experiment.name
        datasets, missing = gather_datasets(order, self._say)
        reasons = {name: _MISSING for name in missing if is_catalogued(name)}
        plan = make_plan(order, datasets, reasons)
        if not plan.jobs and not (reasons and can_merge(folder, plan.manifest)):
            self._say(f"{experiment.name}: nothing to run.")
            return Tally(0, 0, missing)

        pool = self._pool(timed=experiment.timed)
        with self._hold(folder):
            ledger = open_ledger(folder, experiment, plan.manifest, self._say, force=self._force)
            jobs = [job for job in plan.jobs if self._force or job.key not in ledger.stored]
            manner = ", one at a time because they are timed" if experiment.timed and jobs else ""
            stored = sum(job.key in ledger.stored for job in plan.jobs)
            self._say(
                f"{experiment.name}: {len(plan.jobs)} runs, {stored} stored, "
                f"{len(jobs)} to run{manner}."
            )
            try:
                failed = self._execute(pool, jobs, plan, ledger) if jobs else 0
            except BaseException:
                with suppress(OSError):  # On a full disk this fails too, and can wait.
                    ledger.export(final=True)
                raise
            ledger.export(final=True)
        return Tally(len(plan.jobs), failed, missing)

    def _pool(self, *, timed: bool) -> Pool:
        if timed or self._scheduler is None:
            return self._local
        self._cluster = self._cluster or ClusterPool(self._scheduler, self._say)
        return self._cluster

    @contextmanager
    def _hold(self, folder: Path) -> Iterator[None]:
        """Have `folder` to ourselves, and explain a failure to write there."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                try:
                    stack.enter_context(folder_lock(folder, wait=False))
                except BlockingIOError:
                    self._say(f"Waiting for another pbpbench command, which is using {folder}.")
                    stack.enter_context(folder_lock(folder, wait=True))
                for leftover in folder.rglob(".*.partial"):
                    leftover.unlink()
                yield
        except OSError as error:
            raise PbpbenchError(
                f"Cannot write to {folder}: {error.strerror or error}. "
                "The stored runs are safe; once that is mended, the same command runs the rest."
            ) from error

    def _execute(self, pool: Pool, jobs: Sequence[Job], plan: Plan, ledger: Ledger) -> int:
        """Store each run as it finishes, and count those that fail."""
        failures: Counter[tuple[str, str]] = Counter()
        warned: set[tuple[str, str]] = set()
        ledger.export_progress()
        with (
            closing(pool.execute(jobs, plan.datasets)) as answers,
            tqdm(total=len(jobs), desc=plan.manifest.protocol, unit="run", disable=None) as bar,
        ):
            for job, result in answers:
                run = job.run
                label = f"{run.method} on {run.dataset}, repeat {run.repeat}"
                if isinstance(result, Failed):
                    failures[run.method, result.reason] += 1
                    if failures[run.method, result.reason] == 1:
                        self._say(f"Failed: {label}: {result.reason}")
                else:
                    ledger.add(result.stored)
                    for warning in result.warnings:
                        if (kind := (run.method, warning.partition(":")[0])) not in warned:
                            warned.add(kind)
                            self._say(f"{label}: {warning}")
                bar.update()
                ledger.export_progress()
        for (method, reason), count in failures.items():
            if count > 1:
                self._say(f"{count} runs of {method} failed alike: {reason}")
        return failures.total()
