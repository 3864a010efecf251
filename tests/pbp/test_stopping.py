import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pbpbench import PBPRegressor
from pbpbench.models.pbp.stopping import StoppingRule, generalisation_loss, training_progress


def logs(*likelihoods):
    return list(np.log(likelihoods))


def test_the_measures_by_hand():
    assert generalisation_loss(logs(0.2, 0.5, 0.4)) == pytest.approx(25)
    assert training_progress(logs(0.25, 0.5)) == pytest.approx(500)


def test_gl_fires_above_one_per_cent_and_never_before_the_window():
    rule = StoppingRule("gl")
    assert rule.fires(logs(*[1] * 9, 1 / 1.011), [])
    assert not rule.fires(logs(*[1] * 9, 1 / 1.009), [])
    assert not rule.fires(logs(*[1] * 8, 0.1), [])


def test_pq_waits_while_training_still_gains():
    rule, validation = StoppingRule("pq", window=2), logs(1, 1, 1 / 1.02)  # GL is 2.
    assert not rule.fires(validation, logs(1, 1 / 1.41, 1))  # P is 205.
    assert rule.fires(validation, logs(0.1, 1 / 1.39, 1))  # P is 195.


def test_patience_counts_from_the_best_epoch():
    rule, validation = StoppingRule("patience"), [0, 1, 2] + [1.5] * 10
    assert rule.fires(validation, [])
    assert not rule.fires(validation[:-1], [])


def test_the_best_epoch_is_the_one_that_predicts():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 20)), random.normal(size=100)
    model = PBPRegressor(stopping="patience", max_epochs=500, random_state=0).fit(X, y)
    assert (model.stop_reason_, model.n_epochs_) == ("patience", model.best_epoch_ + 10)
    assert model.history_["validation_log_likelihood"].argmax() + 1 == model.best_epoch_

    short = PBPRegressor(stopping="patience", max_epochs=model.best_epoch_, random_state=0)
    assert_array_equal(short.fit(X, y).predict(X, True), model.predict(X, True))
    assert short.stop_reason_ == "max_epochs"


def test_only_pq_pays_for_a_training_pass():
    X = np.random.default_rng(0).normal(size=(50, 2))
    for rule in None, "gl", "pq", "patience":
        history = PBPRegressor(stopping=rule, max_epochs=3).fit(X, X[:, 0]).history_
        assert ("training_log_likelihood" in history) == (rule == "pq")
        assert {len(curve) for curve in history.values()} == {3}
