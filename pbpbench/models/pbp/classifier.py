"""Classification by probabilistic backpropagation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from pbpbench.models import Array
from pbpbench.models.base import check_no_overflow, warn
from pbpbench.models.checks import check_choice, check_count, new_generator
from pbpbench.models.pbp.estimator import BasePBP, left_out
from pbpbench.models.pbp.likelihoods import MODERATED_SOFTMAX, PAPER_SOFTMAX, log_probabilities
from pbpbench.models.safeguard.groups import Groups, Specimens
from pbpbench.models.safeguard.novelty import Novelty
from pbpbench.models.safeguard.screening import Screening, screen_inputs
from pbpbench.models.saving import State
from pbpbench.models.scaling import Scaling
from pbpbench.models.validation import check_rows

_HEADS = {"paper": PAPER_SOFTMAX, "moderated": MODERATED_SOFTMAX}
_PRIOR_COUNT = 0.5  # So that a class which has not come yet has a share.


class PBPClassifier(ClassifierMixin, BasePBP):
    """A Bayesian ReLU network with an output for each class. It scales inputs itself.

    `head="paper"` takes the softmax of the outputs' means, as Benatan and Pyzer-Knapp do;
    `head="moderated"` lets the outputs' variances soften the probabilities. The other parameters
    and attributes are those of `PBPRegressor`, and `classes_` holds the labels. With the
    safeguard, the probabilities tend to the classes' shares far from the training rows.
    """

    _class_counts: Array

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] = (20,),
        *,
        head: str = "paper",
        max_epochs: int = 40,
        stopping: str | None = None,
        stopping_threshold: float | None = None,
        stopping_window: int = 10,
        stopping_likelihood: str = "per-row",
        validation_fraction: float = 0.1,
        batch_size: int = 1,
        n_workers: int = 1,
        refine_prior_from: int | None = 1,
        safeguard: bool = True,
        dtype: Any = "float64",
        engine: str = "numba",
        verbose: int = False,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.head = head
        self.max_epochs = max_epochs
        self.stopping = stopping
        self.stopping_threshold = stopping_threshold
        self.stopping_window = stopping_window
        self.stopping_likelihood = stopping_likelihood
        self.validation_fraction = validation_fraction
        self.batch_size = batch_size
        self.n_workers = n_workers
        self.refine_prior_from = refine_prior_from
        self.safeguard = safeguard
        self.dtype = dtype
        self.engine = engine
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Learn from X (rows, inputs) and the labels y (rows,), starting from the prior.

        `groups` has a label for each row. Rows with one label are held out together.
        """
        with self._fitting_afresh():
            X, y = check_rows(self, X, y, reset=True)
            self._note_classes(y)
            screening = self._screen(
                X, y, self._find_groups(X, self._checked_groups(groups, len(y)))
            )
            found, numbers = screening.groups, screening.rows_of(self._class_numbers(y))
            X = found.distinct(screening.rows_of(X))
            self._input_scaling = Scaling.fit(X)
            self._count_classes(numbers, found.row_shares)
            specimens = Specimens(
                self._scaled_inputs(X), found.distinct(numbers), None, found, numbers
            )
            concerns = self._train(specimens, len(self.classes_), _HEADS[self.head])
            self._novelty = Novelty.of(X, found, None, 1.0) if self.safeguard else None
            warn([*self._note_wild_rows(np.flatnonzero(~screening.kept)), *concerns])
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Take in more rows, once each and in their order. The first call needs all `classes`."""
        if not self._is_fitted:
            with self._fitting_afresh():
                X, y = check_rows(self, X, y, reset=True)
                if classes is None:
                    raise ValueError("classes must be passed on the first call to partial_fit.")
                self._note_classes(np.asarray(classes))
                screening = self._screen(X, y, self._find_groups(X, None))
                X, numbers = screening.rows_of(X), screening.rows_of(self._class_numbers(y))
                self._input_scaling = Scaling.fit(X)
                self._count_classes(numbers)
                self._start_from_prior(len(self.classes_), _HEADS[self.head])
                self._learn_more(self._scaled_inputs(X), numbers)
                self._novelty = Novelty.of_stream(X, None) if self.safeguard else None
                warn(self._note_wild_rows(np.flatnonzero(~screening.kept)))
            return self
        self._check_parameters()
        X, y = check_rows(self, X, y, reset=False)
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes must stay {self.classes_.tolist()}; got {classes!r}.")
        numbers, is_wild = self._class_numbers(y), self._wild_inputs(X)
        if not is_wild.all():
            X, numbers = X[~is_wild], numbers[~is_wild]
            self._input_scaling = self._input_scaling.extended(X)
            self._count_classes(numbers)
            self._learn_more(self._scaled_inputs(X), numbers)
            self._novelty = self._novelty and self._novelty.extended(X, None)
        warn(left_out(is_wild))
        return self

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """The log probability of each of `classes_`: (rows, classes)."""
        inputs = self._checked_inputs(X)
        mean, variance = self._engine().predict(self._scaled_inputs(inputs))
        check_no_overflow(variance)
        own = log_probabilities(self._cache.likelihood, mean, variance)
        if self._novelty is None:
            return own
        ignorance = self._novelty.ignorance(inputs)[:, None] ** 2
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log1p(-ignorance) + own, np.log(ignorance * self._shares))

    def predict_proba(self, X: ArrayLike) -> Array:
        """The probability of each of `classes_`: (rows, classes)."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> Array:
        """The most probable label."""
        most_probable = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def sample_proba(self, X: ArrayLike, n_samples: int = 1, random_state: Any = None) -> Array:
        """The probabilities of networks drawn from the posterior: (rows, classes, n_samples)."""
        check_count("n_samples", n_samples)
        inputs, random = self._checked_inputs(X), new_generator(random_state)
        own = softmax(self._sample_outputs(self._scaled_inputs(inputs), n_samples, random), axis=1)
        if self._novelty is None:
            return own
        # Far away anything may hold, so long as it is the classes' shares on average.
        guesses = random.dirichlet(len(self.classes_) * self._shares, n_samples).T
        return own + self._novelty.ignorance(inputs)[:, None, None] ** 2 * (guesses - own)

    @property
    def _shares(self) -> Array:
        return self._class_counts / self._class_counts.sum()

    def _count_classes(self, numbers: Array, weights: Array | None = None) -> None:
        counts = np.bincount(numbers.astype(int), weights, len(self.classes_))
        self._class_counts = self._class_counts + counts

    def _screen(self, X: Array, y: Array, groups: Groups) -> Screening:
        whole = Screening(np.ones(len(X), bool), groups)
        screening = screen_inputs(X, groups) if self.safeguard else whole
        # Far values that most of a class has are what tells that class apart.
        numbers = self._class_numbers(y).astype(int)
        is_lost = 2 * np.bincount(numbers, screening.kept) < np.bincount(numbers)
        return whole.without(~screening.kept & ~is_lost[numbers]) if is_lost.any() else screening

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("head", self.head, tuple(_HEADS))

    def _note_classes(self, labels: Array) -> None:
        check_classification_targets(labels)
        classes = np.unique(labels)
        if len(classes) < 2:
            raise ValueError(f"Classification needs two classes; y has one class, {classes[0]}.")
        self.classes_, self._class_counts = classes, np.full(len(classes), _PRIOR_COUNT)

    def _class_numbers(self, labels: Array) -> Array:
        unknown = labels[~np.isin(labels, self.classes_)]
        if len(unknown):
            raise ValueError(f"The label {unknown[0]} is not among {self.classes_.tolist()}.")
        return np.searchsorted(self.classes_, labels).astype(float)

    def _model_state(self) -> State:
        return super()._model_state() | {"classes": self.classes_, "counts": self._class_counts}

    def _restore_model_state(self, state: State) -> None:
        super()._restore_model_state(state)
        self.classes_, self._class_counts = state["classes"], state["counts"]
