"""The compiled kernels behind the engine's plain interface."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from pbpbench.models import Array
from pbpbench.models.blocks import blocks
from pbpbench.models.pbp.compiled import passes
from pbpbench.models.pbp.compiled.gamma import sweep_prior
from pbpbench.models.pbp.compiled.layout import Layout, Scratch
from pbpbench.models.pbp.compiled.workers import Replica, Worker
from pbpbench.models.pbp.engine import Batching, Engine
from pbpbench.models.pbp.posterior import Gamma, Posterior, initial_sites

# Python sees Ctrl-C only between calls, so one takes at most this many rows times weights.
_WORK_A_CALL = 50_000_000

_layout_of = lru_cache(maxsize=4)(Layout)


class CompiledEngine(Engine):
    def __init__(self, posterior: Posterior, likelihood: int, dtype: str) -> None:
        super().__init__(posterior, likelihood)
        self._layout = layout = _layout_of(posterior.sizes, dtype)
        self._weights = layout.new_weights()
        self._weights[layout.mean_positions] = np.concatenate(posterior.means, axis=None)
        self._weights[layout.variance_positions] = np.concatenate(posterior.variances, axis=None)
        self._network = layout.network(self._weights)
        self._sites = initial_sites(len(layout.mean_positions))
        self._rows_a_call = max(1, _WORK_A_CALL // len(self._weights))
        self._this_thread = threading.local()

    def posterior(self) -> Posterior:
        means = self._layers(self._layout.mean_positions)
        variances = self._layers(self._layout.variance_positions)
        return Posterior(means, variances, self.noise, self.prior)

    def predict(self, X: Array) -> tuple[Array, Array]:
        X, scratch = self._as_inputs(X), self._scratch(passes.CHUNK)
        mean, variance = np.empty((2, len(X), self._layout.sizes[-1]))
        for rows in blocks(len(X), self._rows_a_call):
            passes.predict(self._network, scratch, X[rows], mean[rows], variance[rows])
        return mean, variance

    def learn(self, X: Array, y: Array, order: Array, batching: Batching) -> int:
        X, y = self._as_inputs(X), np.ascontiguousarray(y, float)
        order = np.ascontiguousarray(order, np.intp)
        size = min(int(batching.size), max(len(order), 2))
        if (workers := self.count_workers(len(order), batching.workers)) > 1:
            return self._learn_in_threads(X, y, order, Batching(size, workers, batching.is_full))

        noise, done, updates = np.array(self.noise), 0, 0
        net, scratch, enough = self._network, self._scratch(size), self._rows_a_call
        while done < len(order):
            task = net, scratch, noise, self.likelihood, X, y, order[done:], enough, math.inf
            if size == 1:
                rows, made, _ = passes.learn_rows(*task)
            else:
                rows, made, _ = passes.learn_batches(*task, size, batching.is_full)
            done, updates, self.noise = done + rows, updates + made, Gamma(*noise.tolist())
        return updates

    def _learn_in_threads(self, X: Array, y: Array, order: Array, batching: Batching) -> int:
        shared = Replica.to_share(self._layout, self._weights, self.noise)
        parts, is_abandoned = np.array_split(order, batching.workers), threading.Event()

        def work(rows: Array) -> int:
            worker = Worker(shared, self._layout, self.likelihood, batching)
            while len(rows) and not is_abandoned.is_set():
                rows = worker.learn(X, y, rows, self._rows_a_call)
            return worker.updates

        with ThreadPoolExecutor(len(parts) - 1) as pool:
            try:
                others = pool.map(work, parts[1:])
                return work(parts[0]) + sum(others)
            finally:
                is_abandoned.set()
                self.noise = shared.noise

    def _swept_arrays(self) -> list[Array]:
        return [self._weights, self._sites]

    def sweep_prior(self) -> None:
        positions, lanes = self._layout.mean_positions, self._layout.lanes
        self.prior = Gamma(*sweep_prior(self._weights, positions, lanes, self._sites, *self.prior))

    def loosen_weights(self, kept: float) -> None:
        positions = self._layout.variance_positions
        self._weights[positions] = self._loosened(self._weights[positions], kept)

    def _as_inputs(self, X: Array) -> Array:
        """The kernels read whole vectors from a row, with no check of their own."""
        if X.shape[1:] != self._layout.sizes[:1]:
            raise ValueError(f"X must have {self._layout.sizes[0]} columns; got {X.shape}.")
        return np.ascontiguousarray(X, self._layout.dtype)

    def _scratch(self, rows: int) -> Scratch:
        """Kept between calls, and apart for each thread, since several may predict at once."""
        scratch = getattr(self._this_thread, "scratch", None)
        if scratch is None or scratch.units.shape[1] < rows:
            scratch = self._this_thread.scratch = self._layout.new_scratch(max(rows, passes.CHUNK))
        return scratch

    def _layers(self, positions: Array) -> list[Array]:
        values = self._weights[positions].astype(float, copy=False)
        return [values[part].reshape(shape) for part, shape in self._layout.layers]
