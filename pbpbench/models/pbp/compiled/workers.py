"""Threads that share one posterior with no lock.

Cores that write the same weights on every update spend their time trading cache lines, and two are
then slower than one. So a worker learns on a replica for a stretch of rows, adds what it has learnt
to the shared posterior, and takes up what the others have added. Updates can be lost in a race,
but every number written is sound.
"""

from typing import NamedTuple

from pbpbench.models import Array
from pbpbench.models.pbp.compiled.jit import inlined, kernel
from pbpbench.models.pbp.compiled.layout import Network, Scratch
from pbpbench.models.pbp.compiled.passes import learn_batches, learn_rows
from pbpbench.models.pbp.compiled.updates import load_weights, store_if_sound, store_weights

_LONGEST_STRETCH = 1024


class Replica(NamedTuple):
    weights: Array
    """(vector, MEAN | VARIANCE, lane): all of a network's buffer"""
    noise: Array
    """(2,): the Gamma's a and b"""


@kernel
def learn_shared(
    shared: Replica,
    own: Replica,
    before: Replica,
    net: Network,
    scratch: Scratch,
    likelihood: int,
    X: Array,
    y: Array,
    order: Array,
    batch_size: int,
    stretch_leverage: float,
) -> int:
    """One worker's part of an epoch; returns the number of updates.

    `net` is a view of `own`, and `before` is `own` as of the last exchange. Workers correct the
    same errors unseen by each other, so a stretch is sized to have about `stretch_leverage`.
    """
    done = updates = 0
    stretch = batch_size
    while done < len(order):
        rows = order[done : done + stretch]
        if batch_size == 1:
            made, leverage = learn_rows(net, scratch, own.noise, likelihood, X, y, rows)
        else:
            made, leverage = learn_batches(
                net, scratch, own.noise, likelihood, X, y, rows, batch_size
            )
        _exchange(shared, own, before)
        done, updates = done + len(rows), updates + made
        growth = 2.0 if leverage < stretch_leverage / 2 else stretch_leverage / leverage
        wanted = min(stretch * growth, _LONGEST_STRETCH) if growth > 0 else 0.0
        stretch = max(1, int(wanted) // batch_size) * batch_size
    return updates


@inlined
def _exchange(shared: Replica, own: Replica, before: Replica) -> None:
    for i in range(len(shared.weights)):
        m, v = load_weights(shared.weights, i)
        own_m, own_v = load_weights(own.weights, i)
        old_m, old_v = load_weights(before.weights, i)
        m, v = store_if_sound(shared.weights, i, m, v, m + (own_m - old_m), v * (own_v / old_v))
        store_weights(own.weights, i, m, v)
        store_weights(before.weights, i, m, v)

    a = shared.noise[0] + (own.noise[0] - before.noise[0])
    b = shared.noise[1] + (own.noise[1] - before.noise[1])
    if not (a > 1 and b > 0):
        a, b = own.noise[0], own.noise[1]
    for replica in (shared, own, before):
        replica.noise[0], replica.noise[1] = a, b
