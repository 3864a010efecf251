"""Reading and checking a file of predictions, on the splits that `pbpbench datasets export` wrote.

A file has a line for each test row of each split: `dataset`, `repeat`, `row`, and then either
`mean` and `std`, or quantiles in columns such as `q0.05`.
"""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from pbpbench.data.splits import Rows
from pbpbench.data.wording import listed, shown
from pbpbench.errors import DataError, UsageError

_LEVEL = re.compile(r"(?:q|quantile)?[ _]?(\d*[.,]?\d+(?:e-\d+)?) ?(%)?")
_NAMES = {"dataset": "dataset", "repeat": "repeat", "row": "row", "mean": "mean"}
_NAMES |= {"std": "std", "sd": "std"}
_SINGLE_PRECISION = 1e-6


@dataclass(frozen=True)
class PredictionFile:
    path: str

    @cached_property
    def digest(self) -> str:
        try:
            with Path(self.path).expanduser().open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
        except OSError as error:
            raise UsageError(f"{self.path} cannot be read: {error.strerror}.") from None

    def of_split(self, dataset: str, repeat: int) -> pd.DataFrame:
        """By row, with `mean` and `std`, or with each quantile under its level."""
        lines = self._of_dataset(dataset)
        return lines[lines["repeat"] == repeat].set_index("row")

    def count_splits(self, dataset: str) -> int:
        """0 if it has no line for this data set."""
        return self._of_dataset(dataset)["repeat"].nunique()

    def check_datasets(self, names: Sequence[str]) -> None:
        """Raise unless it is clear which lines are for which of these data sets."""
        if "dataset" not in self._lines:
            if len(names) > 1:
                raise self._fault(f"it needs a column dataset, to tell {listed(names)} apart")
        elif names and not any(map(self.count_splits, names)):
            has = listed(map(shown, self._lines["dataset"].unique()))
            raise self._fault(f"it has predictions for {has}, and none for {listed(names)}")

    def check_rows(
        self, dataset: str, usual: int, split: Callable[[int], tuple[Rows, Rows]]
    ) -> None:
        """Raise unless it has the first splits, and in each of them every test row once."""
        by_repeat = self._of_dataset(dataset).groupby("repeat")["row"]
        for expected, (repeat, lines) in enumerate(by_repeat):
            if repeat != expected:
                raise self._fault(
                    f"{dataset} has repeat {repeat}, but no repeat {expected}. Repeats count from 0"
                )
            if repeat >= usual:
                return
            rows, (train, test) = lines.to_numpy(), split(repeat)
            faults = {
                "training rows": np.intersect1d(rows, train),
                "rows that the data set lacks": np.setdiff1d(rows, np.r_[train, test]),
                "rows that are repeated": np.unique(rows[lines.duplicated()]),
                "test rows that are missing": np.setdiff1d(test, rows),
            }
            found = [f"{kind}: {listed(map(str, at), 6)}" for kind, at in faults.items() if len(at)]
            if found:
                hint = ". Rows count from 0, and these from 1" * (set(rows - 1) == set(test))
                raise self._fault(f"{dataset}, repeat {repeat}, has {'; '.join(found)}{hint}")

    def _of_dataset(self, name: str) -> pd.DataFrame:
        lines = self._lines
        return lines[lines["dataset"] == name.casefold()] if "dataset" in lines else lines

    @cached_property
    def _lines(self) -> pd.DataFrame:
        from pbpbench.data.tables import read_columns

        def is_wanted(name: str) -> bool:
            return name.lower() in _NAMES or bool(_LEVEL.fullmatch(name.lower()))

        try:
            read = read_columns(Path(self.path).expanduser(), is_wanted, texts=("dataset",))
        except DataError as error:  # It must not pass for a data set that cannot be had.
            raise UsageError(str(error)) from None
        lines = read.set_axis([self._meaning(name) for name in read.columns], axis="columns")
        if (twice := lines.columns.duplicated(keep=False)).any():
            raise self._fault(
                f"the columns {listed(map(shown, read.columns[twice]))} mean the same"
            )
        if len(quantile_levels(lines)) == 1:
            lines = lines.drop(columns=quantile_levels(lines))
        is_gaussian = {"mean", "std"} <= set(lines)
        if is_gaussian and quantile_levels(lines):
            raise self._fault("it has both std and quantiles. Keep those that are to be scored")
        if not ({"repeat", "row"} <= set(lines) and (is_gaussian or quantile_levels(lines))):
            raise self._fault(
                "it needs the columns repeat and row, and either mean and std, or two or more "
                f"quantiles such as q0.05. Of those, it has {listed(read.columns) or 'none'}"
            )
        self._check_values(lines)
        if "dataset" in lines:
            lines["dataset"] = lines["dataset"].str.casefold()
        return lines.astype({"repeat": int, "row": int})

    def _meaning(self, column: str) -> str | float:
        if not (found := _LEVEL.fullmatch(column.lower())):
            return _NAMES[column.lower()]
        level = float(found[1].replace(",", ".")) / (100 if found[2] else 1)
        if not 0 < level < 1:
            raise self._fault(f"{shown(column)} is no quantile between 0 and 1, as q0.05 is")
        return level

    def _check_values(self, lines: pd.DataFrame) -> None:
        places, quantiles = lines[["repeat", "row"]], lines[quantile_levels(lines)].to_numpy(float)
        slack = _SINGLE_PRECISION * np.abs(quantiles).max(axis=1, initial=0, keepdims=True)
        faults = {
            "repeat and row must be whole numbers": ~((places % 1 == 0) & (places < 2**53)).all(
                axis="columns"
            ),
            "std must be above 0": lines.get("std", 1) <= 0,
            "the quantiles fall as their levels rise, so sort them": (
                np.diff(quantiles, axis=1) < -slack
            ).any(axis=1),
        }
        for fault, is_wrong in faults.items():
            if np.any(is_wrong):
                raise self._fault(f"in row {lines.index[is_wrong][0]} of the file, {fault}")

    def _fault(self, text: str) -> UsageError:
        return UsageError(f"{self.path}: {text}.")


def quantile_levels(lines: pd.DataFrame) -> list[float]:
    return sorted(column for column in lines if isinstance(column, float))
