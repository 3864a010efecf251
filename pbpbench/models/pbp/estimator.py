"""What the PBP regressor and classifier share."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pbpbench.models import Array
from pbpbench.models.base import Concern, Estimator, WildRowsWarning
from pbpbench.models.checks import (
    check_choice,
    check_count,
    check_number,
    float_name,
    hidden_sizes,
    new_generator,
)
from pbpbench.models.pbp.engine import Batching, Engine
from pbpbench.models.pbp.engine_cache import EngineCache
from pbpbench.models.pbp.held_out import (
    FEWEST_GROUPS_TO_REFINE,
    Outputs,
    best_epoch,
    folds_to_hold_out,
    has_few_rows,
    rows_needed,
)
from pbpbench.models.pbp.likelihoods import GAUSSIAN
from pbpbench.models.pbp.posterior import Posterior
from pbpbench.models.pbp.stopping import READINGS, RULES, StoppingRule
from pbpbench.models.pbp.training import Schedule, Training, train
from pbpbench.models.progress import Tick, progress_bar
from pbpbench.models.safeguard.clusters import FEWEST_BEHIND_A_POINT
from pbpbench.models.safeguard.groups import Specimens
from pbpbench.models.safeguard.outliers import most_outliers
from pbpbench.models.safeguard.screening import FEWEST_TO_JUDGE
from pbpbench.models.safeguard.warp import warped
from pbpbench.models.saving import State
from pbpbench.models.validation import check_rows, check_target_count

# In a stream, a row that is this many deviations off is a surprise, or an outlier.
_SURPRISE, _OUTLIER = 5, 50
_SURPRISES_IN_A_CHANGE = 3
_FEWEST_ROWS_TO_VALIDATE = 10  # With so many held out, a rule ends training before it overfits.


@dataclass(eq=False, repr=False)
class BasePBP(Estimator):
    """The parameters, the training by epochs and the state. A subclass picks the likelihood."""

    hidden_layer_sizes: tuple[int, ...] = (50,)
    _: KW_ONLY
    max_epochs: int = 40
    stopping: str | None = None
    stopping_threshold: float | None = None
    stopping_window: int = 10
    stopping_likelihood: str = "per-row"
    validation_fraction: float = 0.1
    batch_size: int = 1
    full_batches: bool = False
    n_workers: int = 1
    refine_prior_from: int | None = 1
    safeguard: bool = True
    dtype: Any = "float64"
    engine: str = "numba"
    verbose: int = False
    random_state: Any = None

    _cache: EngineCache = field(init=False)
    _first_rows_: tuple[Array, Array] | None = field(init=False, default=None)
    """A stream's X and y, until they are enough. By its last underscore, a new fit drops it."""
    _surprises: int = field(init=False)
    """How many of a stream's latest rows, running, were a surprise."""

    @abstractmethod
    def _calibrate_outputs(self, specimens: Specimens, held_out: Outputs | None) -> None:
        """Fit the trained model to held-out rows. A table that is too large to overfit has none."""

    @property
    def posterior_(self) -> Posterior:
        """The weights, noise and prior for standardised data. Edits to its arrays take effect."""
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
        super()._check_parameters()
        for name in ("max_epochs", "stopping_window", "batch_size", "n_workers"):
            check_count(name, getattr(self, name))
        check_choice("stopping", self.stopping, (None, *RULES))
        check_choice("stopping_likelihood", self.stopping_likelihood, READINGS)
        check_choice("full_batches", self.full_batches, (False, True))
        check_choice("engine", self.engine, ("numba", "numpy"))
        check_number("validation_fraction", self.validation_fraction, 0, 1)
        if self.stopping_threshold is not None:
            check_number("stopping_threshold", self.stopping_threshold, 0, allow_low=True)
        if self.refine_prior_from is not None:
            check_count("refine_prior_from", self.refine_prior_from)
        dtype = float_name(self.dtype)
        if self.engine == "numpy" and dtype != "float64":
            raise ValueError("engine='numpy' has float64 only; use engine='numba'.")

    @property
    def _batching(self) -> Batching:
        return Batching(self.batch_size, self.n_workers, bool(self.full_batches))

    def _schedule(self) -> Schedule:
        settings = self.stopping_threshold, self.stopping_window, self.stopping_likelihood
        return Schedule(
            max_epochs=self.max_epochs,
            rule=StoppingRule(self.stopping, *settings) if self.stopping else None,
            batching=self._batching,
            refine_prior_from=self.refine_prior_from,
        )

    def _start_from_prior(self, outputs: int, likelihood: int) -> np.random.Generator:
        """Returns the source of all further random choices."""
        sizes = (self.n_features_in_, *hidden_sizes(self.hidden_layer_sizes), outputs)
        random = new_generator(self.random_state)
        self._cache = EngineCache(Posterior.initial(sizes, random), likelihood)
        self.n_epochs_, self.best_epoch_, self.stop_reason_ = 0, 0, "partial_fit"
        self._surprises = 0
        self.history_: dict[str, Array] = {}
        return random

    def _train(self, specimens: Specimens, outputs: int, likelihood: int) -> list[str]:
        """Run the epochs. Returns what the user should be warned of."""
        schedule, concerns = self._schedule(), []
        self._train_by(schedule, specimens, outputs, likelihood)
        if schedule.refine_prior_from is not None and self._cache.posterior().has_run_away:
            unrefined = replace(schedule, refine_prior_from=None)
            self._train_by(unrefined, specimens, outputs, likelihood)
            concerns.append(
                "Refining the prior made this deep net diverge, so it was trained again without. "
                "Use refine_prior_from=None, or fewer layers."
            )
        rows, inputs = len(specimens.y), self._varying_inputs
        needed = rows_needed(inputs, self.best_epoch_)
        if not self.safeguard and self._held_out(rows) < _FEWEST_ROWS_TO_VALIDATE and rows < needed:
            concerns.append(
                f"{rows} rows are too few for {inputs} {'inputs' if inputs > 1 else 'input'} and "
                f"{self.best_epoch_} epochs, which need about {needed}. PBP counts every row again "
                "in each epoch, so it is likely to overfit and be overconfident. "
                "Use safeguard=True."
            )
        return concerns

    @property
    def _varying_inputs(self) -> int:
        return int(np.count_nonzero(self._input_scaling.rows))

    def _held_out(self, groups: int) -> int:
        """How many of so many groups a stopping rule watches."""
        held_out = max(1, round(self.validation_fraction * groups)) if self.stopping else 0
        if held_out >= groups:
            raise ValueError(
                f"stopping={self.stopping!r} holds out {held_out} of n_samples={groups} rows, "
                "which leaves none to train on."
            )
        return held_out

    def _train_by(
        self, schedule: Schedule, specimens: Specimens, outputs: int, likelihood: int
    ) -> None:
        """A stopping rule chooses the epochs if there is one, and else the folds do, if any."""
        random, groups = self._start_from_prior(outputs, likelihood), specimens.groups
        start, held_out = self._cache.posterior(), self._held_out(groups.count)
        if not (self.safeguard and has_few_rows(groups, self._varying_inputs, self.max_epochs)):
            self._run_epochs(schedule, specimens, held_out, random)
            if self.safeguard:
                self._calibrate_outputs(specimens, None)
            return
        if groups.count < FEWEST_GROUPS_TO_REFINE:
            schedule = replace(schedule, refine_prior_from=None)
        if schedule.rule:
            self._run_epochs(schedule, specimens, held_out, random)
            folds_schedule = replace(schedule, rule=None, max_epochs=self.best_epoch_)
            by_epoch = self._cross_validate(start, folds_schedule, specimens, random)
        else:
            by_epoch = self._cross_validate(start, schedule, specimens, random)
            shortened = replace(schedule, max_epochs=best_epoch(by_epoch, likelihood))
            self._run_epochs(shortened, specimens, 0, random)
            self.stop_reason_ = "max_epochs" if self.n_epochs_ == self.max_epochs else "safeguard"
        self._calibrate_outputs(specimens, by_epoch[self.best_epoch_ - 1])

    def _run_epochs(
        self, schedule: Schedule, specimens: Specimens, held_out: int, random: np.random.Generator
    ) -> None:
        groups = specimens.groups
        parts = np.split(random.permutation(groups.count), [held_out])
        watched, rows = map(groups.specimens_in, parts)
        with progress_bar(self.verbose, "PBP", "epoch", schedule.max_epochs) as tick:
            result = _train_on(self._engine(), schedule, specimens, rows, watched, random, tick)
        self.posterior_, self.history_ = result.posterior, result.history
        self.n_epochs_, self.best_epoch_ = result.epochs, result.best_epoch
        self.stop_reason_ = result.stop_reason

    def _cross_validate(
        self,
        start: Posterior,
        schedule: Schedule,
        specimens: Specimens,
        random: np.random.Generator,
    ) -> list[Outputs]:
        """What each epoch predicts for the rows of folds that it was trained without."""
        likelihood, folds = self._cache.likelihood, folds_to_hold_out(specimens.groups, random)

        def predictions(fold: Array, tick: Tick) -> Array:
            engine = EngineCache(start, likelihood).engine(self.engine, float_name(self.dtype))
            rows, X, moments = np.delete(np.arange(len(specimens.y)), fold), specimens.X[fold], []

            def record() -> None:
                moments.append(engine.predict(X))
                tick()

            _train_on(engine, schedule, specimens, rows, fold[:0], random, record)
            return np.array(moments)

        with progress_bar(self.verbose, "PBP on held-out rows", "epoch", None) as tick:
            moments = np.concatenate([predictions(fold, tick) for fold in folds], axis=2)
        return Outputs.by_epoch(moments, specimens, np.concatenate(folds))

    @property
    def _stream_has_begun(self) -> bool:
        return self._is_fitted and self._first_rows_ is None

    @contextmanager
    def _beginning_stream(self, X: Any, y: Any) -> Iterator[tuple[Array, Array]]:
        """Give all of a stream's rows so far, to be learnt afresh.

        Their mean stays the model's centre for good, and that of one or two rows would give them
        away. So the safeguard holds on to so few, and begins again when more come.
        """
        earlier, columns = self._first_rows_, self._columns()
        with self._fitting_afresh():
            self.__dict__.update(columns)
            X, y = check_rows(self, X, y, reset=earlier is None)
            if earlier:
                check_target_count(y, np.size(earlier[1][0]))
                X, y = np.concatenate([earlier[0], X]), np.concatenate([earlier[1], y])
            yield X, y
            is_short = self.safeguard and len(X) < FEWEST_TO_JUDGE
            if is_short and len(np.unique(X, axis=0)) < FEWEST_BEHIND_A_POINT:
                self._first_rows_ = X.copy(), y.copy()

    def _judge(self, surprises: Array) -> tuple[Array, int | None]:
        """Which of a stream's rows are outliers, and the row at which it has changed, if any.

        `surprises` are in deviations. Several in a row agree with each other, and show a change.
        """
        places = np.arange(len(surprises))
        last_usual = np.where(surprises > _SURPRISE, -1 - self._surprises, places)
        running = places - np.maximum.accumulate(last_usual)
        self._surprises, is_outlier = int(running[-1]), surprises > _OUTLIER
        if (is_changed := running >= _SURPRISES_IN_A_CHANGE).any():
            at = int(is_changed.argmax())
            return np.zeros(len(places), bool), max(0, at + 1 - _SURPRISES_IN_A_CHANGE)
        return is_outlier & (is_outlier.sum() <= most_outliers(len(places))), None

    def _learn_more(self, X: Array, y: Array) -> None:
        """Take in standardised rows, once each and in their order."""
        engine = self._cache.engine_to_train(self.engine, float_name(self.dtype))
        with closing(engine):
            engine.learn(X, y, np.arange(len(X)), self._batching)

    def _engine(self) -> Engine:
        return self._cache.engine(self.engine, float_name(self.dtype))

    def _scaled_inputs(self, X: Array) -> Array:
        return self._input_scaling.apply(warped(X, self._warp), self.dtype)

    def _sample_outputs(self, X: Array, n_samples: int, random: np.random.Generator) -> Array:
        """The outputs of networks drawn from the posterior: (rows, outputs, samples)."""
        posterior = self._cache.posterior()
        return np.stack([posterior.sample_outputs(X, random) for _ in range(n_samples)], axis=-1)

    def _to_state(self) -> State:
        state = super()._to_state()
        state["parameters"]["dtype"] = float_name(self.dtype)
        if self._first_rows_ is None:
            return state
        warnings.warn(
            f"A model of under {FEWEST_BEHIND_A_POINT} different rows would give them away, so "
            "only its parameters are saved. Learn more rows before the first save.",
            stacklevel=5,
        )
        return state | {"fitted": None}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        if state["fitted"] is None:
            return cls(**state["parameters"])
        model = super()._from_state(state)
        if "first_rows" in state:  # Older files have them.
            model._first_rows_ = state["first_rows"]
        return model

    def _model_state(self) -> State:
        return {
            "posterior": self._cache.posterior().to_state(),
            "likelihood": self._cache.likelihood,
            "epochs": self.n_epochs_,
            "best_epoch": self.best_epoch_,
            "stop_reason": self.stop_reason_,
            "history": self.history_,
            "surprises": self._surprises,
        }

    def _restore_model_state(self, state: State) -> None:
        self._cache = EngineCache(Posterior.from_state(state["posterior"]), state["likelihood"])
        self.n_epochs_, self.best_epoch_ = state["epochs"], state["best_epoch"]
        self.stop_reason_, self.history_ = state["stop_reason"], state["history"]
        self._surprises = state["surprises"]


def left_out(is_outlier: Array) -> list[Concern]:
    """The warning for the rows that `partial_fit` did not learn, if there are any."""
    if not is_outlier.any():
        return []
    return [
        WildRowsWarning(
            f"partial_fit left out {is_outlier.sum()} of {len(is_outlier)} rows, for values so far "
            "from all earlier ones that they would wreck the fit. The first is row "
            f"{is_outlier.argmax()}, counted from 0. If more like it follow, they will be learnt."
        )
    ]


def _train_on(
    engine: Engine,
    schedule: Schedule,
    specimens: Specimens,
    rows: Array,
    held_out: Array,
    random: np.random.Generator,
    after_epoch: Tick,
) -> Training:
    y = specimens.y
    # Classes cannot be averaged, so in each epoch a specimen has the class of one of its rows.
    is_drawn = engine.likelihood != GAUSSIAN and specimens.groups.has_replicates
    if is_drawn:
        y = specimens.measured[specimens.groups.draw(random)]

    def prepare_next() -> None:
        after_epoch()
        if is_drawn:
            y[:] = specimens.measured[specimens.groups.draw(random)]

    with closing(engine):
        return train(engine, schedule, specimens.X, y, rows, held_out, random, prepare_next)
