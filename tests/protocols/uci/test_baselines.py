import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from pbpbench.data import load_dataset, standard_split
from pbpbench.errors import UsageError
from pbpbench.models.matern import negative_log_evidence
from pbpbench.protocols.uci.baselines import CatBoost, GaussianProcess, QuantileForest
from pbpbench.protocols.uci.leaderboard import Leaderboard
from pbpbench.runner.plan.plans import make_plans
from pbpbench.runner.plan.request import Request
from tests.protocols.helpers import execute, made_up


def test_the_evidence_and_its_gradient_are_scikit_learns():
    data = made_up(rows=40)
    data.X[1] = data.X[0]
    kernel = ConstantKernel(2.0) * Matern([0.5, 3.0, 1.2], nu=2.5) + WhiteKernel(0.2)
    theirs = GaussianProcessRegressor(kernel, optimizer=None).fit(data.X, data.y)
    expected = theirs.log_marginal_likelihood(kernel.theta, eval_gradient=True)
    ours = negative_log_evidence(kernel.theta, data.X, data.y)
    np.testing.assert_allclose(-np.hstack(ours), np.hstack(expected), rtol=1e-7)


def test_the_gp_finds_the_input_that_matters_and_keeps_to_its_subset():
    X = made_up(rows=200).X
    y = np.sin(2 * X[:, 0]) + np.random.default_rng(1).normal(0, 0.1, 200)
    model = GaussianProcess(kernel_rows=80, rows=150).fit(X, y)
    first, *others = model.model_.kernel_.k1.k2.length_scale
    assert min(others) > 10 * first
    assert len(model.model_.X_train_) == 150
    mean, std = model.predict(np.zeros((2500, 3)), return_std=True)
    assert mean == pytest.approx(np.zeros(2500), abs=0.06)
    assert std == pytest.approx(np.full(2500, 0.1), abs=0.03)


@pytest.mark.parametrize("name", ["ngboost", "catboost", "quantile-forest"])
def test_a_peer_learns_in_any_unit_repeats_itself_and_leaves_no_file(name, tmp_path, monkeypatch):
    pytest.importorskip(name.replace("-", "_"))
    monkeypatch.chdir(tmp_path)

    def in_unit(unit):
        data = made_up()
        data.y[:] = unit * data.X[:, 0]
        return execute("leaderboard", data, name, boosting_rounds=60, forest_trees=20)

    first, tiny = in_unit(2.0**13), in_unit(2.0**-27)
    assert first.scores["rmse"] < 0.7 * np.sqrt(np.mean(first.arrays["y"] ** 2))
    assert 0.5 < first.arrays["std"].mean() / first.scores["rmse"] < 4
    np.testing.assert_array_equal(first.arrays["mean"], 2.0**40 * tiny.arrays["mean"])
    assert not list(tmp_path.iterdir())


def test_catboost_is_not_weakened_by_a_standardised_target():
    pytest.importorskip("catboost")

    def error(repeat, **options):
        X, y, X_test, y_test = standard_split(load_dataset("yacht"), repeat)
        model = CatBoost(members=2, depths=(4,), learning_rates=(0.1,), **options).fit(X, y)
        return np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2))

    assert sum(map(error, range(5))) < 0.9 * sum(error(n, spreads=(1.0,)) for n in range(5))


def test_the_forests_quantiles_follow_a_shape_that_no_gaussian_has():
    random = np.random.default_rng(0)
    X = random.uniform(size=(1500, 1))
    # The exponential's own quantiles, since a random sample's lowest 5% are off by a tenth.
    y = random.permutation(-np.log(1 - (np.arange(1500) + 0.5) / 1500))
    model = QuantileForest(trees=100, leaf_rows=(50,)).fit(X, y)
    levels = np.array([0.05, 0.5, 0.9])
    quantiles = [model.predict_distribution(X[:200]).ppf(level).mean() for level in levels]
    # A leaf has few rows below its 5% quantile, which is 0.05 here, and −0.64 for a Gaussian.
    assert quantiles == pytest.approx(-np.log(1 - levels), rel=0.15, abs=0.04)


def test_the_gp_chooses_its_noise_on_the_rows_that_predict():
    random = np.random.default_rng(0)
    X = random.uniform(size=(500, 2))
    y = X[:, 0] + random.normal(0, 0.2, 500)
    for seed in range(8):  # Eight rows can be fitted with no noise at all.
        gp = GaussianProcess(kernel_rows=8, random_state=seed).fit(X, y).model_
        theta = gp.kernel_.theta
        evidence = [
            gp.log_marginal_likelihood(theta + np.r_[0, 0, 0, step]) for step in (0, -0.3, 0.3)
        ]
        assert np.argmax(evidence) == 0
        assert np.exp(theta[-1] / 2) * y.std() == pytest.approx(0.2, rel=0.5)


@pytest.mark.parametrize(("name", "extra"), [("ngboost", "peers"), ("hmc", "bnn")])
def test_a_missing_library_is_refused_before_any_run(name, extra, monkeypatch):
    monkeypatch.setattr("pbpbench.runner.plan.plans.library_version", lambda name: None)
    with pytest.raises(UsageError, match=f"{name} needs the extra `{extra}`"):
        make_plans(Request(methods=(name,)), [Leaderboard()])


def test_copied_rows_do_not_hide_the_noise_from_the_gp():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(100, 2))
    targets = inputs[:, 0] + random.normal(0, 0.5, 100)
    rows = np.r_[:100, :100]
    model = GaussianProcess().fit(inputs[rows], targets[rows])
    assert model.predict(inputs[:5], return_std=True)[1] == pytest.approx(0.5, rel=0.25)
