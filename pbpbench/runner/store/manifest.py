"""Which stored run stands for each data set, method and repeat, and how many were planned."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pbpbench.atomic import write_text
from pbpbench.data.info import DatasetInfo
from pbpbench.errors import PbpbenchError
from pbpbench.runner.code import Code
from pbpbench.runner.environment import Environment
from pbpbench.runner.store.old_formats import upgraded_manifest

FORMAT = 3
FILE_NAME = "manifest.json"
MAX_REPEATS = 100_000
_INFO_FIELDS = (
    "rows",
    "inputs",
    "indicators",
    "target",
    "unit",
    "in_catalogue",
    "classes",
    "target_values",
)

Pair = tuple[str, str]
"""A data set and a method."""
Slot = tuple[str, str, int]
"""A data set, a method and a repeat."""


class DamagedManifestError(PbpbenchError):
    """The manifest cannot be read, though this version should be able to."""


@dataclass(frozen=True)
class Series:
    """The repeats of one method on one data set."""

    key: str
    """A hash of all that decides their results but the repeat."""
    planned: int
    source: str = ""
    """The digest of the code that made these runs, or that last confirmed them."""
    libraries: str = ""
    """The same for the versions of its libraries."""
    release: str = ""
    """The version of pbpbench that made them, if that was recorded."""
    job: str = ""
    """A digest of their settings, if that was recorded."""
    environments: tuple[Environment, ...] = ()
    """Where they were made."""
    short_runs: tuple[Mapping[str, Any], ...] = ()
    """The scores by which runs are confirmed that cannot be repeated. See `verify.py`."""

    @property
    def code(self) -> Code:
        return Code(self.source, self.libraries)

    def __post_init__(self) -> None:
        is_count = isinstance(self.planned, int) and 0 <= self.planned <= MAX_REPEATS
        if not (is_count and re.fullmatch("[0-9a-f]+", self.key)):
            raise ValueError(f"not a series of runs: {self}")

    def confirmed_by(self, today: "Series") -> "Series":
        """The same runs, standing for those of `today`."""
        return replace(self, source=today.source, libraries=today.libraries, job=today.job)

    def run_keys(self) -> list[str]:
        return [f"{self.key}-{repeat}" for repeat in range(self.planned)]


@dataclass(frozen=True)
class DatasetEntry:
    info: DatasetInfo
    digest: str
    """Of what its methods must share to be compared: the arrays and the splits."""
    table: Mapping[str, Any] = field(default_factory=dict)
    """For a table of the user's: its `path`, and the `options` that it was read with."""


@dataclass(frozen=True, kw_only=True)
class Manifest:
    protocol: str
    seed: int
    quick: bool
    overrides: Mapping[str, Any]
    datasets: Mapping[str, DatasetEntry]
    series: Mapping[Pair, Series]
    """In the order of the data sets."""
    missing: Mapping[str, str] = field(default_factory=dict)
    estimators: Mapping[str, str] = field(default_factory=dict)
    """What `--methods` gave after the label of each of the user's; empty if that is not known."""
    reference: bool | None = None
    """Whether the shipped runs are shown beside these. None until a command has said."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What the user calls the shipped runs of a method, by its own name."""
    extras: tuple[str, ...] = ()
    """The stems of the CSV files that the protocol adds."""
    extra_rows: Mapping[str, int] = field(default_factory=dict)
    """How many rows each of them has, by which a cut file is noticed."""
    exported: bool = False
    """False while the CSV files may lag the store, as during a command or after it was killed."""

    @property
    def environments(self) -> list[Environment]:
        """Each distinct one in which a run was made."""
        return distinct(place for each in self.series.values() for place in each.environments)

    def slots(self) -> dict[str, Slot]:
        """Each planned run's place, by its key."""
        return {
            key: (*pair, repeat)
            for pair, series in self.series.items()
            for repeat, key in enumerate(series.run_keys())
        }

    def matches(self, other: "Manifest") -> bool:
        """Whether both have the same options, so that their runs may share a table."""
        return (self.seed, self.quick, self.overrides) == (other.seed, other.quick, other.overrides)

    def options(self) -> str:
        """The options that tell this manifest from one that it does not match."""
        settings = (f"--set {key}={value}" for key, value in self.overrides.items())
        return " ".join([f"--seed {self.seed}", *(["--quick"] if self.quick else []), *settings])

    def with_series(self, changes: Mapping[Pair, Series]) -> "Manifest":
        return replace(self, series={**self.series, **changes})

    def without(self, pairs: Collection[Pair]) -> "Manifest":
        """The same less these series, and less any data set that has no other."""
        series = {pair: each for pair, each in self.series.items() if pair not in pairs}
        return replace(
            self, datasets={name: self.datasets[name] for name, _ in series}, series=series
        )


def distinct(environments: Iterable[Environment]) -> list[Environment]:
    return list({json.dumps(each, sort_keys=True): each for each in environments}.values())


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Each environment is written once, and a series names its own by their places."""
    fields, environments = asdict(manifest), manifest.environments
    for entry in fields["datasets"].values():
        entry["info"] = {name: entry["info"][name] for name in _INFO_FIELDS}
        entry["methods"] = {}
    for (dataset, method), series in fields.pop("series").items():
        series["environments"] = [environments.index(each) for each in series["environments"]]
        fields["datasets"][dataset]["methods"][method] = series
    text = json.dumps({"format": FORMAT, **fields, "environments": environments}, indent=1)
    write_text(folder / FILE_NAME, text + "\n")


def read_manifest(folder: Path) -> Manifest | None:
    """The manifest in a protocol's folder, or None if nothing was run there."""
    path = folder / FILE_NAME
    if not path.is_file():
        return None
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields.pop("format")) > FORMAT:
            raise PbpbenchError(f"{path} was written by a newer pbpbench: upgrade to read it.")
        return _parse(**upgraded_manifest(fields, version))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DamagedManifestError(
            f"{path} is damaged. `pbpbench run {folder.name}` writes it anew from the stored runs."
        ) from error


def read_sound_manifest(folder: Path) -> Manifest | None:
    """The same, for a command that will write a damaged one anew."""
    with suppress(DamagedManifestError):
        return read_manifest(folder)
    return None


def _parse(
    datasets: Mapping[str, Any], environments: list[Environment], extras: list[str], **options: Any
) -> Manifest:
    entries, series = {}, {}
    for name, entry in datasets.items():
        for method, fields in entry.pop("methods").items():
            fields["environments"] = tuple(environments[place] for place in fields["environments"])
            series[name, method] = Series(short_runs=tuple(fields.pop("short_runs", ())), **fields)
        entries[name] = DatasetEntry(DatasetInfo(name=name, **entry.pop("info")), **entry)
    stems = tuple(Path(stem).name for stem in extras)
    return Manifest(datasets=entries, series=series, extras=stems, **options)
