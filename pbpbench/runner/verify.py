"""Whether today's code gives what a stored series holds. Both `check` and `run` ask this.

A sample of the series is made again. Runs that are timed take too long for that, and those whose
workers race never repeat. Such a series keeps the scores of a few *short runs*, on a few rows and
one worker, and those are made again in its place.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbpbench.data import Dataset
from pbpbench.data.info import DatasetInfo, describe_dataset
from pbpbench.errors import RunError
from pbpbench.evaluation.run import Outcome, Run
from pbpbench.runner.code import Code
from pbpbench.runner.environment import rounds_alike
from pbpbench.runner.execute.cluster import ClusterPool
from pbpbench.runner.execute.local import LocalPool
from pbpbench.runner.plan.plans import Plan
from pbpbench.runner.store.manifest import Series

Pool = LocalPool | ClusterPool

TOLERANCE = 1e-5
"""Relative. Other processors and BLAS kernels move the papers' scores by under a tenth of it."""
FEWEST_REPEATS = 3
"""One is too few, since two stopping rules can give the same run on most splits."""
_SHORT_ROWS = 500
"""A short run has fewer rows, not fewer epochs, so that it still meets its stopping rule."""
_CURVE_ROUNDING = 2e-4
"""The CSV files have curves to four digits or more."""
_NUDGES = {"float64": 1e-10, "float32": 1e-6}
_NUDGE_MARGIN, _SPREAD_MARGINS = 5, (0.5, 3)
"""A run that rounding changes may move by 5 times what a nudge does to it, but that is held between
these multiples of the repeats' standard deviation, or a fault that diverges would excuse itself."""


@dataclass(frozen=True)
class Sample:
    """The runs that speak for a stored series."""

    series: Series
    runs: Sequence[Run]
    """As today's code would make them."""
    old: Mapping[int, Outcome]
    """What the series holds, by repeat, also outside the sample."""
    curves: Mapping[str, pd.DataFrame]
    """The further CSV files, if they hold its rows."""

    @property
    def is_short(self) -> bool:
        return bool(self.series.short_runs)


@dataclass(frozen=True)
class Repeated:
    run: Run
    old: Outcome
    new: Outcome | RunError
    is_short: bool
    moved: Sequence[str] = ()
    """The scores that differ by more than rounding explains."""
    moved_arrays: Sequence[str] = ()
    """Likewise its stored arrays, and the further CSV files that have its rows."""
    lacking: Sequence[str] = ()
    """What today's run gives, and the stored one does not have."""
    is_sensitive: bool = False
    """Whether it differs, and the last digits of its data were seen to change it as well."""

    @property
    def has_moved(self) -> bool:
        return bool(self.moved or self.moved_arrays)

    @property
    def holds(self) -> bool:
        return not (self.has_moved or isinstance(self.new, RunError))


def confirms(repeated: Sequence[Repeated]) -> bool:
    """Whether the series that these were sampled from can stand for today's code."""
    return all(each.holds and not each.lacking for each in repeated)


def cost(outcome: Outcome) -> float:
    """In seconds. A row of runs.csv has only the time of training."""
    return max(outcome.seconds, float(np.nan_to_num(outcome.scores.get("train_seconds", 0.0))))


class Budget(NamedTuple):
    """A sample has a series' first repeats: as many as took `seconds`, but never too few."""

    seconds: float
    most: int | None = None
    costly: float = math.inf
    """Of runs that each took longer, one is enough."""


def take_sample(
    plan: Plan,
    dataset: DatasetInfo,
    method: str,
    series: Series,
    old: Mapping[int, Outcome],
    curves: Mapping[str, pd.DataFrame],
    budget: Budget,
) -> Sample:
    """The series' short runs, or else its first repeats."""
    if series.short_runs:
        short = dict(enumerate(map(Outcome, series.short_runs)))
        return Sample(series, _short_runs(plan, dataset, method, len(short)), short, {})
    # The median, since a process's first run also waits for imports and compilation.
    each = statistics.median(map(cost, old.values()))
    fewest = 1 if each > budget.costly else FEWEST_REPEATS
    count = max(fewest, int(budget.seconds / each) if each else len(old))
    repeats = sorted(old)[:count][: budget.most]
    return Sample(series, plan.repeats(dataset, method, repeats), old, curves)


@dataclass(frozen=True)
class Verifier:
    """Repeats runs on one data set."""

    plan: Plan
    dataset: Dataset
    pool: Pool
    made: Mapping[str, Outcome | RunError] = field(default_factory=dict)
    """The runs that today's code has made already, by key."""

    def verify(self, samples: Mapping[str, Sample]) -> dict[str, list[Repeated]]:
        """The runs of each method's sample, each beside its stored one."""
        short = {method: each for method, each in samples.items() if each.is_short}
        full = {method: each for method, each in samples.items() if not each.is_short}
        found = self._shortened()._verify(short) | self._verify(full)
        return {method: found[method] for method in samples}

    def make_short_runs(self, method: str, planned: int) -> tuple[Mapping[str, Any], ...]:
        """What a series of today's code keeps, to be confirmed by; nothing if such a run fails."""
        count = min(planned, FEWEST_REPEATS)
        runs = _short_runs(self.plan, describe_dataset(self.dataset), method, count)
        outcomes = [each for each in self._shortened()._execute(runs) if isinstance(each, Outcome)]
        return tuple(map(self._results, outcomes)) if len(outcomes) == count else ()

    def _verify(self, samples: Mapping[str, Sample]) -> dict[str, list[Repeated]]:
        runs = [run for sample in samples.values() for run in sample.runs]
        found: dict[str, list[Repeated]] = {method: [] for method in samples}
        for run, new in zip(runs, self._execute(runs), strict=True):
            found[run.method].append(self._compare(run, new, samples[run.method]))
        for method, repeated in found.items():
            for place, each in enumerate(repeated):
                if each.has_moved:
                    repeated[place] = self._allow_for_rounding(each, samples[method])
                    if repeated[place].has_moved:  # That settles it, and spares the others' nudges.
                        break
        return found

    def _compare(self, run: Run, new: Outcome | RunError, sample: Sample) -> Repeated:
        old = sample.old[run.repeat]
        if isinstance(new, RunError):
            return Repeated(run, old, new, sample.is_short)
        arrays = [
            name for name, array in old.arrays.items() if _differ(array, new.arrays.get(name))
        ]
        moved = self._moved(old, new)
        lacking = [
            name for name in moved if all(pd.isna(e.scores.get(name)) for e in sample.old.values())
        ]
        moved = [name for name in moved if name not in lacking]
        if old.arrays and self.plan.protocol.export([]):  # CSV files are made from the arrays.
            lacking += [name for name in new.arrays if name not in old.arrays]
        moved_arrays = self._moved_curves(run, new, sample.curves) or arrays
        return Repeated(run, old, new, sample.is_short, moved, moved_arrays, lacking)

    def _moved_curves(
        self, run: Run, outcome: Outcome, curves: Mapping[str, pd.DataFrame]
    ) -> list[str]:
        place = {"dataset": run.dataset, "method": run.method, "repeat": run.repeat}
        moved = []
        for stem, new in self.plan.protocol.export([(run, outcome)]).items() if curves else ():
            old = curves.get(stem, new)
            for name in place.keys() & set(old):
                old = old[old[name] == place[name]]
            if old.empty or new.empty:  # Some files hold only the runs that a figure shows.
                continue
            before, now = (frame.drop(columns=list(place), errors="ignore") for frame in (old, new))
            margin = _CURVE_ROUNDING * before.abs().max().to_numpy()
            if before.shape != now.shape or not np.allclose(before, now, 0, margin, equal_nan=True):
                moved.append(f"{stem}.csv")
        return moved

    def _allow_for_rounding(self, each: Repeated, sample: Sample) -> Repeated:
        """Tell a change in the code from one in the last digits, which can move a stopping epoch.

        Only another processor or other libraries change those. The run is then made again as it
        is, and with its data nudged up and down. If it repeats, yet a nudge changes it, then so
        would the other processor, and it gets a wider margin.
        """
        new = each.new
        assert isinstance(new, Outcome)
        if not _may_round_differently(sample.series, each.run, new):
            return each
        usual = self.plan.methods[each.run.method].dtype
        nudge = _NUDGES.get(each.run.settings.get("model", {}).get("dtype"), _NUDGES[usual])
        tries = [self._nudged(size)._execute([each.run])[0] for size in (0, nudge, -nudge)]
        outcomes = [one for one in tries if isinstance(one, Outcome)]
        if len(outcomes) < len(tries):
            return each
        again, *nudged = outcomes
        if self._moved(new, again) or not any(self._moved(new, one) for one in nudged):
            return each

        def is_far(score: str) -> bool:
            scores: list[Any] = [self._results(one).get(score) for one in (each.old, new, *nudged)]
            before, *values = scores
            # A word, such as why it stopped, follows the numbers.
            if isinstance(before, str) or any(_is_close(before, value) for value in values):
                return False
            if not all(isinstance(value, Real) for value in scores):
                return True
            spread = np.nanstd([one.scores.get(score, np.nan) for one in sample.old.values()])
            margin = np.clip(_NUDGE_MARGIN * np.ptp(values), *np.multiply(_SPREAD_MARGINS, spread))
            return not abs(before - values[0]) <= margin

        moved = list(filter(is_far, each.moved))
        return replace(each, moved=moved, moved_arrays=(), is_sensitive=True)

    def _moved(self, old: Outcome, new: Outcome) -> list[str]:
        """The scores that differ, or that only one of the runs has."""
        before, now = self._results(old), self._results(new)
        return [name for name in before | now if not _is_close(before.get(name), now.get(name))]

    def _results(self, outcome: Outcome) -> dict[str, Any]:
        """The scores that must repeat: those that it has, and that are not the machine's."""
        machine = self.plan.protocol.machine_scores
        return {
            name: value
            for name, value in outcome.scores.items()
            if pd.notna(value) and not (name.endswith("seconds") or name in machine)
        }

    def _execute(self, runs: Sequence[Run]) -> list[Outcome | RunError]:
        outcomes = dict(self.made)
        if new := [run for run in runs if run.key not in outcomes]:
            with closing(
                self.pool.execute(self.plan, new, {new[0].dataset: self.dataset})
            ) as ended:
                outcomes |= {run.key: outcome for run, outcome in ended}
        return [outcomes[run.key] for run in runs]

    def _shortened(self) -> "Verifier":
        """Evenly spaced rows, since a table may be sorted."""
        X, y = self.dataset.X, self.dataset.y
        rows = slice(None, None, math.ceil(len(y) / _SHORT_ROWS))
        short = replace(self.dataset, X=X[rows], y=y[rows], donor_train_rows=None)
        return Verifier(self.plan, short, self.pool)

    def _nudged(self, size: float) -> "Verifier":
        """Equal values stay equal, and the change is none that standardising would undo."""

        def nudge(values: np.ndarray) -> np.ndarray:
            return values * (1 + size * np.cos(1000 * values))

        dataset = self.dataset
        y = nudge(dataset.y) if dataset.task == "regression" else dataset.y
        return Verifier(self.plan, replace(dataset, X=nudge(dataset.X), y=y), self.pool)


def _short_runs(plan: Plan, dataset: DatasetInfo, method: str, count: int) -> list[Run]:
    runs = plan.repeats(dataset, method, range(count))
    if plan.methods[method].repeatable:
        return runs
    settings = runs[0].settings
    alone = {**settings, "model": {**settings["model"], "n_workers": 1}}
    return [replace(run, settings=alone) for run in runs]


def _may_round_differently(series: Series, run: Run, new: Outcome) -> bool:
    has_other_libraries = series.libraries not in ("", Code(*run.settings["code"]).libraries)
    return has_other_libraries or not all(
        rounds_alike(e, new.environment) for e in series.environments
    )


def _is_close(old: Any, new: Any) -> bool:
    if isinstance(old, Real) and isinstance(new, Real):
        return math.isclose(old, new, rel_tol=TOLERANCE)
    return bool(old == new)


def _differ(old: np.ndarray, new: np.ndarray | None) -> bool:
    if new is None or old.shape != new.shape:
        return True
    if not old.dtype.kind == new.dtype.kind == "f":
        return not np.array_equal(old, new)
    scale = np.abs(old[np.isfinite(old)]).max(initial=0)
    return not np.allclose(old, new, rtol=0, atol=TOLERANCE * scale, equal_nan=True)
