"""A user's equations, ready for many starts at once."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtopo.batching import host_jit, map_rows, put
from jaxtopo.box import Frame
from jaxtopo.implicit.landing import Landing, land
from jaxtopo.solve import FIRST_DAMPING
from jaxtopo.spacing import Points
from jaxtopo.tracing import Formula, Function, trace

MAX_ROWS = 10_000
# Starts in one compiled call, unless their Jacobians would hold more entries than the second.
_CHUNK, _CHUNK_ENTRIES = 256, 2**21
# Steps in each round. Only starts that are still closing in go on to the next, so that a slow
# one, as at a multiple root, does not hold up a whole chunk.
_ROUNDS = (12, 24, 48, 96, 192)
# Closing in means that a round cut the distance, as the gradients tell it, to this share.
_CLOSING = 0.5


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class System(Frame):
    """Equations `h` and inequalities `g` of the free unknowns."""

    h: Formula
    g: Formula

    @classmethod
    def of(cls, h: Function, bounds: Any, inequalities: Function | None) -> Self:
        """Check and trace the user's problem."""
        frame = Frame.around(bounds)
        size = len(frame.fixed)
        if h is None:
            raise TypeError("h must be a function of one point, not None")
        formulas = trace(h, size, "h"), trace(inequalities, size, "inequalities")
        if (rows := sum(formula.size for formula in formulas)) > MAX_ROWS:
            raise ValueError(f"{rows:,} equations are more than the limit of {MAX_ROWS:,}")
        return cls(frame.box, frame.units, frame.free, frame.fixed, *formulas)

    @property
    def rows(self) -> int:
        """How many equations and inequalities there are."""
        return self.h.size + self.g.size

    def equations(self, point: Array) -> Array:
        """Return h at a scaled point."""
        return self.h(self.whole(point))

    def inequalities(self, point: Array) -> Array:
        """Return g at a scaled point."""
        return self.g(self.whole(point))


def land_all(system: Any, starts: Points) -> Landing:
    """Land every start, as NumPy arrays. `system` is a pytree with the methods of a `System`."""
    if not len(starts):
        return _unpacked(system, np.empty((0, (system.unknowns + 4) * (system.rows + 1) - 1)))
    entries = system.rows * (system.unknowns + min(system.rows, system.unknowns))
    sizes = (int(np.clip(_CHUNK_ENTRIES // entries, 1, _CHUNK)),)

    def advance(points: Points, damping: np.ndarray, steps: int) -> Landing:
        rows = np.column_stack([points, damping])
        return _unpacked(system, map_rows(lambda rows: _land(system, rows, steps), rows, sizes))

    landed = advance(starts, np.full(len(starts), FIRST_DAMPING), _ROUNDS[0])
    on_bound = ((landed.point == system.box.low) | (landed.point == system.box.high)).any(axis=1)
    going = np.flatnonzero(landed.moving | (on_bound & ~landed.found & (system.unknowns > 1)))
    for steps in _ROUNDS[1:]:
        if not len(going):
            break
        before = landed.blur[going].max(axis=1)
        further = advance(landed.point[going], landed.damping[going], steps)
        put(landed, going, further)
        going = going[further.moving & (further.blur.max(axis=1) < _CLOSING * before)]
    return landed


def values_at(system: System, points: Points) -> Float[np.ndarray, "points rows"]:
    """Return the equations, then the inequalities, at each of at least one scaled point."""
    size = int(np.clip(_CHUNK_ENTRIES // (system.rows + system.unknowns), 1, 16 * _CHUNK))
    values = map_rows(lambda points: _values(system, points), points, (size,))
    return values.astype(float, copy=False)


@host_jit()
def _values(system: System, points: Array) -> Array:
    return jnp.hstack([jax.vmap(system.equations)(points), jax.vmap(system.inequalities)(points)])


@host_jit()
def _land(system: Any, rows: Array, steps: int) -> Array:
    """Return each landing as one row: handing over an array costs more than filling it."""
    # Few starts end on a bound, so the first round spends nothing on stepping along one.
    passes = 1 + (steps > _ROUNDS[0])

    def one(row: Array) -> Array:
        landing = land(
            system.equations, system.inequalities, system.box, row[:-1], steps, row[-1], passes
        )
        return jnp.concatenate([jnp.ravel(part).astype(row.dtype) for part in landing])

    return jax.vmap(one)(rows)


def _unpacked(system: Any, rows: np.ndarray) -> Landing:
    n, m = system.unknowns, system.rows
    parts = np.split(
        rows.astype(float, copy=False), np.cumsum([n, 1, 1, 1, m, m, m, m * n]), axis=1
    )
    point, found, moving, damping, values, scales, blur, normals, slopes = parts
    flags = found[:, 0] > 0, moving[:, 0] > 0
    return Landing(
        point, *flags, damping[:, 0], values, scales, blur, normals.reshape(-1, m, n), slopes
    )
