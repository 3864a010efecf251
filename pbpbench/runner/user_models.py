"""Estimators that the user names as `module:Name`."""

import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from pbpbench.errors import PbpbenchError, UsageError
from pbpbench.runner.experiment import Run


def is_user_model(method: str) -> bool:
    return ":" in method


def split_method(method: str) -> tuple[str, str]:
    """The module and the name in it. `models/gp.py:Name` is the same as `models.gp:Name`."""
    module, _, name = method.rpartition(":")
    if module.endswith(".py"):
        module = ".".join(Path(module.removesuffix(".py")).parts)
    if not all(part.replace("-", "_").isidentifier() for part in f"{module}.{name}".split(".")):
        raise UsageError(
            f"{method!r} is not of the form module:Name, "
            "for a module that is installed or in the current folder."
        )
    return module, name


def make_user_model(run: Run) -> Any:
    """The estimator that `run.method` names, unseeded and unfitted."""
    module, name = split_method(run.method)
    if str(Path.cwd()) not in sys.path:  # For the processes that the estimator may start.
        sys.path.append(str(Path.cwd()))
    factory: Any = reduce(getattr, name.split("."), import_module(module))
    if not callable(factory):
        raise PbpbenchError(f"{run.method} must be a class or a function that makes an estimator.")
    model = factory()
    if lacking := [verb for verb in ("fit", "predict") if not hasattr(model, verb)]:
        raise PbpbenchError(f"{run.method} gave a {type(model).__name__} with no {lacking[0]}().")
    return model
