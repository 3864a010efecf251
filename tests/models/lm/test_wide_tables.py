"""More weights than rows: the row form and the low-rank covariance, against the weight form."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pbpbench import BayesianLMRegressor, load
from pbpbench.models.lm import forms
from pbpbench.models.lm.forms import needed_bytes
from pbpbench.models.lm.network import TanhNetwork
from pbpbench.models.lm.posterior import LaplacePosterior
from pbpbench.models.lm.row_form import RowForm
from pbpbench.models.lm.training import Descent
from pbpbench.models.lm.weight_form import WeightForm
from pbpbench.models.safeguard import novelty
from tests.models.lm.test_numerics import finite_differences, networks, problem, seeds

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)


def table(rows, inputs, seed=0, noise=0.3):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, inputs))
    return X, np.sin(X[:, 0]) + X[:, 1] + random.normal(0, noise, rows)


def peak_bytes(job):
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("form", [WeightForm, RowForm])
@given(networks, st.integers(1, 8), st.booleans(), seeds)
def test_evidence_and_variances_are_those_of_the_inverted_hessian(
    form, network, rows, free_bias, seed
):
    X, y, weights = problem(network, rows, seed)
    counts = np.random.default_rng(seed).uniform(0.5, 3, rows)
    descent = Descent(form(network, X, y, counts, free_output_bias=free_bias), weights)
    descent.objective.alpha, descent.objective.beta = 0.7, 3.0
    descent.objective.evaluate(2 * weights)  # A rejected step must leave no trace.

    J, g = finite_differences(network, weights, X), finite_differences(network, weights, X + 1)
    regularised = np.append(np.ones(len(weights) - 1), not free_bias)
    H = 3.0 * (J.T * counts) @ J + 0.7 * np.diag(regularised)
    evidence, covariance = descent.evidence(), np.linalg.inv(H)
    assert evidence.trace == pytest.approx(np.diag(covariance) @ regularised)
    assert evidence.log_determinant == pytest.approx(np.linalg.slogdet(H)[1], abs=1e-6)
    _, variances = LaplacePosterior.at(descent).moments(X + 1)
    assert_allclose(variances, np.diag(g @ covariance @ g.T), rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"safeguard": False, "alpha_update": "common"},
        {"hidden_layer_sizes": (4, 3), "shortcuts": True, "free_output_bias": True},
        {"hidden_layer_sizes": ()},
    ],
    ids=str,
)
@pytest.mark.parametrize("rows", [16, 40], ids=["low rank", "dense"])
def test_whole_fits_agree_in_both_forms(monkeypatch, rows, options):
    X, y = table(rows, 12)
    counts, models = np.random.default_rng(0).integers(1, 4, rows), []
    for overhead in -np.inf, np.inf:
        monkeypatch.setattr(forms, "_ENTRIES_A_LAYER", overhead)
        # After more cycles β is so large that rounding shows in the weight form's γ.
        model = BayesianLMRegressor(max_cycles=4, random_state=0, **options)
        models.append(model.fit(X, y, counts))
    by_rows, by_weights = models
    assert by_rows.regularisation_ == by_weights.regularisation_
    assert_allclose(by_rows.predict(2 * X, True), by_weights.predict(2 * X, True), atol=1e-6)
    for name, curve in by_weights.history_.items():
        assert_allclose(by_rows.history_[name], curve, rtol=1e-6)


@pytest.fixture(scope="module", params=[(12, 30), (40, 10)], ids=["low rank", "dense"])
def fitted(request):
    model = BayesianLMRegressor(max_cycles=20, random_state=0).fit(*table(*request.param))
    return model, table(250, model.n_features_in_, seed=1)[0]


def test_function_samples_have_the_laplace_moments(fitted):
    model, X = fitted
    distribution, samples = model.predict_distribution(X), model.sample_y(X, 4000, 0)
    spread = distribution.epistemic_std()
    assert np.all(abs(samples.mean(axis=1) - distribution.mean()) < 0.07 * spread)
    assert_allclose(samples.std(axis=1), spread, rtol=0.05)
    assert_allclose(model.sample_y(X[-1:], 10, random_state=0), samples[-1:, :10])


def test_a_saved_model_is_the_same_to_the_bit(fitted, tmp_path):
    model, X = fitted
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert_array_equal(loaded.predict(X, True), model.predict(X, True))
    assert_array_equal(loaded.sample_y(X, 3, 0), model.sample_y(X, 3, 0))


@pytest.mark.parametrize("free_bias", [False, True])
@pytest.mark.parametrize("case", ["repeated rows", "constant inputs", "constant target"])
def test_a_singular_gram_gives_a_sensible_fit(case, free_bias):
    X, y = table(10, 20, noise=0)
    X, y = {
        "repeated rows": (X.repeat(3, axis=0), y.repeat(3)),
        "constant inputs": (np.ones_like(X), y),
        "constant target": (X, np.full(10, 3.3)),
    }[case]
    model = BayesianLMRegressor(safeguard=False, free_output_bias=free_bias, random_state=0)
    mean, std = model.fit(X, y).predict(X, return_std=True)
    assert_allclose(mean, y.mean() if case == "constant inputs" else y, atol=1e-3)
    assert np.all(np.isfinite(std) & (std > 0))
    assert np.isfinite(model.log_evidence_)


def test_values_that_overflow_are_refused():
    X, y = table(10, 20)
    with pytest.raises(ValueError, match="too large"):
        BayesianLMRegressor(scaling=False, shortcuts=True).fit(1e200 * X, y)


@pytest.mark.parametrize(("rows", "inputs"), [(20, 400), (150, 30), (330, 20)])
def test_a_fit_takes_about_the_memory_that_its_limit_counts(rows, inputs, monkeypatch):
    monkeypatch.setattr(novelty, "_PROBES", rows)  # Theirs does not grow with the net or the rows.
    X, y = table(rows, inputs)
    model = BayesianLMRegressor(max_cycles=1, random_state=0).fit(X, y)  # Compiles.
    needed = needed_bytes(TanhNetwork(inputs, (10,)), rows, with_folds=True, with_stand_ins=True)
    assert model.regularisation_ != "evidence"
    assert peak_bytes(lambda: model.fit(X, y)) == pytest.approx(needed, rel=0.3)


def test_a_wide_model_predicts_in_memory_of_its_own_size():
    model = BayesianLMRegressor(max_cycles=1, safeguard=False).fit(*table(20, 400))
    X, _ = table(200, 400)
    assert peak_bytes(lambda: model.predict(X, True)) < 2 * X.nbytes + 4 * 8 * 20 * 4021
