"""The members that are Bayesian neural networks."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from pbpbench.models import Array
from pbpbench.models.committee.members.prediction import Prediction
from pbpbench.models.committee.members.ramps import Ramps
from pbpbench.models.committee.recipe import LMPlan, PBPPlan, RampPlan
from pbpbench.models.lm.estimator import BayesianLMRegressor
from pbpbench.models.pbp import training
from pbpbench.models.pbp.compiled.engine import CompiledEngine
from pbpbench.models.pbp.likelihoods import GAUSSIAN, VARYING_NOISE
from pbpbench.models.pbp.posterior import Posterior
from pbpbench.models.pbp.stopping import StoppingRule
from pbpbench.models.saving import State, describe, rebuild

_DTYPE = "float32"


@dataclass(frozen=True)
class PBPMember:
    """A deep PBP network, whose second output is the log of the noise's variance."""

    posterior: Posterior

    @classmethod
    def train(
        cls, plan: PBPPlan, X: Array, y: Array, rows: Array, held_out: Array, seed: int
    ) -> Self:
        return cls(_best_epoch(plan, VARYING_NOISE, X.astype(_DTYPE), y, rows, held_out, seed))

    def predict(self, X: Array) -> Prediction:
        mean, variance = CompiledEngine(self.posterior, VARYING_NOISE, _DTYPE).predict(X)
        return Prediction(mean[:, 0], variance[:, 0], log_noise=mean[:, 1])

    def to_state(self) -> State:
        return self.posterior.to_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Posterior.from_state(state))


@dataclass(frozen=True)
class RampMember:
    """PBP on piecewise-linear inputs. Its noise is constant, so it fits noisy rows as keenly."""

    ramps: Ramps
    posterior: Posterior

    @classmethod
    def train(
        cls, plan: RampPlan, X: Array, y: Array, rows: Array, held_out: Array, seed: int
    ) -> Self:
        ramps = Ramps.fit(X[rows], plan.ramps_an_input)
        return cls(ramps, _best_epoch(plan, GAUSSIAN, ramps.beside(X), y, rows, held_out, seed))

    def predict(self, X: Array) -> Prediction:
        engine = CompiledEngine(self.posterior, GAUSSIAN, _DTYPE)
        mean, variance = engine.predict(self.ramps.beside(X))
        return Prediction(mean[:, 0], variance[:, 0], np.zeros(len(X)))

    def to_state(self) -> State:
        return {"ramps": asdict(self.ramps), "posterior": self.posterior.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Ramps(**state["ramps"]), Posterior.from_state(state["posterior"]))


@dataclass(frozen=True)
class LMMember:
    model: BayesianLMRegressor

    @classmethod
    def train(cls, plan: LMPlan, X: Array, y: Array, counts: Array | None, seed: int) -> Self:
        model = BayesianLMRegressor(
            plan.hidden, max_cycles=plan.cycles, safeguard=False, random_state=seed
        )
        return cls(model.fit(X, y, counts))

    def predict(self, X: Array) -> Prediction:
        distribution = self.model.predict_distribution(X)
        return Prediction(distribution.mean(), distribution.epistemic_std() ** 2, np.zeros(len(X)))

    def to_state(self) -> State:
        return describe(self.model)

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(rebuild(state))


def _best_epoch(
    plan: PBPPlan | RampPlan,
    likelihood: int,
    X: Array,
    y: Array,
    rows: Array,
    held_out: Array,
    seed: int,
) -> Posterior:
    random, outputs = np.random.default_rng(seed), 2 if likelihood == VARYING_NOISE else 1
    start = Posterior.initial((X.shape[1], *plan.hidden, outputs), random)
    schedule = training.Schedule(
        max_epochs=plan.epochs,
        rule=StoppingRule("patience", window=max(10, plan.epochs // 8)),
        refine_prior_from=None,
    )
    engine = CompiledEngine(start, likelihood, _DTYPE)
    return training.train(engine, schedule, X, y, rows, held_out, random).posterior
