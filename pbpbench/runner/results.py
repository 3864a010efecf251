"""A protocol's exported results: all that tables, figures and claims may read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class DatasetInfo:
    rows: int
    inputs: int
    target: str
    unit: str
    in_catalogue: bool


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
