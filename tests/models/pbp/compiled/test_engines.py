"""Both engines against the authors' program, each other and finite differences."""

import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pbpbench.models.pbp import likelihoods
from pbpbench.models.pbp.compiled import engine as compiled_engine
from pbpbench.models.pbp.compiled import passes
from pbpbench.models.pbp.compiled.engine import CompiledEngine
from pbpbench.models.pbp.engine import Batching
from pbpbench.models.pbp.likelihoods import (
    GAUSSIAN,
    MODERATED_SOFTMAX,
    PAPER_SOFTMAX,
    VARYING_NOISE,
)
from pbpbench.models.pbp.posterior import Gamma, Posterior
from pbpbench.models.pbp.reference import NumpyEngine

GOLDEN = json.loads((Path(__file__).parent / "pbp-trajectories.json").read_text())["cases"]
OUTPUTS = {GAUSSIAN: 1, PAPER_SOFTMAX: 3, MODERATED_SOFTMAX: 3, VARYING_NOISE: 2}
LIMITS = {"float64": (1e-100, 300), "float32": (1e-30, 37)}  # The variances' floor; the decades.


def compiled(posterior, likelihood):
    return CompiledEngine(posterior, likelihood, "float64")


both_engines = pytest.mark.parametrize("make_engine", [NumpyEngine, compiled])


def flat(posterior):
    parts = [*posterior.means, *posterior.variances, posterior.noise, posterior.prior]
    return np.concatenate(parts, axis=None)


def problem(likelihood, inputs, hidden, rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, inputs))
    y = np.sin(X[:, 0]) + 0.3 * random.normal(size=rows)
    if OUTPUTS[likelihood] == 3:
        y = np.digitize(y, [-0.4, 0.4]).astype(float)
    return Posterior.initial((inputs, *hidden, OUTPUTS[likelihood]), random), X, y


@both_engines
@pytest.mark.parametrize("case", GOLDEN, ids=lambda case: str(case["layer_sizes"]))
def test_golden_trajectories(make_engine, case):
    means = [np.array(layer) for layer in case["initial_means"]]
    engine = make_engine(Posterior(means, [np.full_like(m, 1.2) for m in means]), GAUSSIAN)
    for epoch in case["epochs"]:
        engine.learn(np.array(case["X"]), np.array(case["y"]), np.array(epoch["order"]), Batching())
        engine.refine_prior()
        keys = "means", "variances", "noise_gamma", "prior_gamma"
        expected = Posterior(*(epoch[key] for key in keys))
        assert_allclose(flat(engine.posterior()), flat(expected), rtol=0, atol=1e-9)
        mean, variance = engine.predict(np.array(case["X_test"]))
        assert_allclose(mean[:, 0], epoch["test_mean"], rtol=0, atol=1e-9)
        assert_allclose(variance[:, 0], epoch["test_variance"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("likelihood", OUTPUTS)
@given(
    # Sizes on both sides of a vector, a tile and a panel.
    inputs=st.sampled_from([1, 3, 8, 47, 48, 101]),
    hidden=st.lists(st.sampled_from([1, 7, 8, 16, 21, 26]), max_size=3),
    batch_size=st.sampled_from([1, 2, 5, 16, 64]),
    rows=st.integers(1, 70),
)
def test_the_kernels_match_the_reference(likelihood, inputs, hidden, batch_size, rows):
    start, X, y = problem(likelihood, inputs, hidden, rows)
    reference, kernels = NumpyEngine(start, likelihood), compiled(start, likelihood)
    order = np.arange(rows)[::-1].copy()
    for _ in range(2):
        task = X, y, order, Batching(batch_size)
        assert kernels.learn(*task) == reference.learn(*task)
        reference.forget(0.1)
        kernels.forget(0.1)
    assert_allclose(flat(kernels.posterior()), flat(reference.posterior()), rtol=1e-7, atol=1e-8)
    assert_allclose(kernels.predict(X), reference.predict(X), rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("batch_size", [1, 16])
def test_float32_follows_float64(batch_size):
    start, X, y = problem(GAUSSIAN, 60, (20, 20), 400)
    predictions = []
    for dtype in "float64", "float32":
        engine = CompiledEngine(start, GAUSSIAN, dtype)
        engine.learn(X.astype(dtype), y, np.arange(len(y)), Batching(batch_size))
        predictions.append(engine.predict(X.astype(dtype)))
    assert_allclose(*predictions, atol=1e-4)


def log_Z(posterior, likelihood, X, y):
    mean, variance = NumpyEngine(posterior, likelihood).predict(X)
    noise = posterior.noise.variance
    fit = likelihoods.log_density(likelihood, mean, variance, y, noise)
    if likelihood != PAPER_SOFTMAX:
        return fit
    total = variance.mean(axis=1) + noise
    return -(np.log(total) - fit / total) / 2


def numerical_gradients(posterior, layers, *problem):
    """d log Z of each row by each number in `layers`: (weights, rows)."""
    gradients = []
    for layer in layers:
        for index in np.ndindex(layer.shape):
            values = []
            for step in 1e-6, -2e-6, 1e-6:
                layer[index] += step
                values.append(log_Z(posterior, *problem))
            gradients.append((values[0] - values[1]) / 2e-6)
    return np.array(gradients)


@both_engines
@pytest.mark.parametrize("likelihood", OUTPUTS)
@pytest.mark.parametrize("rows", [1, 3])
def test_updates_follow_the_gradients_of_log_Z(make_engine, likelihood, rows):
    start, X, y = problem(likelihood, 2, (3, 2), rows)
    start = Posterior(start.means, [v / 4 for v in start.variances])
    m, v = np.concatenate(start.means, axis=None), np.concatenate(start.variances, axis=None)
    g = numerical_gradients(start, start.means, likelihood, X, y)
    h = numerical_gradients(start, start.variances, likelihood, X, y)
    g, c = g.sum(axis=1), (g**2 - 2 * h).sum(axis=1)
    new_v = v - v**2 * c if rows == 1 else v / (1 + v * c)
    new_m = m + (v if rows == 1 else new_v) * g

    engine = make_engine(start, likelihood)
    assert engine.learn(X, y, np.arange(rows), Batching(rows)) == 1
    # Quadrature and Stein's lemma agree only as far as five nodes are exact.
    tolerance = 1e-4 if likelihood == VARYING_NOISE else 1e-8
    assert_allclose(flat(engine.posterior())[:-4], [*new_m, *new_v], atol=tolerance)


@both_engines
@pytest.mark.parametrize("batch_size", [1, 16, 64])
def test_equal_rows_in_a_batch_do_not_overshoot(make_engine, batch_size):
    engine = make_engine(Posterior.initial((3, 50, 1), np.random.default_rng(0)), GAUSSIAN)
    X, y = np.ones((16, 3)), np.full(16, 2.0)
    engine.learn(X, y, np.arange(16), Batching(batch_size))
    assert 1.5 < engine.predict(X)[0][0, 0] < 2.1


@both_engines
@pytest.mark.parametrize("batch_size", [1, 8])
@pytest.mark.parametrize("outlier", [1e4, 1e200])
def test_an_outlier_visited_first_leaves_the_posterior_sound(make_engine, batch_size, outlier):
    start, X, y = problem(GAUSSIAN, 13, (50,), 100)
    y[0] = outlier
    engine = make_engine(start, GAUSSIAN)
    engine.learn(X, y, np.arange(len(y)), Batching(batch_size))
    assert_sound(engine.posterior())


@pytest.mark.parametrize("batch_size", [1, 16, 64])
def test_workers_learn_as_well_as_one_and_count_their_rows(batch_size):
    start, X, y = problem(GAUSSIAN, 5, (20,), 6000)
    scores, counts = [], []
    for workers in 1, 4:
        engine = compiled(start, GAUSSIAN)
        for _ in range(5):
            engine.learn(X, y, np.arange(4000), Batching(batch_size, workers))
        assert_sound(engine.posterior())
        scores.append(log_Z(engine.posterior(), GAUSSIAN, X[4000:], y[4000:]).mean())
        counts.append(engine.noise.a)
    assert scores[1] > scores[0] - 0.05
    assert counts[1] > 0.7 * counts[0]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@given(
    seed=st.integers(0, 10**6),
    batch_size=st.sampled_from([1, 4]),
    # Each is a range of decades, as a share of those that the precision has.
    decades=st.lists(st.sampled_from([0, 0.05, 0.2, 0.49, 1]), min_size=5, max_size=5),
)
def test_no_unsound_weight_is_stored_at_any_scale(dtype, seed, batch_size, decades):
    random, (floor, top) = np.random.default_rng(seed), LIMITS[dtype]
    start, X, y = problem(GAUSSIAN, 3, (9, 9), 80, seed)

    def scattered(values, down, up):
        return values * 10 ** random.uniform(down * np.log10(2 * floor), up * top, values.shape)

    means = [scattered(m, 0, decades[0]) for m in start.means]
    variances = [scattered(v, decades[1], decades[2]) for v in start.variances]
    engine = CompiledEngine(Posterior(means, variances), GAUSSIAN, dtype)
    X, y = scattered(X, decades[3], decades[3]), scattered(y, 0, decades[4])
    engine.learn(X, y, np.arange(len(y)), Batching(batch_size))
    assert_sound(engine.posterior(), floor)


def test_gentle_rows_do_not_take_a_variance_through_the_floor():
    # Each row shrinks the first variance by a few per cent, which alone would pass for gentle.
    means = [np.array([[0.0, 3.0]]), np.array([[1.0, 0.0]])]
    variances = [np.array([[1.1e-100, 1e-3]]), np.full((1, 2), 1e-3)]
    start, X, y = Posterior(means, variances), np.full((20, 1), 5e49), np.full(20, 2.1 / 2**0.5)
    engine, reference = compiled(start, GAUSSIAN), NumpyEngine(start, GAUSSIAN)
    for each in engine, reference:
        each.learn(X, y, np.arange(20), Batching())
    assert 1e-100 < engine.posterior().variances[0][0, 0] < 1.1e-100
    assert_allclose(flat(engine.posterior()), flat(reference.posterior()), rtol=1e-9)


@pytest.mark.parametrize("batch_size", [1, 16])
def test_long_jobs_return_to_python_on_the_way_and_give_the_same(batch_size, monkeypatch):
    start, X, y = problem(GAUSSIAN, 4, (20, 20), 300)
    whole = compiled(start, GAUSSIAN)
    monkeypatch.setattr(compiled_engine, "_WORK_A_CALL", 40_000)
    sliced, order = compiled(start, GAUSSIAN), np.arange(300)
    updates, expected = whole.learn(X, y, order, Batching(batch_size)), whole.predict(X)
    kernels = {}
    for name in "learn_rows" if batch_size == 1 else "learn_batches", "predict":
        kernels[name] = Mock(wraps=getattr(passes, name))
        monkeypatch.setattr(passes, name, kernels[name])
    assert sliced.learn(X, y, order, Batching(batch_size)) == updates
    assert_allclose(sliced.predict(X), expected, rtol=1e-12)
    assert all(kernel.call_count > 5 for kernel in kernels.values())


def test_inputs_may_lie_in_memory_in_any_way():
    start, X, y = problem(GAUSSIAN, 20, (5,), 30)
    reference, order = NumpyEngine(start, GAUSSIAN), np.arange(30)
    reference.learn(X, y, order, Batching())
    for same in np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1]:
        engine = compiled(start, GAUSSIAN)
        engine.learn(same, y, order, Batching())
        assert_allclose(engine.predict(same), reference.predict(X), rtol=1e-9)
    with pytest.raises(ValueError, match="20 columns"):
        engine.predict(X[:, :19])


def test_forgetting_moves_precisions_toward_the_prior():
    start = Posterior([np.ones((1, 2))], [np.array([[0.01, 1.2]])], noise=Gamma(1001, 250))
    engine = compiled(start, GAUSSIAN)
    engine.forget(0.25)
    assert_allclose(1 / engine.posterior().variances[0], [[75 + 0.25 / 1.2, 1 / 1.2]])
    assert engine.noise.a == pytest.approx(100.1)
    assert engine.noise.variance == pytest.approx(0.25)


def test_kernels_leave_denormals_as_they_found_them():
    start, X, y = problem(GAUSSIAN, 2, (3,), 5)
    compiled(start, GAUSSIAN).learn(X, y, np.arange(5), Batching())
    assert np.float64(1e-308) / 1024 > 0


def assert_sound(posterior, floor=0):
    assert np.isfinite(flat(posterior)).all()
    assert all((layer > floor).all() for layer in posterior.variances)
    assert posterior.noise.a > 1
    assert posterior.noise.b > 0
