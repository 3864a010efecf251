"""The NumPy engine's workers."""

import multiprocessing
import subprocess
import sys

import numpy as np
import psutil
import pytest

from pbpbench import PBPRegressor
from pbpbench.models.pbp.engine import Batching
from pbpbench.models.pbp.likelihoods import GAUSSIAN
from pbpbench.models.pbp.posterior import Posterior
from pbpbench.models.pbp.processes import SharingNumpyEngine
from pbpbench.models.pbp.reference import NumpyEngine
from tests.runner.execute.test_processes import is_gone
from tests.runner.toys import wait_for

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2000, 2))
Y = np.sin(X[:, 0]) + 0.1 * RANDOM.normal(size=2000)
ENDLESS = """
import multiprocessing, sys
import joblib, numpy as np
from pbpbench.models.pbp.engine import Batching
from pbpbench.models.pbp.posterior import Posterior
from pbpbench.models.pbp.processes import SharingNumpyEngine

multiprocessing.set_start_method(sys.argv[1])
random = np.random.default_rng(0)
X = random.normal(size=(3_000_000, 1))
engine = SharingNumpyEngine(Posterior.initial((1, 5, 1), random), 0)
engine.learn(X, X[:, 0], np.arange(1000), Batching(16, 2))
engine.learn(X, X[:, 0], np.arange(1500), Batching(16, 3))  # Ends that worker, and starts two.
print(*(each.pid for each in multiprocessing.active_children()), flush=True)
engine.learn(X, X[:, 0], np.arange(len(X)), Batching(1, 3))
"""


def test_every_workers_rows_reach_the_shared_weights_and_the_noise():
    start = Posterior.initial((2, 5, 1), np.random.default_rng(0))
    alone, shared = NumpyEngine(start, GAUSSIAN), SharingNumpyEngine(start, GAUSSIAN)
    # Only the second worker's half has anything in the second input.
    inputs = X * np.where(np.arange(2000)[:, None] < 1000, [1, 0], [1, 1])
    for engine, workers in (alone, 1), (shared, 2):
        assert engine.learn(inputs, Y + inputs[:, 1], np.arange(2000), Batching(1, workers)) == 2000
        engine.close()
    assert shared.variances[0][:, 1].min() < 0.05
    assert shared.noise.a == pytest.approx(alone.noise.a, rel=0.2)


def test_a_fit_learns_as_well_as_one_worker_and_leaves_no_process():
    before = multiprocessing.active_children()
    options = {"engine": "numpy", "batch_size": 16, "max_epochs": 8, "random_state": 0}
    one, three = (PBPRegressor((10,), n_workers=n, **options).fit(X, Y) for n in (1, 3))
    assert set(three.history_["workers"]) == {3}
    assert three.score(X, Y) > one.score(X, Y) - 0.05
    three.partial_fit(X, Y)
    assert set(multiprocessing.active_children()) <= set(before)


def test_a_worker_that_dies_is_an_error_and_no_hang():
    engine = SharingNumpyEngine(Posterior.initial((2, 5, 1), RANDOM), GAUSSIAN)
    engine.learn(X, Y, np.arange(2000), Batching(16, 2))
    engine._others[0][0].kill()
    with pytest.raises(RuntimeError, match="has died"):
        engine.learn(X, Y, np.arange(2000), Batching(16, 2))
    engine.close()


@pytest.mark.parametrize("method", [*multiprocessing.get_all_start_methods(), "loky"])
def test_workers_run_under_any_start_method_and_end_with_their_parent(method):
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS, method], stdout=subprocess.PIPE
    ) as parent:
        workers = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        try:
            assert len(workers) == 2
            busy = workers[0].cpu_times().user + 0.1
            wait_for(lambda: workers[0].cpu_times().user > busy)
        finally:
            parent.kill()
    wait_for(lambda: all(is_gone(each.pid) for each in workers), seconds=20)
