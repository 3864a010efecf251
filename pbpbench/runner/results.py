"""A protocol's exported results: all that tables, figures and claims may read."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pbpbench.runner.exports import read_export, read_rows, runs_frame, summarise
from pbpbench.runner.manifest import DatasetInfo, read_manifest

__all__ = ["DatasetInfo", "Results", "read_results"]


@dataclass(frozen=True)
class Results:
    protocol: str
    runs: pd.DataFrame
    """A row a run: dataset, method, repeat, seed, quick, then the run's scores."""
    summary: pd.DataFrame
    """A row a data set and method: dataset, method, runs, planned, quick, then for each numeric
    score its mean as `<score>` and its standard error as `<score>_se`."""
    extras: Mapping[str, pd.DataFrame]
    """What `Experiment.export` gave."""
    datasets: Mapping[str, DatasetInfo]
    missing: Mapping[str, str]
    """The data sets that could not be had, each with a short reason that names no path."""
    seed: int
    quick: bool
    overrides: Mapping[str, Any]
    """The settings that `--set` changed; with any, the results are not the paper's."""
    environments: tuple[Mapping[str, Any], ...]
    """Each distinct place where runs were made: cpu, cores, platform, python, libraries."""


def read_results(out: Path, protocol: str) -> Results | None:
    """What `out` holds of a protocol, or None if no run has finished. Needs no store."""
    folder = Path(out) / protocol
    manifest = read_manifest(folder)
    if manifest is None:
        return None
    runs = runs_frame(manifest, read_rows(folder)).drop(columns="key")
    if runs.empty:
        return None
    return Results(
        protocol=protocol,
        runs=runs,
        summary=summarise(manifest, runs),
        extras={stem: read_export(folder / f"{stem}.csv") for stem in manifest.extras},
        datasets={name: entry.info for name, entry in manifest.datasets.items()},
        missing=manifest.missing,
        seed=manifest.seed,
        quick=manifest.quick,
        overrides=manifest.overrides,
        environments=manifest.environments,
    )
