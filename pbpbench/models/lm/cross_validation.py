"""The safeguard for few rows: weight decay and error bars from held-out rows.

Where γ nears the number of rows, the evidence drives the noise to 0 and the net interpolates it.
The weights depend on α and β only through the weight decay α/β, so folds can choose that one
number. The evidence competes on the same folds, since it is still better where there is no noise.
The winner's held-out errors then set the size of the error bars.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from pbpbench.models import Array
from pbpbench.models.lm.descent import Descent
from pbpbench.models.lm.forms import quicker_form
from pbpbench.models.lm.network import TanhNetwork
from pbpbench.models.lm.objective import Objective
from pbpbench.models.lm.posterior import LaplacePosterior
from pbpbench.models.lm.training import LMSchedule, train
from pbpbench.models.progress import Tick
from pbpbench.models.safeguard.groups import FEWEST_GROUPS, Specimens
from pbpbench.models.safeguard.optimism import LEAST_NOISE_SHARE, optimism

# The γ for each row up to which the evidence did as well as the folds on the small-tables
# benchmark. A linear model's evidence is exact, and holds for longer.
_TRUSTED_GAMMA, _TRUSTED_LINEAR_GAMMA = 0.2, 0.5
_FEWEST_TRUSTED = 20  # Up to so many rows, the noise itself is too uncertain.
# From a decay that leaves a constant to almost none. Each net starts from the
# last one's weights, so a few steps suffice.
_DECAYS = 10 ** np.arange(1.5, -5.5, -0.5)
_MOST_STEPS, _SMALLEST_FALL = 20, 1e-3
_MOST_CYCLES = 100  # For the evidence on a fold. Later cycles hardly change its held-out error.
# The search ends once this many decays running are clearly worse than the best.
_PATIENCE, _CLEARLY_WORSE = 3, 1.05
# On N rows, variances are multiplied by the net's gain over a constant to the power (this / N)².
_LUCKY_ROWS = 6
_SMALL_WEIGHT = 0.3  # Below it, tanh is almost linear.


def evidence_is_trusted(network: TanhNetwork, gamma: float, n_rows: float) -> bool:
    if not network.hidden_sizes:
        return gamma <= n_rows * _TRUSTED_LINEAR_GAMMA
    return gamma <= n_rows * _TRUSTED_GAMMA and n_rows > _FEWEST_TRUSTED


class _HeldOutScore(NamedTuple):
    squared_error: float
    variance_factor: float
    """What the predicted variances must be multiplied by to match the errors."""


@dataclass(frozen=True, kw_only=True)
class CrossValidation:
    network: TanhNetwork
    start: Array
    free_output_bias: bool
    schedule: LMSchedule
    specimens: Specimens
    after_step: Tick

    def choose(self, by_evidence: Descent, random: np.random.RandomState) -> Descent:
        """`by_evidence` or a net under the best fixed decay, with α and β fitted to its errors."""
        groups = self.specimens.groups
        folds = groups.folds(FEWEST_GROUPS, random)
        best, score = self._best_decay(folds)
        nets_by_evidence = (self._by_evidence(~fold) for fold in folds)
        evidence_score = self._score(folds, nets_by_evidence, to_beat=score.squared_error)
        if evidence_score.squared_error < score.squared_error:
            chosen, score = by_evidence, evidence_score
        else:
            chosen = next(islice(self._by_each_decay(slice(None)), best, None))

        objective = chosen.objective
        factor = max(score.variance_factor, objective.beta / self.schedule.max_beta)
        # Among so many nets, one may explain a handful of rows by luck.
        explained = max(1.0, self.specimens.y.var() / max(score.squared_error, 1e-300))
        doubt = (_LUCKY_ROWS / max(len(self.specimens.y), 8)) ** 2
        factor *= optimism(groups.count) * explained**doubt
        objective.alpha /= factor
        objective.beta = 1 / max(factor / objective.beta, LEAST_NOISE_SHARE * score.squared_error)
        return chosen

    def _best_decay(self, folds: list[Array]) -> tuple[int, _HeldOutScore]:
        """The index of the decay with the least held-out error, and its score."""
        errors: list[float] = []
        for descents in zip(*(self._by_each_decay(~fold) for fold in folds), strict=True):
            errors.append(sum(map(self._held_out_error, folds, descents)))
            if np.argmin(errors) == len(errors) - 1:
                best_nets = [(net.objective, net.objective.alpha, net.weights) for net in descents]
            if min(errors[-_PATIENCE:]) > _CLEARLY_WORSE * min(errors):
                break
        # Variances cost far more than means, so only the best decay goes back for them.
        for objective, decay, _ in best_nets:
            objective.alpha = decay
        nets = (Descent(objective, weights) for objective, _, weights in best_nets)
        return int(np.argmin(errors)), self._score(folds, nets)

    def _held_out_error(self, fold: Array, descent: Descent) -> float:
        X, y, counts = self._rows(fold)
        return float(counts @ (self.network.predict(descent.weights, X) - y) ** 2)

    def _score(
        self, folds: list[Array], descents: Iterable[Descent], to_beat: float = math.inf
    ) -> _HeldOutScore:
        """How nets do on the folds that each was trained without. It gives up beyond `to_beat`."""
        X, y, counts = self._rows(slice(None))
        squares, variances = np.zeros((2, len(y)))
        for fold, descent in zip(folds, descents, strict=True):
            mean, variance = LaplacePosterior.at(descent).moments(X[fold])
            squares[fold] = (mean - y[fold]) ** 2
            variances[fold] = variance + 1 / descent.objective.beta
            if np.average(squares, weights=counts) > to_beat:
                return _HeldOutScore(math.inf, math.nan)
        return _HeldOutScore(*np.average([squares, squares / variances], 1, counts).tolist())

    def _by_evidence(self, training: Array) -> Descent:
        descent = Descent(self._objective(training), self.start)
        cycles = min(self.schedule.max_cycles, _MOST_CYCLES)
        train(descent, replace(self.schedule, max_cycles=cycles), self.after_step)
        return descent

    def _by_each_decay(self, training: Array | slice) -> Iterator[Descent]:
        objective, weights = self._objective(training), self.start
        for decay in _DECAYS * self._counts.mean():
            objective.alpha, objective.beta = float(decay), 1.0
            # Weights that a strong decay has flattened are on a saddle, which LM hardly leaves.
            is_flat = abs(weights).max() < _SMALL_WEIGHT
            descent = Descent(objective, self.start if is_flat else weights)
            for _ in range(min(self.schedule.max_cycles, _MOST_STEPS)):
                self.after_step()
                if descent.step() < _SMALLEST_FALL:
                    break
            weights = descent.weights
            yield descent

    def _objective(self, training: Array | slice) -> Objective:
        X, y, counts = self._rows(training)
        form = quicker_form(self.network, len(y))
        return form(self.network, X, y, counts, free_output_bias=self.free_output_bias)

    def _rows(self, chosen: Array | slice) -> tuple[Array, Array, Array]:
        return self.specimens.X[chosen], self.specimens.y[chosen], self._counts[chosen]

    @cached_property
    def _counts(self) -> Array:
        counts = self.specimens.counts
        return np.ones(len(self.specimens.y)) if counts is None else counts
