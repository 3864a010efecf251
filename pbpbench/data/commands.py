"""What `pbpbench datasets` does."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from pbpbench.data import cache
from pbpbench.data.catalogue import Entry, catalogue, find_entry
from pbpbench.data.csv_text import write_csv
from pbpbench.data.dataset import Dataset
from pbpbench.data.loading import load_dataset, load_entry
from pbpbench.data.sources import check, checked_file, is_offline, places
from pbpbench.data.splits import standard_splits
from pbpbench.errors import DataError


def catalogue_names() -> list[str]:
    """The sets that are known by name."""
    return list(catalogue())


def listing() -> pd.DataFrame:
    """A row for each set. `available` is the first place that has it, unchecked."""
    return pd.DataFrame(
        {
            "name": entry.name,
            "task": entry.task,
            "rows": entry.rows,
            "inputs": entry.inputs,
            "available": _availability(entry),
            "licence": entry.licence,
        }
        for entry in catalogue().values()
    )


def fetch(name: str, *, offline: bool | None = None) -> str:
    """Make a set ready for offline use, mending damaged copies, and say where it came from."""
    if name.lower().startswith("openml:"):
        return f"{name}: {_shape(load_dataset(name, offline=offline))}, from OpenML"
    entry, origin = find_entry(name), "scikit-learn"
    if entry.original:
        with checked_file(entry, offline=is_offline(offline)) as (_, place):
            origin = place.label
    dataset = load_entry(entry, offline=is_offline(offline))
    message = f"{entry.name}: {_shape(dataset)}, from {origin}"
    if entry.original and not os.path.exists(cache.arrays_path(entry)):  # noqa: PTH110
        message += f" (not kept: {cache.cache_folder(entry.name)} cannot be written)"
    return message


def verify() -> list[tuple[str, bool, str]]:
    """Check every copy on this machine. A set that has none is not a failure."""
    return [(entry.name, *_verify(entry)) for entry in catalogue().values()]


def export(
    name: str, folder: Path, *, target: str | None = None, offline: bool | None = None
) -> list[Path]:
    """Write the table, with its target last, and its splits, as CSV files."""
    dataset = load_dataset(name, target=target, offline=offline)
    table = pd.DataFrame(dataset.X, columns=list(dataset.feature_names), copy=False)
    table.insert(table.shape[1], dataset.target_name, dataset.y, allow_duplicates=True)
    frames = {
        Path(folder, f"{dataset.name}.csv"): table,
        Path(folder, f"{dataset.name}-splits.csv"): _split_table(dataset),
    }
    for path in frames:
        if not dataset.in_catalogue and path.resolve() == Path(name).expanduser().resolve():
            raise DataError(f"Exporting would overwrite {name} itself; choose another folder.")
    for path, frame in frames.items():
        try:
            write_csv(frame, path)
        except OSError as error:
            raise DataError(f"Could not write {path}: {error.strerror}.") from error
    return list(frames)


def _split_table(dataset: Dataset) -> pd.DataFrame:
    """A line for each row of each split, in the order in which the models get them."""
    n_rows = len(dataset.y)
    splits = {str(repeat): rows for repeat, rows in enumerate(standard_splits(n_rows))}
    parts = [
        pd.DataFrame({"repeat": int(repeat), "part": part, "row": rows})
        for repeat, split in splits.items()
        for part, rows in zip(("train", "test"), split, strict=True)
    ]
    return pd.concat(parts, ignore_index=True).astype({"part": "category", "row": np.int32})


def _shape(dataset: Dataset) -> str:
    return "{:,} rows x {:,} inputs".format(*dataset.X.shape)


def _availability(entry: Entry) -> str:
    if entry.scikit_learn:
        return "scikit-learn"
    if os.path.exists(cache.arrays_path(entry)):  # noqa: PTH110
        return "cache"
    for place in places(entry):
        if place.path and os.path.exists(place.path):  # noqa: PTH110
            return place.label.removeprefix("the ")
    return "download"


def _verify(entry: Entry) -> tuple[bool, str]:
    sound, faults = [], []
    for place in places(entry):
        if place.path and os.path.exists(place.path):  # noqa: PTH110
            try:
                check(place.path, place.source)
                sound.append(place.label)
            except (DataError, OSError) as error:
                faults.append(str(error))
    try:
        if entry.scikit_learn:
            load_entry(entry, offline=True)
            sound.append("scikit-learn")
        elif os.path.exists(stored := cache.arrays_path(entry)):  # noqa: PTH110
            cache.read_arrays(stored)
            sound.append("the parsed arrays")
    except (ValueError, DataError) as error:
        faults.append(str(error))
    if faults:
        return False, f"{'; '.join(faults)}. `pbpbench datasets fetch {entry.name}` mends the cache."
    return True, f"sound in {', '.join(sound)}" if sound else "not on this machine"
