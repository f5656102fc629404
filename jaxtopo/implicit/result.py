"""A solution set, as `zero_set` returns it."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxtopo.batching import static
from jaxtopo.status import Status, counted, explained

_MOST_ROWS = 12
_KINDS = {0: "point", 1: "curve", 2: "surface"}


class Curve(NamedTuple):
    """Points in order along a curve. It runs on through crossings and round corners.

    A closed curve does not repeat its first point. `length` is that of the true curve.

    >>> import jaxtopo as jt
    >>> (circle,) = jt.zero_set(lambda x: x @ x - 1, [(-2, 2), (-2, 2)]).curves
    >>> circle.closed, round(circle.length, 5)
    (True, 6.28319)
    """

    points: Float[np.ndarray, "points n"]
    length: float
    closed: bool
    component: int


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False)
class ZeroSet:
    """Points of a solution set, grouped by connected component.

    Attributes:
        points: Each isolated root once, then even points on curves, in order, and on surfaces.
        residual: The largest equation or violated inequality at each point, over how much it
            changes across a tenth of the box.
        component: The component of each point, from 0.
        dimensions: The dimension of each component.
        curves: The curves of the components that have dimension 1.
        singular_points: Crossings, cusps, corners, multiple roots and points of contact.
        closest: The point with the least residual. For an empty set, the nearest miss.
        closest_residual: The residual there.
        bounds: The box that was searched.
        n_starts: How many starts were tried.
        status: `OK`, `EMPTY`, `INCOMPLETE`, or `NOT_FINITE` if h is nowhere finite.

    >>> import jaxtopo as jt
    >>> jt.zero_set(lambda x: x**2 - 1, [(-2, 2)])
    2 points in 2 components, from 1,024 starts: ok
    component  kind       points  where or how long
            0  point           1  (-1)
            1  point           1  (1)
    """

    points: Float[np.ndarray, "points n"]
    residual: Float[np.ndarray, " points"]
    component: Int[np.ndarray, " points"]
    dimensions: Int[np.ndarray, " components"]
    curves: list[Curve]
    singular_points: Float[np.ndarray, "singular n"]
    closest: Float[np.ndarray, " n"]
    closest_residual: float
    bounds: Float[np.ndarray, "n 2"]
    n_starts: int = static()
    status: Status = static()

    @property
    def n_components(self) -> int:
        """How many connected components were found."""
        return len(self.dimensions)

    @property
    def lengths(self) -> Float[np.ndarray, " components"]:
        """The length of each component, or 0 if it is not a curve."""
        owners = np.array([curve.component for curve in self.curves], int)
        return np.bincount(owners, [curve.length for curve in self.curves], self.n_components)

    @property
    def length(self) -> float:
        """The length of all the curves."""
        return float(self.lengths.sum())

    def __repr__(self) -> str:
        lines = [
            f"{counted(len(self.points), 'point')} in {counted(self.n_components, 'component')}, "
            f"from {counted(self.n_starts, 'start')}: {self.status}"
        ]
        if self.n_components:
            lines.append("component  kind       points  where or how long")
        for index, dimension in enumerate(self.dimensions[:_MOST_ROWS]):
            points, kind = self.points[self.component == index], f"{dimension}-D"
            detail = {0: self._place(points[0]), 1: f"{self.lengths[index]:.6g}"}.get(dimension, "")
            row = f"{index:9}  {_KINDS.get(dimension, kind):9} {len(points):7,}  {detail}"
            lines.append(row.rstrip())
        if self.n_components > _MOST_ROWS:
            lines.append(f"      ...  and {self.n_components - _MOST_ROWS:,} more")
        if count := len(self.singular_points):
            places = ", ".join(map(self._place, self.singular_points[:3])) + ", ..." * (count > 3)
            lines.append(f"{counted(count, 'singular point')}: {places}")
        if self.status == Status.EMPTY:
            lines.append(
                f"closest: {self._place(self.closest)}, residual {self.closest_residual:.3g}"
            )
        if self.status != Status.OK:
            lines.append(explained(self.status))
        return "\n".join(lines)

    def _place(self, point: np.ndarray) -> str:
        shown = np.where(np.abs(point) < 1e-7 * np.ptp(self.bounds, axis=1), 0, point)[:6] + 0.0
        return f"({', '.join(f'{value:.6g}' for value in shown)}{', ...' * (len(point) > 6)})"
