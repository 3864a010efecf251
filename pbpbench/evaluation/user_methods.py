"""Estimators that the user names as `module:Name`, or as `Label=module:Name`."""

import sys
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from typing import Any

import pbpbench
from pbpbench.errors import PbpbenchError, UsageError
from pbpbench.evaluation.methods import Method
from pbpbench.evaluation.predictions import DISTRIBUTION_METHODS
from pbpbench.evaluation.user_code import find_user_code, split_reference
from pbpbench.models import Array


def is_user_method(name: str) -> bool:
    return ":" in name


def user_method(name: str) -> Method:
    """The method for `[Label=]module:Name`. Its code is found and hashed here, but not yet run."""
    label, equals, reference = (part.strip() for part in name.rpartition("="))
    if equals and not label:
        raise UsageError(f"{name!r} has no label before its equals sign.")
    code = find_user_code(reference)
    estimators = tuple(pbpbench.__all__) if code.uses_pbpbench else ()
    return Method(label or reference, partial(_make, reference), estimators=estimators, code=code)


def seeded(model: Any, seed: int) -> Any:
    """Set every `random_state`, also inside pipelines. Each differs, or equal parts would agree."""
    parameters = model.get_params() if hasattr(model, "get_params") else {}
    names = [name for name in parameters if name.split("__")[-1] == "random_state"]
    if names and hasattr(model, "set_params"):
        model.set_params(**{name: seed + i for i, name in enumerate(sorted(names, key=len))})
    elif hasattr(model, "random_state"):
        model.random_state = seed
    return model


def _make(reference: str, parameters: dict[str, Any], X: Array, y: Array) -> Any:
    module, name = split_reference(reference)
    if str(Path.cwd()) not in sys.path:  # For the processes that the estimator may start.
        sys.path.append(str(Path.cwd()))
    factory: Any = reduce(getattr, name.split("."), import_module(module))
    if not callable(factory):
        raise PbpbenchError(f"{reference} must be a class or a function that makes an estimator.")
    model = factory()
    for verbs in ("fit",), ("predict", *DISTRIBUTION_METHODS):
        if not any(hasattr(model, verb) for verb in verbs):
            raise PbpbenchError(f"{reference} gave a {type(model).__name__} with no {verbs[0]}().")
    return seeded(model, parameters["random_state"])
