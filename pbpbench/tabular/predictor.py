"""One target's model, with the encoding of its inputs. It takes a schema's values."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from pbpbench.data.tables.schema.fields import Field
from pbpbench.models import Array
from pbpbench.models.distributions import Distribution
from pbpbench.models.safeguard.groups import FEWEST_GROUPS, Groups
from pbpbench.tabular.encoding import Encoding
from pbpbench.tabular.imputed import Imputed


class Rows(NamedTuple):
    """The rows that have one target."""

    values: Array
    """(rows, input columns)"""
    y: Array
    labels: Array | None
    """Those of `--group`."""
    numbers: Array
    """Where each is in the file."""

    def where(self, chosen: Array) -> "Rows":
        return Rows(*(each if each is None else each[chosen] for each in self))  # type: ignore[arg-type]

    def replicates(self, fields: tuple[Field, ...]) -> Groups:
        """The rows whose inputs are equal, unless those are levels. A gap equals a gap."""
        X = np.where(np.isnan(self.values), np.nan_to_num(self.values).min(axis=0) - 1, self.values)
        is_category = np.array([field.kind == "category" for field in fields])
        if is_category.all():
            return Groups.singletons(len(X))
        # Categories are levels however many they are, so the other inputs decide.
        if not (groups := Groups.find(X[:, ~is_category])).has_replicates:
            return groups
        specimens = np.unique(X, axis=0, return_inverse=True)[1].ravel()
        return Groups.numbered(specimens, specimens)


@dataclass(frozen=True, eq=False)
class Predictor:
    encoding: Encoding
    estimator: Any

    @classmethod
    def fit(
        cls, estimator: Any, fields: tuple[Field, ...], rows: Rows, whole: Encoding | None = None
    ) -> Self:
        """A fold's model is given the encoding of the `whole` table."""
        groups = rows.replicates(fields)
        encoding, X = Encoding.fit(fields, rows.values, rows.y, groups, whole)
        # A fold may leave too few groups to name them, where the whole table does not.
        has_groups = rows.labels is not None and (
            whole is None or len(set(rows.labels)) >= FEWEST_GROUPS
        )
        return cls(
            encoding,
            clone(estimator).fit(X, rows.y, **{"groups": rows.labels} if has_groups else {}),
        )

    @property
    def is_log(self) -> bool:
        return getattr(self.estimator, "target_scale_", "") == "log"

    def predict(self, values: Array) -> Array:
        """The mean, or the most probable class."""
        if hasattr(self.estimator, "classes_"):
            return self.estimator.classes_[self.predict_proba(values).argmax(axis=1)]
        return self._averaged(self.estimator.predict, values)

    def typical(self, values: Array) -> Array:
        """The mean, or on the log scale the median, which a wide interval does not push up."""
        return self.predict_distribution(values).median() if self.is_log else self.predict(values)

    def predict_proba(self, values: Array) -> Array:
        return self._averaged(self.estimator.predict_proba, values)

    def predict_distribution(self, values: Array) -> Distribution:
        filled = self.estimator.predict_distribution(self.encoding.encode(values))
        rows, alternatives = self.encoding.alternatives(values)
        if not len(rows):
            return filled
        return Imputed(
            filled, rows, self.estimator.predict_distribution(self.encoding.encode(alternatives))
        )

    def novelty(self, values: Array) -> Array:
        """0 from a model that has no summary of its rows."""
        if not self.estimator._novelty:
            return np.zeros(len(values))
        return self.estimator.novelty(self.encoding.encode(values))

    def _averaged(self, predict: Any, values: Array) -> Array:
        answers = predict(self.encoding.encode(values))
        rows, alternatives = self.encoding.alternatives(values)
        if len(rows):
            each = predict(self.encoding.encode(alternatives))
            answers[rows] = each.reshape(-1, *answers[rows].shape).mean(axis=0)
        return answers
