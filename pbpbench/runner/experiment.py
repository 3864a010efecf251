"""What the runner needs to know of an experiment, and the values that pass between the two."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from pbpbench.data import Dataset, Task

if TYPE_CHECKING:
    import pandas as pd

Settings = Mapping[str, Any]
"""Plain JSON values."""


@dataclass(frozen=True)
class Scope:
    """What a protocol runs unless told otherwise."""

    datasets: tuple[str, ...]
    methods: tuple[str, ...]
    repeats: int
    settings: Settings
    """The keys that `--set` accepts, with their defaults."""


@dataclass(frozen=True)
class Run:
    """One fit. With its data set, it holds all that decides the result."""

    protocol: str
    dataset: str
    method: str
    repeat: int
    seed: int
    """From `--seed` and the repeat alone, so that methods are paired."""
    settings: Settings


@dataclass(frozen=True)
class Outcome:
    """What a run gives."""

    scores: Mapping[str, float | int | str | bool]
    """Its cells in runs.csv."""
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Curves and test predictions, kept in the store."""


class Experiment(ABC):
    """A protocol as the runner sees it. Instances hold no state and can be pickled."""

    name: str
    description: str
    full: Scope
    quick: Scope
    task: Task = "regression"
    timed: bool = False
    """Runs go one at a time on this machine, and their key includes the CPU model."""
    takes_datasets: bool = True
    """False where the protocol makes its own data, in `make_dataset`."""
    takes_user_models: bool = False
    """Whether a method may be `module:Name`."""

    def make_dataset(self, name: str) -> Dataset:
        """The made-up data set `name`, for a protocol that takes none."""
        raise NotImplementedError

    def check_settings(self, settings: Settings) -> None:  # noqa: B027
        """Raise UsageError for a value of `--set` that cannot work."""

    def count_repeats(self, dataset: Dataset, method: str, default: int, asked: int | None) -> int:
        """How often `method` runs on `dataset`; `asked` is `--repeats`. Zero leaves it out."""
        return default if asked is None else asked

    @abstractmethod
    def run_settings(self, dataset: Dataset, method: str, settings: Settings) -> Settings:
        """Those settings that decide this method's result here, and its algorithm's version."""

    @abstractmethod
    def execute(self, run: Run, dataset: Dataset) -> Outcome:
        """Fit and score one run. Called in a worker process."""

    def export(self, finished: Sequence[tuple[Run, Outcome]]) -> Mapping[str, "pd.DataFrame"]:
        """Further CSV files, by stem, that tables and figures need beside runs.csv."""
        return {}
