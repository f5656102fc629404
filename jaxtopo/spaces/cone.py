"""A space that shrinks to a point."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.numerics import as_float, norm
from jaxtopo.spaces.base import (
    Point,
    Room,
    Space,
    dotted,
    join,
    join_collapses,
    join_rooms,
    require_space,
)
from jaxtopo.spaces.interval import Interval

# At the apex the base has no gradient, and a solver that landed there could not choose a way out.
# So a step covers at most this share of the way to it,
_LONGEST_APPROACH = 0.75
# and a start on the apex is first lifted by this share of the radius.
_LIFT = 0.05


class ConePoint(NamedTuple):
    """A point of a `Cone`: how far it is from the apex, and a point of the base.

    >>> ConePoint(radius=2.0, base=0.5).radius
    2.0
    """

    radius: Float[Array, "*batch"] | float
    base: Point


@dataclasses.dataclass(frozen=True)
class Cone(Space):
    """A copy of `base` at each radius up to `radius`, with the copy at 0 collapsed to one point.

    The embedding is (r, r * base.embed), with r in units of `radius`, and distances are chords of
    it. The apex is reported at the base point that the zero vector unembeds to, such as angle 0.

    >>> from jaxtopo.spaces import Circle
    >>> disc = Cone(Circle(), radius=2.0)
    >>> float(disc.distance(ConePoint(0.0, 1.0), ConePoint(0.0, 3.0)))
    0.0
    """

    base: Space
    radius: float = 1.0

    def __post_init__(self) -> None:
        require_space(self.base, "the base of a Cone")
        self._set_positive("radius")

    @property
    def _radii(self) -> Interval:
        return Interval(0, self.radius)

    @property
    def dimension(self) -> int:
        return 1 + self.base.dimension

    @property
    def embedding_dimension(self) -> int:
        return 1 + self.base.embedding_dimension

    @property
    def embedding_labels(self) -> tuple[str, ...]:
        return "radius", *(dotted("base", label) for label in self.base.embedding_labels)

    @property
    def ranges(self) -> ConePoint:
        return ConePoint(self.radius, self.base.ranges)

    @property
    def collapses(self) -> tuple[range, ...]:
        return *join_collapses(self.base, first=1), range(self.dimension)

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> ConePoint:
        outward, around = jax.random.split(key)
        return ConePoint(self._radii.sample(outward, shape), self.base.sample(around, shape))

    def embed(self, point: ConePoint) -> Float[Array, "*batch embedding"]:
        radius, base = point
        share = as_float(radius)[..., None] / self.radius
        return join(share, share * self.base.embed(base))

    def unembed(self, z: Float[Array, "*batch embedding"]) -> ConePoint:
        z = self._embedded(z)
        share = z[..., :1]
        apex = share <= jnp.finfo(z.dtype).eps
        base = jnp.where(apex, 0, z[..., 1:] / jnp.where(apex, 1, share))
        return ConePoint(self._radii.step(0.0, jnp.where(apex, 0, share)), self.base.unembed(base))

    def distance(self, a: ConePoint, b: ConePoint) -> Float[Array, "*batch"]:
        return self.radius * norm(self.embed(a) - self.embed(b))

    def separation(self, a: ConePoint, b: ConePoint) -> ConePoint:
        return ConePoint(self._radii.distance(a[0], b[0]), self.base.separation(a[1], b[1]))

    def lift(self, point: ConePoint, near: ConePoint) -> ConePoint:
        return ConePoint(as_float(point[0]), self.base.lift(point[1], near[1]))

    def step(self, point: ConePoint, delta: Float[Array, "*batch dimension"]) -> ConePoint:
        radius, base = point
        return ConePoint(
            self._radii.step(radius, delta[..., :1]), self.base.step(base, delta[..., 1:])
        )

    def span(self, point: ConePoint) -> Room:
        return join_rooms(self._radii.span(point[0]), self.base.span(point[1]))

    def log_density(self, point: ConePoint, delta: Array) -> Float[Array, "*batch"]:
        return self.base.log_density(point[1], delta[..., 1:])

    def room(self, point: ConePoint) -> Room:
        radius, base = point
        inward, outward = self._radii.room(radius)
        inward = jnp.where(inward < 0, _LONGEST_APPROACH * inward, _LIFT)
        return join_rooms((inward, outward), self.base.room(base))
