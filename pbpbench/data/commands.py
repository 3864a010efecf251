"""What `pbpbench datasets` does."""

import filecmp
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from pbpbench.data.catalogue import cache
from pbpbench.data.catalogue.entries import Entry, catalogue, find_entry
from pbpbench.data.catalogue.sources import Place, check, checked_file, is_offline, places
from pbpbench.data.csv_text import write_csv
from pbpbench.data.dataset import Dataset
from pbpbench.data.loading import load_entry
from pbpbench.data.splits import Rows, donor_rows, gap_rows, standard_splits
from pbpbench.errors import DataError, UsageError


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


def needs_download(name: str) -> bool:
    return name in catalogue() and _availability(find_entry(name)) == "download"


def fetch(name: str, *, offline: bool | None = None) -> str:
    """Make a set ready for offline use, mending damaged copies, and say where it came from."""
    entry, origin = find_entry(name), "scikit-learn"
    if entry.original:
        with checked_file(entry, offline=is_offline(offline)) as (_, place):
            origin = place.label
    load_entry(entry, offline=is_offline(offline))
    message = f"{entry.name}: {entry.rows:,} rows x {entry.inputs} inputs, from {origin}"
    if entry.original and not cache.exists(cache.arrays_path(entry)):
        message += f" (not kept: {cache.cache_folder(entry.name)} cannot be written)"
    return message


def verify() -> list[tuple[str, bool, str]]:
    """Check every copy on this machine. A set that has none is not a failure."""
    return [(entry.name, *_verify(entry)) for entry in catalogue().values()]


def export(dataset: Dataset, folder: Path, *, gap: bool = False) -> list[Path]:
    """Write the table, with its target last, and its splits, as CSV files."""
    table = pd.DataFrame(dataset.X, columns=list(dataset.feature_names), copy=False)
    table.insert(table.shape[1], dataset.target_name, dataset.y, allow_duplicates=True)
    splits = {"splits": standard_splits(len(dataset.y))}
    if dataset.donor_train_rows is not None:
        splits["donor-split"] = [donor_rows(dataset)]
    if gap:
        numeric = dataset.X.shape[1] - len(dataset.indicators)
        if not numeric:
            raise UsageError(f"{dataset.name} has no numeric input, and so no gap splits.")
        splits["gap-splits"] = [gap_rows(dataset, repeat) for repeat in range(numeric)]
    frames = {f"{dataset.name}.csv": table}
    frames |= {f"{dataset.name}-{kind}.csv": _split_table(each) for kind, each in splits.items()}
    return _write_without_overwriting(frames, Path(folder))


def _write_without_overwriting(frames: dict[str, pd.DataFrame], folder: Path) -> list[Path]:
    """Refuse to replace a file with other content, which may well be the user's own table."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".export-", dir=folder) as scratch:
        for name, frame in frames.items():
            write_csv(frame, new := Path(scratch, name))
            if (old := folder / name).exists() and not filecmp.cmp(old, new, shallow=False):
                raise DataError(f"{old} exists and differs. Move it, or choose another folder.")
        return [Path(scratch, name).replace(folder / name) for name in frames]


def _split_table(splits: Iterable[tuple[Rows, Rows]]) -> pd.DataFrame:
    """A line for each row of each split, in the order in which the models get them."""
    return pd.concat(
        pd.DataFrame({"repeat": repeat, "part": part, "row": rows})
        for repeat, split in enumerate(splits)
        for part, rows in zip(("train", "test"), split, strict=True)
    )


def _availability(entry: Entry) -> str:
    if entry.scikit_learn:
        return "scikit-learn"
    if cache.exists(cache.arrays_path(entry)):
        return "cache"
    return next((place.label.removeprefix("the ") for _, place in _copies(entry)), "download")


def _copies(entry: Entry) -> list[tuple[Path, Place]]:
    return [(each.path, each) for each in places(entry) if each.path and cache.exists(each.path)]


def _verify(entry: Entry) -> tuple[bool, str]:
    sound, faults = [], []
    for path, place in _copies(entry):
        try:
            check(path, place.source)
            sound.append(place.label)
        except (DataError, OSError) as error:
            faults.append(str(error))
    try:
        if entry.scikit_learn:
            load_entry(entry, offline=True)
            sound.append("scikit-learn")
        elif cache.exists(stored := cache.arrays_path(entry)):
            cache.read_arrays(stored)
            sound.append("the parsed arrays")
    except (ValueError, DataError) as error:
        faults.append(str(error))
    if faults:
        advice = f"`pbpbench datasets fetch {entry.name}` mends the cache."
        return False, f"{'; '.join(faults)}. {advice}"
    return True, f"sound in {', '.join(sound)}" if sound else "not on this machine"
