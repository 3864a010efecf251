"""The compiled kernels behind the engine's plain interface."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pbpbench.models import Array
from pbpbench.models.pbp.compiled import passes
from pbpbench.models.pbp.compiled.gamma import sweep_prior
from pbpbench.models.pbp.compiled.layout import Layout
from pbpbench.models.pbp.compiled.workers import Replica, learn_shared
from pbpbench.models.pbp.engine import Engine
from pbpbench.models.pbp.posterior import Gamma, Posterior, initial_sites

_FEWEST_ROWS_A_WORKER = 500  # Fewer are learnt before a thread has started.
_UNSEEN_LEVERAGE = 16.0  # Of the rows that the other workers learn between two exchanges.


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
        noise, batch_size = np.array(self.noise), min(batch_size, max(len(order), 2))
        n_workers = min(n_workers, len(order) // _FEWEST_ROWS_A_WORKER)
        if n_workers > 1:
            updates = self._learn_in_threads(
                noise, X, y, np.array_split(order, n_workers), batch_size
            )
        else:
            scratch = self._layout.new_scratch(batch_size)
            arguments = self._network, scratch, noise, self.likelihood, X, y, order
            if batch_size == 1:
                updates, _ = passes.learn_rows(*arguments)
            else:
                updates, _ = passes.learn_batches(*arguments, batch_size)
        self.noise = Gamma(*noise.tolist())
        return updates

    def _learn_in_threads(
        self, noise: Array, X: Array, y: Array, parts: list[Array], batch_size: int
    ) -> int:
        layout, leverage = self._layout, _UNSEEN_LEVERAGE / (len(parts) - 1)
        shared = Replica(self._weights.reshape(-1, 2, layout.lanes), noise)

        def work(part: Array) -> int:
            weights = layout.new_weights()
            weights[:] = self._weights
            own = Replica(weights.reshape(shared.weights.shape), noise.copy())
            before = Replica(own.weights.copy(), own.noise.copy())
            arrays = shared, own, before, layout.network(weights), layout.new_scratch(batch_size)
            return learn_shared(*arrays, self.likelihood, X, y, part, batch_size, leverage)

        with ThreadPoolExecutor(len(parts) - 1) as pool:
            others = pool.map(work, parts[1:])
            return work(parts[0]) + sum(others)

    def _swept_arrays(self) -> list[Array]:
        return [self._weights, self._sites]

    def sweep_prior(self) -> None:
        layout = self._layout
        self.prior = Gamma(
            *sweep_prior(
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
