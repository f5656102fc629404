"""The top eigenvector of many small symmetric matrices, with a gradient that stays finite."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtopo.batching import map_chunks
from jaxtopo.numerics import norm

# This many squarings tell apart eigenvalues that differ by a thousandth of the matrix's size.
_SQUARINGS = 16
# The entries of the matrices in one chunk, which should stay in the cache.
_ENTRIES = 2**13
_LARGEST_UNROLLED = 8


def top_eigenvector(matrix: Float[Array, "*batch n n"]) -> Float[Array, "*batch n"]:
    """Return a symmetric matrix's top unit eigenvector, with its largest entry positive.

    Repeated squaring has a finite gradient where eigenvalues coincide, and `eigh` does not.
    """
    return map_chunks(
        _by_squaring, matrix, matrix.shape[:-2], 1 + _ENTRIES // matrix.shape[-1] ** 2
    )


def _by_squaring(matrices: Float[Array, "rows n n"]) -> Float[Array, "rows n"]:
    size = matrices.shape[-1]

    # The batch is the last axis, so that each short sum is one vector loop.
    def square(_: Array, power: Array) -> Array:
        power = power / functools.reduce(jnp.add, (power[k, k] for k in range(size)))
        if size > _LARGEST_UNROLLED:
            return jnp.einsum("ikb,kjb->ijb", power, power, precision="highest")
        return functools.reduce(jnp.add, (power[:, k, None] * power[k] for k in range(size)))

    # The shift leaves no eigenvalue negative, so the top one is also the largest in size.
    bound = jax.lax.stop_gradient(jnp.abs(matrices).sum(2, keepdims=True).max(1, keepdims=True))
    identity = jnp.eye(size, dtype=matrices.dtype)
    shifted = matrices / jnp.where(bound == 0, 1, bound) + 1.001 * identity
    power = jax.lax.fori_loop(0, _SQUARINGS, square, shifted.transpose(1, 2, 0)).transpose(2, 0, 1)
    largest = jnp.argmax(jnp.diagonal(power, axis1=1, axis2=2), axis=-1)
    vector = jnp.take_along_axis(power, largest[:, None, None], axis=1)[:, 0]
    return vector / norm(vector)[:, None]
