"""Carrying out plans: execute the runs that are not stored, store them, and export them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from pbpbench.data import Dataset
from pbpbench.data.commands import needs_download
from pbpbench.errors import RunError, UsageError
from pbpbench.evaluation.run import Outcome, Run
from pbpbench.runner.environment import count_cores
from pbpbench.runner.execute.cluster import ClusterPool
from pbpbench.runner.execute.local import LocalPool
from pbpbench.runner.plan.datasets import gather_datasets
from pbpbench.runner.plan.plans import Plan
from pbpbench.runner.plan.request import is_catalogued
from pbpbench.runner.reuse import Reuse
from pbpbench.runner.store.folder import Folder, holding
from pbpbench.runner.store.manifest import FILE_NAME, Manifest, Pair, read_manifest
from pbpbench.runner.store.merging import merge_into
from pbpbench.runner.store.results import Results
from pbpbench.runner.verify import Pool, Repeated, Verifier

log = logging.getLogger(__name__)

_MISSING = "no sound copy was found or could be downloaded"


class Session:
    """One command's work in the folder `out`. Close it to end its worker processes."""

    def __init__(
        self,
        out: Path,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        force: bool = False,
    ) -> None:
        self._out = out
        self._scheduler = scheduler
        self._force = force
        self._local = LocalPool(jobs or count_cores())
        self._cluster: ClusterPool | None = None
        # What the command's exit status depends on.
        self.planned_runs = 0
        self.failed_runs: dict[str, RunError] = {}
        self.missing_datasets: list[str] = []
        self.unwritten_files: list[Path] = []

    def close(self) -> None:
        self._local.close()
        if self._cluster:
            self._cluster.close()

    def run(self, plan: Plan) -> Results | None:
        """Carry out a plan, and give all that its folder then holds; None if there is nothing."""
        protocol = plan.protocol
        path = self._out / protocol.name
        infos, datasets, missing = gather_datasets(plan, path)
        self.missing_datasets += [name for name in missing if name not in self.missing_datasets]
        plan.check_files(infos, datasets)
        reasons = {name: _MISSING for name in missing if is_catalogued(name)}
        manifest = plan.manifest(infos, reasons)
        planned = len(manifest.slots())
        self.planned_runs += planned + len(manifest.labels)
        if manifest.labels and not planned:
            if not ((earlier := read_manifest(path)) and earlier.matches(manifest)):
                raise UsageError(
                    f"{', '.join(manifest.labels.values())} only relabels the shipped runs, which "
                    "are shown beside your own. Also name a method to run."
                )
        elif not planned and not (reasons and manifest.matches(read_manifest(path) or manifest)):
            log.info(f"{protocol.name}: nothing to run.")
            return None
        self._pool(plan)  # If a scheduler does not answer, nothing has been written.
        with holding(path):
            folder = Folder(path, protocol)
            if folder.manifest is None and (path / FILE_NAME).exists():
                log.info(f"The manifest in {path} is damaged, and starts anew with these runs.")
            results = self._fill(folder, plan, manifest, datasets)
        self.unwritten_files += folder.unwritten
        return results if planned or manifest.labels else None

    def _fill(
        self, folder: Folder, plan: Plan, today: Manifest, datasets: Mapping[str, Dataset]
    ) -> Results | None:
        reuse = Reuse(plan, today, folder, force=self._force)
        log.info(f"{plan.protocol.name}: {reuse.count(datasets)}.")
        if reuse.doubted:
            self._settle(reuse, folder, plan, datasets)
        to_run = reuse.to_run()
        merged = merge_into(folder, reuse.manifest, leaving=reuse.leaving(), force=self._force)
        manifest = self._with_short_runs(merged, today, plan, datasets)

        def store(run: Run, outcome: Outcome) -> None:
            folder.store(run, outcome)
            folder.export_progress(manifest)

        try:
            if to_run:
                folder.export_progress(manifest)
                self._execute(plan, to_run, datasets, store)
        except BaseException:
            with suppress(OSError):  # On a full disk this fails too, and can wait.
                folder.export(manifest, final=True)
            raise
        return folder.export(manifest, final=True)

    def _settle(
        self, reuse: Reuse, folder: Folder, plan: Plan, datasets: Mapping[str, Dataset]
    ) -> None:
        """The samples' runs are stored, since they are needed if the series have moved."""
        runs = [run for each in reuse.doubted.values() if not each.is_short for run in each.runs]
        self._execute(
            plan, [run for run in runs if not folder.read(run.key)], datasets, folder.store
        )
        stored = filter(None, (folder.read(run.key) for run in runs))
        made = {run.key: outcome for run, outcome in stored} | self.failed_runs
        found: dict[Pair, list[Repeated]] = {}
        for name, dataset in datasets.items():
            samples = {pair[1]: each for pair, each in reuse.doubted.items() if pair[0] == name}
            verified = Verifier(plan, dataset, self._pool(plan), made).verify(samples)
            found |= {(name, method): repeated for method, repeated in verified.items()}
        for each in (each for repeated in found.values() for each in repeated):
            if isinstance(each.new, RunError) and each.run.key not in self.failed_runs:
                self.failed_runs |= _store_all([(each.run, each.new)], folder.store)
        reuse.settle(found)

    def _with_short_runs(
        self, manifest: Manifest, today: Manifest, plan: Plan, datasets: Mapping[str, Dataset]
    ) -> Manifest:
        """Give them to each series of today's code that later code could not confirm otherwise."""
        changes = {}
        for (name, method), own in today.series.items():
            series = manifest.series.get((name, method))
            if series and own.key == series.key and plan.needs_short_runs(method):
                verifier = Verifier(plan, datasets[name], self._pool(plan))
                short_runs = series.short_runs or verifier.make_short_runs(method, series.planned)
                changes[name, method] = replace(series, short_runs=short_runs)
        return manifest.with_series(changes)

    def _execute(
        self,
        plan: Plan,
        runs: Sequence[Run],
        datasets: Mapping[str, Dataset],
        store: Callable[[Run, Outcome], None],
    ) -> None:
        runs = [run for run in runs if run.key not in self.failed_runs]
        for is_timed in False, True:
            if not (own := [run for run in runs if plan.is_timed(run.method) == is_timed]):
                continue
            if is_timed:
                log.info(f"{len(own)} runs go one at a time, because they are timed.")
                ended = self._local.execute(plan, own, datasets, alone=True)
            else:
                ended = self._pool(plan).execute(plan, own, datasets)
            with closing(ended):
                bar = tqdm(ended, plan.protocol.name, len(own), unit="run", disable=None)
                self.failed_runs |= _store_all(bar, store)

    def _pool(self, plan: Plan) -> Pool:
        if plan.protocol.timed or self._scheduler is None:
            return self._local
        self._cluster = self._cluster or ClusterPool(self._scheduler)
        return self._cluster


def preview(plan: Plan, out: Path, *, force: bool) -> str:
    """What `--dry-run` says: the runs of a plan, counted for each data set."""
    folder = Folder(out / plan.protocol.name, plan.protocol)
    infos, _, uncounted = gather_datasets(plan, folder.path, dry=True)
    reuse = Reuse(plan, plan.manifest(infos, {}), folder, force=force)
    manifest = reuse.manifest
    lines = [f"{plan.protocol.name}: {reuse.count(manifest.datasets)}"]
    for name, entry in manifest.datasets.items():
        methods = ", ".join(method for dataset, method in manifest.series if dataset == name)
        download = "; needs a download" if entry.info.in_catalogue and needs_download(name) else ""
        lines.append(f"  {name}: {reuse.count([name])} ({methods}){download}")
    lines += [f"  {source}: not counted" for source in uncounted]
    if folder.manifest and not folder.manifest.matches(manifest):
        lines.append(f"  The results for {folder.manifest.options()} would be replaced.")
    return "\n".join(lines)


def _store_all(
    ended: Iterable[tuple[Run, Outcome | RunError]], store: Callable[[Run, Outcome], None]
) -> dict[str, RunError]:
    """Store each run as it ends, and give those that fail. Like messages are shown once."""
    failures: Counter[tuple[str, str]] = Counter()
    failed = {}
    warned: set[tuple[str, str]] = set()
    for run, outcome in ended:
        label = f"{run.method} on {run.dataset}, repeat {run.repeat}"
        if isinstance(outcome, RunError):
            failed[run.key] = outcome
            failures[run.method, str(outcome)] += 1
            if failures[run.method, str(outcome)] == 1:
                log.info(f"Failed: {label}: {outcome}")
            continue
        store(run, outcome)
        for warning in outcome.warnings:
            if (kind := (run.method, warning.partition(":")[0])) not in warned:
                warned.add(kind)
                log.info(f"{label}: {warning}")
    for (method, reason), count in failures.items():
        if count > 1:
            log.info(f"{count} runs of {method} failed alike: {reason}")
    return failed
