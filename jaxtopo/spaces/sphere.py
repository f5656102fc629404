"""Directions, and axes that have no sign."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.numerics import angle_between, norm, outer, polynomial
from jaxtopo.spaces.base import Room, Simple, join
from jaxtopo.spaces.eigenvector import top_eigenvector

# Below this squared angle, three terms of a series are exact even in float64.
_SMALL = 1e-5


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sphere(Simple):
    """The directions in `size` dimensions. A point is a unit vector, and its own embedding.

    Distances are in radians.

    >>> round(float(Sphere(size=3).distance([1.0, 0.0, 0.0], [0.0, 0.0, 1.0])), 4)
    1.5708
    """

    size: int = 3

    def __post_init__(self) -> None:
        self._set_size(least=2)

    @property
    def dimension(self) -> int:
        return self.size - 1

    @property
    def embedding_dimension(self) -> int:
        return self.size

    @property
    def ranges(self) -> float:
        return 2 * math.pi

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "*batch n"]:
        return _unit(jax.random.normal(key, (*shape, self.size)))

    def embed(self, point: ArrayLike) -> Float[Array, "*batch n"]:
        return self._array(point, self.size)

    def unembed(self, z: Float[Array, "*batch n"]) -> Float[Array, "*batch n"]:
        return _unit(self._embedded(z))

    def distance(self, a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch"]:
        return angle_between(self._array(a, self.size), self._array(b, self.size))

    def step(self, point: ArrayLike, delta: Float[Array, "*batch d"]) -> Float[Array, "*batch n"]:
        point = _unit(self._array(point, self.size))
        # A mirror takes the first axis to the point, and the other axes to its tangents.
        sign = jnp.where(point[..., :1] < 0, -1, 1)
        mirror = join(point[..., :1] + sign, point[..., 1:])
        moved = from_pole(2 * jnp.pi * delta)
        along = jnp.sum(mirror * moved, -1, keepdims=True) / jnp.abs(mirror[..., :1])
        return sign * (along * mirror - moved)

    def span(self, point: ArrayLike) -> Room:
        return self._reach(point, 0.5)

    def log_density(self, point: ArrayLike, delta: Array) -> Float[Array, "*batch"]:
        return log_area(2 * jnp.pi * delta, farthest=jnp.pi)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Projective(Sphere):
    """Axes and lines through the origin in `size` dimensions: v and -v are the same point.

    A point is a unit vector. The embedding is its outer product with itself, and `unembed` gives
    the sign that makes the largest entry positive. Distances are in radians.

    >>> float(Projective(size=3).distance([0.0, 0.6, 0.8], [0.0, -0.6, -0.8]))
    0.0
    """

    @property
    def embedding_dimension(self) -> int:
        return self.size * (self.size + 1) // 2

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "*batch n"]:
        point = super().sample(key, shape)
        return jnp.where(
            point.max(-1, keepdims=True) < -point.min(-1, keepdims=True), -point, point
        )

    def embed(self, point: ArrayLike) -> Float[Array, "*batch embedding"]:
        return packed(outer(self._array(point, self.size)))

    def unembed(self, z: Float[Array, "*batch embedding"]) -> Float[Array, "*batch n"]:
        return top_eigenvector(unpacked(self._embedded(z), self.size))

    def distance(self, a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch"]:
        return super().distance(self.lift(a, b), b)

    def lift(self, point: ArrayLike, near: ArrayLike) -> Float[Array, "*batch n"]:
        point, near = self._array(point, self.size), self._array(near, self.size)
        return jnp.where(jnp.sum(point * near, -1, keepdims=True) < 0, -point, point)

    def span(self, point: ArrayLike) -> Room:
        return self._reach(point, 0.25)

    def log_density(self, point: ArrayLike, delta: Array) -> Float[Array, "*batch"]:
        return log_area(2 * jnp.pi * delta, farthest=jnp.pi / 2)


def from_pole(tangent: Float[Array, "*batch d"]) -> Float[Array, "*batch n"]:
    """Return the unit vector reached from the first axis by `tangent`, in radians."""
    squared = jnp.sum(tangent**2, axis=-1, keepdims=True)
    # A square root has no derivative at 0, where solvers need two.
    small = squared < _SMALL
    angle = jnp.sqrt(jnp.where(small, 1, squared))
    cos = jnp.where(small, polynomial((1, -1 / 2, 1 / 24), squared), jnp.cos(angle))
    ratio = jnp.where(small, polynomial((1, -1 / 6, 1 / 120), squared), jnp.sin(angle) / angle)
    return join(cos, ratio * tangent)


def log_area(tangent: Float[Array, "*batch d"], farthest: float) -> Float[Array, "*batch"]:
    """Return the log of how `from_pole` scales areas, out to an angle of `farthest`."""
    angle = norm(tangent)
    shrinkage = (tangent.shape[-1] - 1) * jnp.log(jnp.sinc(angle / jnp.pi))
    return jnp.where(angle < farthest, shrinkage, -jnp.inf)


def packed(matrix: Float[Array, "*batch n n"]) -> Float[Array, "*batch entries"]:
    """Return the upper triangle of a symmetric matrix, scaled to keep the whole matrix's norm."""
    rows, columns = np.triu_indices(matrix.shape[-1])
    return matrix[..., rows, columns] * np.where(rows == columns, 1, 2**0.5).astype(matrix.dtype)


def unpacked(entries: Float[Array, "*batch entries"], size: int) -> Float[Array, "*batch n n"]:
    """Invert `packed`."""
    places = np.zeros((size, size), int)
    places[np.triu_indices(size)] = range(entries.shape[-1])
    scale = np.where(np.eye(size), 1, 2**-0.5).astype(entries.dtype)
    return entries[..., np.maximum(places, places.T)] * scale


def _unit(vector: Float[Array, "*batch n"]) -> Float[Array, "*batch n"]:
    """Scale to length 1. The origin, which is equally near every direction, gives the last axis."""
    last = jnp.eye(vector.shape[-1], dtype=vector.dtype)[-1]
    vector = jnp.where(norm(vector)[..., None] == 0, last, vector)
    return vector / norm(vector)[..., None]
