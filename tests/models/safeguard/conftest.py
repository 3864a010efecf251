from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from pbpbench import BayesianLMRegressor, CommitteeRegressor, PBPRegressor

REGRESSORS = {
    "pbp": PBPRegressor,
    "lm": BayesianLMRegressor,
    "committee": partial(CommitteeRegressor, effort=0.3),
}


@pytest.fixture(params=REGRESSORS)
def regressor(request):
    """Makes each kind of regressor, seeded."""
    return partial(REGRESSORS[request.param], random_state=0)


@pytest.fixture
def case():
    """Reads a made-up table: its training inputs and targets, and then its new ones."""

    def read(name):
        files = (Path(__file__).parent / "samples" / f"{name}{end}.csv" for end in ("", "-new"))
        return [
            (rows[:, :-1], rows[:, -1]) for rows in (pd.read_csv(f).to_numpy(float) for f in files)
        ]

    return read
