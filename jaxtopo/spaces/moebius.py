"""An angle and an offset that changes sign each time the angle comes round."""

import dataclasses
import math
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.numerics import as_float, cos_sin, norm, stack
from jaxtopo.spaces.base import Room, Space, join_rooms
from jaxtopo.spaces.circle import Circle
from jaxtopo.spaces.interval import Interval


class MoebiusPoint(NamedTuple):
    """A point of a `Moebius` strip.

    >>> MoebiusPoint(angle=0.5, offset=-0.1).offset
    -0.1
    """

    angle: Float[Array, "*batch"]
    offset: Float[Array, "*batch"]


@dataclasses.dataclass(frozen=True)
class Moebius(Space):
    """The strip on which (angle + `period`, offset) is the same point as (angle, -offset).

    With a = pi * angle / period and c the offset, the embeddings are:

    - "balanced": (cos 2a, sin 2a, -c sin a, c cos a), with c in units of `half_width`. It treats
      all angles alike, and a loss sees the offset however thin the strip is.
    - "paper": ((1 + c sin a) cos 2a, (1 + c sin a) sin 2a, c cos a), which needs `half_width` < 1.

    >>> strip = Moebius(half_width=0.1, period=180.0)
    >>> float(strip.distance(MoebiusPoint(179.0, 0.05), MoebiusPoint(1.0, -0.05)))
    2.0
    """

    half_width: float = 0.5
    period: float = math.pi
    embedding: Literal["balanced", "paper"] = "balanced"

    def __post_init__(self) -> None:
        self._set_positive("half_width", "period")
        if self.embedding not in ("balanced", "paper"):
            raise ValueError(f"embedding must be 'balanced' or 'paper', not {self.embedding!r}")
        if self.embedding == "paper" and self.half_width >= 1:
            raise ValueError("the paper's embedding meets itself unless half_width < 1")

    @property
    def _along(self) -> Circle:
        return Circle(self.period)

    @property
    def _across(self) -> Interval:
        return Interval(-self.half_width, self.half_width)

    @property
    def dimension(self) -> int:
        return 2

    @property
    def embedding_dimension(self) -> int:
        return 3 if self.embedding == "paper" else 4

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> MoebiusPoint:
        along, across = jax.random.split(key)
        return MoebiusPoint(self._along.sample(along, shape), self._across.sample(across, shape))

    def embed(self, point: MoebiusPoint) -> Float[Array, "*batch embedding"]:
        angle, offset = map(as_float, point)
        x, y = cos_sin(angle / self.period)
        cos, sin = cos_sin(angle / (2 * self.period))
        if self.embedding == "paper":
            return stack((1 + offset * sin) * x, (1 + offset * sin) * y, offset * cos)
        return stack(x, y, -offset / self.half_width * sin, offset / self.half_width * cos)

    def unembed(self, z: Float[Array, "*batch embedding"]) -> MoebiusPoint:
        z = self._embedded(z)
        angle = self._along.unembed(z[..., :2])
        cos, sin = cos_sin(angle / (2 * self.period))
        # Projecting on the ruling stays finite half way round, where the paper's z / cos does not.
        if self.embedding == "paper":
            offset = (norm(z[..., :2]) - 1) * sin + z[..., 2] * cos
        else:
            offset = self.half_width * (z[..., 3] * cos - z[..., 2] * sin)
        return MoebiusPoint(angle, jnp.clip(offset, -self.half_width, self.half_width))

    def distance(self, a: MoebiusPoint, b: MoebiusPoint) -> Float[Array, "*batch"]:
        (angle, offset), (other_angle, other_offset) = map(as_float, a), map(as_float, b)
        # Both are on the cylinder that covers the strip twice, where b has two images.
        cover = Circle(2 * self.period)
        direct = stack(cover.distance(angle, other_angle), offset - other_offset)
        flipped = stack(cover.distance(angle, other_angle + self.period), offset + other_offset)
        return jnp.minimum(norm(direct), norm(flipped))

    def step(self, point: MoebiusPoint, delta: Float[Array, "*batch 2"]) -> MoebiusPoint:
        angle, offset = map(as_float, point)
        wrapped = self._along.step(angle, delta[..., :1])
        crossings = jnp.round((angle - wrapped) / self.period + delta[..., 0])
        offset = self._across.step(offset, delta[..., 1:])
        return MoebiusPoint(wrapped, jnp.where(crossings % 2 == 0, offset, -offset))

    def room(self, point: MoebiusPoint) -> Room:
        angle, offset = point
        return join_rooms(self._along.room(angle), self._across.room(offset))
