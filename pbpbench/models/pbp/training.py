"""The epoch loop."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pbpbench.models import Array
from pbpbench.models.pbp.engine import Batching, Engine
from pbpbench.models.pbp.likelihoods import log_density
from pbpbench.models.pbp.posterior import Posterior
from pbpbench.models.pbp.stopping import StoppingRule

_FEWEST_ROWS_TO_REFINE = 20  # On fewer, the prior drifts wider with each sweep and the fit with it.


@dataclass(frozen=True, kw_only=True)
class Schedule:
    max_epochs: int
    rule: StoppingRule | None = None
    batching: Batching = Batching()  # noqa: RUF009
    refine_prior_from: int | None = 1
    forgetting: float = 0.0


@dataclass(frozen=True)
class Training:
    posterior: Posterior
    """That of the best epoch."""
    epochs: int
    best_epoch: int
    stop_reason: str
    history: dict[str, Array]


def train(
    engine: Engine,
    schedule: Schedule,
    X: Array,
    y: Array,
    rows: Array,
    held_out: Array,
    random: np.random.Generator,
    after_epoch: Callable[[], object] = lambda: None,
) -> Training:
    """Learn from `rows` of the standardised data; a stopping rule watches the rows `held_out`."""
    rule, X_held_out, y_held_out = schedule.rule, X[held_out], y[held_out]
    refine_from = schedule.refine_prior_from if len(rows) >= _FEWEST_ROWS_TO_REFINE else None
    history: dict[str, list[float]] = defaultdict(list)
    validation: list[float] = []
    training: list[float] = []
    best, best_epoch, reason = None, schedule.max_epochs, "max_epochs"

    for epoch in range(1, schedule.max_epochs + 1):
        if schedule.forgetting and epoch > 1:
            engine.forget(schedule.forgetting)
        updates = engine.learn(X, y, random.permutation(rows), schedule.batching)
        if refine_from is not None and epoch >= refine_from:
            engine.refine_prior()
        history["noise_variance"].append(engine.noise.variance)
        history["prior_variance"].append(engine.prior.variance)
        history["rows_per_update"].append(len(rows) / updates)
        history["workers"].append(engine.count_workers(len(rows), schedule.batching.workers))
        after_epoch()
        if rule is None:
            continue

        validation.append(mean_log_density(log_densities(engine, X_held_out, y_held_out)))
        if rule.needs_training_score:
            training.append(mean_log_density(log_densities(engine, X, y)[rows]))
        if best is None or validation[-1] > validation[best_epoch - 1]:
            best, best_epoch = engine.posterior(), epoch
        if rule.fires(validation, training, len(held_out), len(rows)):
            reason = rule.name
            break

    history |= {"validation_log_likelihood": validation, "training_log_likelihood": training}
    curves = {name: np.array(values) for name, values in history.items() if values}
    return Training(best or engine.posterior(), epoch, best_epoch, reason, curves)


def log_densities(engine: Engine, X: Array, y: Array) -> Array:
    with np.errstate(all="ignore"):
        return log_density(engine.likelihood, *engine.predict(X), y, engine.noise.variance)


def mean_log_density(log_densities: Array) -> float:
    """A diverged epoch ranks below every other."""
    mean = float(log_densities.sum()) / len(log_densities)
    return -np.inf if math.isnan(mean) else mean
