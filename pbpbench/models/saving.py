"""Saved models: an .npz of plain arrays and one JSON header, so that loading runs no code."""

import json
import os
from abc import ABC, abstractmethod
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from pbpbench.atomic import atomic_file
from pbpbench.models import Array

FORMAT_VERSION = 1

State = dict[str, Any]
"""Numbers, text, None and arrays, nested in lists, tuples and dicts."""

# A file can name these classes and no others.
_MODULES = {
    "BayesianLMRegressor": "pbpbench.models.lm.estimator",
    "CommitteeRegressor": "pbpbench.models.committee.estimator",
    "PBPClassifier": "pbpbench.models.pbp.classifier",
    "PBPRegressor": "pbpbench.models.pbp.regressor",
}
_INPUT_ATTRIBUTES = ("n_features_in_", "feature_names_in_")


class SavableEstimator(BaseEstimator, ABC):
    """An estimator that `save` writes and `load` reads back."""

    @abstractmethod
    def _fitted_state(self) -> State:
        """What was learnt. Its keys are part of the file format."""

    @abstractmethod
    def _restore_fitted_state(self, state: State) -> None:
        """The inverse of `_fitted_state`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to exactly `path`, for `pbpbench.load`."""
        check_is_fitted(self)
        arrays: dict[str, Any] = {}
        header = {"format_version": FORMAT_VERSION, "model": _encode(describe(self), arrays)}
        with atomic_file(Path(path)) as file:
            np.savez_compressed(file, header=np.array(json.dumps(header)), **arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Raises ValueError for a damaged or newer file."""
    with Path(path).open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].item())
                version = header["format_version"]
                if version <= FORMAT_VERSION:
                    return rebuild(_decode(header["model"], arrays))
        except Exception as error:  # zipfile, zlib, NumPy and json each have their own kinds.
            raise ValueError(f"{path} is damaged, or is not a saved pbpbench model.") from error
    raise ValueError(
        f"{path} has format version {version}, and this pbpbench reads up to {FORMAT_VERSION}. "
        "Upgrade pbpbench to load it."
    )


def describe(model: SavableEstimator) -> State:
    """A fitted model as plain data."""
    name = type(model).__name__
    if name not in _MODULES:
        raise TypeError(f"Only pbpbench's own estimators can be saved, not the subclass {name}.")
    parameters = model.get_params(deep=False)
    if isinstance(parameters["random_state"], np.random.RandomState):
        parameters["random_state"] = None  # Fitting has used it up; it says nothing of the model.
    return {
        "class": name,
        "parameters": parameters,
        "inputs": {key: getattr(model, key) for key in _INPUT_ATTRIBUTES if hasattr(model, key)},
        "fitted": model._fitted_state(),
    }


def rebuild(description: State) -> Any:
    """The inverse of `describe`."""
    name = description["class"]
    model = getattr(import_module(_MODULES[name]), name)(**description["parameters"])
    for key in _INPUT_ATTRIBUTES:
        if key in description["inputs"]:
            setattr(model, key, description["inputs"][key])
    model._restore_fitted_state(description["fitted"])
    return model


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
        case tuple():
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
