"""A user's objectives and constraints, and designs with their values."""

import dataclasses
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxtopo.batching import host_jit, map_rows, static
from jaxtopo.box import Frame
from jaxtopo.spacing import Points
from jaxtopo.tracing import Formula, Function, trace

MAX_OBJECTIVES, MAX_CONSTRAINTS = 20, 2000
_CHUNK = 256


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Problem(Frame):
    """Minimise `f` where `g` is at most 0 and `h` is 0. Their values in that order are its rows.

    The last `guards` inequalities are not the user's: they keep a field among its samples.
    """

    f: Formula
    g: Formula
    h: Formula
    guards: int = static()

    @classmethod
    def of(
        cls,
        objectives: Function,
        bounds: Any,
        inequalities: Function | None,
        equalities: Function | None,
    ) -> Self:
        """Check and trace the user's problem."""
        frame = Frame.around(bounds)
        named = {"objectives": objectives, "inequalities": inequalities, "equalities": equalities}
        f, g, h = (trace(function, len(frame.fixed), name) for name, function in named.items())
        if not 1 <= f.size <= MAX_OBJECTIVES:
            raise ValueError(f"there must be 1 to {MAX_OBJECTIVES} objectives, not {f.size:,}")
        if g.size + h.size > MAX_CONSTRAINTS:
            raise ValueError(f"there are more constraints than the limit of {MAX_CONSTRAINTS:,}")
        return cls(frame.box, frame.units, frame.free, frame.fixed, f, g, h, 0)

    @property
    def size(self) -> int:
        """How many rows there are."""
        return self.f.size + self.g.size + self.h.size

    def rows(self, point: Array) -> Float[Array, " rows"]:
        """Return the rows at one scaled point, inside a kernel."""
        whole = self.whole(point)
        return jnp.concatenate([self.f(whole), self.g(whole), self.h(whole)])

    def rows_at(self, points: Points) -> Float[np.ndarray, "points rows"]:
        """Return the rows at any number of scaled points."""
        if not len(points):
            return np.empty((0, self.size))
        return map_rows(lambda points: _rows(self, points), points, (_CHUNK,)).astype(float)

    def excess(self, rows: np.ndarray) -> Float[np.ndarray, "points constraints"]:
        """Return by how much each constraint is broken."""
        _, g, h = np.split(rows, [self.f.size, self.f.size + self.g.size], axis=1)
        return np.hstack([np.maximum(g, 0), np.abs(h)])


class Designs(NamedTuple):
    """Points, and what is known of each.

    Attributes:
        point: In scaled coordinates.
        values: The objectives, in the user's units.
        violation: The largest scaled excess: 0 if it is feasible, and infinite if it is undefined.
        multipliers: Of all the rows, in the user's units. They are 0 until it is solved.
        solved: Whether the solver met the conditions there.
        held: The unknowns that it had to hold on a kink to do so.
    """

    point: Points
    values: Float[np.ndarray, "points k"]
    violation: Float[np.ndarray, " points"]
    multipliers: Float[np.ndarray, "points rows"]
    solved: Bool[np.ndarray, " points"]
    held: Bool[np.ndarray, "points n"]


@host_jit()
def _rows(problem: Problem, points: Array) -> Array:
    return jax.vmap(problem.rows)(points)
