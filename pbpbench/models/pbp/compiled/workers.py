"""Threads that share one posterior with no lock.

Cores that write the same weights on every update spend their time trading cache lines, and two are
then slower than one. So a worker learns on a replica for a stretch of rows, adds what it has learnt
to the shared posterior, and takes up what the others have added. Updates can be lost in a race,
but every number written is sound.

Workers that cannot see each other correct the same errors, and together overshoot. How far rows
move the fit is their leverage, so all the stretches under way share an allowance of leverage. It
grows while different workers' steps hardly overlap, as with many unrelated inputs, and shrinks when
they do. A stretch that has missed far more than the allowance, say because its thread was paused,
is dropped and learnt again.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from pbpbench.models import Array
from pbpbench.models.kernels.jit import inlined, kernel
from pbpbench.models.kernels.vectors import if_above, total, zeros
from pbpbench.models.pbp.compiled.guard import store_update
from pbpbench.models.pbp.compiled.layout import (
    Layout,
    Network,
    Scratch,
    load_weights,
    store_weights,
)
from pbpbench.models.pbp.compiled.passes import learn_batches, learn_rows
from pbpbench.models.pbp.engine import Batching
from pbpbench.models.pbp.likelihoods import LEVERAGE_LIMIT
from pbpbench.models.pbp.posterior import Gamma

_LEAST_ALLOWANCE, _FIRST_ALLOWANCE, _MOST_ALLOWANCE = 0.5, 1.0, 16.0
_MOST_OVERLAP = 0.4  # At about 1, two steps have each removed most of one and the same error.
_LONGEST_STRETCH = 1024  # Rows. An exchange costs as much as a few.
_A, _B, _LEVERAGE, _ALLOWANCE = 0, 1, 2, 3


class Replica(NamedTuple):
    weights: Array
    """(vector, MEAN | VARIANCE, lane): all of a network's buffer"""
    totals: Array
    """(4,): the a and b of the noise's Gamma, the leverage taken in, and the allowance"""

    @classmethod
    def to_share(cls, layout: Layout, weights: Array, noise: Gamma) -> Self:
        return cls(weights.reshape(-1, 2, layout.lanes), np.array([*noise, 0, _FIRST_ALLOWANCE]))

    @property
    def noise(self) -> Gamma:
        return Gamma(float(self.totals[_A]), float(self.totals[_B]))


class Worker:
    """One thread's replica, and what it needs to learn on it."""

    def __init__(
        self, shared: Replica, layout: Layout, likelihood: int, batching: Batching
    ) -> None:
        # The totals are read first: weights that change meanwhile then count as unseen.
        totals, weights = shared.totals.copy(), layout.new_weights()
        weights[:] = shared.weights.ravel()
        own = Replica(weights.reshape(shared.weights.shape), totals)
        before = Replica(own.weights.copy(), totals.copy())
        net, scratch = layout.network(weights), layout.new_scratch(batching.size)
        self._task = shared, own, before, net, scratch, likelihood, batching
        self.updates = 0

    def learn(self, X: Array, y: Array, order: Array, enough_rows: int) -> Array:
        """Work on `order` until `enough_rows` have been tried; return the rows that are left."""
        done, updates = _learn_stretches(*self._task, X, y, order, enough_rows)
        self.updates += updates
        return order[done:]


@kernel
def _learn_stretches(
    shared: Replica,
    own: Replica,
    before: Replica,
    net: Network,
    scratch: Scratch,
    likelihood: int,
    batching: Batching,
    X: Array,
    y: Array,
    order: Array,
    enough_rows: int,
) -> tuple[int, int]:
    """`net` is a view of `own`, and `before` is `own` as of the last exchange."""
    size, workers, is_full = batching
    done = tried = updates = 0
    while tried < enough_rows and done < len(order):
        allowance = own.totals[_ALLOWANCE]
        share = allowance / (workers - 1)
        task = net, scratch, own.totals, likelihood, X, y, order[done:], _LONGEST_STRETCH, share
        rows, made, leverage = (
            learn_rows(*task) if size == 1 else learn_batches(*task, size, is_full)
        )
        unseen = shared.totals[_LEVERAGE] - before.totals[_LEVERAGE]
        if unseen <= max(2 * allowance, LEVERAGE_LIMIT):
            # First, so that the others know at once. A row that overflowed has a leverage of NaN.
            shared.totals[_LEVERAGE] += leverage if math.isfinite(leverage) else share
            overlap = _add_weights(shared, own, before)
            _add_noise(shared, own, before)
            if unseen > 0:
                wanted = shared.totals[_ALLOWANCE] * (1.1 if abs(overlap) < _MOST_OVERLAP else 0.7)
                shared.totals[_ALLOWANCE] = min(max(wanted, _LEAST_ALLOWANCE), _MOST_ALLOWANCE)
            done, updates = done + rows, updates + made
        _take_up(shared, own, before)
        tried += rows
    return done, updates


@inlined
def _add_weights(shared: Replica, own: Replica, before: Replica) -> float:
    """Returns the overlap: the product of this step and the unseen ones, in standard deviations."""
    overlap = zeros(shared.weights)
    for i in range(len(shared.weights)):
        m, v = load_weights(shared.weights, i)
        own_m, own_v = load_weights(own.weights, i)
        old_m, old_v = load_weights(before.weights, i)
        step, precision = own_m - old_m, if_above(old_v, 0.0, 1.0 / old_v, 0.0)
        overlap += step * precision * (m - old_m)
        store_update(shared.weights, i, m, v, m + step, v * (own_v * precision), False)
    return total(overlap)


@inlined
def _add_noise(shared: Replica, own: Replica, before: Replica) -> None:
    a = shared.totals[_A] + (own.totals[_A] - before.totals[_A])
    b = shared.totals[_B] + (own.totals[_B] - before.totals[_B])
    if not (a > 1 and b > 0):
        a, b = own.totals[_A], own.totals[_B]
    shared.totals[_A], shared.totals[_B] = a, b


@inlined
def _take_up(shared: Replica, own: Replica, before: Replica) -> None:
    for k in range(len(shared.totals)):
        own.totals[k] = before.totals[k] = shared.totals[k]
    for i in range(len(shared.weights)):
        m, v = load_weights(shared.weights, i)
        store_weights(own.weights, i, m, v)
        store_weights(before.weights, i, m, v)
