"""The paper's bounds −33 < α < 8 on computing γ = φ(α) / Φ(α) directly, from its Section 2.

This takes no runs: it measures each formula's error in float64.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pbpbench.models import Array
from pbpbench.report.claims import Finding, Subject, rounded_bound, verdict
from pbpbench.report.table import Column, Table
from pbpbench.runner.store.results import Results

LOWER, UPPER = -33, 8
TOLERANCE = 1e-6
"""A formula has broken down where its relative error is above this."""
_SHOWN = (-40, -38, -33, -30, -10, -8, -5, 0, 5, 8, 9, 20, 35)
_HIGHEST = 37  # Soon after, γ itself is too small for float64.
_GUARD = Subject("A safeguard against rounding errors", "gamma-bounds")


def exact_gamma(alpha: Array) -> Array:
    """By the scaled complementary error function, in which nothing cancels or underflows."""
    from scipy.special import erfcx

    return math.sqrt(2 / math.pi) / erfcx(-alpha / math.sqrt(2))


def relative_errors(alpha: Array) -> pd.DataFrame:
    """A row for each α, and a column for each formula. One that gives no number has inf."""
    from scipy.special import erf, erfc

    density = np.exp(-(alpha**2) / 2) / math.sqrt(2 * math.pi)
    with np.errstate(all="ignore"):
        formulas = {
            "erf": density / ((1 + erf(alpha / math.sqrt(2))) / 2),
            "erfc": density / (erfc(-alpha / math.sqrt(2)) / 2),
            "series": -alpha - 1 / alpha + 2 / alpha**3,
        }
        errors = {name: abs(gamma / exact_gamma(alpha) - 1) for name, gamma in formulas.items()}
    return pd.DataFrame(errors, index=pd.Index(alpha, name="alpha")).fillna(np.inf)


class _Error(Column):
    def show(self, row: Mapping[Any, Any]) -> str:
        return f"{row[self.key]:.0e}" if math.isfinite(row[self.key]) else "no value"


def gamma_table() -> Table:
    headings = {"erf": "Φ by erf", "erfc": "Φ by erfc", "series": "The series"}
    return Table(
        "gamma-bounds",
        "The error of γ = φ(α) / Φ(α)",
        "Relative errors in float64, against a form by the scaled complementary error function. "
        f"The paper divides φ by Φ between {LOWER} and {UPPER}, and uses the series "
        "−α − 1/α + 2/α³ outside.",
        relative_errors(np.array(_SHOWN, dtype=float)).reset_index(),
        [
            Column("alpha", "α", 0),
            *(_Error(key, heading, group="Relative error") for key, heading in headings.items()),
        ],
        appendix=True,
    )


@_GUARD.claim(f"Below α = {LOWER}, γ needs the series", f"it is needed for inputs below {LOWER}")
def _lower(results: Results) -> Finding:
    """The quotient holds down to the bound and fails below it, and the series holds from there."""
    errors = relative_errors(np.arange(0, -601, -1) / 10)
    fails_at = (errors > TOLERANCE).idxmax()
    series = errors.loc[errors.index <= LOWER, "series"].max()
    return Finding(
        verdict(fails_at["erfc"] < LOWER and series < TOLERANCE),
        f"The quotient breaks down at α = {fails_at['erfc']:g}, and from {LOWER} downwards the "
        f"series errs by {rounded_bound(series, '.0e', is_upper=True)} at most.",
        f"This leans on taking Φ from erfc; from erf, it breaks down at {fails_at['erf']:g}.",
    )


@_GUARD.claim(
    f"Above α = {UPPER}, γ needs the series too",
    f"it is needed above {UPPER} too",
    reason="A slip in the paper: there it ruins the precision.",
)
def _upper(results: Results) -> Finding:
    errors = relative_errors(np.arange(10 * UPPER, 10 * _HIGHEST + 1) / 10)
    quotient = errors[["erf", "erfc"]].max(axis=None)
    bound = 10.0 ** math.ceil(math.log10(quotient))  # Its digits depend on the platform.
    return Finding(
        verdict(quotient > TOLERANCE and errors["series"].max() < quotient),
        f"From {UPPER} to {_HIGHEST} the quotient errs by under {bound:.0e}, and the series "
        f"by at least {rounded_bound(errors['series'].min(), '.0e', is_upper=False)} times γ.",
    )


GAMMA_CLAIMS = _lower, _upper
