"""What follows from an embedding alone, for spaces that state nothing more."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PyTree

from jaxtopo.numerics import as_float, clip, norm, solve_positive

FARTHEST = 0.495
"""The longest step in any direction: nearly half a turn."""

# Newton steps that follow a point's coordinates over a seam: enough for nearly half a turn.
_LIFT_STEPS = 12
# Coordinates are rewritten only if that brings them nearer by this share of their range.
_NEARER = 0.01


class Measures(NamedTuple):
    """The dimension of a space, and the range of each coordinate."""

    dimension: int
    ranges: PyTree


@functools.cache
def point_shapes(space: Any) -> PyTree:
    """Return one point of `space`, with shapes in place of arrays."""
    return jax.eval_shape(space.sample, jax.random.key(0))


@functools.cache
def measures(space: Any) -> Measures:
    """Measure `space` on a sample."""

    @jax.jit
    def measure() -> tuple[Array, PyTree]:
        points = space.sample(jax.random.key(0), (4096,))
        projectors = jax.vmap(functools.partial(_projector, space))(space.embed(points)[:64])
        spreads = jax.tree.map(lambda leaf: jnp.ptp(leaf, axis=0), points)
        # A projection's trace is its rank.
        rank = jnp.nanmedian(jnp.trace(projectors, axis1=1, axis2=2))
        return rank, jax.tree.map(lambda spread: jnp.where(spread > 0, spread, 1), spreads)

    # The first use may be while tracing, and the answer is needed at once.
    rank, ranges = jax.device_get(measure.lower().compile()())
    return Measures(round(float(rank)), ranges)


def step(space: Any, point: PyTree, delta: Float[Array, "*batch dimension"]) -> PyTree:
    """Move along the embedding. On a circle of radius 1, `delta` is in turns.

    A tangent, dropped back onto the embedding, gets at most a quarter of the way round. So that
    serves as the halfway point, and the start is mirrored in it.
    """

    def tangents(z: Float[Array, " n"]) -> Float[Array, "n dimension"]:
        return jnp.linalg.svd(_projector(space, z))[0][:, : space.dimension]

    z = space.embed(point)
    basis = jnp.vectorize(tangents, signature="(n)->(n,d)")(jax.lax.stop_gradient(z))
    lengths = jnp.tan(jnp.pi * clip(delta, -FARTHEST, FARTHEST))
    halfway = _projected(space, z + jnp.sum(basis * lengths[..., None, :], axis=-1))
    chord = halfway - z
    # On a bound the projection has no true slope, so it is taken just short of there.
    along = jax.jvp(functools.partial(_projected, space), (halfway - 1e-3 * chord,), (chord,))[1]
    return space.unembed(z + 2 * along)


def log_density(space: Any, point: PyTree, delta: Array) -> Float[Array, "*batch"]:
    """Return the log of the embedding's area for each unit volume of `delta`."""

    def one(z: Array, delta: Array) -> Array:
        slopes = jax.jacfwd(lambda delta: space.embed(space.step(space.unembed(z), delta)))(delta)
        stretches = jnp.linalg.svdvals(slopes)
        # Past a bound, `unembed` flattens a direction to nothing but rounding.
        return jnp.where(stretches[-1] > 1e-3, jnp.log(stretches).sum(), -jnp.inf)

    return jnp.vectorize(one, signature="(n),(d)->()")(space.embed(point), delta)


def lift(space: Any, point: PyTree, near: PyTree) -> PyTree:
    """Move the coordinates of `near` smoothly until they embed as `point` does."""
    shapes, structure = jax.tree.flatten(point_shapes(space))
    sizes = [math.prod(one.shape) for one in shapes]

    def packed(tree: PyTree) -> Float[Array, "*batch coordinates"]:
        leaves = [as_float(leaf) for leaf in structure.flatten_up_to(tree)]
        batches = [x.shape[: x.ndim - one.ndim] for x, one in zip(leaves, shapes, strict=True)]
        batch = jnp.broadcast_shapes(*batches)
        rows = (x.reshape(*lead, n) for x, lead, n in zip(leaves, batches, sizes, strict=True))
        return jnp.concatenate([jnp.broadcast_to(x, (*batch, x.shape[-1])) for x in rows], -1)

    def unpacked(vector: Float[Array, "*batch coordinates"]) -> PyTree:
        parts = jnp.split(vector, list(itertools.accumulate(sizes))[:-1], axis=-1)
        batch = vector.shape[:-1]
        return structure.unflatten(
            x.reshape(batch + one.shape) for x, one in zip(parts, shapes, strict=True)
        )

    def one(given: Array, start: Array) -> Array:
        scale = ravel_pytree(measures(space).ranges)[0].astype(given.dtype)
        target, eps = space.embed(unpacked(given)), jnp.finfo(given.dtype).eps

        def misfit(vector: Array) -> Array:
            return space.embed(unpacked(vector)) - target

        def newton(_: Array, vector: Array) -> Array:
            slopes = jax.jacfwd(misfit)(vector) * scale
            normal = slopes.T @ slopes + 1e-4 * jnp.eye(len(vector), dtype=vector.dtype)
            return vector - scale * solve_positive(normal, slopes.T @ misfit(vector)[:, None])[:, 0]

        with jax.default_matmul_precision("highest"):
            found = jax.lax.fori_loop(0, _LIFT_STEPS, newton, start.astype(given.dtype))
        nearer = norm((found - start) / scale) < norm((given - start) / scale) - _NEARER
        return jnp.where(nearer & (norm(misfit(found)) < 300 * eps), found, given)

    return unpacked(jnp.vectorize(one, signature="(c),(c)->(c)")(packed(point), packed(near)))


def _projected(space: Any, z: Array) -> Array:
    return space.embed(space.unembed(z))


def _projector(space: Any, z: Float[Array, " n"]) -> Float[Array, "n n"]:
    """Return the matrix that keeps whatever moves `z` along the embedding."""
    return jax.jacfwd(functools.partial(_projected, space))(z)
