"""`check` on one protocol's folder: which runs can be verified here, and the record of a pass."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pbpbench.data import Dataset, load_dataset
from pbpbench.data.commands import needs_download
from pbpbench.data.info import describe_dataset
from pbpbench.errors import PbpbenchError
from pbpbench.evaluation.run import Outcome
from pbpbench.runner.execute.local import LocalPool
from pbpbench.runner.plan.plans import Plan, require_library
from pbpbench.runner.plan.request import Request, is_catalogued
from pbpbench.runner.store.exports import row_scores
from pbpbench.runner.store.folder import Folder, holding
from pbpbench.runner.store.manifest import DatasetEntry, Series, read_manifest, write_manifest
from pbpbench.runner.store.results import Results, find_method
from pbpbench.runner.verify import Budget, Repeated, Verifier, confirms, take_sample
from pbpbench.waiting import waiting

BUDGET = Budget(seconds=0.5, most=20, costly=10)
"""Three runs of each booster on each large set would take hours."""


@dataclass
class Checked:
    """What came of one data set."""

    protocol: str
    dataset: str
    stored: int
    sources: Sequence[str]
    """The items of `--datasets` that name it."""
    repeated: dict[str, list[Repeated]] = field(default_factory=dict)
    """By method."""
    confirmed: dict[str, Series] = field(default_factory=dict)
    """Those that can stand for today's code, as `accept` records them."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each of these methods could not be checked; under "" if none could."""
    is_broken: bool = False
    """Whether that includes a fault, and not only what this machine lacks."""

    @property
    def runs(self) -> list[Repeated]:
        return [each for repeated in self.repeated.values() for each in repeated]


def _is_named(source: str, entry: DatasetEntry) -> bool:
    """Whether an item of `--datasets` means this data set: by its name, or as its file."""
    name = entry.info.name
    if entry.info.in_catalogue:
        return source.lower() == name
    file = Path(entry.table.get("path", ""))
    is_its_file = Path(source).name == file.name if file.name else Path(source).stem == name
    return source == name or (is_its_file and not is_catalogued(source))


def check_results(
    results: Results, out: Path, sources: Sequence[str], pool: LocalPool, *, in_full: bool
) -> Iterator[Checked]:
    """Each of the data sets that `sources` name, or all. Only a named one is downloaded.

    A timed series that has no short runs is repeated only if `in_full` is set.
    """
    protocol, manifest = results.protocol, results.manifest
    folder = Folder(out / protocol.name, protocol)
    methods, absent, lost = {}, {}, set()
    for name in results.methods:
        try:
            methods[name] = find_method(protocol, manifest, name)
            require_library(methods[name])
        except PbpbenchError as error:
            absent[name] = str(error)
            lost |= {name} - methods.keys()
    request = Request(seed=manifest.seed, quick=manifest.quick)
    plan = Plan(protocol, request, (), methods, results.settings, manifest.overrides, False)

    for name, rows in results.runs.groupby("dataset", sort=False):
        entry = manifest.datasets[name]
        named = [source for source in sources if _is_named(source, entry)]
        if sources and not named:
            continue
        checked = Checked(protocol.name, name, len(rows), named)
        present = {method: manifest.series[name, method] for method in rows["method"].unique()}
        checked.is_broken = not lost.isdisjoint(present)
        for method, series in present.items():
            if reason := absent.get(method) or _obstacle(plan, method, series, in_full):
                checked.left_out[method] = reason
        if wanted := {m: series for m, series in present.items() if m not in checked.left_out}:
            try:
                dataset = _load(results, entry, named)
            except PbpbenchError as error:
                checked.left_out = {"": str(error)}
                checked.is_broken |= not (entry.info.in_catalogue and needs_download(name))
            else:
                with waiting(f"Repeating runs of {protocol.name} on {name}"):
                    _verify(checked, wanted, Verifier(plan, dataset, pool), folder)
        yield checked


def accept(out: Path, found: Sequence[Checked]) -> None:
    """Record in each protocol's manifest that the confirmed series hold for today's code."""
    for protocol in dict.fromkeys(checked.protocol for checked in found if checked.confirmed):
        with holding(out / protocol):
            if not (manifest := read_manifest(out / protocol)):
                continue
            # Another command may have changed the folder while the check ran.
            changes = {
                (checked.dataset, method): shown.confirmed_by(series)
                for checked in found
                for method, series in checked.confirmed.items()
                if checked.protocol == protocol
                and (shown := manifest.series.get((checked.dataset, method)))
                and shown.key == series.key
            }
            write_manifest(out / protocol, manifest.with_series(changes))


def _obstacle(plan: Plan, method: str, series: Series, in_full: bool) -> str:
    """Why a series that an earlier release stored without short runs is passed over, if it is."""
    if series.short_runs:
        return ""
    if not plan.methods[method].repeatable:
        return "its runs never repeat exactly"
    if plan.is_timed(method) and not in_full:
        return "it is timed; name its protocol to repeat it in full"
    return ""


def _verify(
    checked: Checked, wanted: Mapping[str, Series], verifier: Verifier, folder: Folder
) -> None:
    plan, info = verifier.plan, describe_dataset(verifier.dataset)
    samples = {
        name: take_sample(plan, info, name, each, _as_shown(folder, each), folder.curves, BUDGET)
        for name, each in wanted.items()
    }
    checked.repeated = verifier.verify(samples)
    for method, series in wanted.items():
        if confirms(checked.repeated[method]):
            today = plan.series(info, method)
            # The settings of a timed run describe its machine too, and those have not changed.
            job = series.job if plan.is_timed(method) else today.job
            checked.confirmed[method] = series.confirmed_by(replace(today, job=job))


def _as_shown(folder: Folder, series: Series) -> dict[int, Outcome]:
    """The scores that runs.csv has, which the tables are made from, with any stored arrays."""
    files = folder.files(series.key)
    return {
        repeat: Outcome(
            row_scores(folder.rows[key]), files[repeat].arrays if repeat in files else {}
        )
        for repeat, key in enumerate(series.run_keys())
        if key in folder.rows
    }


def _load(results: Results, entry: DatasetEntry, named: Sequence[str]) -> Dataset:
    protocol, info = results.protocol, entry.info
    if not protocol.takes_datasets:
        return protocol.make_dataset(info.name)
    offline = None if named else True
    if info.in_catalogue:
        return load_dataset(info.name, offline=offline)
    paths = [source for source in named if source != info.name or Path(source).is_file()]
    if not (path := paths[0] if paths else entry.table.get("path")):
        raise PbpbenchError("its file is not recorded, so name that with --datasets")
    options = entry.table.get("options", {})
    table = load_dataset(path, target=info.target, task=protocol.task, offline=offline, **options)
    return replace(table, name=info.name)
