"""Workers in set interleavings, played on one thread so that they repeat on any machine."""

import threading
import time

import numpy as np
import pytest

from pbpbench import PBPRegressor
from pbpbench.models.pbp.compiled.engine import CompiledEngine
from pbpbench.models.pbp.compiled.workers import Replica, Worker
from pbpbench.models.pbp.engine import Batching
from pbpbench.models.pbp.likelihoods import GAUSSIAN
from pbpbench.models.pbp.posterior import Posterior

_random = np.random.default_rng(0)
X = _random.normal(size=(5000, 4))
y = np.sin(X[:, 0]) + X[:, 1] + X[:, 2] * X[:, 3] / 2 + 0.3 * _random.normal(size=5000)
y = (y - y.mean()) / y.std()
TRAINING, TEST = np.arange(4000), np.arange(4000, 5000)
ONE_STRETCH, ALL_ROWS = 1, 10**6


def new_engine():
    return CompiledEngine(
        Posterior.initial((4, 50, 1), np.random.default_rng(0)), GAUSSIAN, "float64"
    )


def rmse(predictions):
    return np.sqrt(np.mean((predictions - y[TEST]) ** 2))


def in_step(number):
    """As on as many cores as workers: each misses a stretch of every other."""
    return ONE_STRETCH


def one_after_another(number):
    """All have taken their replica, and each then waits until the one before is done."""
    return ALL_ROWS


def unevenly(number):
    return 1 + 40 * number**2


@pytest.mark.parametrize("turn", [in_step, one_after_another, unevenly])
@pytest.mark.parametrize(("n_workers", "batch_size"), [(8, 1000), (32, 1)])
def test_every_interleaving_learns_as_one_worker_does(turn, n_workers, batch_size):
    alone, together = new_engine(), new_engine()
    for _ in range(3):
        alone.learn(X, y, TRAINING, Batching())
        shared = Replica.to_share(together._layout, together._weights, together.noise)
        parts = np.array_split(TRAINING, n_workers)
        workers = [
            Worker(shared, together._layout, GAUSSIAN, Batching(batch_size, n_workers))
            for _ in parts
        ]
        while any(map(len, parts)):
            parts = [w.learn(X, y, parts[k], turn(k)) for k, w in enumerate(workers)]
        together.noise = shared.noise
    errors = [rmse(engine.predict(X[TEST])[0][:, 0]) for engine in (together, alone)]
    assert errors[0] < 1.1 * errors[1]
    assert together.noise.a == pytest.approx(alone.noise.a, rel=0.1)  # Each row counted once.


def test_many_threads_with_large_batches_fit_well():
    model = PBPRegressor(batch_size=1000, n_workers=8, max_epochs=8, random_state=0)
    model.fit(X[TRAINING], y[TRAINING])
    assert rmse(model.predict(X[TEST])) < 0.28
    assert (model.history_["workers"] == 8).all()


def test_an_interrupt_stops_the_other_workers(monkeypatch):
    rows_left = []

    def learn_slowly(worker, X, y, order, enough_rows):
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        time.sleep(0.005)
        rows_left.append(len(order) - 1)
        return order[1:]

    monkeypatch.setattr(Worker, "learn", learn_slowly)
    with pytest.raises(KeyboardInterrupt):
        new_engine().learn(X, y, TRAINING, Batching(1, 2))
    assert 0 not in rows_left
