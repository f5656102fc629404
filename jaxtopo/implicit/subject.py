"""The set that an indicator learns from, and is measured against."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from jaxtyping import PRNGKeyArray

from jaxtopo.box import Box, checked_box
from jaxtopo.implicit.indicator import shares
from jaxtopo.implicit.system import System, land_all, values_at
from jaxtopo.implicit.zeros import zero_set
from jaxtopo.precision import working_in
from jaxtopo.spacing import Points, lengths, tree_of
from jaxtopo.tracing import Function

SET_POINTS = 4000


@dataclasses.dataclass(frozen=True)
class Subject:
    """A set, in the user's coordinates. Distances are in a box of side 1.

    Attributes:
        box: The bounds.
        equations: How many of the rows are equations. The rest are inequalities.
        known: Points that cover the set. There may be none.
        rows: Maps points to the rows, if there is a formula.
        solve: Maps points to near ones on the set, or to NaN, if `known` is too sparse.
    """

    box: Box
    equations: int
    known: Points
    rows: Callable[[Points], np.ndarray] | None = None
    solve: Callable[[Points], Points] | None = None

    @classmethod
    def of(
        cls, h: Function, bounds: Any, inequalities: Function | None, key: PRNGKeyArray | None
    ) -> Self:
        """Return the zero set of `h`, as the solver finds it."""
        zeros = zero_set(h, bounds, SET_POINTS, inequalities=inequalities, relative=True, key=key)
        with working_in():
            system = System.of(h, bounds, inequalities)

        def rows(points: Points) -> np.ndarray:
            with working_in():
                return values_at(system, system.inward(points))

        def solve(points: Points) -> Points:
            with working_in():
                landed = land_all(system, system.inward(points))
            return np.where(landed.found[:, None], system.outward(landed.point), np.nan)

        sparse = zeros.dimensions.max(initial=0) > 1
        return cls(
            checked_box(bounds), system.h.size, zeros.points, rows, solve if sparse else None
        )

    def places(self, points: Points) -> Points:
        """Return `points` in a box of side 1 about the origin."""
        return shares(np.transpose(self.box), points)

    def offsets(self, points: Points) -> Points:
        """Return the way from each of `points` to the set. If that is empty, the way is long."""
        if not len(self.known):
            return np.ones_like(points)
        known, places = self.places(self.known), self.places(points)
        offsets = known[tree_of(known).query(places, eps=0.01)[1]] - places
        if self.solve is None:
            return offsets
        solved = self.places(self.solve(points)) - places
        return np.where((lengths(solved) < lengths(offsets))[:, None], solved, offsets)

    def around(self, centres: Points, distances: Any, generator: np.random.Generator) -> Points:
        """Return a point at each of `distances`, in a random direction from its centre."""
        width = self.box.high - self.box.low
        directions = generator.normal(size=centres.shape) * (width > 0)
        steps = directions * (distances / lengths(directions))[:, None] * width
        return np.clip(centres + steps, *self.box)
