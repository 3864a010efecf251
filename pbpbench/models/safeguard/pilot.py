"""Rough models, for what must be settled before the real fit: the target's scale, and wild rows.

Ridge regression on random features takes milliseconds. A small LM net can give a second opinion.
"""

from typing import NamedTuple

import numpy as np

from pbpbench.models import Array
from pbpbench.models.lm.descent import Descent
from pbpbench.models.lm.network import TanhNetwork
from pbpbench.models.lm.training import LMSchedule, train
from pbpbench.models.lm.weight_form import WeightForm
from pbpbench.models.safeguard.groups import FEWEST_GROUPS, Groups
from pbpbench.models.scaling import Scaling

_CURVED_FEATURES, _MOST_INPUTS = 32, 256
_PENALTIES = np.logspace(-4, 2, 7)  # For each row, on features of about unit variance.
_NET_UNITS, _NET_ROWS, _NET_ROWS_A_WEIGHT = 6, 600, 2
_NET_SCHEDULE = LMSchedule(rule="em", update_from=1, max_cycles=50, tol=1e-3, max_beta=1e10)


class _Fold(NamedTuple):
    held_out: Array
    variances: Array
    """Along the principal `directions` of the other rows' features."""
    directions: Array
    projected: Array
    """The held-out rows, in those directions."""


class Pilot:
    def __init__(self, X: Array, groups: Groups) -> None:
        """X has a row for each specimen."""
        random = np.random.default_rng(0)
        self._X = Scaling.fit(X).apply(X)
        self._features = features = _features(self._X, random)
        products = features.T @ features
        self._folds = []
        for fold in map(np.flatnonzero, groups.folds(FEWEST_GROUPS, random)):
            own = features[fold]
            variances, directions = np.linalg.eigh((products - own.T @ own) / (len(X) - len(fold)))
            self._folds.append(_Fold(fold, variances, directions, own @ directions))

    def predict(self, y: Array) -> tuple[Array, Array]:
        """Each specimen's prediction from the other folds, and its error's size over the noise."""
        by_penalty, widths = np.empty((len(y), len(_PENALTIES))), np.empty(len(y))
        for held_out, variances, directions, projected in self._folds:
            others = len(y) - len(held_out)
            mean = np.delete(y, held_out).mean()
            centred = y - mean
            centred[held_out] = 0
            covariances = centred @ self._features @ directions / others
            coefficients = covariances[:, None] / (variances[:, None] + _PENALTIES)
            by_penalty[held_out] = mean + projected @ coefficients
        best = np.square(by_penalty - y[:, None]).sum(axis=0).argmin()
        for held_out, variances, _, projected in self._folds:
            leverages = projected**2 @ (1 / (variances + _PENALTIES[best]))
            widths[held_out] = np.sqrt(1 + leverages / (len(y) - len(held_out)))
        return by_penalty[:, best], widths

    @property
    def net(self) -> TanhNetwork | None:
        """The widest net, down to two units, for which there are enough rows."""
        rows, inputs = min(len(self._X), _NET_ROWS), self._X.shape[1]
        units = min(_NET_UNITS, int(rows / _NET_ROWS_A_WEIGHT / (inputs + 2)))
        return TanhNetwork(inputs, (units,)) if units >= 2 else None

    def predict_by(self, net: TanhNetwork, y: Array) -> Array:
        """Each specimen's prediction from the other folds, by that net."""
        random, scaling, predicted = np.random.RandomState(0), Scaling.fit(y), np.empty(len(y))
        for fold in self._folds:
            rows = random.permutation(np.delete(np.arange(len(y)), fold.held_out))[:_NET_ROWS]
            with np.errstate(over="ignore", invalid="ignore"):  # A step that overflows is rejected.
                objective = WeightForm(net, self._X[rows], scaling.apply(y[rows]))
                descent = Descent(objective, net.gaussian_weights(0.1, random))
                train(descent, _NET_SCHEDULE)
            predicted[fold.held_out] = net.predict(descent.weights, self._X[fold.held_out])
        return scaling.restore(predicted)


def _features(X: Array, random: np.random.Generator) -> Array:
    inputs = X.shape[1]
    weights = random.normal(0, inputs**-0.5, (inputs, _CURVED_FEATURES))
    bent = X @ weights + random.normal(size=_CURVED_FEATURES)
    bent /= np.sqrt(1 + bent**2)
    if inputs > (most := min(_MOST_INPUTS, len(X))):
        X = X @ random.normal(0, inputs**-0.5, (inputs, most))
    return np.hstack([X, bent - bent.mean(axis=0)])
