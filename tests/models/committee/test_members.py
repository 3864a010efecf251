"""The members' own arithmetic, against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from pbpbench.models import matern
from pbpbench.models.committee.members import forest, train_member
from pbpbench.models.committee.members.forest import Forest, grow_tree
from pbpbench.models.committee.members.gaussian_process import GPMember
from pbpbench.models.committee.members.ramps import Ramps
from pbpbench.models.committee.recipe import BoostingPlan, ForestPlan, GPPlan
from tests.models.problems import ungrouped

random = np.random.default_rng(0)
X, X_NEW = random.normal(size=(2, 200, 3)).astype(np.float32)
y = np.sin(2.0 * X[:, 0]) + (X[:, 1] > 0) + random.normal(0, 0.1, 200)


@pytest.mark.parametrize("limits", [{}, {"max_depth": 3}, {"min_samples_leaf": 200}])
def test_a_forest_predicts_as_the_trees_that_it_was_made_of(limits):
    trees = [grow_tree(X, y, np.random.RandomState(seed), **limits) for seed in range(4)]
    on_the_edge = np.repeat(trees[0].threshold.astype(np.float32)[:, None], 3, axis=1)
    rows = np.vstack([X, X_NEW, on_the_edge])
    expected = np.column_stack([tree.predict(rows) for tree in trees])
    assert_array_equal(Forest.of(trees).leaf_values(rows), expected.astype(np.float32))
    assert_allclose(Forest.of(trees).total(rows), expected.sum(axis=1), atol=1e-6)


def test_a_tree_of_a_large_table_has_a_bounded_size(monkeypatch):
    monkeypatch.setattr(forest, "_MOST_ROWS", 50)
    assert grow_tree(X, y, np.random.RandomState(0)).node_count == 99


@pytest.mark.parametrize(
    "plan", [ForestPlan(20, 3, True), BoostingPlan(100, 3, 3), GPPlan(100, 20)]
)
def test_a_member_learns_but_not_from_its_held_out_rows(plan):
    held_out, spoilt = np.arange(40), y.copy()
    spoilt[0] += 3
    clean, other = (
        train_member(plan, ungrouped(X, each), held_out, 0).predict(X) for each in (y, spoilt)
    )
    assert np.std((clean.mean - y)[held_out]) < 0.5 * y.std()
    assert other.mean[0] == pytest.approx(clean.mean[0], abs=0.1)


def test_the_gaussian_process_has_scikit_learns_mean():
    member = GPMember.train(GPPlan(kernel_rows=200, evaluations=500), X, y, seed=0)
    signal, *lengths, noise = np.exp(matern.most_likely(X, y))
    kernel = ConstantKernel(signal) * Matern(lengths, nu=2.5) + WhiteKernel(noise)
    expected = GaussianProcessRegressor(kernel, optimizer=None).fit(X, y).predict(X_NEW)
    assert_allclose(member.predict(X_NEW).mean, expected, atol=1e-3)


def test_ramps_rise_between_quantiles_and_skip_inputs_with_two_values():
    table = np.column_stack([[0.0, 1, 2, 4, 10], [0, 1, 0, 1, 1]])
    wide = Ramps.fit(table, 2).beside(np.array([[-5.0, 0], [1, 0], [6, 1], [99, 1]]))
    assert wide.tolist() == [[-5, 0, -1, -1], [1, 0, 0, -1], [6, 1, 1, 0], [99, 1, 1, 1]]


def test_correlations_are_scikit_learns_but_never_near_denormal():
    points = np.geomspace(1e-3, 1e3, 200)[:, None]
    correlations = matern.correlation(points, points)
    assert_allclose(correlations, Matern(nu=2.5)(points), atol=1e-20)
    assert correlations.min() ** 4 > np.finfo(float).smallest_normal
