"""A parameter between two bounds."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.numerics import as_float, clip
from jaxtopo.spaces.base import Room, Simple, flat

# Neighbouring floats may lie this share of the range apart. Dates in float32 are far coarser.
_COARSEST = 0.01


@dataclasses.dataclass(frozen=True)
class Interval(Simple):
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
            name = type(self).__name__
            raise ValueError(f"{name} needs finite low < high, not {self.low} and {self.high}")

    @property
    def _length(self) -> float:
        return self.high - self.low

    @property
    def dimension(self) -> int:
        return 1

    @property
    def embedding_dimension(self) -> int:
        return 1

    @property
    def ranges(self) -> float:
        return self._length

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "*batch"]:
        return jax.random.uniform(key, shape, minval=self.low, maxval=self.high)

    def embed(self, point: ArrayLike) -> Float[Array, "*batch 1"]:
        point = as_float(point)
        if jnp.finfo(point.dtype).eps * abs(self.low) > _COARSEST * self._length:
            raise ValueError(
                f"{point.dtype} is too coarse for {self}: subtract an offset from the parameter"
            )
        return (2 * (point - self.low) / self._length - 1)[..., None]

    def unembed(self, z: Float[Array, "*batch 1"]) -> Float[Array, "*batch"]:
        return self.step(self.low, (self._embedded(z) + 1) / 2)

    def distance(self, a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch"]:
        return jnp.abs(as_float(a) - as_float(b))

    def step(self, point: ArrayLike, delta: Float[Array, "*batch 1"]) -> Float[Array, "*batch"]:
        return clip(as_float(point) + self._length * delta[..., 0], self.low, self.high)

    def span(self, point: ArrayLike) -> Room:
        here = as_float(point)[..., None]
        return (self.low - here) / self._length, (self.high - here) / self._length

    def room(self, point: ArrayLike) -> Room:
        return self.span(point)

    def log_density(self, point: ArrayLike, delta: Array) -> Float[Array, "*batch"]:
        return flat(delta)


@dataclasses.dataclass(frozen=True)
class LogInterval(Interval):
    """The positive numbers from `low` to `high`, with every decade alike. A point is an array.

    Draws, the embedding and steps are even in the logarithm. Distances are differences of the
    natural logarithm, so a small one is a relative error.

    >>> round(float(LogInterval(1, 10_000).unembed(jnp.array([0.5]))))
    1000
    """

    def __post_init__(self) -> None:
        self._set_positive("low", "high")
        super().__post_init__()

    @property
    def ranges(self) -> float:
        return math.log(self.high / self.low)

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Float[Array, "*batch"]:
        return self.step(self.low, jax.random.uniform(key, (*shape, 1)))

    def embed(self, point: ArrayLike) -> Float[Array, "*batch 1"]:
        return -2 * self.span(point)[0] - 1

    def distance(self, a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch"]:
        return jnp.abs(_log_ratio(as_float(a), as_float(b)))

    def step(self, point: ArrayLike, delta: Float[Array, "*batch 1"]) -> Float[Array, "*batch"]:
        # Cutting the exponent keeps a step far past the bounds from overflowing.
        growth = jnp.exp(self.ranges * clip(delta[..., 0], -1.01, 1.01) / 2)
        return clip(as_float(point) * growth * growth, self.low, self.high)

    def span(self, point: ArrayLike) -> Room:
        here = as_float(point)[..., None]
        lowest, highest = (_log_ratio(bound, here) / self.ranges for bound in (self.low, self.high))
        return lowest, highest


def _log_ratio(a: ArrayLike, b: ArrayLike) -> Array:
    """Return log(a / b): exactly 0 if they are equal, however the compiler rounds a quotient."""
    return jnp.sign(a - b) * jnp.log1p(jnp.abs(a - b) / jnp.minimum(a, b))  # pyright: ignore[reportOperatorIssue]
