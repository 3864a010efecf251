"""Saved models: an .npz of plain arrays and one JSON header, so that loading runs no code."""

import json
import os
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.lib.npyio import NpzFile

from pbpbench.atomic import atomic_file
from pbpbench.models import Array
from pbpbench.models.migration import upgraded
from pbpbench.models.soundness import digest, is_consistent

FORMAT_VERSION = 3

State = dict[str, Any]
"""Numbers, text, None and arrays, nested in lists, tuples and dicts."""

# A file can name these classes and no others.
_MODULES = {
    "BayesianLMRegressor": "pbpbench.models.lm.estimator",
    "CommitteeRegressor": "pbpbench.models.committee.estimator",
    "PBPClassifier": "pbpbench.models.pbp.classifier",
    "PBPRegressor": "pbpbench.models.pbp.regressor",
    "TableModel": "pbpbench.tabular.model",
}


class Savable(Protocol):
    """What a class in `_MODULES` must offer."""

    def _to_state(self) -> State: ...

    @classmethod
    def _from_state(cls, state: State) -> Self: ...


def save(model: Savable, path: str | os.PathLike[str]) -> None:
    """Write the model to exactly `path`, atomically."""
    arrays: dict[str, Any] = {}
    encoded = _encode(describe(model), arrays)
    header = {
        "format_version": FORMAT_VERSION,
        "model": encoded,
        "digest": digest(encoded, arrays),
    }
    with atomic_file(Path(path)) as file:
        np.savez_compressed(file, header=np.array(json.dumps(header)), **arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Raises ValueError for a damaged or newer file."""
    with Path(path).open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as stored:
                header = json.loads(stored["header"].item())
                version = header["format_version"]
                if version <= FORMAT_VERSION:
                    arrays = {name: stored[name] for name in stored if name != "header"}
                    description = _decode(header["model"], arrays)
                    if not (
                        header["digest"] == digest(header["model"], arrays)
                        if version >= 3
                        else is_consistent(description)
                    ):
                        raise ValueError("Its arrays are not those that were saved.")
                    return rebuild(upgraded(description, version))
        except Exception as error:  # zipfile, zlib, NumPy and json each have their own kinds.
            raise ValueError(f"{path} is damaged, or is not a saved pbpbench model.") from error
    raise ValueError(
        f"{path} has format version {version}, and this pbpbench reads up to {FORMAT_VERSION}. "
        "Upgrade pbpbench to load it."
    )


def is_saved_model(path: Path) -> bool:
    """Whether `save` wrote the file, in any format. It need not be sound."""
    try:
        with path.open("rb") as file, NpzFile(file) as stored:
            return {"format_version", "model"} <= json.loads(stored["header"].item()).keys()
    except Exception:
        return False


def describe(model: Savable) -> State:
    """A fitted model as plain data."""
    name = type(model).__name__
    if name not in _MODULES:
        raise TypeError(f"Only pbpbench's own estimators can be saved, not the subclass {name}.")
    return {"class": name, **model._to_state()}


def rebuild(description: State) -> Any:
    """The inverse of `describe`."""
    name = description["class"]
    return getattr(import_module(_MODULES[name]), name)._from_state(description)


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    """`value` as JSON, its containers tagged by kind and its arrays moved into `arrays`."""
    match value:
        case np.ndarray() if value.dtype == object:
            return {"objects": [_encode(item, arrays) for item in value]}
        case np.ndarray():
            name = f"array{len(arrays)}"
            arrays[name] = value
            return {"array": name}
        case np.generic():
            return value.item()
        case dict():
            return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
        case tuple() | range():
            return {"tuple": [_encode(item, arrays) for item in value]}
        case list():
            return [_encode(item, arrays) for item in value]
    return value


def _decode(value: Any, arrays: Any) -> Any:
    match value:
        case {"objects": items}:
            return np.array(items, dtype=object)
        case {"array": name}:
            return arrays[name]
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"tuple": items}:
            return tuple(_decode(item, arrays) for item in items)
        case list():
            return [_decode(item, arrays) for item in value]
    return value
