"""An angle, and an offset that changes sign each time the angle comes round."""

import abc
import dataclasses
import math
from typing import Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.numerics import as_float, cos_sin, norm, stack, wrap
from jaxtopo.spaces.base import Point, Room, Space, flat, join, join_rooms
from jaxtopo.spaces.circle import Circle
from jaxtopo.spaces.interval import Interval


class MoebiusPoint(NamedTuple):
    """A point of a `Moebius` strip.

    >>> MoebiusPoint(angle=0.5, offset=-0.1).offset
    -0.1
    """

    angle: Float[Array, "*batch"]
    offset: Float[Array, "*batch"]


class KleinPoint(NamedTuple):
    """A point of a `KleinBottle`. Its offset is an angle too.

    >>> KleinPoint(angle=0.5, offset=4.0).offset
    4.0
    """

    angle: Float[Array, "*batch"]
    offset: Float[Array, "*batch"]


class _Twisted(Space):
    """A space on which (angle + period, offset) is the same point as (angle, -offset)."""

    _point: ClassVar[Any]

    @property
    def _along(self) -> Circle:
        return Circle(vars(self)["period"])

    @property
    @abc.abstractmethod
    def _across(self) -> Circle | Interval:
        """The space of the offset."""

    @property
    def dimension(self) -> int:
        return 2

    @property
    def embedding_labels(self) -> tuple[str, ...]:
        return ("angle",) * 2 + ("offset",) * (self.embedding_dimension - 2)

    @property
    def ranges(self) -> Point:
        return self._point(self._along.ranges, self._across.ranges)

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Point:
        along, across = jax.random.split(key)
        return self._point(self._along.sample(along, shape), self._across.sample(across, shape))

    def distance(self, a: Point, b: Point) -> Float[Array, "*batch"]:
        (angle, offset), (other_angle, other_offset) = map(as_float, a), map(as_float, b)
        # Both are on the surface that covers this one twice, where b has two images.
        period = self._along.period
        along, across = Circle(2 * period).distance, self._across.distance
        direct = stack(along(angle, other_angle), across(offset, other_offset))
        flipped = stack(along(angle, other_angle + period), across(offset, -other_offset))
        return jnp.minimum(norm(direct), norm(flipped))

    def separation(self, a: Point, b: Point) -> Point:
        angle, offset = self.lift(a, b)
        return self._point(jnp.abs(angle - as_float(b[0])), self._across.distance(offset, b[1]))

    def lift(self, point: Point, near: Point) -> Point:
        angle, offset = map(as_float, point)
        lifted = self._along.lift(angle, near[0])
        offset = _flipped(offset, (angle - lifted) / self._along.period)
        return self._point(lifted, self._across.lift(offset, near[1]))

    def step(self, point: Point, delta: Float[Array, "*batch 2"]) -> Point:
        angle, offset = map(as_float, point)
        wrapped = self._along.step(angle, delta[..., :1])
        crossings = (angle - wrapped) / self._along.period + delta[..., 0]
        offset = _flipped(self._across.step(offset, delta[..., 1:]), crossings)
        return self._point(wrapped, offset)

    def span(self, point: Point) -> Room:
        return join_rooms(self._along.span(point[0]), self._across.span(point[1]))

    def room(self, point: Point) -> Room:
        return join_rooms(self._along.room(point[0]), self._across.room(point[1]))

    def log_density(self, point: Point, delta: Array) -> Float[Array, "*batch"]:
        return flat(delta)

    def _ruling(self, angle: Array) -> tuple[Array, Array]:
        """Return a direction that turns half way round while the angle turns once."""
        return cos_sin(angle / (2 * self._along.period))


def _flipped(offset: Array, crossings: Array) -> Array:
    return jnp.where(jnp.round(crossings) % 2 == 0, offset, -offset)


@dataclasses.dataclass(frozen=True)
class Moebius(_Twisted):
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

    _point = MoebiusPoint

    def __post_init__(self) -> None:
        self._set_positive("half_width", "period")
        if self.embedding not in ("balanced", "paper"):
            raise ValueError(f"embedding must be 'balanced' or 'paper', not {self.embedding!r}")
        if self.embedding == "paper" and self.half_width >= 1:
            raise ValueError("the paper's embedding meets itself unless half_width < 1")

    @property
    def _across(self) -> Interval:
        return Interval(-self.half_width, self.half_width)

    @property
    def embedding_dimension(self) -> int:
        return 3 if self.embedding == "paper" else 4

    def embed(self, point: MoebiusPoint) -> Float[Array, "*batch embedding"]:
        angle, offset = map(as_float, point)
        x, y = cos_sin(angle / self.period)
        cos, sin = self._ruling(angle)
        if self.embedding == "paper":
            return stack((1 + offset * sin) * x, (1 + offset * sin) * y, offset * cos)
        return stack(x, y, -offset / self.half_width * sin, offset / self.half_width * cos)

    def unembed(self, z: Float[Array, "*batch embedding"]) -> MoebiusPoint:
        z = self._embedded(z)
        angle = self._along.unembed(z[..., :2])
        cos, sin = self._ruling(angle)
        # Projecting on the ruling stays finite half way round, where the paper's z / cos does not.
        if self.embedding == "paper":
            offset = (norm(z[..., :2]) - 1) * sin + z[..., 2] * cos
        else:
            offset = self.half_width * (z[..., 3] * cos - z[..., 2] * sin)
        return MoebiusPoint(angle, jnp.clip(offset, -self.half_width, self.half_width))


@dataclasses.dataclass(frozen=True)
class KleinBottle(_Twisted):
    """Two angles, where (angle + `period`, offset) is the same point as (angle, -offset).

    The direction and the phase of a grating form one. With a = pi * angle / period and c the offset
    in radians, the embedding is (cos 2a, sin 2a, cos c, -sin c sin a, sin c cos a).

    >>> bottle = KleinBottle(period=180.0, offset_period=360.0)
    >>> float(bottle.distance(KleinPoint(179.0, 30.0), KleinPoint(1.0, 330.0)))
    2.0
    """

    period: float = math.pi
    offset_period: float = 2 * math.pi

    _point = KleinPoint

    def __post_init__(self) -> None:
        self._set_positive("period", "offset_period")

    @property
    def _across(self) -> Circle:
        return Circle(self.offset_period)

    @property
    def embedding_dimension(self) -> int:
        return 5

    def embed(self, point: KleinPoint) -> Float[Array, "*batch 5"]:
        angle, offset = map(as_float, point)
        even, odd = cos_sin(offset / self.offset_period)
        cos, sin = self._ruling(angle)
        return join(self._along.embed(angle), stack(even, -odd * sin, odd * cos))

    def unembed(self, z: Float[Array, "*batch 5"]) -> KleinPoint:
        z = self._embedded(z)
        angle = self._along.unembed(z[..., :2])
        cos, sin = self._ruling(angle)
        odd = z[..., 4] * cos - z[..., 3] * sin
        return KleinPoint(angle, self._across.unembed(stack(z[..., 2], odd)))

    def step(self, point: KleinPoint, delta: Float[Array, "*batch 2"]) -> KleinPoint:
        angle, offset = super().step(point, delta)
        return KleinPoint(angle, wrap(offset, self.offset_period))
