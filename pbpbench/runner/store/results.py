"""A protocol's exported results: all that tables, figures and claims may read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from pbpbench.data.info import DatasetInfo
from pbpbench.errors import UsageError
from pbpbench.evaluation.methods import Method
from pbpbench.evaluation.run import Settings
from pbpbench.evaluation.user_methods import make_method
from pbpbench.method_specs import parse_spec
from pbpbench.runner.code import Code, job_digest, todays_code
from pbpbench.runner.protocol import Protocol
from pbpbench.runner.store import exports
from pbpbench.runner.store.manifest import Manifest, Pair, read_manifest


@dataclass(frozen=True, eq=False)
class Results:
    protocol: Protocol
    manifest: Manifest
    """What was planned, with which options, and where it ran."""
    runs: pd.DataFrame
    """A row a run: dataset, method, repeat, seed, quick, then the run's scores."""
    summary: pd.DataFrame
    """A row a data set and method: dataset, method, runs, planned, quick, then for each numeric
    score its mean as `<score>` and its standard error as `<score>_se`."""
    extras: Mapping[str, pd.DataFrame]
    """What `Protocol.export` gave."""
    out: Path | None = None
    """The folder of results that they are in."""
    borrowed: Mapping[Pair, str] = field(default_factory=dict)
    """The data sets and methods whose runs are the reference's, each with their release."""
    order: Sequence[str] = ()
    """The methods that come first, among which are those of `quoted`."""
    quoted: Mapping[str, str] = field(default_factory=dict)
    """The published methods that get a column in the tables of scores, by their labels."""
    _siblings: dict[str, "Results | None"] = field(default_factory=dict)

    def sibling(self, protocol: Protocol) -> "Results | None":
        """What the same folder holds of another protocol."""
        if self.out and protocol.name not in self._siblings:
            self._siblings[protocol.name] = read_results(self.out, protocol)
        return self._siblings.get(protocol.name)

    @property
    def datasets(self) -> dict[str, DatasetInfo]:
        """Those that have a finished run, in order."""
        return {name: self.manifest.datasets[name].info for name in self.runs["dataset"].unique()}

    @property
    def methods(self) -> list[str]:
        """Those that have a finished run, in order."""
        ran = set(self.runs["method"])
        return [name for name in dict.fromkeys([*self.order, *self.runs["method"]]) if name in ran]

    @property
    def settings(self) -> Settings:
        """Those that the runs were made with."""
        scope = self.protocol.quick if self.manifest.quick else self.protocol.full
        return {**scope.settings, **self.manifest.overrides}

    @cached_property
    def counts(self) -> dict[Pair, tuple[int, int]]:
        """The finished and the planned runs of each data set and method."""
        rows = self.summary[["dataset", "method", "runs", "planned"]].itertuples(index=False)
        return {(dataset, method): (done, planned) for dataset, method, done, planned in rows}

    @cached_property
    def stale(self) -> dict[Pair, str]:
        """The data sets and methods whose runs today's code has not made or confirmed.

        With each is what differs: the "source", or only the "libraries".
        """
        own = {pair for pair, (done, _) in self.counts.items() if done} - self.borrowed.keys()
        today = codes_of(self.protocol, self.manifest, {method for _, method in own})
        stale = {}
        for dataset, method in filter(own.__contains__, self.manifest.series):
            series, code = self.manifest.series[dataset, method], today.get(method)
            if self._has_another_file(dataset, method, series.job):
                stale[dataset, method] = "source"
            elif series.code != code:
                is_ours = code and code.source == series.source
                stale[dataset, method] = "libraries" if is_ours else "source"
        return stale

    def _has_another_file(self, dataset: str, name: str, job: str) -> bool:
        """Whether a file of predictions has changed. One that is elsewhere may well not have."""
        with suppress(UsageError):
            if parse_spec(self.manifest.estimators.get(name, "")).is_file:
                method = find_method(self.protocol, self.manifest, name)
                info = self.manifest.datasets[dataset].info
                return job != job_digest(self.protocol.run_settings(info, method, self.settings))
        return False

    def is_paper_data(self, dataset: str) -> bool:
        """Whether published values apply: a user's table may bear a catalogue set's name."""
        entry = self.manifest.datasets.get(dataset)
        return entry is not None and (entry.info.in_catalogue or not self.protocol.takes_datasets)

    def is_complete(self, dataset: str, method: str) -> bool:
        """Whether these runs can bear a verdict.

        That takes today's source, the paper's data and settings, and all repeats.
        """
        if self.stale.get((dataset, method)) == "source":
            return False
        if self.manifest.quick or self.manifest.overrides or not self.is_paper_data(dataset):
            return False
        usual = self.protocol.usual_repeats(self.manifest.datasets[dataset].info)
        done, planned = self.counts.get((dataset, method), (0, 0))
        return done >= max(planned, usual)

    def only(self, datasets: Sequence[str], methods: Sequence[str]) -> "Results":
        """The same, cut down to these data sets and methods, and in their order."""

        def rows(frame: pd.DataFrame) -> pd.DataFrame:
            for column, names in ("method", methods), ("dataset", datasets):
                if column in frame:
                    places = pd.Index(names, dtype=object).unique().get_indexer(frame[column])
                    frame = frame.iloc[np.argsort(places, stable=True)[np.sum(places < 0) :]]
            return frame

        return replace(self._with_frames(rows), order=methods)

    def relabelled(self, labels: Mapping[str, str]) -> "Results":
        """The same, with new labels for the methods that `labels` names."""

        def label(name: str) -> str:
            return labels.get(name, name)

        def rows(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.assign(method=frame["method"].map(label)) if "method" in frame else frame

        series = {(name, label(m)): each for (name, m), each in self.manifest.series.items()}
        specs = self.manifest.estimators
        specs = {**specs, **{new: specs.get(old, old) for old, new in labels.items()}}
        return replace(
            self._with_frames(rows),
            manifest=replace(self.manifest, series=series, estimators=specs),
            borrowed={(name, label(m)): each for (name, m), each in self.borrowed.items()},
            order=list(map(label, self.order)),
        )

    def _with_frames(self, change: Callable[[pd.DataFrame], pd.DataFrame]) -> "Results":
        extras = {stem: change(frame) for stem, frame in self.extras.items()}
        return replace(self, runs=change(self.runs), summary=change(self.summary), extras=extras)


def find_method(protocol: Protocol, manifest: Manifest, name: str) -> Method:
    """The method behind a name in the manifest. Raises UsageError if it cannot be had here."""
    if not (text := manifest.estimators.get(name, name)):
        raise UsageError("the release that ran it did not record its module")
    return replace(make_method(parse_spec(text), protocol.methods), name=name)


def codes_of(protocol: Protocol, manifest: Manifest, names: Iterable[str]) -> dict[str, Code]:
    """Today's code for each of these methods that can be had here."""
    codes = {}
    for name in names:
        with suppress(UsageError):
            codes[name] = todays_code(protocol, find_method(protocol, manifest, name))
    return codes


def make_results(
    protocol: Protocol,
    manifest: Manifest,
    runs: pd.DataFrame,
    extras: Mapping[str, pd.DataFrame],
    out: Path | None = None,
) -> Results:
    """Results from the rows of runs.csv."""
    runs = runs.drop(columns="key", errors="ignore")
    summary = exports.summarise(manifest, runs)
    return Results(protocol, manifest, runs, summary, extras, out, order=list(protocol.methods))


def read_results(out: Path, protocol: Protocol) -> Results | None:
    """What `out` holds of a protocol, or None if no run has finished. It needs no store."""
    folder = Path(out) / protocol.name
    manifest = read_manifest(folder)
    if manifest is None:
        return None
    runs = exports.runs_frame(manifest, exports.read_rows(folder))
    exports.check_runs(folder, manifest, runs)
    if runs.empty:
        return None
    blank = protocol.export([])
    extras = {
        stem: exports.read_extra(folder, manifest, stem, list(blank.get(stem, ())))
        for stem in manifest.extras
    }
    return make_results(protocol, manifest, runs, extras, Path(out))
