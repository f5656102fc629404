"""Taking one start to the zero set, and judging whether it got there."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxtopo.box import Box
from jaxtopo.precision import Tolerance
from jaxtopo.solve import FIRST_DAMPING, find_root

Rows = Callable[[Array], Float[Array, " rows"]]

# A residual is scaled by how much its equation changes over this distance, in a box of side 1.
_SCALE_DISTANCE = 0.1
# A value that is this share of a jump beside it belongs to the jump, and is not a root.
_JUMP = 0.01
# A root is reached within this distance, or within this share of the point's size if that is more.
_CLOSE, _CLOSE_SHARE = Tolerance(2**-39, 1e-6), Tolerance(2**-49, 3e-7)
# Rounding is measured over at most this many times that distance, or curvature would pass for it.
_WIDEST = Tolerance(2**20, 32)
# Where there is no crossing, a scaled value must be under this many times that distance.
_TOUCH = 40


class Landing(NamedTuple):
    """Where a start ended.

    Attributes:
        point: The place.
        found: Whether it is a root.
        moving: Whether the solver would have gone on.
        damping: What the solver needs to go on.
        values: The sizes of the equations there, then the violations of the inequalities.
        scales: How much each of them changes nearby.
        blur: How far the point may be from each equation's own zeros, given rounding.
        normals: The gradients. Each has length 1, or nearly 0 at a double root.
        slopes: The lengths of the gradients.
    """

    point: Any
    found: Any
    moving: Any
    damping: Any
    values: Any
    scales: Any
    blur: Any
    normals: Any
    slopes: Any

    @property
    def residual(self) -> Any:
        """The largest scaled value."""
        return (self.values / self.scales).max(axis=-1)


def land(
    equations: Rows,
    inequalities: Rows,
    box: Box,
    start: Float[Array, " n"],
    max_steps: ArrayLike,
    damping: ArrayLike = FIRST_DAMPING,
    passes: ArrayLike = 2,
) -> Landing:
    """Solve from `start`, in coordinates in which the box has sides of about 1."""

    def rows(point: Array) -> Array:
        excess = inequalities(point)
        return jnp.concatenate([equations(point), jnp.where(excess < 0, 0, excess)])

    solution = find_root(rows, box, start, max_steps=max_steps, damping=damping, passes=passes)
    point, model = solution.point, solution.model
    close = closeness(point)
    wide = jnp.minimum(jnp.sqrt(close) / 4, _WIDEST.at(point.dtype) * close)
    values, near, far, rounding, scales = _surroundings(rows, point, close, wide)

    alive = jnp.isfinite(model.cost)
    slopes = jnp.where(
        model.weights > 0, jnp.linalg.norm(model.jacobian, axis=1) / model.weights, 0
    )
    # The differences miss the change where they run along the set.
    near = jnp.maximum(near, slopes * close)
    # Neither test asks for a small value alone, which a tail or a flat valley would pass.
    crossed = (values <= near) & (values <= _JUMP * far)
    touched = (values <= 4 * (near + rounding)) & (values <= _TOUCH * close * scales)
    steepness = jnp.maximum(jnp.maximum(slopes, far / (3 * wide)), jnp.finfo(point.dtype).tiny)
    return Landing(
        point=point,
        found=alive & jnp.all(crossed | touched),
        moving=alive & ~solution.converged,
        damping=solution.damping,
        values=jnp.where(alive, values, jnp.nan),
        scales=scales,
        blur=(values + near + rounding) / steepness,
        normals=model.jacobian * (slopes / steepness)[:, None],
        slopes=slopes,
    )


def closeness(points: Any) -> Any:
    """Return the distance within which a root counts as reached, for NumPy or JAX `points`."""
    dtype = jax.dtypes.canonicalize_dtype(points.dtype)
    return (_CLOSE_SHARE.at(dtype) * abs(points).max(axis=-1)).clip(min=_CLOSE.at(dtype))


def _surroundings(rows: Rows, point: Array, close: Array, wide: Array) -> tuple[Array, ...]:
    """Measure `rows` about `point` by differences, which hold where derivatives do not.

    Returns their sizes, their changes within `close` and within 3 `wide`, their rounding error, and
    their scales.
    """
    # Two directions that no user's equation is likely to ignore.
    directions = np.random.default_rng(3).uniform(0.5, 1, (2, len(point))).astype(point.dtype)
    directions[1, 1::2] *= -1
    first, second = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    none = np.zeros((2, len(point)), point.dtype)
    pair, spread = np.outer([-1, 1], second), np.outer([-3, -1, 1, 3], first)
    offsets = [none[:1], close * pair, wide * spread, 3 * wide * pair, _SCALE_DISTANCE * pair]
    samples = jax.vmap(rows)(point + jnp.concatenate(offsets, dtype=point.dtype))

    def finite(change: Array) -> Array:
        return jnp.where(jnp.isfinite(change), jnp.abs(change), 0)

    changes = finite(samples - samples[0])
    near, far = changes[1:3].max(axis=0), changes[3:9].max(axis=0)
    # A smooth function's third difference over so short a span is all rounding.
    rounding = finite(samples[6] - samples[3] - 3 * (samples[5] - samples[4]))
    scales = changes[9:].max(axis=0)
    scales = jnp.where(scales > 0, scales, far * _SCALE_DISTANCE / (3 * wide))
    return jnp.abs(samples[0]), near, far, rounding, jnp.where(scales > 0, scales, 1)
