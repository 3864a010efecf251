"""Which stored runs a plan may keep: those of today's code, and those that it confirms.

A series' key includes its code, so no run ever replaces another code's. Where other code has done
the same job, a sample of it is made under today's key. If that agrees, the manifest goes on naming
the earlier series, and records that it holds for today's code.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from pbpbench.evaluation.run import Run
from pbpbench.runner.environment import cpu_model
from pbpbench.runner.plan.plans import Plan
from pbpbench.runner.store.folder import Folder
from pbpbench.runner.store.manifest import Manifest, Pair, Series, distinct
from pbpbench.runner.store.old_formats import stored_job, stored_keys
from pbpbench.runner.store.results import codes_of
from pbpbench.runner.verify import Budget, Repeated, Sample, confirms, cost, take_sample

log = logging.getLogger(__name__)

CHEAP_SECONDS = 20
"""A series that took no longer is repeated in full, and a longer one for about so long."""


class Reuse:
    """A plan's manifest, set against what its folder holds. It writes nothing."""

    def __init__(self, plan: Plan, today: Manifest, folder: Folder, *, force: bool) -> None:
        self._plan, self._today, self._folder, self._force = plan, today, folder, force
        old = folder.manifest
        self._old = old if old and old.matches(today) else today.without(today.series)
        self._kept: dict[Pair, Series] = {}
        self._failed: set[Pair] = set()
        self._moved: set[str] = set()
        self.doubted: dict[Pair, Sample] = {}
        """The series that other code made, until `settle` has judged them."""
        for pair, series in () if force else today.series.items():
            if not (earlier := self._earlier(pair)):
                continue
            if earlier.code == series.code or earlier.key == series.key:
                self._keep(pair, earlier)
            elif earlier.short_runs or not plan.needs_short_runs(pair[1]):
                info, outcomes = today.datasets[pair[0]].info, folder.outcomes(earlier.key)
                curves = {} if folder.files(earlier.key) else folder.curves
                self.doubted[pair] = take_sample(
                    plan, info, pair[1], earlier, outcomes, curves, Budget(CHEAP_SECONDS)
                )

    @property
    def manifest(self) -> Manifest:
        """The plan's, with the earlier series that stand for its own."""
        retimed = self._retimed()
        kept = {
            (dataset, method): series
            for (dataset, method), series in self._kept.items()
            if not (dataset in retimed and self._plan.is_timed(method))
        }
        return self._today.with_series(kept).without(self._failed)

    def to_run(self) -> list[Run]:
        """Within a data set, the methods take turns."""
        runs, datasets = [], self._today.datasets
        for (dataset, method), series in self.manifest.series.items():
            repeats = range(series.planned) if self._force else self._lacking(method, series)
            runs += self._plan.repeats(datasets[dataset].info, method, repeats, series.key)
        return sorted(runs, key=lambda run: (list(datasets).index(run.dataset), run.repeat))

    def leaving(self) -> set[Pair]:
        """The folder's series that were not asked for, and must not share a table with the new."""
        protocol, retimed = self._plan.protocol, self._retimed()
        whole = replace(self._plan, methods=protocol.methods)
        codes = codes_of(protocol, self._old, self._moved)

        def has_moved(method: str, series: Series) -> bool:
            is_other_code = series.code != codes.get(method, series.code)
            return is_other_code and bool(self._folder.files(series.key))

        def has_other_times(dataset: str, method: str, series: Series) -> bool:
            if not (dataset in retimed and method in whole.methods and whole.is_timed(method)):
                return False
            return series.key != whole.series(self._today.datasets[dataset].info, method).key

        return {
            (dataset, method)
            for (dataset, method), series in self._old.series.items()
            if (dataset, method) not in self._today.series
            and (has_moved(method, series) or has_other_times(dataset, method, series))
        }

    def count(self, datasets: Collection[str]) -> str:
        """The runs on these data sets, as in: 12 runs, 8 stored, 4 to run."""
        planned = fresh = doubted = repeated = 0
        for (dataset, method), series in self.manifest.series.items():
            if dataset not in datasets:
                continue
            lacking = self._lacking(method, series)
            planned, fresh = planned + series.planned, fresh + len(lacking)
            if sample := self.doubted.get((dataset, method)):
                doubted += len(lacking & self._folder.outcomes(sample.series.key).keys())
                is_made = (self._folder.is_stored(run.key) for run in sample.runs)
                repeated += len(sample.runs) - (0 if sample.is_short else sum(is_made))
        text = f"{planned} runs, {planned - fresh} stored"
        if not doubted:
            return f"{text}, {planned if self._force else fresh} to run"
        if fresh > doubted:
            text += f", {fresh - doubted} to run"
        return f"{text}, {doubted} made by other code, {repeated} to repeat to check those"

    def settle(self, found: Mapping[Pair, Sequence[Repeated]]) -> None:
        """Keep each doubted series that its sample confirms."""
        self._moved = {pair[1] for pair, runs in found.items() if any(e.has_moved for e in runs)}
        kept = 0
        for pair, repeated in found.items():
            earlier, today = self.doubted[pair].series, self._today.series[pair]
            old, new = self._folder.outcomes(earlier.key), self._folder.files(today.key)
            # A method that has moved elsewhere may have moved outside this sample.
            has_moved = pair[1] in self._moved
            is_trusted = not has_moved or new.keys() >= old.keys()
            # Today's runs take over if they are more, or as many and the only ones with files.
            is_fuller = len(old) > len(new) or len(self._folder.files(earlier.key)) >= len(new)
            if not (has_moved or all(each.holds for each in repeated)):
                self._failed.add(pair)  # What is shown is replaced only on success.
            elif confirms(repeated) and is_trusted and is_fuller:
                self._keep(pair, earlier)
                kept += len(old)
            elif new.keys() >= set(range(earlier.planned)):
                self._kept[pair] = replace(today, planned=max(today.planned, earlier.planned))
        if kept:
            log.info(f"{self._today.protocol}: today's code confirms {kept} runs, which are kept.")
        self.doubted = {}

    def _keep(self, pair: Pair, earlier: Series) -> None:
        today = self._today.series[pair]
        self._kept[pair] = replace(earlier.confirmed_by(today), planned=today.planned)

    def _lacking(self, method: str, series: Series) -> set[int]:
        """The repeats that must run. A cheap row of runs.csv is run again, to get its file."""
        held = self._folder.outcomes(series.key)
        is_cheap = sum(map(cost, held.values())) <= CHEAP_SECONDS
        if is_cheap and not self._plan.needs_short_runs(method):
            held = self._folder.files(series.key)
        return set(range(series.planned)) - held.keys()

    def _retimed(self) -> set[str]:
        """The data sets on which a run is to be timed. All their times must then be today's."""
        return {
            dataset
            for (dataset, method), series in {**self._today.series, **self._kept}.items()
            if self._plan.is_timed(method)
            and (dataset, method) not in {*self.doubted, *self._failed}
            and (self._force or self._lacking(method, series))
        }

    def _earlier(self, pair: Pair) -> Series | None:
        """The same job's series: the one that the folder shows, or else the store's longest."""
        (dataset, method), shown = pair, self._old.series.get(pair)
        if (
            shown
            and shown.job in ("", self._today.series[pair].job)
            and self._old.datasets[dataset].digest == self._today.datasets[dataset].digest
            and self._folder.outcomes(shown.key)
        ):
            is_ours = all(each["cpu"] == cpu_model() for each in shown.environments)
            return shown if is_ours or not self._plan.is_timed(method) else None
        return self._in_store.get(pair)

    @cached_property
    def _in_store(self) -> dict[Pair, Series]:
        today = self._today
        found: dict[Pair, Series] = {}
        for key, run in self._folder.first_runs():
            pair = run.dataset, run.method
            if (
                pair in today.series.keys() - found.keys()
                and today.series[pair].job == stored_job(run.settings)
                and key in stored_keys(run, today.datasets[run.dataset].digest, today.seed)
            ):
                places = distinct(each.environment for each in self._folder.files(key).values())
                release = places[0]["libraries"]["pbpbench"]
                found[pair] = Series(key, 0, release=release, environments=tuple(places))
        return found
