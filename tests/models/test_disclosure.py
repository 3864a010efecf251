"""Getting the training rows back from saved files, which must work only where the manual says."""

import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pbpbench import BayesianLMRegressor, CommitteeRegressor, load
from tests.models.problems import coverage, smooth

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def reopened(model, folder):
    model.save(folder / "model.npz")
    return load(folder / "model.npz")


def numbers_in(path):
    """Every number in the file, its header's too."""
    found = []
    with np.load(path) as stored:
        json.loads(stored["header"].item(), parse_float=lambda text: found.append([float(text)]))
        found += [stored[name].ravel() for name in stored if stored[name].dtype.kind == "f"]
    return np.concatenate(found)


def share_among(values, candidates, tolerance):
    ordered = np.sort(candidates[np.isfinite(candidates)])
    above = np.searchsorted(ordered, values - tolerance)
    return np.mean(ordered[np.minimum(above, len(ordered) - 1)] - values <= tolerance)


@pytest.mark.parametrize(("rows", "inputs"), [(240, 5), (40, 30)])
@pytest.mark.parametrize("least", [1, 3])
def test_a_committee_gives_its_rows_back_only_if_told_to_keep_them(rows, inputs, least, tmp_path):
    (X, y), (_, others) = smooth(rows, inputs), smooth(5000, inputs, seed=1)
    model = CommitteeRegressor(effort=0.3, min_rows_averaged=least, random_state=0).fit(X, y)
    model = reopened(model, tmp_path)
    process, scaled = model._ensemble.seats["gp"].member, model._scaled_inputs(X)
    points = np.vstack(
        [at * size for at, size in zip(process.points, process.lengths, strict=True)]
    )
    misses = cdist(model._ensemble.warp.apply(scaled), points).min(axis=1)
    # Among so many stored numbers, some match any target by chance, and so those of unseen rows.
    own, unseen = (
        share_among(model._target_scaling.apply(each), numbers_in(tmp_path / "model.npz"), 2e-7)
        for each in (y, others)
    )
    if least == 1:
        assert (misses.max() < 1e-9, own) == (True, 1)
    else:
        assert misses.min() > 0.02
        assert own < unseen + 0.05


def test_copies_and_groups_do_not_pass_for_several_rows(tmp_path):
    X, y = smooth(60)
    X, y = X.repeat(5, axis=0), y.repeat(5)
    jitter = np.random.default_rng(0).normal(0, 1e-9, X.shape)
    for inputs, groups in (X, None), (X + jitter, np.arange(300) // 5):
        model = CommitteeRegressor(effort=0.3, random_state=0).fit(inputs, y, groups=groups)
        model, scaled = reopened(model, tmp_path), model._target_scaling.apply(y)
        assert share_among(scaled, numbers_in(tmp_path / "model.npz"), 2e-7) < 0.05
        process = model._ensemble.seats["gp"].member
        rows = model._ensemble.warp.apply(model._scaled_inputs(X))
        assert cdist(rows, process.points[0] * process.lengths[0]).min() > 0.02


def test_more_rows_behind_a_point_than_there_are_is_refused():
    with pytest.raises(ValueError, match="min_rows_averaged=30 is too many for 40"):
        CommitteeRegressor(min_rows_averaged=30).fit(*smooth(40))


def test_a_linear_models_covariance_does_not_single_out_its_rows():
    X, y = smooth(10, 30)
    model = BayesianLMRegressor((), random_state=0).fit(X, y)
    rows, directions = (
        np.c_[model._scaled_inputs(X), np.ones(10)],
        model._posterior.covariance.directions,
    )
    assert np.linalg.norm(rows - rows @ directions.T @ directions, axis=1).min() > 0.1


def inputs_from_covariance(model, rows):
    """Each unit's part of a row's gradient is a multiple of its inputs, so a pencil parts them."""
    posterior, width = model._posterior, model.n_features_in_ + 1
    root = np.eye(len(posterior.weights))
    posterior.covariance.whiten(root)
    span = np.linalg.svd(root)[2][::-1][: min(rows, posterior.covariance.rank)].T
    units = span[: width * posterior.network.hidden_sizes[0]].reshape(-1, width, span.shape[1])
    first, second = np.tensordot(np.random.default_rng(0).normal(size=(2, len(units))), units, 1)
    found = (first @ np.linalg.eig(np.linalg.pinv(first) @ second)[1]).T
    return (found[:, :-1] / found[:, -1:]).real


@pytest.mark.parametrize("units", [2, 10])
@pytest.mark.parametrize("safeguard", [False, True])
def test_lm_gives_a_wide_table_back_only_without_its_safeguard(units, safeguard, tmp_path):
    X, y = smooth(15, 20)
    model = BayesianLMRegressor(units, safeguard=safeguard, max_cycles=8, random_state=0).fit(X, y)
    found = inputs_from_covariance(reopened(model, tmp_path), 15)
    misses = cdist(model._scaled_inputs(X), found).min(axis=1)  # Two rows are about 6 apart.
    assert misses.min() > 0.3 if safeguard else np.median(misses) < 1e-3
    assert not safeguard or coverage(model, *smooth(500, 20, seed=1)) > 0.87
