"""A made-up table whose true function is known, and a model of it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from pbpbench.tabular import figure
from tests.command_line import output_of


@pytest.fixture(scope="session")
def invoke():
    return lambda *arguments, status=0: output_of(arguments, status)


@pytest.fixture(scope="session")
def make_table():
    def make_table(n_rows, seed):
        """`hard` has noise of 0.3, and `cost` of 0.1. `idle` and `name` matter to neither."""
        random = np.random.default_rng(seed)
        heat, idle = random.uniform(-2, 2, (2, n_rows)).round(4)
        alloy, days = random.choice(["zinc", "tin"], n_rows), random.integers(0, 300, n_rows)
        return pd.DataFrame(
            {
                "name": [f"part {n}" for n in range(n_rows)],
                "Heat": heat,
                "idle": idle,
                "alloy": alloy,
                "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
                "hard": heat**2 + 10 * (alloy == "zinc") + random.normal(0, 0.3, n_rows),
                "cost": days / 100 + random.normal(0, 0.1, n_rows),
            }
        )

    return make_table


@pytest.fixture(scope="session")
def fitted(invoke, make_table, tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("fitted"), make_table(300, seed=0)
    table.loc[[3, 4], "idle"] = table.loc[:9, "cost"] = np.nan
    table.to_csv(folder / "parts.csv", index=False)
    targets = "--target", "hard", "--target", "COST"
    output = invoke(
        "fit", folder / "parts.csv", *targets, "--model", "pbp", "--out", folder / "m.npz"
    )
    return SimpleNamespace(model=folder / "m.npz", table=table, output=output)


@pytest.fixture
def fit_and_predict(invoke, tmp_path, monkeypatch):
    """From two frames to what `fit` prints, the predictions of `y`, and what `predict` prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(figure, "draw", lambda assessments: b"")

    def fit_and_predict(old, new, *options, predict=()):
        old.to_csv("old.csv", index=False)
        new.to_csv("new.csv", index=False)
        output = invoke("fit", "old.csv", "--target", "y", "--model", "pbp", *options)
        said = invoke("predict", "model.npz", "new.csv", *predict)
        return output, pd.read_csv("predictions.csv"), said

    return fit_and_predict
