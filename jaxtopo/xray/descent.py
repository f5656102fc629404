"""Running the solver from many starts at once."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxtopo import batching, solve
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.rows import Rows
from jaxtopo.xray.shapes import Shape

# Stop when a step promises less than this share of chi-square: a few hundredths of a sigma.
_TOLERANCE = 1e-5


class Minimum(NamedTuple):
    """Where each descent stands. Parameters are in the order of the source's fields."""

    parameters: Float[np.ndarray, "starts parameters"]
    gradient: Float[np.ndarray, "starts parameters"]
    information: Float[np.ndarray, "starts parameters parameters"]
    chi2: Float[np.ndarray, " starts"]
    converged: Bool[np.ndarray, " starts"]
    damping: Float[np.ndarray, " starts"]

    @classmethod
    def unknown(cls, count: int, size: int, dtype: np.dtype) -> "Minimum":
        """Return descents that have not begun, and that any finite one beats."""
        parameters, gradient = np.full((2, count, size), np.nan, dtype)
        information = np.full((count, size, size), np.nan, dtype)
        chi2, damping = np.full((2, count), np.inf, dtype)
        return cls(parameters, gradient, information, chi2, np.zeros(count, bool), damping)


def descend(
    shape: Shape,
    preset: Preset,
    rows: Rows,
    owners: Int[np.ndarray, " starts"],
    parameters: Float[np.ndarray, "starts parameters"],
    steps: int,
    damping: Float[np.ndarray, " starts"] | float = solve.FIRST_DAMPING,
) -> Minimum:
    """Take up to `steps` from each start, on the observation that `owners` gives it."""
    dtype = rows.weights.dtype

    def kernel(chunk: tuple[np.ndarray, ...]) -> Minimum:
        owner, *start = chunk
        return _descend(shape, preset, steps, *rows.subset(owner), *start)

    starts = owners, parameters.astype(dtype), np.full(len(owners), damping, dtype)
    return batching.map_rows(kernel, starts, rows.chunk_sizes)


def finish(
    shape: Shape,
    preset: Preset,
    rows: Rows,
    owners: Int[np.ndarray, " starts"],
    minimum: Minimum,
    stages: tuple[int, ...],
) -> None:
    """Carry on, in place, whichever descents are unfinished.

    A chunk runs as long as its slowest start, so the finished ones are dropped between stages.
    """
    for steps in stages:
        busy = np.flatnonzero(~minimum.converged & np.isfinite(minimum.chi2))
        if len(busy):
            start, damping = minimum.parameters[busy], minimum.damping[busy]
            further = descend(shape, preset, rows, owners[busy], start, steps, damping)
            batching.put(minimum, busy, further)


@functools.partial(jax.jit, static_argnames=("shape", "preset"))
def _descend(shape: Shape, preset: Preset, steps: int, uv: Array, *starts: Array) -> Minimum:
    space = shape.space(preset)

    def one(values: Array, weights: Array, parameters: Array, damping: Array) -> tuple[Array, ...]:
        solution = solve.least_squares(
            shape.residual(uv, values, weights),
            space,
            shape.to_point(shape.kind(*parameters)),
            max_steps=steps,
            tolerance=_TOLERANCE,
            damping=damping,
        )
        chi2, *slopes = solution.model
        parameters = jnp.stack(shape.to_source(solution.point))
        return parameters, *slopes, chi2, solution.converged, solution.damping

    return Minimum(*jax.vmap(one)(*starts))  # pyright: ignore[reportArgumentType]
