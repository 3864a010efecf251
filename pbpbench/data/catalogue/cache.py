"""The cache folder, and the parsed arrays that it keeps."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pbpbench.atomic import atomic_file
from pbpbench.data.catalogue.entries import Entry
from pbpbench.data.catalogue.recipes import Arrays

FORMAT = 1
"""Raise this when the layout of the stored arrays, or the code that parses them, changes."""


def cache_folder(name: str) -> Path:
    """The set's folder in the cache, which may not exist."""
    from platformdirs import user_cache_path

    root = os.environ.get("PBPBENCH_CACHE") or user_cache_path("pbpbench")
    return Path(root).expanduser() / name


def exists(path: Path) -> bool:
    """Unlike Path.exists, this does not raise inside a folder that is closed to us."""
    return os.access(path, os.F_OK)


def scratch_folder(name: str) -> TemporaryDirectory[str]:
    """For a file on its way into the cache: inside the set's folder, if that can be written."""
    try:
        (folder := cache_folder(name)).mkdir(parents=True, exist_ok=True)
        return TemporaryDirectory(prefix=".download-", dir=folder, ignore_cleanup_errors=True)
    except OSError:
        return TemporaryDirectory(prefix="pbpbench-", ignore_cleanup_errors=True)


def arrays_path(entry: Entry) -> Path:
    """Named after all that decides the arrays, so that an edited entry is parsed again."""
    file = entry.original and [entry.original.sha256, entry.original.reader]
    recipe = [file, entry.target, entry.task, entry.log_target, entry.drop, entry.encode]
    key = hashlib.sha256(json.dumps([*recipe, entry.codes], sort_keys=True).encode()).hexdigest()
    return cache_folder(entry.name) / f"arrays-v{FORMAT}-{key[:16]}.npz"


def read_arrays(path: Path) -> Arrays:
    """The stored arrays. Raises ValueError for any damage, which the archive's checksums reveal."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            X, y, names = stored["X"], stored["y"], tuple(stored["feature_names"].tolist())
            if stored["format"] != FORMAT or X.shape != (len(y), len(names)):
                raise ValueError("not the expected layout")
    except Exception as error:  # zipfile and NumPy raise many kinds, by where the damage is.
        raise ValueError(f"{path} is damaged ({error})") from error
    return Arrays(X, y, names)


def write_arrays(path: Path, arrays: Arrays) -> None:
    """Store the arrays if possible: a cache that cannot be written only costs time."""
    with suppress(OSError), atomic_file(path) as file:
        np.savez(file, format=FORMAT, **arrays._asdict())
