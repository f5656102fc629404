"""Rotations in three dimensions."""

import dataclasses
import math

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.batching import map_chunks
from jaxtopo.numerics import matrix_product, norm, outer, stack
from jaxtopo.spaces.base import Room, Simple, join
from jaxtopo.spaces.eigenvector import top_eigenvector
from jaxtopo.spaces.sphere import Sphere, from_pole, log_area

# Rotations at a time, which should stay in the cache.
_CHUNK = 512


@dataclasses.dataclass(frozen=True)
class Rotation(Simple):
    """The rotations of three-dimensional space. A point is a 3 x 3 matrix.

    The embedding is its nine entries, which unlike Euler angles or a quaternion never jump, and
    `unembed` gives the nearest rotation. A distance is the angle between two, in radians.

    >>> quarter = jnp.array([[0.0, -1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]])
    >>> round(float(Rotation().distance(quarter, jnp.eye(3))), 4)
    1.5708
    """

    @property
    def dimension(self) -> int:
        return 3

    @property
    def embedding_dimension(self) -> int:
        return 9

    @property
    def ranges(self) -> float:
        return 2 * math.pi

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "*batch 3 3"]:
        return _matrix(Sphere(size=4).sample(key, shape))

    def embed(self, point: ArrayLike) -> Float[Array, "*batch 9"]:
        point = self._array(point, 3, 3)
        return point.reshape(*point.shape[:-2], 9)

    def unembed(self, z: Float[Array, "*batch 9"]) -> Float[Array, "*batch 3 3"]:
        z = self._embedded(z)
        return map_chunks(_nearest, z.reshape(*z.shape[:-1], 3, 3), z.shape[:-1], _CHUNK)

    def distance(self, a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch"]:
        between = matrix_product(self._array(a, 3, 3).mT, self._array(b, 3, 3))
        return jnp.arctan2(norm(_twist(between)), _trace(between) - 1)

    def step(self, point: ArrayLike, delta: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3 3"]:
        return matrix_product(self._array(point, 3, 3), _matrix(from_pole(jnp.pi * delta)))

    def span(self, point: ArrayLike) -> Room:
        return self._reach(point, 0.5)

    def log_density(self, point: ArrayLike, delta: Array) -> Float[Array, "*batch"]:
        return log_area(jnp.pi * delta, farthest=jnp.pi / 2)


def _nearest(matrix: Float[Array, "*batch 3 3"]) -> Float[Array, "*batch 3 3"]:
    # The overlap with a rotation is this quadratic form of the rotation's quaternion.
    trace, twist = _trace(matrix)[..., None], _twist(matrix)
    symmetric = matrix + matrix.mT - trace[..., None] * jnp.eye(3, dtype=matrix.dtype)
    rows = [join(trace, twist)[..., None, :], join(twist[..., None], symmetric)]
    return _matrix(top_eigenvector(jnp.concatenate(rows, axis=-2)))


def _matrix(quaternion: Float[Array, "*batch 4"]) -> Float[Array, "*batch 3 3"]:
    """Return the rotation of a unit quaternion whose real part comes first."""
    real, axis = quaternion[..., :1, None], quaternion[..., 1:]
    identity = jnp.eye(3, dtype=quaternion.dtype)
    cross = jnp.cross(identity, axis[..., None, :])
    return (2 * real**2 - 1) * identity + 2 * (outer(axis) + real * cross)


def _trace(matrix: Float[Array, "*batch 3 3"]) -> Float[Array, "*batch"]:
    return jnp.trace(matrix, axis1=-2, axis2=-1)


def _twist(matrix: Float[Array, "*batch 3 3"]) -> Float[Array, "*batch 3"]:
    """Return a rotation's axis, times twice the sine of its angle."""
    skew = matrix - matrix.mT
    return stack(skew[..., 2, 1], skew[..., 0, 2], skew[..., 1, 0])
