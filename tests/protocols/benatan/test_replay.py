"""The replayed readings, held to real fits and to curves worked out by hand."""

import numpy as np
import pytest

from pbpbench import PBPRegressor, standard_splits
from pbpbench.protocols import PROTOCOLS
from pbpbench.protocols.benatan.stopping import OURS, READINGS, Reading, replay
from tests.protocols.helpers import execute, made_up

SETTINGS = {"max_epochs": 120, "units": 20}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("repeat", range(3))
def test_the_replay_gives_what_real_fits_give(repeat):
    data = made_up()
    replayed = execute("readings", data, "record", repeat, **SETTINGS).scores
    stops = set()
    for method in "gl", "pq", "patience", "gl-joint", "pq-joint":
        real = execute("early-stopping", data, method, repeat, **SETTINGS).scores
        rule, _, joint = method.partition("-")
        reading = OURS._replace(likelihood=joint or "per-row")
        for score in "epochs", "rmse", "log_likelihood":
            assert replayed[reading.column(rule, score)] == pytest.approx(real[score], rel=1e-10)
        stops.add(real["epochs"])
    assert len(stops) > 1

    train, test = standard_splits(len(data.y))[repeat]
    eager = PBPRegressor((20,), max_epochs=120, stopping="gl", stopping_window=1, safeguard=False)
    eager.set_params(random_state=7 + repeat).fit(data.X[train], data.y[train])
    rmse = np.sqrt(np.mean((eager.predict(data.X[test]) - data.y[test]) ** 2))
    assert replayed[OURS._replace(tested="always").column("gl", "rmse")] == pytest.approx(rmse)


def test_each_reading_on_curves_whose_answer_is_plain():
    epochs = np.arange(1, 51)
    geometric = -0.0015 * np.abs(epochs - 5.0)  # 1% below its best from epoch 12 on.
    record = {
        "validation_geometric": geometric,
        "validation_arithmetic": -0.004 * np.abs(epochs - 30.0),
        "training_geometric": 0.1 * epochs,
        "training_arithmetic": 0.1 * epochs,
        "test_rmse": epochs,
        "test_log_likelihood": -epochs,
        "rows": np.array([4, 36]),
    }
    scores = replay(record, PROTOCOLS["readings"].full.settings)
    expected = {
        "per-row": [12, 12, 20],
        "joint": [10, 7, 10],
        "arithmetic": [33, 33, 40],
    }
    assert len(set(READINGS)) == 18
    for likelihood, stops in expected.items():
        for tested, stop in zip(["from the tenth", "always", "every tenth"], stops, strict=True):
            best, last = (Reading(likelihood, tested, kept) for kept in ("best", "last"))
            assert scores[last.column("gl", "epochs")] == scores[last.column("gl", "rmse")] == stop
            assert scores[best.column("gl", "rmse")] == (30 if likelihood == "arithmetic" else 5)
            assert scores[last.column("patience", "epochs")] == 15


def test_the_arithmetic_mean_is_never_below_the_geometric_and_no_rule_sees_a_test_row():
    data, spoilt = made_up(), made_up()
    spoilt.y[standard_splits(len(data.y))[0][1]] += 5
    first, second = (execute("readings", each, "record", **SETTINGS) for each in (data, spoilt))
    assert (first.arrays["validation_arithmetic"] > first.arrays["validation_geometric"]).all()
    moved = {name for name in first.scores if first.scores[name] != second.scores[name]}
    assert moved
    assert not [name for name in moved if name.endswith("epochs")]
