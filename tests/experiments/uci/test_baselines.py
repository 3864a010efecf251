import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from pbpbench.errors import UsageError
from pbpbench.experiments.uci.baselines import GaussianProcess
from pbpbench.experiments.uci.leaderboard import Leaderboard
from pbpbench.models.matern import negative_log_evidence
from pbpbench.runner.plan.plans import make_plans
from pbpbench.runner.plan.request import Request
from tests.experiments.helpers import execute, made_up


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


@pytest.mark.parametrize("name", ["ngboost", "catboost"])
def test_a_peer_learns_repeats_itself_and_leaves_no_file(name, tmp_path, monkeypatch):
    pytest.importorskip(name)
    monkeypatch.chdir(tmp_path)
    data = made_up()
    data.y[:] = 1e4 * data.X[:, 0]
    first, again = (execute("leaderboard", data, name, boosting_rounds=60) for _ in range(2))
    assert first.scores["rmse"] < 0.7 * np.sqrt(np.mean(first.arrays["y"] ** 2))
    assert 0.5 < first.arrays["std"].mean() / first.scores["rmse"] < 4
    np.testing.assert_array_equal(first.arrays["mean"], again.arrays["mean"])
    assert not list(tmp_path.iterdir())


def test_a_missing_peer_is_refused_before_any_run(monkeypatch):
    monkeypatch.setattr("pbpbench.runner.plan.plans.library_version", lambda name: None)
    with pytest.raises(UsageError, match="ngboost needs the extra `peers`"):
        make_plans(Request(methods=("ngboost",)), [Leaderboard()])


def test_copied_rows_do_not_hide_the_noise_from_the_gp():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(100, 2))
    targets = inputs[:, 0] + random.normal(0, 0.5, 100)
    rows = np.r_[:100, :100]
    model = GaussianProcess().fit(inputs[rows], targets[rows])
    assert model.predict(inputs[:5], return_std=True)[1] == pytest.approx(0.5, rel=0.25)
