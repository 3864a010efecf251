"""What the PBP regressor and classifier share."""

from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pbpbench.models import Array
from pbpbench.models.base import Estimator
from pbpbench.models.checks import (
    check_choice,
    check_count,
    check_number,
    float_name,
    hidden_sizes,
    new_generator,
)
from pbpbench.models.pbp.diagnosis import FEWEST_ROWS_TO_VALIDATE, has_run_away, rows_needed
from pbpbench.models.pbp.engine import Engine
from pbpbench.models.pbp.engine_cache import EngineCache
from pbpbench.models.pbp.posterior import Posterior
from pbpbench.models.pbp.stopping import READINGS, RULES, StoppingRule
from pbpbench.models.pbp.training import Schedule, train
from pbpbench.models.progress import progress_bar
from pbpbench.models.saving import State


class BasePBP(Estimator):
    hidden_layer_sizes: Any
    max_epochs: int
    stopping: str | None
    stopping_threshold: float | None
    stopping_window: int
    stopping_likelihood: str
    validation_fraction: float
    batch_size: int
    n_workers: int
    refine_prior_from: int | None
    forgetting: float = 0.0
    dtype: Any
    engine: str
    verbose: int
    random_state: Any
    _cache: EngineCache
    _better_model: str
    """What a warning recommends for few rows."""

    @property
    def posterior_(self) -> Posterior:
        check_is_fitted(self)
        if hasattr(self, "estimators_"):
            raise AttributeError(
                "With several targets, each of estimators_ has its own posterior_."
            )
        return self._cache.posterior_to_edit()

    @posterior_.setter
    def posterior_(self, posterior: Posterior) -> None:
        self._cache = EngineCache(posterior, self._cache.likelihood)

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles get the posterior without the engine, which suits one processor."""
        state = dict(super().__getstate__())
        if "_cache" in state:
            state["_cache"] = EngineCache(self._cache.posterior(), self._cache.likelihood)
        return state

    def _check_parameters(self) -> None:
        for name in ("max_epochs", "stopping_window", "batch_size", "n_workers"):
            check_count(name, getattr(self, name))
        check_choice("stopping", self.stopping, (None, *RULES))
        check_choice("stopping_likelihood", self.stopping_likelihood, READINGS)
        check_choice("engine", self.engine, ("numba", "numpy"))
        check_number("validation_fraction", self.validation_fraction, 0, 1)
        check_number("forgetting", self.forgetting, 0, 1, allow_low=True)
        if self.stopping_threshold is not None:
            check_number("stopping_threshold", self.stopping_threshold, 0, allow_low=True)
        if self.refine_prior_from is not None:
            check_count("refine_prior_from", self.refine_prior_from)
        dtype = float_name(self.dtype)
        if self.engine == "numpy" and dtype != "float64":
            raise ValueError("engine='numpy' has float64 only; use engine='numba'.")

    def _schedule(self) -> Schedule:
        rule = None
        if self.stopping is not None:
            rule = StoppingRule(
                self.stopping,
                self.stopping_threshold,
                self.stopping_window,
                self.stopping_likelihood,
            )
        return Schedule(
            max_epochs=self.max_epochs,
            rule=rule,
            batch_size=self.batch_size,
            n_workers=self.n_workers,
            refine_prior_from=self.refine_prior_from,
            forgetting=self.forgetting,
        )

    def _start_from_prior(self, outputs: int, likelihood: int) -> np.random.Generator:
        """Returns the source of all further random choices."""
        sizes = (self.n_features_in_, *hidden_sizes(self.hidden_layer_sizes), outputs)
        random = new_generator(self.random_state)
        self._cache = EngineCache(Posterior.initial(sizes, random), likelihood)
        self.n_epochs_, self.best_epoch_, self.stop_reason_ = 0, 0, "partial_fit"
        self.history_: dict[str, Array] = {}
        return random

    def _train(self, X: Array, y: Array, outputs: int, likelihood: int) -> list[str]:
        """Run the epochs on standardised rows. Returns what the user should be warned of."""
        schedule, concerns = self._schedule(), []
        held_out = max(1, round(self.validation_fraction * len(X))) if schedule.rule else 0
        if held_out >= len(X):
            raise ValueError(
                f"stopping={self.stopping!r} holds out {held_out} of n_samples={len(X)} rows, "
                "which leaves none to train on."
            )
        self._run_epochs(schedule, X, y, held_out, self._start_from_prior(outputs, likelihood))
        if schedule.refine_prior_from is not None and has_run_away(self._cache.posterior()):
            schedule = replace(schedule, refine_prior_from=None)
            self._run_epochs(schedule, X, y, held_out, self._start_from_prior(outputs, likelihood))
            concerns.append(
                "Refining the prior made this deep net diverge, so it was trained again without. "
                "Use refine_prior_from=None, or fewer layers."
            )
        inputs = int(np.count_nonzero(self._input_scaling.rows))
        needed = rows_needed(inputs, self.best_epoch_)
        if held_out < FEWEST_ROWS_TO_VALIDATE and len(X) < needed:
            concerns.append(
                f"{len(X)} rows are too few for {inputs} input{'s' * (inputs > 1)} and "
                f"{self.best_epoch_} epochs, which need about {needed}. PBP counts every row again "
                "in each epoch, so it is likely to overfit and be overconfident. "
                f"Use {self._better_model}, or fewer epochs."
            )
        return concerns

    def _run_epochs(
        self, schedule: Schedule, X: Array, y: Array, held_out: int, random: np.random.Generator
    ) -> None:
        rows = random.permutation(len(X))
        bar = progress_bar(self.verbose, "PBP", "epoch", self.max_epochs)
        with bar as tick, closing(self._engine()) as engine:
            result = train(engine, schedule, X, y, rows[held_out:], rows[:held_out], random, tick)
        self.posterior_, self.history_ = result.posterior, result.history
        self.n_epochs_, self.best_epoch_ = result.epochs, result.best_epoch
        self.stop_reason_ = result.stop_reason

    def _learn_more(self, X: Array, y: Array) -> None:
        """Take in standardised rows, once each and in their order."""
        engine = self._cache.engine_to_train(self.engine, float_name(self.dtype))
        with closing(engine):
            engine.learn(X, y, np.arange(len(X)), self.batch_size, self.n_workers)

    def _engine(self) -> Engine:
        return self._cache.engine(self.engine, float_name(self.dtype))

    def _scaled_inputs(self, X: Array) -> Array:
        return self._input_scaling.apply(X, self.dtype)

    def _sample_outputs(self, X: Array, n_samples: int, random: np.random.Generator) -> Array:
        """The outputs of networks drawn from the posterior: (rows, outputs, samples)."""
        posterior = self._cache.posterior()
        return np.stack([posterior.sample_outputs(X, random) for _ in range(n_samples)], axis=-1)

    def _to_state(self) -> State:
        state = super()._to_state()
        state["parameters"]["dtype"] = float_name(self.dtype)
        return state

    def _model_state(self) -> State:
        return {
            "posterior": self._cache.posterior().to_state(),
            "likelihood": self._cache.likelihood,
            "epochs": self.n_epochs_,
            "best_epoch": self.best_epoch_,
            "stop_reason": self.stop_reason_,
            "history": self.history_,
        }

    def _restore_model_state(self, state: State) -> None:
        self._cache = EngineCache(Posterior.from_state(state["posterior"]), state["likelihood"])
        self.n_epochs_, self.best_epoch_ = state["epochs"], state["best_epoch"]
        self.stop_reason_, self.history_ = state["stop_reason"], state["history"]
