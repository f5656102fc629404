"""A parameter whose two ends are the same point."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.numerics import as_float, cos_sin, stack, turns_of, wrap
from jaxtopo.spaces.base import Room, Space

# Past a quarter of a turn, the slope at the start of a step says nothing about its end.
_LONGEST_STEP = 0.25


@dataclasses.dataclass(frozen=True)
class Circle(Space):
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

    def step(self, point: ArrayLike, delta: Float[Array, "*batch 1"]) -> Float[Array, "*batch"]:
        return wrap(as_float(point) + self.period * delta[..., 0], self.period)

    def room(self, point: ArrayLike) -> Room:
        reach = jnp.full_like(as_float(point), _LONGEST_STEP)[..., None]
        return -reach, reach
