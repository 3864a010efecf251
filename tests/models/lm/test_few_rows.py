"""The safeguard, on tables where the evidence alone interpolates the noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from pbpbench import BayesianLMRegressor, load, load_dataset, standard_splits
from pbpbench.models.lm.cross_validation import left_out_in_turn
from pbpbench.models.lm.network import TanhNetwork
from pbpbench.models.lm.objective import FIRST_ALPHA
from pbpbench.models.lm.training import Descent
from pbpbench.models.lm.weight_form import WeightForm
from pbpbench.models.safeguard.screening import screen_targets
from tests.models.problems import coverage, error_ratio, line, smooth, ungrouped

pytestmark = pytest.mark.filterwarnings("error")


def test_it_finds_the_noise_of_a_line_that_the_evidence_interpolates(tmp_path):
    X, y = line(60, 8, noise=0.5, seed=1)
    bare = BayesianLMRegressor(safeguard=False, random_state=1).fit(X, y)
    assert bare.regularisation_ == "evidence"
    assert bare.gamma_ > 59
    BayesianLMRegressor(random_state=1).fit(X, y).save(tmp_path / "model")
    model, test = load(tmp_path / "model"), line(1000, 8, noise=0.5, seed=2)
    assert model.regularisation_ == "cross-validation"
    assert np.sqrt(model.noise_variance_) == pytest.approx(0.5, abs=0.12)
    assert model.score(*test) > 0.65
    assert coverage(model, *test) > 0.9


def test_a_second_measurement_lies_in_its_interval():
    covered = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        X = random.random((25, 5))
        first, second = (
            np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + X[:, 2] + random.normal(0, 0.1, (2, 25))
        )
        covered.append(coverage(BayesianLMRegressor(random_state=seed).fit(X, first), X, second))
    assert np.mean(covered) >= 0.9


def test_pure_noise_gives_a_constant_and_says_so():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1200, 8)), random.normal(size=1200)
    with pytest.warns(ConvergenceWarning, match="almost a constant.*held-out"):
        model = BayesianLMRegressor(random_state=0).fit(X[:200], y[:200])
    assert error_ratio(model, X[200:], y[200:]) < 1.05
    assert coverage(model, X[200:], y[200:]) == pytest.approx(0.95, abs=0.03)


def test_a_cycle_too_fine_for_the_net_gets_a_warning():
    months = np.arange(1.0, 169)
    y = 3.2 * np.cos(2 * np.pi * months / 12) + np.random.default_rng(0).normal(0, 2.2, 168)
    with pytest.warns(ConvergenceWarning, match="almost a constant.*sine and cosine"):
        BayesianLMRegressor(random_state=0).fit(months[:, None], y)


def test_without_noise_the_evidence_keeps_its_weights():
    X = np.random.default_rng(0).uniform(-2, 2, (30, 1))
    bare, model = (
        BayesianLMRegressor(safeguard=on, random_state=0).fit(X, np.sin(2 * X[:, 0]))
        for on in (False, True)
    )
    assert model.regularisation_ == "calibrated evidence"
    assert_allclose(model.weights_, bare.weights_)  # The rows are summed in another order.


def test_many_rows_are_left_to_the_evidence():
    X, y = smooth(600)
    bare, model = (
        BayesianLMRegressor(safeguard=on, random_state=0).fit(X, y) for on in (False, True)
    )
    assert model.regularisation_ == "evidence"
    assert_allclose(model.predict(X), bare.predict(X))
    assert model.noise_variance_ == pytest.approx(bare.noise_variance_, rel=0.1)


@pytest.mark.parametrize("copies", ["repeated", "weighted"])
def test_copies_of_rows_do_not_fool_the_folds(copies):
    X, y = line(40, 8, noise=0.5)
    model = BayesianLMRegressor(random_state=0)
    if copies == "repeated":
        model.fit(X.repeat(2, axis=0), y.repeat(2))
    else:
        model.fit(X, y, sample_weight=np.full(40, 100))
    assert np.sqrt(model.noise_variance_) == pytest.approx(0.5, abs=0.2)


def test_a_sample_weight_counts_rows():
    X, y = smooth(300)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted, repeated = (
        BayesianLMRegressor(3, max_cycles=8, safeguard=False, random_state=0) for _ in range(2)
    )
    weighted.fit(X, y, sample_weight=counts)
    repeated.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.predict(X, True), repeated.predict(X, True), atol=1e-8)
    assert weighted.log_evidence_ == pytest.approx(repeated.log_evidence_)
    with pytest.warns(ConvergenceWarning, match="count as only 1. .*divide them by their mean"):
        weighted.fit(X, y, sample_weight=counts / counts.sum())
    with pytest.raises(ValueError, match="sample_weight must not be negative"):
        weighted.fit(X, y, sample_weight=counts - 1)


def test_the_linearised_leave_one_out_is_exact_for_a_linear_model():
    X, y = line(30, 3, noise=0.5)
    network, design = TanhNetwork(3, ()), np.c_[X, np.ones(30)]
    descent = Descent(WeightForm(network, X, y), np.zeros(4))
    for _ in range(5):
        descent.step()
    mean, variance = left_out_in_turn(descent, ungrouped(X, y), np.array([0]))
    covariance = np.linalg.inv(design[1:].T @ design[1:] + FIRST_ALPHA * np.eye(4))
    assert_allclose(mean, design[0] @ covariance @ design[1:].T @ y[1:])
    assert_allclose(variance, design[0] @ covariance @ design[0])


def test_the_net_overrules_a_log_scale_on_which_it_predicts_worse():
    data = load_dataset("yacht", offline=True)
    overruled = []
    for train, test in standard_splits(len(data.y))[:8]:
        X, y, new = data.X[train], data.y[train], (data.X[test], data.y[test])
        if len(overruled) < 2 and screen_targets(X, y, None, "auto").target.is_log:
            model = BayesianLMRegressor(random_state=1).fit(X, y)
            if model.target_scale_ == "linear":
                by_log = BayesianLMRegressor(target_scale="log", random_state=1).fit(X, y)
                overruled.append(model.score(*new) - by_log.score(*new))
    assert sum(overruled) > 0
