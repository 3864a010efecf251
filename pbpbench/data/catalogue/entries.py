"""The entries of datasets.yaml, as values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from pbpbench.data.dataset import Task
from pbpbench.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Source:
    """A data file: how to know it, how to read it, and at most one place that has it."""

    file: str
    bytes: int
    sha256: str
    reader: Mapping[str, Any]
    package: str | None = None
    url: str | None = None
    member: str | None = None
    openml: int | None = None


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One set of the catalogue. datasets.yaml explains the fields."""

    name: str
    title: str
    task: Task = "regression"
    rows: int
    inputs: int
    target: str
    target_name: str = ""
    log_target: bool = False
    unit: str = ""
    drop: list[str] = field(default_factory=list)
    encode: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, float] = field(default_factory=dict)
    donor_train_rows: int | None = None
    licence: str
    credit: str
    caveat: str = ""
    digest: str = ""
    scikit_learn: str | None = None
    original: Source | None = None
    """The publisher's file, which is the one that the cache and a mirror hold."""
    sources: tuple[Source, ...] = ()


@cache
def catalogue() -> dict[str, Entry]:
    """Every set by name, in the file's order."""
    import yaml

    # A wheel has the file beside this module; a checkout has it at the top.
    here = Path(__file__).resolve()
    path = here.with_name("datasets.yaml")
    if not path.exists():
        path = here.parents[3] / "datasets.yaml"
    described = yaml.safe_load(path.read_bytes())
    return {name: _entry(name, **fields) for name, fields in described.items()}


def find_entry(name: str) -> Entry:
    """The set of that name, in any letter case."""
    if entry := catalogue().get(name.lower()):
        return entry
    guess = "".join(f" Did you mean {near}?" for near in get_close_matches(name, catalogue(), 1))
    raise UsageError(
        f"Unknown data set {name!r}.{guess} The catalogue has {', '.join(catalogue())}."
    )


def _entry(name: str, **fields: Any) -> Entry:
    if "file" in fields:
        shared = {key: fields.pop(key) for key in ("file", "bytes", "sha256", "reader")}
        fields["original"] = Source(**shared)
        fields["sources"] = tuple(Source(**shared | own) for own in fields["sources"])
    return Entry(name=name, **fields)
