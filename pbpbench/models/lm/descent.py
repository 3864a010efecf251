"""Levenberg-Marquardt steps: Newton's, damped by μ until they lower the objective."""

from pbpbench.models import Array
from pbpbench.models.lm.evidence import LaplaceEvidence
from pbpbench.models.lm.objective import Objective

# The schedule that MATLAB documents for trainbr, with a floor so that μ cannot reach 0.
FIRST_MU, _MU_FACTOR, _MIN_MU, _MAX_MU = 0.005, 10.0, 1e-20, 1e10


class Descent:
    """The weights on their way down an objective, whose α and β may change between steps."""

    def __init__(self, objective: Objective, weights: Array) -> None:
        self.objective = objective
        self.weights = weights
        self.mu = FIRST_MU
        self.sse = objective.evaluate(weights)
        objective.expand()

    def step(self) -> float:
        """Raise the damping μ until a step lowers S. Returns the share of S by which it fell."""
        objective, mu = self.objective, self.mu
        before = objective.value(self.weights, self.sse)
        while mu <= _MAX_MU:
            if (step := objective.newton_step(self.weights, mu)) is not None:
                weights = self.weights - step
                sse = objective.evaluate(weights)
                after = objective.value(weights, sse)
                if after < before:  # False for NaN too.
                    self.weights, self.sse = weights, sse
                    self.mu = max(mu / _MU_FACTOR, _MIN_MU)
                    objective.expand()
                    return 1 - after / before
            mu *= _MU_FACTOR
        return 0.0

    def evidence(self) -> LaplaceEvidence:
        """The evidence at the present weights, α and β."""
        return self.objective.evidence(self.weights, self.sse)
