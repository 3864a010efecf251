"""The compiled kernels behind the engine's plain interface."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pbpbench.models import Array
from pbpbench.models.pbp.compiled import passes
from pbpbench.models.pbp.compiled.gamma import refine_prior
from pbpbench.models.pbp.compiled.layout import Layout
from pbpbench.models.pbp.engine import LEVERAGE_LIMIT, Engine
from pbpbench.models.pbp.posterior import Gamma, Posterior, initial_sites


class CompiledEngine(Engine):
    def __init__(self, posterior: Posterior, likelihood: int, dtype: str) -> None:
        super().__init__(posterior, likelihood)
        self._shapes = [layer.shape for layer in posterior.means]
        self._layout = layout = Layout(posterior.sizes, dtype)
        self._weights = layout.new_weights()
        self._weights[layout.mean_positions] = np.concatenate(posterior.means, axis=None)
        self._weights[layout.variance_positions] = np.concatenate(posterior.variances, axis=None)
        self._network = layout.network(self._weights)
        self._sites = initial_sites(len(layout.mean_positions))

    def posterior(self) -> Posterior:
        means = self._layers(self._layout.mean_positions)
        return Posterior(
            means, self._layers(self._layout.variance_positions), self.noise, self.prior
        )

    def predict(self, X: Array) -> tuple[Array, Array]:
        mean, variance = np.empty((2, len(X), self._layout.sizes[-1]))
        passes.predict(self._network, self._layout.new_scratch(passes.CHUNK), X, mean, variance)
        return mean, variance

    def learn(self, X: Array, y: Array, order: Array, batch_size: int, n_workers: int) -> int:
        def work(part: Array) -> tuple[int, Array]:
            scratch, noise = (
                self._layout.new_scratch(min(batch_size, len(part))),
                np.array(self.noise),
            )
            arguments = self._network, scratch, noise, self.likelihood, X, y, part
            if batch_size == 1:
                passes.learn_rows(*arguments)
                return len(part), noise
            return passes.learn_batches(*arguments, batch_size, LEVERAGE_LIMIT / n_workers), noise

        if n_workers == 1:
            results = [work(order)]
        else:
            with ThreadPoolExecutor(n_workers) as pool:
                results = list(pool.map(work, np.array_split(order, min(n_workers, len(order)))))
        self.noise = Gamma(*results[0][1].tolist())
        return sum(updates for updates, _ in results)

    def refine_prior(self) -> None:
        layout = self._layout
        self.prior = Gamma(
            *refine_prior(
                self._weights, layout.mean_positions, layout.lanes, self._sites, *self.prior
            )
        )

    def loosen_weights(self, kept: float) -> None:
        positions = self._layout.variance_positions
        self._weights[positions] = self._loosened(self._weights[positions], kept)

    def _layers(self, positions: Array) -> list[Array]:
        ends = np.cumsum([units * inputs for units, inputs in self._shapes])
        layers = np.split(self._weights[positions].astype(float), ends[:-1])
        return [layer.reshape(shape) for layer, shape in zip(layers, self._shapes, strict=True)]
