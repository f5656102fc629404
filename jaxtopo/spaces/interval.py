"""A parameter between two bounds."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.numerics import as_float, clip
from jaxtopo.spaces.base import Room, Space


@dataclasses.dataclass(frozen=True)
class Interval(Space):
    """The numbers from `low` to `high`, embedded as [-1, 1]. A point is an array.

    >>> Interval(0, 10).embed(7.5).tolist()
    [0.5]
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", float(self.low))
        object.__setattr__(self, "high", float(self.high))
        if not 0 < self._length < math.inf:
            raise ValueError(f"Interval needs finite low < high, not {self.low} and {self.high}")

    @property
    def _length(self) -> float:
        return self.high - self.low

    @property
    def dimension(self) -> int:
        return 1

    @property
    def embedding_dimension(self) -> int:
        return 1

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "*batch"]:
        return jax.random.uniform(key, shape, minval=self.low, maxval=self.high)

    def embed(self, point: ArrayLike) -> Float[Array, "*batch 1"]:
        return (2 * (as_float(point) - self.low) / self._length - 1)[..., None]

    def unembed(self, z: Float[Array, "*batch 1"]) -> Float[Array, "*batch"]:
        return self.step(self.low, (self._embedded(z) + 1) / 2)

    def distance(self, a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch"]:
        return jnp.abs(as_float(a) - as_float(b))

    def step(self, point: ArrayLike, delta: Float[Array, "*batch 1"]) -> Float[Array, "*batch"]:
        return clip(as_float(point) + self._length * delta[..., 0], self.low, self.high)

    def room(self, point: ArrayLike) -> Room:
        here = as_float(point)[..., None]
        return (self.low - here) / self._length, (self.high - here) / self._length
