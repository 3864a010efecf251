"""Which methods lead on one data set, and how they rank over several."""

import math
from typing import NamedTuple

import pandas as pd

from pbpbench.evaluation.statistics import SIGNIFICANCE

FEWEST_SETS = 5
"""For Friedman's test, whose p-value is an approximation."""


def comparable_splits(splits: pd.DataFrame, usual: int) -> pd.DataFrame:
    """The methods that ran all the splits, and the splits that they share.

    `splits` has a row a split and a column a method. A pilot is left out, and cuts no other short.
    """
    wanted = splits[splits.count().idxmax()].dropna().index[:usual]
    return splits.loc[:, splits.loc[wanted].notna().all()].dropna()


def leaders(gains: pd.DataFrame) -> list[str]:
    """The best method, and those behind it down to the first that is shown to be worse.

    `gains` has a row a split and a column a method, and higher is better. The test is Wilcoxon's,
    which a few wild splits cannot blunt. Under six splits it never rejects, so losing on every
    split also counts as shown.
    """
    from scipy.stats import wilcoxon

    best, *others = gains.mean().sort_values(ascending=False, kind="stable").index
    found = [best]
    for method in others:
        behind = gains[best] - gains[method]
        always_loses = gains.gt(gains[method], axis="index").all().any()
        if always_loses or (behind.any() and wilcoxon(behind[behind != 0]).pvalue < SIGNIFICANCE):
            break
        found.append(method)
    return found


class RankTest(NamedTuple):
    p_value: float
    """Friedman's, for the hypothesis that all methods rank alike."""
    critical_difference: float
    """Nemenyi's: two mean ranks that are further apart differ at 5%."""


def rank_test(ranks: pd.DataFrame) -> RankTest | None:
    """As in Demšar (2006). `ranks` has a row a method and a column a data set."""
    from scipy import stats

    methods, sets = ranks.shape
    if sets < FEWEST_SETS or methods < 2:
        return None
    if (ranks.nunique() == 1).all():
        p_value = 1.0
    elif methods == 2:  # Friedman's test is then the sign test.
        wins, losses = (ranks == 1).sum(axis="columns")
        p_value = stats.binomtest(wins, wins + losses).pvalue
    else:
        p_value = stats.friedmanchisquare(*ranks.to_numpy()).pvalue
    studentised = stats.studentized_range.ppf(1 - SIGNIFICANCE, methods, math.inf)
    return RankTest(float(p_value), studentised * math.sqrt(methods * (methods + 1) / (12 * sets)))
