"""Making a run's model from its settings, and timing its fit."""

import time
from collections.abc import Callable
from typing import Any

from pbpbench.models import Array
from pbpbench.runner.experiment import Run


def model_parameters(run: Run) -> dict[str, Any]:
    """The parameters under "model", seeded, with JSON's lists as tuples again."""
    given = run.settings["model"].items()
    parameters = {key: tuple(value) if isinstance(value, list) else value for key, value in given}
    return parameters | {"random_state": run.seed}


def warm_up(model: Any, X: Array, y: Array) -> None:
    """Fit a copy of a PBP model for an epoch, so that no compilation or loading is timed.

    A model with workers needs all its rows here: on a few, it would start none of them.
    """
    from sklearn.base import clone

    clone(model).set_params(max_epochs=1).fit(X, y)


def seconds_to_fit(
    model: Any, X: Array, y: Array, clock: Callable[[], float] = time.process_time
) -> float:
    start = clock()
    model.fit(X, y)
    return clock() - start
