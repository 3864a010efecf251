"""From a row's values to a model's inputs, and how unlike the training rows they are."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from pbpbench.data.tables.new_rows import _FAR, _FARTHEST
from pbpbench.data.tables.schema import MISSING, Field
from pbpbench.models import Array
from pbpbench.models.safeguard.novelty import UNFAMILIAR, Novelty
from pbpbench.models.safeguard.region import _CELLS, FRINGE
from pbpbench.models.safeguard.warp import Warp
from pbpbench.models.scaling import Scaling, _rounding_error
from pbpbench.tabular.encoding import _FIRST_SATURDAY, WEEK, Encoding, FieldCode
from pbpbench.tabular.model import TableModel
from pbpbench.tabular.predictor import Predictor

_TIE_BREAK = 1e-12


def with_known_categories(model: TableModel) -> TableModel:
    """The model with only the categories that a file takes: those that every target has learnt."""
    fields, codes = list(model.schema.inputs), [list(p.encoding.codes) for p in model.predictors]
    for at, field in enumerate(fields):
        if field.kind == "category":
            is_kept = np.all([np.asarray(own[at].columns) >= 0 for own in codes], axis=0)
            is_kept &= np.array(field.categories) != MISSING
            fields[at] = replace(field, categories=tuple(compress(field.categories, is_kept)))
            for own in codes:
                own[at] = own[at].of_categories(is_kept)
    pairs = zip(model.predictors, codes, strict=True)
    predictors = [replace(predictor, encoding=Encoding(own)) for predictor, own in pairs]
    return TableModel(replace(model.schema, inputs=tuple(fields)), predictors)


def ranges(fields: tuple[Field, ...], margin: float = 0.0) -> Array:
    """The inputs' lows and highs, with so many times the range beyond each."""
    low, high = np.array(
        [(0, len(f.categories) - 1) if f.categories else (f.low, f.high) for f in fields], float
    ).T
    beyond = margin * (high - low) + 1e-9 * abs(high)
    return np.array([low - beyond, high + beyond])


def usual_ranges(fields: tuple[Field, ...]) -> Array:
    """Beyond these, `predict` says that a value is far out, or negative as none was."""
    low, high = ranges(fields, _FAR)
    is_positive = [field.kind != "date" and field.low >= 0 for field in fields]
    return np.array([np.where(is_positive, np.maximum(low, 0), low), high])


def is_outside(row: Any, fields: tuple[Field, ...]) -> Any:
    low, high = usual_ranges(fields)
    high = np.where([f.kind == "date" for f in fields], [f.high for f in fields], high)
    return np.maximum(low - row, row - high).max() > 0


def encoded(row: Any, fields: tuple[Field, ...], encoding: Encoding) -> Any:
    """As `Encoding.encode`, for a row that lacks no value."""
    row = row.clip(*ranges(fields, _FARTHEST))  # So that nothing overflows.
    parts = (_columns(row[at], code) for at, code in enumerate(encoding.codes))
    return np.hstack([column for columns in parts for column in columns])


def _columns(value: Any, code: FieldCode) -> list[Any]:
    if code.columns is not None:
        positions = np.arange(len(code.columns))
        if code.effects is not None:
            return [np.equal(value, positions) @ code.effects]
        owners = np.full(len(code.fill), -1)
        owners[code.columns] = positions
        return [np.equal(value, owners)]
    columns = [value, 0 * value] if code.marks_gaps else [value]
    for period in code.cycles:
        angle = 2 * np.pi * (value / period % 1)
        columns += [np.sin(angle), np.cos(angle)]
        columns += [(value - _FIRST_SATURDAY) % WEEK < 2] if period == WEEK else []
    return columns


def standardised(x: Any, warp: Warp | None, scaling: Scaling) -> Any:
    if warp is not None:
        bent = np.arcsinh((x[warp.inputs] - warp.centres) / warp.widths)
        order = np.arange(len(x))
        order[warp.inputs] = len(x) + np.arange(len(bent))
        x = np.hstack([x, (bent - warp.means) / warp.deviations])[order]
    return (x - scaling.centre) * np.where(scaling.rows > 0, 1 / scaling.scale, 0)


def drift(row: Any, predictor: Predictor) -> Any:
    """As `Drift.widening`."""
    if predictor.drift is None:
        return 1
    ahead = row[predictor.drift.input] - predictor.drift.end
    return (ahead > 0) * (predictor.drift.profile(ahead) - 1) + 1


class SymbolicNovelty(Novelty):
    """A model's summary of its rows, with the searches written as arithmetic."""

    @classmethod
    def saved_in(cls, predictor: Predictor) -> "SymbolicNovelty | None":
        state = predictor.to_state()["estimator"]["fitted"]["novelty"]
        return state and cls.from_state(state)

    def __call__(self, X: Any) -> Any:
        novelties = [np.sqrt(squares.min()) for _, _, squares in self._views(X)]
        if (is_constant := self.scaling.rows == 0).any():
            centre = self.scaling.centre[is_constant]
            has_changed = abs(X[is_constant] - centre) > _rounding_error(centre, np.dtype("f4"))
            novelties.append(2 * UNFAMILIAR * has_changed)
        return np.hstack(novelties).max()

    def _scaled(self, X: Any) -> Any:
        return standardised(X, self.warp, self.scaling)

    def _views(self, X: Any) -> Any:
        """In each view, the row, the centres, and its squared distance to each in their radii."""
        views = self.region._views(self._scaled(X)), self.region._views(self.region.centres)
        for row, centres, radii in zip(*views, self.region.radii, strict=True):
            squares = row @ (-2 * centres.T) + (row * row).sum() + np.square(centres).sum(axis=1)
            yield row, centres, np.maximum(squares / radii**2, 0)

    def _distances(self, X: Any) -> Any:
        """As `Region.distance`."""
        weights, lengths = self.relevances**2, []
        for row, centres, squares in self._views(X):
            ranked = squares + _TIE_BREAK * np.arange(len(centres))
            way = row - np.equal(ranked, ranked.min()) @ centres
            outside = 1 - FRINGE / np.sqrt(np.maximum(squares.min(), FRINGE**2))
            lengths.append(outside * np.sqrt(way * way @ weights))
        if len(holes := self._holes()):
            inputs, starts, ends = holes.T
            values = self._scaled(X)[inputs.astype(int)]
            gaps = np.maximum(np.minimum(values - starts, ends - values), 0)
            lengths.append(np.sqrt(gaps * gaps @ weights[inputs.astype(int)]))
        return np.hstack(lengths).max()

    def _holes(self) -> Array:
        """The input, start and end of each stretch that has no rows."""
        holes, width = [], self.region.cell_width
        owners = np.round(self.region.cells / _CELLS)
        for at in np.unique(owners):
            edges = np.r_[-np.inf, self.region.cells[owners == at] - at * _CELLS, np.inf]
            for before in np.flatnonzero(np.diff(edges) > 1):
                holes.append((at, width * (edges[before] + 1), width * edges[before + 1]))
        return np.array(holes)
