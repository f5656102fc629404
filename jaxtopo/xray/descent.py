"""Running the solver from many starts at once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxtopo import batching, solve
from jaxtopo.xray.configuration import Box, Configuration
from jaxtopo.xray.problems import Problems

# Stop when a step promises less than this share of chi-square: a few hundredths of a sigma.
_TOLERANCE = 1e-5


class Minimum(NamedTuple):
    """Where each descent stands. The gradient and the information are those of the coordinates."""

    coordinates: Float[np.ndarray, "starts parameters"]
    parameters: Float[np.ndarray, "starts parameters"]
    gradient: Float[np.ndarray, "starts parameters"]
    information: Float[np.ndarray, "starts parameters parameters"]
    chi2: Float[np.ndarray, " starts"]
    converged: Bool[np.ndarray, " starts"]
    damping: Float[np.ndarray, " starts"]

    @classmethod
    def unknown(cls, problems: Problems) -> "Minimum":
        """Return descents that have not begun, and that any finite one beats."""
        (count, size), dtype = problems.box.low.shape, problems.rows.uv.dtype
        vectors = np.full((3, count, size), np.nan, dtype)
        information = np.full((count, size, size), np.nan, dtype)
        chi2, damping = np.full((2, count), np.inf, dtype)
        return cls(*vectors, information, chi2, np.zeros(count, bool), damping)  # pyright: ignore[reportCallIssue]


def descend(
    problems: Problems,
    owners: Int[np.ndarray, " starts"],
    coordinates: Float[np.ndarray, "starts parameters"],
    steps: int,
    damping: Float[np.ndarray, " starts"] | float = solve.FIRST_DAMPING,
) -> Minimum:
    """Take up to `steps` from each start, on the observation that `owners` gives it."""
    dtype = problems.rows.weights.dtype

    def kernel(chunk: tuple[np.ndarray, ...]) -> Minimum:
        owner, *start = chunk
        configuration, rows, box = problems.subset(owner)
        return _descend(configuration, steps, *rows, box, *start)

    starts = owners, coordinates.astype(dtype), np.full(len(owners), damping, dtype)
    return batching.map_rows(kernel, starts, problems.rows.chunk_sizes)


def finish(
    problems: Problems,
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
            start, damping = minimum.coordinates[busy], minimum.damping[busy]
            batching.put(minimum, busy, descend(problems, owners[busy], start, steps, damping))


@batching.host_jit("configuration")
def _descend(configuration: Configuration, steps: int, uv: Array, *starts: Array) -> Minimum:
    def one(values: Array, weights: Array, box: Box, start: Array, damping: Array) -> tuple:
        solution = solve.least_squares(
            configuration.residual(uv, values, weights, box),
            configuration.space,
            configuration.point(start),
            max_steps=steps,
            tolerance=_TOLERANCE,
            damping=damping,
        )
        chi2, *slopes = solution.model
        coordinates = jnp.stack(jax.tree.leaves(solution.point))
        parameters = configuration.parameters(solution.point, box)
        return coordinates, parameters, *slopes, chi2, solution.converged, solution.damping

    return Minimum(*jax.vmap(one)(*starts))  # pyright: ignore[reportArgumentType]
