"""What `pbpbench fit` prints: how the table was read, and how far the model can be trusted."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import stats
from tabulate import tabulate

from pbpbench.data.tables.schema.fields import Field
from pbpbench.data.tables.schema.fitting import TrainingTable
from pbpbench.data.wording import counted, listed, shown
from pbpbench.tabular.assessment import LEVEL, Assessment

MOST_INPUTS = 12
"""The importances that are shown."""
_FEW_ROWS = 30
_FEW_VALUES = 10


def describe_table(table: TrainingTable) -> str:
    """Each column's role, kind, range and gaps, and what reading found."""
    rows = [
        [_printable(name), role, *((field.kind, _range(field), field.gaps) if field else ())]
        for name, role, field in table.roles
    ]
    warnings = [*table.warnings, *_possible_classes(table)]
    return "\n".join(
        [
            f"Read {counted(len(table.inputs), 'row')}.",
            "",
            _grid(rows, ["column", "role", "kind", "range", "gaps"], n_left=4),
            *([""] if table.notes or warnings else []),
            *table.notes,
            *(f"Warning: {warning}" for warning in warnings),
        ]
    )


def describe_assessment(assessment: Assessment) -> str:
    """One target's held-out scores and importances, and the warnings that they call for."""
    has_classes = assessment.target.kind == "category"
    error, hits = ("log loss", "accuracy") if has_classes else ("RMSE", f"in {LEVEL:.0%} interval")
    scores = [
        [name, f"{assessment.error(name):.4g}", f"{assessment.hits(name).mean():.0%}"]
        for name in assessment.predictions
    ]
    rises = [[_printable(name), f"{rise:.3g}"] for name, rise in assessment.importances.items()]
    if len(rises) > MOST_INPUTS + 1:
        rises[MOST_INPUTS:] = [[f"{len(rises) - MOST_INPUTS} more", f"≤ {rises[MOST_INPUTS][1]}"]]
    doubts = [*_doubts(assessment), *assessment.warnings]
    return "\n".join(
        [
            f"{shown(assessment.target.name)}, on {len(assessment.actual):,} of its "
            f"{assessment.n_rows:,} rows, held out in {counted(assessment.n_folds, 'fold')}:",
            "",
            _grid(scores, ["model", error, hits]),
            "",
            _grid(rises, ["input", f"rise in {error} when shuffled"]),
            *([""] if doubts or assessment.notes else []),
            *assessment.notes,
            *(f"Warning: {doubt}" for doubt in doubts),
        ]
    )


def _possible_classes(table: TrainingTable) -> Iterator[str]:
    for field, values in zip(table.schema.targets, table.targets.T, strict=True):
        levels = np.unique(values := values[~np.isnan(values)])
        is_few = 2 <= len(levels) <= min(_FEW_VALUES, len(values) / 3)
        if field.kind == "number" and is_few and (len(levels) == 2 or np.all(levels % 1 == 0)):
            yield (
                f"{shown(field.name)} has just {len(levels)} values, which count as amounts. "
                f"If they are classes, use --categorical {shown(field.name)}."
            )


def _doubts(assessment: Assessment) -> Iterator[str]:
    model, linear, constant = assessment.predictions
    target, n_rows = shown(assessment.target.name), len(assessment.actual)
    # A gain within its own standard error may well be luck.
    gains = assessment.losses(constant) - assessment.losses(model)
    if not gains.mean() > gains.std() / np.sqrt(n_rows):
        yield (
            f"The model predicts {target} no better than {constant}, as far as these rows show. "
            "Do not rely on it."
        )
    if assessment.error(model) >= assessment.error(linear):
        yield f"The model predicts {target} no better than {linear}, which is simpler."
    hits = assessment.hits(model)
    if assessment.target.kind != "category" and stats.binom.cdf(hits.sum(), n_rows, LEVEL) < 0.01:
        yield (
            f"Only {hits.mean():.0%} of the held-out rows lay in their {LEVEL:.0%} intervals, "
            f"so the intervals of {target} are too narrow."
        )
    if n_rows < _FEW_ROWS:
        yield f"With only {n_rows} held-out rows, these scores are rough."


def _range(field: Field) -> str:
    if field.kind != "category":
        return field.extent
    return listed((_printable(name, 20) for name in field.categories if name), most=4)


def _printable(text: str, most: int = 40) -> str:
    """A user's text, short and without characters that would steer the terminal."""
    text = "".join(character if character.isprintable() else "?" for character in text)
    return text if len(text) <= most else text[: most - 3] + "..."


def _grid(rows: Sequence[Sequence[Any]], headers: list[str], n_left: int = 1) -> str:
    sides = ["left"] * n_left + ["right"] * (len(headers) - n_left)
    return tabulate(rows, headers, disable_numparse=True, colalign=sides)
