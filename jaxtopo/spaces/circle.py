"""Parameters whose two ends are the same point."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.numerics import as_float, cos_sin, norm, stack, turns_of, wrap
from jaxtopo.spaces.base import Room, Simple, Space, flat


@dataclasses.dataclass(frozen=True)
class Circle(Simple):
    """An angle in [0, `period`), embedded as its cosine and sine. A point is an array.

    >>> float(Circle(period=360.0).distance(359.0, 1.0))
    2.0
    """

    period: float = 2 * math.pi

    def __post_init__(self) -> None:
        self._set_positive("period")

    @property
    def dimension(self) -> int:
        return 1

    @property
    def embedding_dimension(self) -> int:
        return 2

    @property
    def ranges(self) -> float:
        return self.period

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "*batch"]:
        return wrap(jax.random.uniform(key, shape, maxval=self.period), self.period)

    def embed(self, point: ArrayLike) -> Float[Array, "*batch 2"]:
        return stack(*cos_sin(as_float(point) / self.period))

    def unembed(self, z: Float[Array, "*batch 2"]) -> Float[Array, "*batch"]:
        z = self._embedded(z)
        return wrap(self.period * turns_of(z[..., 0], z[..., 1]), self.period)

    def distance(self, a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch"]:
        gap = as_float(a) - as_float(b)
        return jnp.abs(gap - self.period * jnp.round(gap / self.period))

    def lift(self, point: ArrayLike, near: ArrayLike) -> Float[Array, "*batch"]:
        point = as_float(point)
        return point - self.period * jnp.round((point - as_float(near)) / self.period)

    def step(self, point: ArrayLike, delta: Float[Array, "*batch 1"]) -> Float[Array, "*batch"]:
        return wrap(as_float(point) + self.period * delta[..., 0], self.period)

    def span(self, point: ArrayLike) -> Room:
        return self._reach(point, 0.5)

    def log_density(self, point: ArrayLike, delta: Array) -> Float[Array, "*batch"]:
        return flat(delta)


@dataclasses.dataclass(frozen=True)
class Torus(Space):
    """`size` angles of one `period`. A point is an array whose last axis holds them.

    >>> float(Torus(2, period=360.0).distance([359.0, 10.0], [2.0, 14.0]))
    5.0
    """

    size: int = 2
    period: float = 2 * math.pi

    def __post_init__(self) -> None:
        self._set_size(least=1)
        self._set_positive("period")

    @property
    def _each(self) -> Circle:
        return Circle(self.period)

    @property
    def dimension(self) -> int:
        return self.size

    @property
    def embedding_dimension(self) -> int:
        return 2 * self.size

    @property
    def embedding_labels(self) -> tuple[str, ...]:
        return tuple(str(index // 2) for index in range(2 * self.size))

    @property
    def ranges(self) -> np.ndarray:
        return np.full(self.size, self.period)

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "*batch n"]:
        return self._each.sample(key, (*shape, self.size))

    def embed(self, point: ArrayLike) -> Float[Array, "*batch embedding"]:
        pairs = self._each.embed(self._array(point, self.size))
        return pairs.reshape(*pairs.shape[:-2], 2 * self.size)

    def unembed(self, z: Float[Array, "*batch embedding"]) -> Float[Array, "*batch n"]:
        z = self._embedded(z)
        return self._each.unembed(z.reshape(*z.shape[:-1], self.size, 2))

    def distance(self, a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch"]:
        return norm(self.separation(a, b))

    def separation(self, a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch n"]:
        return self._each.distance(self._array(a, self.size), self._array(b, self.size))

    def lift(self, point: ArrayLike, near: ArrayLike) -> Float[Array, "*batch n"]:
        return self._each.lift(point, near)

    def step(self, point: ArrayLike, delta: Float[Array, "*batch n"]) -> Float[Array, "*batch n"]:
        return self._each.step(self._array(point, self.size), delta[..., None])

    def span(self, point: ArrayLike) -> Room:
        return self._reach(point, 0.5)

    def log_density(self, point: ArrayLike, delta: Array) -> Float[Array, "*batch"]:
        return flat(delta)
