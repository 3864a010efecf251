"""Classification by probabilistic backpropagation."""

from dataclasses import KW_ONLY, dataclass, field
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
from pbpbench.models.pbp.held_out import Outputs
from pbpbench.models.pbp.likelihoods import MODERATED_SOFTMAX, PAPER_SOFTMAX, log_probabilities
from pbpbench.models.safeguard.groups import Specimens
from pbpbench.models.safeguard.novelty import Novelty
from pbpbench.models.safeguard.screening import Screening, screen_classes
from pbpbench.models.saving import State
from pbpbench.models.scaling import Scaling
from pbpbench.models.validation import check_rows

_HEADS = {"paper": PAPER_SOFTMAX, "moderated": MODERATED_SOFTMAX}
_PRIOR_COUNT = 0.5  # So that a class which has not come yet has a share.
_OFFSET_STEPS, _MOST_ROWS_TO_ADD_UP = 8, 20_000


@dataclass(eq=False, repr=False)
class PBPClassifier(ClassifierMixin, BasePBP):
    """A Bayesian ReLU network with an output for each class, trained as `PBPRegressor` is.

    It standardises its inputs itself. `PBPRegressor` says more of what the two share.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or int, default=(20,)
        The ReLU units in each hidden layer.
    max_epochs : int, default=40
        Passes over the rows, unless a stopping rule or the safeguard chooses fewer.
    stopping : {"gl", "pq", "patience"} or None, default=None
        A stopping rule, which holds rows out and keeps the epoch that does best on them.
    stopping_threshold : float or None, default=None
        The bound on GL or PQ. None takes the paper's.
    stopping_window : int, default=10
        The patience, PQ's strip, and the first epoch at which a rule can fire.
    stopping_likelihood : {"per-row", "joint"}, default="per-row"
        What GL and PQ compare.
    validation_fraction : float, default=0.1
        The share of the rows, or groups, that a rule holds out.
    batch_size : int, default=1
        Rows per update.
    full_batches : bool, default=False
        Never end a batch early, as Benatan and Pyzer-Knapp mention no such guard. Large batches
        can then overshoot, above all on few rows.
    n_workers : int, default=1
        Workers that share the posterior. With more than one, a fit does not repeat to the bit.
    refine_prior_from : int or None, default=1
        The first epoch after which the prior is refined, or None for never.
    safeguard : bool, default=True
        On few rows, soften the probabilities to fit held-out ones. Far from the training rows,
        move them toward the classes' shares. False is the published algorithm and nothing else.
    dtype : {"float64", "float32"} or NumPy dtype, default="float64"
        The precision of the weights.
    engine : {"numba", "numpy"}, default="numba"
        "numpy" is the slow, readable reference.
    verbose : bool, default=False
        Show a progress bar on standard error.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the starting weights, the held-out rows and the order of the rows.
    head : {"paper", "moderated"}, default="paper"
        "paper" takes the softmax of the outputs' means, as Benatan and Pyzer-Knapp do.
        "moderated" lets the outputs' variances soften the probabilities.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_epochs_, best_epoch_ : int
        The epochs that were run, and the one whose posterior was kept.
    stop_reason_ : str
        The rule's name, "safeguard" or "max_epochs"; "partial_fit" if `fit` was never called.
    history_ : dict of ndarrays of shape (n_epochs_,)
        The curves of training, under the same names as in `PBPRegressor`.
    posterior_ : Posterior
        The weights' `means` and `variances`, and the Gammas `noise` and `prior`.
    wild_rows_ : ndarray of int
        The training rows that were left out, as outliers that no other row supports.
    n_features_in_ : int
        The number of inputs.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had names that are all text.

    Examples
    --------
    >>> import numpy as np
    >>> from pbpbench import PBPClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = np.where(X[:, 0] > X[:, 1], "pass", "fail")
    >>> model = PBPClassifier(random_state=0).fit(X, y)
    >>> model.predict([[1, -1], [-1, 1]]).tolist()
    ['pass', 'fail']
    >>> model.predict_proba([[1, -1]]).round(1).tolist()
    [[0.0, 1.0]]
    """

    hidden_layer_sizes: tuple[int, ...] = (20,)
    _: KW_ONLY
    head: str = "paper"

    _class_counts: Array = field(init=False)

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Learn from the rows, in place of any earlier fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with nothing missing. Dates and durations are refused, since they have no
            fixed unit. A sparse matrix is made dense, up to 100 million cells. An input that is
            constant, to within rounding, has no effect whatever it holds later.
        y : array-like of shape (n_samples,)
            Labels of any kind, from two classes or more.
        groups : array-like of shape (n_samples,), default=None
            Labels for rows that belong together, such as a batch's. A group is held out together,
            so the probabilities are those of a new group. It takes five groups or more, and the
            safeguard.

        Returns
        -------
        self : object
            The fitted model. A fit that fails or is interrupted leaves the model as it was.
        """
        with self._fitting_afresh():
            X, y = check_rows(self, X, y, reset=True)
            self._note_classes(y)
            screening = self._screen(X, y, self._checked_groups(groups, len(y)))
            found, numbers = screening.groups, screening.y
            X = found.distinct(screening.X)
            self._input_scaling = Scaling.fit(X)
            self._count_classes(numbers, found.row_shares)
            specimens = Specimens(
                self._scaled_inputs(X), found.distinct(numbers), None, found, numbers
            )
            concerns = self._train(specimens, len(self.classes_), _HEADS[self.head])
            self._novelty = Novelty.of(screening) if self.safeguard else None
            warn([*self._note_outliers(screening.outliers), *concerns])
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn more rows, once each and in their order, as `PBPRegressor.partial_fit` does.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            As for `fit`.
        y : array-like of shape (n_samples,)
            The labels.
        classes : array-like of shape (n_classes,), default=None
            All labels that will ever come. The first call needs them, unless `fit` came before.

        Returns
        -------
        self : object
            The updated model.
        """
        if self._is_fitted:
            if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise ValueError(f"classes must stay {self.classes_.tolist()}; got {classes!r}.")
            classes = self.classes_
        if not self._stream_has_begun:
            with self._beginning_stream(X, y) as (X, y):
                if classes is None:
                    raise ValueError("classes must be passed on the first call to partial_fit.")
                self._note_classes(np.asarray(classes))
                screening = self._screen(X, y, None)
                order = np.argsort(screening.rows)
                X, numbers = screening.X[order], screening.y[order]
                self._input_scaling = Scaling.fit(X)
                self._count_classes(numbers)
                self._start_from_prior(len(self.classes_), _HEADS[self.head])
                self._learn_more(self._scaled_inputs(X), numbers)
                self._novelty = Novelty.of_stream(screening) if self.safeguard else None
                warn(self._note_outliers(screening.outliers))
            return self
        self._check_parameters()
        X, y = check_rows(self, X, y, reset=False)
        numbers, is_outlier = self._class_numbers(y), np.zeros(len(y), bool)
        if self._novelty is not None:
            is_outlier, _ = self._judge(self._novelty.largest_gaps(X))
        if not is_outlier.all():
            X, numbers = X[~is_outlier], numbers[~is_outlier]
            self._input_scaling = self._input_scaling.extended(X)
            self._count_classes(numbers)
            self._learn_more(self._scaled_inputs(X), numbers)
            self._novelty = self._novelty and self._novelty.extended(X)
        warn(left_out(is_outlier))
        return self

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Predict the log of each class's probability.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        inputs = self._checked_inputs(X)
        mean, variance = self._engine().predict(self._scaled_inputs(inputs))
        check_no_overflow(variance)
        own = log_probabilities(self._cache.likelihood, mean, variance)
        if self._novelty is None:
            return own
        ignorance = self._novelty.ignorance(inputs)[:, None]
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log1p(-ignorance) + own, np.log(ignorance * self._shares))

    def predict_proba(self, X: ArrayLike) -> Array:
        """Predict each class's probability.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> Array:
        """Predict each row's class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The most probable of `classes_`.
        """
        most_probable = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def sample_proba(self, X: ArrayLike, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw networks from the posterior, and give the probabilities that each predicts.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows to predict for.
        n_samples : int, default=1
            How many networks to draw.
        random_state : int, RandomState, Generator or None, default=None
            Seeds the draws.

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes, n_samples)
            In the order of `classes_`.
        """
        check_count("n_samples", n_samples)
        inputs, random = self._checked_inputs(X), new_generator(random_state)
        own = softmax(self._sample_outputs(self._scaled_inputs(inputs), n_samples, random), axis=1)
        if self._novelty is None:
            return own
        # Far from the data, each draw has random probabilities that average to the classes' shares.
        guesses = random.dirichlet(len(self.classes_) * self._shares, n_samples).T
        return own + self._novelty.ignorance(inputs)[:, None, None] * (guesses - own)

    @property
    def _shares(self) -> Array:
        return self._class_counts / self._class_counts.sum()

    def _count_classes(self, numbers: Array, weights: Array | None = None) -> None:
        counts = np.bincount(numbers.astype(int), weights, len(self.classes_))
        self._class_counts = self._class_counts + counts

    def _screen(self, X: Array, y: Array, labels: Array | None) -> Screening:
        numbers, self._warp = self._class_numbers(y), None
        return (
            screen_classes(X, numbers, labels) if self.safeguard else Screening.of_all(X, numbers)
        )

    def _calibrate_outputs(self, specimens: Specimens, held_out: Outputs | None) -> None:
        """Temperature scaling, and offsets under which each class's probabilities add up."""
        likelihood, posterior = self._cache.likelihood, self._cache.posterior()
        temperature = 1.0 if held_out is None else held_out.temperature(likelihood)
        chosen = np.arange(len(specimens.y))[:: 1 + len(specimens.y) // _MOST_ROWS_TO_ADD_UP]
        moments = np.array([self._engine().predict(specimens.X[chosen])])
        ((mean, variance, y, weights),) = Outputs.by_epoch(moments, specimens, chosen)
        mean, variance, offsets = mean / temperature, variance / temperature**2, 0 * mean[0]
        counts = np.bincount(y.astype(int), weights, len(offsets)) + _PRIOR_COUNT
        for _ in range(_OFFSET_STEPS):  # Iterative proportional fitting.
            expected = weights @ np.exp(log_probabilities(likelihood, mean + offsets, variance))
            offsets += np.log(counts / (expected + _PRIOR_COUNT))
        self.posterior_ = posterior.with_outputs_moved(offsets, 1 / temperature)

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
