"""What every stage of a search shares: the problem, its scales, and the count of evaluations."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from jaxtopo.batching import take
from jaxtopo.pareto.problem import Designs, Problem
from jaxtopo.precision import Tolerance, in_use
from jaxtopo.spacing import Points

# In each aim, every scaled objective also counts this much, so that none is left needlessly high.
# One solve then reaches trade-offs of about its inverse; `Aims.weights` reach further.
EVERY = Tolerance(1e-4, 1e-3)
# What an undefined objective counts as.
_WORST = 1e100
# A constraint holds within the first of these, both scaled and in the user's units, unless its
# size puts that below rounding.
_FEASIBLE, _ROUNDING = Tolerance(1e-9, 2e-6), Tolerance(1e-14, 1e-6)
# An objective's scale falls by at most this at a time, and by the second in all.
_FASTEST_ZOOM, _DEEPEST_ZOOM = 1e-3, 1e-12
# A span under this share of the objective is rounding. Slopes are taken over the second distance.
_NO_SPAN, _NUDGE = Tolerance(1e-10, 1e-5), Tolerance(1e-6, 1e-4)


class Aims(NamedTuple):
    """Subproblems: minimise max(weights (f - anchor) / span, floor) + prices . f / span.

    With equal weights, the answer is where the diagonal through the anchor meets the front.
    """

    anchor: Float[np.ndarray, "aims k"]
    weights: Float[np.ndarray, "aims k"]
    prices: Float[np.ndarray, "aims k"]
    floor: Float[np.ndarray, " aims"]

    @classmethod
    def at(cls, anchors: np.ndarray, weights: np.ndarray | float = 1.0) -> Self:
        """Return aims at `anchors`, in the user's units."""
        ones = np.ones_like(anchors)
        return cls(anchors, weights * ones, EVERY() * ones, np.full(len(anchors), -1e9))


@dataclasses.dataclass
class Study:
    """A search in progress. Scaled objectives run from 0 to about 1 over the front so far.

    Attributes:
        problem: The user's.
        generator: For every random choice.
        ideal: The objectives that scale to 0.
        span: What they are divided by.
        least_span: Below this, a span is rounding.
        sizes: What each constraint is divided by.
        evaluations: At how many points the functions have been evaluated.
        derivatives: At how many their gradients and Hessians have.
        straddling: Whether that way round kinks is still worth trying.
        dtype: That in which the device works.
    """

    problem: Problem
    generator: np.random.Generator
    ideal: Float[np.ndarray, " k"]
    span: Float[np.ndarray, " k"]
    least_span: Float[np.ndarray, " k"]
    sizes: Float[np.ndarray, " constraints"]
    evaluations: int = 0
    derivatives: int = 0
    straddling: bool = True
    dtype: np.dtype = dataclasses.field(default_factory=in_use)

    @classmethod
    def begin(cls, problem: Problem, points: Points, generator: np.random.Generator) -> Self:
        """Take the first scales from `points` all over the box."""
        rows, k = problem.rows_at(points), problem.f.size
        rows = rows[np.isfinite(rows).all(axis=1)]
        ideal = rows[:, :k].min(axis=0) if len(rows) else np.zeros(k)
        span, sizes = _typical(rows[:, :k] - ideal), _typical(rows[:, k:])
        return cls(problem, generator, ideal, span, _DEEPEST_ZOOM * span, sizes, len(points))

    @property
    def allowed(self) -> Float[np.ndarray, " constraints"]:
        """The excess with which each constraint still holds."""
        return np.maximum(_FEASIBLE() * np.minimum(self.sizes, 1), _ROUNDING() * self.sizes)

    def rows_at(self, points: Points) -> np.ndarray:
        """Return the problem's rows, and count them."""
        self.evaluations += len(points)
        return self.problem.rows_at(points)

    def evaluate(self, points: Points) -> Designs:
        """Return the designs at `points`."""
        points = points.astype(in_use(), copy=False).astype(float, copy=False)
        rows = self.rows_at(points)
        defined = np.abs(rows).max(axis=1) < _WORST
        excess = self.problem.excess(rows)
        violation = np.where(excess > self.allowed, excess / self.sizes, 0).max(axis=1, initial=0)
        values = np.where(defined[:, None], rows[:, : len(self.span)], _WORST)
        unsolved = np.zeros_like(rows), np.zeros(len(rows), bool), np.zeros(points.shape, bool)
        return Designs(points, values, np.where(defined, violation, np.inf), *unsolved)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """Return objectives as shares of the front's extent."""
        return (values - self.ideal) / self.span

    def unscaled(self, places: np.ndarray) -> np.ndarray:
        """Undo `scaled`."""
        return self.ideal + places * self.span

    def rescale(self, front: Designs) -> None:
        """Scale the objectives to the feasible designs of `front`."""
        values = front.values[front.violation == 0]
        if len(values) > 1:
            self.ideal, extent = values.min(axis=0), np.ptp(values, axis=0)
            least = np.maximum(self.least_span, _NO_SPAN() * np.abs(self.ideal))
            self.span = np.where(
                extent > least, np.maximum(extent, _FASTEST_ZOOM * self.span), self.span
            )

    def rescale_constraints(self, points: Points) -> None:
        """Scale the constraints by their slopes about `points`, so that an excess is a distance."""
        if len(self.sizes):
            nudged = np.clip(self.generator.normal(points, _NUDGE()), *self.problem.box)
            here, there = (
                np.nan_to_num(self.rows_at(at), nan=0, posinf=0, neginf=0)
                for at in (points, nudged)
            )
            changes = (there - here)[:, len(self.span) :]
            self.sizes = np.where(
                changes.any(axis=0), 1.5 / _NUDGE() * _typical(changes), self.sizes
            )

    def score(self, aims: Aims, designs: Designs) -> np.ndarray:
        """Return what `aims` minimise, broadcast against `designs`. Infeasible ones come last."""
        gaps = (designs.values - aims.anchor) / self.span
        reached = np.maximum((aims.weights * gaps).max(axis=-1), aims.floor)
        reached += (aims.prices * self.scaled(designs.values)).sum(axis=-1)
        return np.where(designs.violation > 0, _WORST**2 * (1 + designs.violation), reached)

    def best_for(self, aims: Aims, designs: Designs) -> Designs:
        """Return the best of `designs` for each aim."""
        rows = np.array_split(
            np.arange(len(aims.floor)), 1 + aims.anchor.size * len(designs.point) // 10**6
        )
        best = [self.score(take(aims, (some, None)), designs).argmin(axis=1) for some in rows]
        return take(designs, np.concatenate(best))


def _typical(columns: np.ndarray) -> np.ndarray:
    """Return the median size of what is not zero in each column, or 1 if all is."""
    sizes = [np.abs(column[column != 0]) for column in columns.T]
    return np.array([np.median(column) if len(column) else 1.0 for column in sizes])
