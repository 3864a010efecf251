"""How unlike the training rows a new row is, and how much less sure that makes its prediction."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from pbpbench.models import Array
from pbpbench.models.blocks import blocks
from pbpbench.models.distributions import LocationScale
from pbpbench.models.safeguard.clusters import FEWEST_BEHIND_A_POINT, nearest
from pbpbench.models.safeguard.groups import equal_rows, firsts
from pbpbench.models.safeguard.pilot import Pilot
from pbpbench.models.safeguard.profile import ErrorProfile
from pbpbench.models.safeguard.region import Region
from pbpbench.models.safeguard.screening import FEWEST_TO_JUDGE, Screening
from pbpbench.models.safeguard.warp import Warp, warped
from pbpbench.models.saving import State
from pbpbench.models.scaling import Scaling

UNFAMILIAR = 2.0
"""The novelty from which a row deserves a note."""
CAUTIOUS = ErrorProfile(np.array([0.0, 0.5]), np.array([0.0, 0.3]))
"""For a model that could hold no region out."""
_UNKNOWN = 3.0  # At this multiple of the farthest distance tested, the rows say nothing.
_ORDINARY = 0.99  # The share of the training rows that lie before the profile's first knot.
_TESTED_INPUTS, _FEWEST_TESTED, _PROBES = 3, 5, 400
_FARTHEST = 1e100  # Its square is still a float.
_MOST_ROWS, _CELLS_AT_ONCE = 20_000, 1 << 18
_FIRST_ROWS = 64  # Of a stream. Once it has so many, a summary replaces the provisional one.
_AMPLE_ROWS = 32  # So many unfamiliar rows all join the summary, however scattered they are.

Predict = Callable[[Array], Array]
"""Gives the standardised mean of unscaled rows."""


@dataclass(frozen=True, eq=False)
class Novelty:
    """A summary of the training rows. Calling it on unscaled rows gives their novelty."""

    scaling: Scaling
    region: Region
    relevances: Array
    """How much each input matters, as a unit vector. Only the widening is weighted by them."""
    waiting: Array
    """Rows of a stream that are too few to be summarised yet. `save` leaves them out."""
    warp: Warp | None = None
    """The model's. It comes before the scaling."""
    profile: ErrorProfile = CAUTIOUS
    """What a distance from the region adds to the error, in the target's deviations."""
    centre: float = 0.0
    variance: float = 1.0
    """The standardised target's. They are 0 and 1, unless the model does no scaling."""
    extent: float = 3.0
    """How far from that centre the targets reach, but for the last few."""
    is_provisional: bool = False
    """Whether the region is a mere guess, from the scale of a stream's first few rows."""
    anchors: Array | None = None
    """For a stream, the target at each of the region's centres when rows last came there."""

    @classmethod
    def of(cls, screening: Screening, least: int = 0) -> Self:
        """With the profile of the pilot's errors on regions that it did not see."""
        groups = screening.groups
        X = warped(groups.distinct(screening.X), screening.warp)
        novelty = replace(cls._around(X, groups.of_specimen, least), warp=screening.warp)
        if (pilot := screening.pilot) is None:
            return novelty
        novelty = replace(novelty, relevances=pilot.relevances)
        tests = novelty._held_out_regions(novelty._scaled(screening.X[pilot.sample]), pilot)
        if (found := _profile_outside(*np.hstack([np.empty((2, 0)), *tests]))) is None:
            return novelty
        # Some ordinary rows lie outside too, so the widening takes their distance to set in.
        ordinary = np.quantile(novelty._distances(screening.X[pilot.sample]), _ORDINARY)
        is_kept = found.distances >= min(ordinary, found.reach)
        knots = np.r_[0, found.distances[is_kept]], np.r_[0, found.errors[is_kept]]
        return replace(novelty, profile=ErrorProfile(*knots))

    def of_regressor(self, screening: Screening, y: Array, scaling: Scaling, mean: Predict) -> Self:
        """With the spread of its standardised targets, and with how far it strays from the pilot.

        The pilot's errors are not the model's, and a net can swing wildly where a process does not.
        Probes show that: rows with one input moved toward another row's, often into a gap.
        """
        farthest = np.sort(abs(y - y.mean()))[-FEWEST_BEHIND_A_POINT:][0]
        extent = float(f"{farthest:.2g}")  # Rounded, so that it is no row's value.
        self = replace(self, centre=float(y.mean()), variance=float(y.var()), extent=extent)
        if (pilot := screening.pilot) is None or not self.variance:
            return self
        rows, probes = _probes(screening.X, self.relevances)
        usual, strayed = (
            mean(X) - scaling.apply(pilot.predict(warped(X, self.warp))) for X in (rows, probes)
        )
        if (found := _profile_outside(self._distances(probes), strayed)) is None:
            return self
        knots, errors = self.profile.distances, self.profile.errors
        excess = np.interp(knots, found.distances, found.errors) ** 2 - np.mean(usual**2)
        errors = np.sqrt(errors**2 + (knots > 0) * np.maximum(excess, 0) / self.variance)
        return replace(self, profile=ErrorProfile(knots, errors))

    @classmethod
    def of_stream(cls, screening: Screening) -> Self:
        """From a stream's first rows. Until they are enough, all within their scale is familiar."""
        X, inputs = screening.X, screening.X.shape[1]
        if len(X) >= FEWEST_TO_JUDGE:
            return cls.of(screening)
        even = np.full(inputs, inputs**-0.5)
        return cls(Scaling.fit(X), Region.ball(inputs), even, X.copy(), is_provisional=True)

    @classmethod
    def _around(cls, X: Array, groups: Array, least: int = 0) -> Self:
        scaling, inputs = Scaling.fit(X), X.shape[1]
        if len(X) > _MOST_ROWS:
            sample = np.random.default_rng(0).choice(len(X), _MOST_ROWS, replace=False)
            X, groups = X[sample], groups[sample]
        region = Region.of(scaling.apply(X), groups, max(least, FEWEST_BEHIND_A_POINT))
        return cls(scaling, region, np.full(inputs, inputs**-0.5), X[:0].copy())

    def _held_out_regions(self, X: Array, pilot: Pilot) -> Iterator[Array]:
        """Distances and errors, without each third of the rows along the most relevant inputs."""
        region = self.region
        for at in np.argsort(-self.relevances)[:_TESTED_INPUTS]:
            edges = np.quantile(X[:, at], [1 / 3, 2 / 3])
            thirds, of_centres = (np.digitize(each[:, at], edges) for each in (X, region.centres))
            for third in np.unique(thirds) if np.ptp(thirds) else ():
                inside, stays = thirds == third, of_centres != third
                gaps = abs(X[inside, at, None] - X[~inside, at]).min(axis=1)
                distances = self.relevances[at] * (gaps - 1.5 * region.cell_width)
                if stays.any():
                    rest = replace(
                        region, centres=region.centres[stays], radii=region.radii[:, stays]
                    )
                    distances = np.maximum(distances, rest.beyond_balls(X[inside], self.relevances))
                yield np.array([distances, pilot.shifts_without(inside) / pilot.scale])

    def __call__(self, X: Array) -> Array:
        # A change in an input that never varied is beyond any scale.
        has_changed = self.scaling.departs_from_a_constant(X)
        return np.maximum(self._in_blocks(X, self.region.novelty), 2 * UNFAMILIAR * has_changed)

    def ignorance(self, X: Array) -> Array:
        """From 0 among the training rows to 1 where they say nothing."""
        distances = self._distances(X)
        # A probability has a variance of a quarter at most.
        return np.minimum(self._tested(distances) / 4 + self._untested(distances) ** 2, 1)

    def epistemic_variance(self, X: Array, own: LocationScale) -> Array:
        """That of a model's `own` distribution of the standardised target, given the distances.

        Where the profile was tested, it decides what is added. On the way there, and beyond it
        toward the target's own variance, the growth is by factors and not by steps, which suits a
        table with little noise. A mean that has run away from the targets may be off by as much.
        """
        distances, epistemic, noise = self._distances(X), own.epistemic**2, own.aleatoric**2
        away = np.minimum((own.location - self.centre) ** 2, _FARTHEST)
        at_stake = self.variance + np.maximum(away - self.extent**2, 0)
        familiar, first = epistemic + noise, self.profile.distances[1]
        tested = familiar + at_stake * self._tested(np.maximum(distances, first))
        tested = familiar * (tested / familiar) ** np.sqrt(np.minimum(distances / first, 1))
        beyond = np.log(np.maximum(distances / self.profile.reach / _UNKNOWN, 1)) / 2
        whole = np.maximum(familiar + away + self.variance * (1 + beyond), tested)
        total = tested * (whole / tested) ** self._untested(distances)
        return epistemic + (total - familiar)

    def largest_gaps(self, X: Array) -> Array:
        """For each row, how many deviations its farthest input is from all earlier values."""
        return self._in_blocks(X, lambda scaled: self.region.gaps(scaled).max(axis=1))

    def extended(self, X: Array) -> Self:
        """After further rows have been learnt."""
        if self.is_provisional and len(self.waiting) + len(X) >= _FIRST_ROWS:
            return self._around(X := np.vstack([self.waiting, X]), np.arange(len(X)))
        if (scaling := self.scaling.extended(warped(X, self.warp))) is not self.scaling:
            self = replace(self, scaling=scaling)  # An input has begun to vary.
        if self.is_provisional:
            return replace(self, waiting=np.vstack([self.waiting, X]))
        unfamiliar = self._unfamiliar(X[:: 1 + len(X) // _MOST_ROWS])
        if not len(unfamiliar):
            return self
        rows = np.vstack([self.waiting, unfamiliar])
        rows = rows[firsts(equal_rows(rows))]
        is_ample = len(rows) >= _AMPLE_ROWS
        novelty = replace(self, region=self.region.extended(self._scaled(rows), is_ample))
        if self.anchors is not None:
            anchors = self.anchors[nearest(novelty.region.centres, self.region.centres)[0]]
            novelty = replace(novelty, anchors=anchors)
        return replace(novelty, waiting=rows[:0] if is_ample else novelty._unfamiliar(rows))

    def anchored(self, X: Array, errors: Array, predict: Predict) -> Self:
        """With the anchors set anew where these rows lie. A stream has just learnt them."""
        if self.is_provisional:
            return self
        centres = self._centres(slice(None))
        anchors = predict(centres) if self.anchors is None else self.anchors.copy()
        if len(X):
            visited, own, sizes = np.unique(self._own(X), return_inverse=True, return_counts=True)
            offsets = np.bincount(own, errors) / sizes * (sizes >= FEWEST_BEHIND_A_POINT)
            anchors[visited] = predict(centres[visited]) + offsets
        return replace(self, anchors=anchors)

    def drift(self, X: Array, predict: Predict) -> Array:
        """How far a stream has moved from the anchor nearest each row, which it has forgotten."""
        if self.anchors is None:
            return np.zeros(len(X))
        visited, own = np.unique(self._own(X), return_inverse=True)
        return (predict(self._centres(visited)) - self.anchors[visited])[own]

    def to_state(self) -> State:
        return {name: value for name, value in asdict(self).items() if name != "waiting"}

    @classmethod
    def from_state(cls, state: State) -> Self:
        kinds = {"scaling": Scaling, "region": Region, "profile": ErrorProfile}
        parts = {name: kind(**state[name]) for name, kind in kinds.items() if name in state}
        parts["warp"] = state.get("warp") and Warp(*state["warp"])
        return cls(**state | parts, waiting=parts["region"].centres[:0])

    def _distances(self, X: Array) -> Array:
        return self._in_blocks(X, lambda scaled: self.region.distance(scaled, self.relevances))

    def _tested(self, distances: Array) -> Array:
        """The share of the target's variance that the profile adds."""
        return np.minimum(self.profile(np.minimum(distances, self.profile.reach)) ** 2, 1)

    def _untested(self, distances: Array) -> Array:
        """From 0 as far as the profile reaches, to 1."""
        return np.clip((distances / self.profile.reach - 1) / (_UNKNOWN - 1), 0, 1)

    def _centres(self, chosen: Array | slice) -> Array:
        """In the user's units."""
        centres = self.scaling.restore(self.region.centres[chosen])
        return centres if self.warp is None else self.warp.restore(centres)

    def _own(self, X: Array) -> Array:
        return self._in_blocks(X, lambda scaled: nearest(scaled, self.region.centres)[0])

    def _scaled(self, X: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.clip(self.scaling.apply(warped(X, self.warp)), -_FARTHEST, _FARTHEST)

    def _in_blocks(self, X: Array, measure: Callable[[Array], Array]) -> Array:
        parts = blocks(len(X), 1 + _CELLS_AT_ONCE // X.shape[1])
        return np.concatenate([measure(self._scaled(X[rows])) for rows in parts])

    def _unfamiliar(self, X: Array) -> Array:
        return X[self._distances(X) > 0]


def _profile_outside(distances: Array, errors: Array) -> ErrorProfile | None:
    """That of the rows outside the region, if there are enough."""
    if np.count_nonzero(is_outside := distances > 0) < _FEWEST_TESTED:
        return None
    return ErrorProfile.fit(distances[is_outside], errors[is_outside])


def _probes(X: Array, relevances: Array) -> tuple[Array, Array]:
    """Some rows, and each with one input moved. The more an input matters, the likelier it is."""
    random = np.random.default_rng(0)
    rows, others = X[random.integers(len(X), size=(2, _PROBES))]
    moved = random.choice(X.shape[1], (_PROBES, 1), p=relevances**2) == np.arange(X.shape[1])
    return rows, rows + moved * random.random((_PROBES, 1)) * (others - rows)
