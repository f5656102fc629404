"""Shares of a whole."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxtopo.numerics import clip, norm
from jaxtopo.spaces.base import Room, Space


@dataclasses.dataclass(frozen=True)
class Simplex(Space):
    """`size` shares that are not negative and sum to 1. A point is an array, and its own embedding.

    A step moves every share but the largest, which takes up the difference.

    >>> Simplex(3).unembed(jnp.array([1.0, 0.5, -2.0])).tolist()
    [0.75, 0.25, 0.0]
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
    def embedding_labels(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.size)))

    @property
    def ranges(self) -> np.ndarray:
        return np.ones(self.size)

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "*batch n"]:
        return _shares(jax.random.exponential(key, (*shape, self.size)))

    def embed(self, point: ArrayLike) -> Float[Array, "*batch n"]:
        return self._array(point, self.size)

    def unembed(self, z: Float[Array, "*batch n"]) -> Float[Array, "*batch n"]:
        z = self._embedded(z)
        # Only differences count, and beside a large entry a sum of 1 would be rounded away.
        z = z - z.max(axis=-1, keepdims=True)
        # The nearest point is z less the one level above which the entries sum to 1.
        totals = jnp.cumsum(jnp.sort(z, axis=-1, descending=True), axis=-1)
        level = jnp.max((totals - 1) / jnp.arange(1, self.size + 1), axis=-1, keepdims=True)
        return jnp.maximum(z - level, 0)

    def distance(self, a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch"]:
        return norm(self.separation(a, b))

    def separation(self, a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch n"]:
        return jnp.abs(self.embed(a) - self.embed(b))

    def lift(self, point: ArrayLike, near: ArrayLike) -> Float[Array, "*batch n"]:
        return self.embed(point)

    def step(self, point: ArrayLike, delta: Float[Array, "*batch d"]) -> Float[Array, "*batch n"]:
        return _shares(clip(self._moved(self.embed(point), delta), 0, jnp.inf))

    def span(self, point: ArrayLike) -> Room:
        point = self.embed(point)
        shares = jnp.take_along_axis(point, self._lesser(point), axis=-1)
        return -shares, 1 - shares

    def log_density(self, point: ArrayLike, delta: Array) -> Float[Array, "*batch"]:
        moved = self._moved(self.embed(point), delta)
        return jnp.where(moved.min(axis=-1) < 0, -jnp.inf, jnp.zeros((), moved.dtype))

    def _lesser(self, point: Array) -> Int[Array, "*batch d"]:
        """Return the places of all the shares but the largest."""
        places = jnp.arange(self.dimension)
        return places + (places >= jnp.argmax(point, axis=-1, keepdims=True))

    def _moved(self, point: Array, delta: Array) -> Array:
        lesser = self._lesser(point)[..., None] == jnp.arange(self.size)
        directions = jnp.where(lesser.any(axis=-2, keepdims=True), lesser, -1)
        return point + jnp.sum(directions * delta[..., None], axis=-2)


def _shares(amounts: Float[Array, "*batch n"]) -> Float[Array, "*batch n"]:
    return amounts / amounts.sum(axis=-1, keepdims=True)
