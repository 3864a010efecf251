import mpmath
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pbpbench import PBPClassifier, PBPRegressor
from pbpbench.models.pbp.stopping import (
    StoppingRule,
    log_generalisation_loss,
    log_training_progress,
)


def logs(*likelihoods):
    return list(np.log(likelihoods))


def test_the_measures_by_hand():
    assert np.exp(log_generalisation_loss(logs(0.2, 0.5, 0.4))) == pytest.approx(25)
    assert np.exp(log_training_progress(logs(0.25, 0.5))) == pytest.approx(500)
    assert np.exp(log_generalisation_loss(logs(0.2, 0.5, 0.4), rows=2)) == pytest.approx(56.25)
    assert np.exp(log_training_progress(logs(0.25, 0.5), rows=2)) == pytest.approx(1500)


@pytest.mark.parametrize("reading", ["per-row", "joint"])
def test_a_diverged_epoch_fires_and_a_flat_curve_does_not(reading):
    for name in "gl", "pq":
        rule = StoppingRule(name, window=2, reading=reading)
        assert rule.fires([0.0, -np.inf], [0.0, 0.1], 10, 90)
        assert not rule.fires([0.0, 0.0], [0.0, 0.0], 10, 90)


def test_joint_pq_compares_products_that_no_float_can_hold():
    rule, training = StoppingRule("pq", window=2, reading="joint"), [-2.0, -1.0]
    # P is 500 e^9000, so PQ fires once GL = 100 e^(1000 fall) passes 5 e^9000.
    fall = 9 - np.log(20) / 1000
    assert rule.fires([0.0, -fall - 1e-6], training, 1000, 9000)
    assert not rule.fires([0.0, -fall + 1e-6], training, 1000, 9000)


@pytest.mark.parametrize("estimator", [PBPRegressor, PBPClassifier])
@pytest.mark.parametrize("rule", ["gl", "pq"])
def test_a_joint_fit_stops_where_the_products_of_likelihoods_say(estimator, rule):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 3))
    y = np.sign(X[:, 0] + random.normal(size=200))
    model = estimator(stopping=rule, stopping_likelihood="joint", max_epochs=500, random_state=0)
    history = model.fit(X, y).history_

    def reciprocals(name, rows):
        return [mpmath.exp(-rows * mean) for mean in history[f"{name}_log_likelihood"]]

    def fires(epoch):
        validation = reciprocals("validation", 20)[:epoch]
        loss = 100 * (validation[-1] / min(validation) - 1)
        if rule == "gl":
            return loss > 1
        strip = reciprocals("training", 180)[epoch - 10 : epoch]
        return loss > 0.01 * 1000 * (sum(strip) / (10 * min(strip)) - 1)

    assert model.stop_reason_ == rule
    assert list(filter(fires, range(10, model.n_epochs_ + 1))) == [model.n_epochs_]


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
    model = PBPRegressor(stopping="patience", max_epochs=500, safeguard=False, random_state=0).fit(
        X, y
    )
    assert (model.stop_reason_, model.n_epochs_) == ("patience", model.best_epoch_ + 10)
    assert model.history_["validation_log_likelihood"].argmax() + 1 == model.best_epoch_

    short = PBPRegressor(
        stopping="patience", max_epochs=model.best_epoch_, safeguard=False, random_state=0
    )
    assert_array_equal(short.fit(X, y).predict(X, True), model.predict(X, True))
    assert short.stop_reason_ == "max_epochs"


def test_only_pq_pays_for_a_training_pass():
    X = np.random.default_rng(0).normal(size=(50, 2))
    for rule in None, "gl", "pq", "patience":
        history = PBPRegressor(stopping=rule, max_epochs=3).fit(X, X[:, 0]).history_
        assert ("training_log_likelihood" in history) == (rule == "pq")
        assert {len(curve) for curve in history.values()} == {3}
