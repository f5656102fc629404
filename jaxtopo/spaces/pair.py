"""Two alike things whose labels can swap."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.numerics import norm, outer, stack
from jaxtopo.spaces.base import Point, Room, Space, join, join_collapses, join_rooms, require_space
from jaxtopo.spaces.derived import point_shapes
from jaxtopo.spaces.eigenvector import top_eigenvector
from jaxtopo.spaces.points import conform
from jaxtopo.spaces.sphere import packed, unpacked


class Pair(NamedTuple):
    """A point of an `UnorderedPair`: two points of its base. A plain tuple serves too.

    >>> Pair(first=0.2, second=0.7).second
    0.7
    """

    first: Point
    second: Point


@dataclasses.dataclass(frozen=True)
class UnorderedPair(Space):
    """Two points of `base`, where (a, b) is the same point as (b, a).

    With m and h the half sum and half difference of their embeddings, the embedding is m and the
    outer product h h / |h|, which forgets the sign of h. Distances use the better matching.

    >>> from jaxtopo.spaces import Interval
    >>> float(UnorderedPair(Interval(0, 10)).distance((2.0, 7.0), (7.0, 3.0)))
    1.0
    """

    base: Space

    def __post_init__(self) -> None:
        require_space(self.base, "the base of an UnorderedPair")

    @property
    def dimension(self) -> int:
        return 2 * self.base.dimension

    @property
    def embedding_dimension(self) -> int:
        size = self.base.embedding_dimension
        return size + size * (size + 1) // 2

    @property
    def embedding_labels(self) -> tuple[str, ...]:
        labels = self.base.embedding_labels
        return *labels, *(labels[row] for row in np.triu_indices(len(labels))[0])

    @property
    def ranges(self) -> Pair:
        return Pair(self.base.ranges, self.base.ranges)

    @property
    def collapses(self) -> tuple[range, ...]:
        return join_collapses(self.base, self.base)

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Pair:
        pair = Pair(*(self.base.sample(key, shape) for key in jax.random.split(key)))
        # This is the order that `unembed` gives.
        gap = self.base.embed(pair.second) - self.base.embed(pair.first)
        return self._swapped(pair, gap.max(axis=-1) < -gap.min(axis=-1))

    def embed(self, point: Pair) -> Float[Array, "*batch embedding"]:
        first, second = map(self.base.embed, point)
        half = (second - first) / 2
        length = norm(half)[..., None]
        return join((first + second) / 2, packed(outer(half)) / jnp.where(length == 0, 1, length))

    def unembed(self, z: Float[Array, "*batch embedding"]) -> Pair:
        size = self.base.embedding_dimension
        middle, products = jnp.split(self._embedded(z), [size], axis=-1)
        direction = top_eigenvector(unpacked(products, size))
        length = jnp.sum(products * packed(outer(direction)), axis=-1, keepdims=True)
        half = jnp.maximum(length, 0) * direction
        return Pair(self.base.unembed(middle - half), self.base.unembed(middle + half))

    def distance(self, a: Pair, b: Pair) -> Float[Array, "*batch"]:
        direct, crossed = (stack(*map(self.base.distance, a, pair)) for pair in (b, b[::-1]))
        return jnp.minimum(norm(direct), norm(crossed))

    def separation(self, a: Pair, b: Pair) -> Pair:
        return Pair(*map(self.base.separation, self._matched(a, b), b))

    def lift(self, point: Pair, near: Pair) -> Pair:
        return Pair(*map(self.base.lift, self._matched(point, near), near))

    def step(self, point: Pair, delta: Float[Array, "*batch dimension"]) -> Pair:
        return Pair(*map(self.base.step, point, jnp.split(delta, 2, axis=-1)))

    def span(self, point: Pair) -> Room:
        return join_rooms(*map(self.base.span, point))

    def room(self, point: Pair) -> Room:
        return join_rooms(*map(self.base.room, point))

    def log_density(self, point: Pair, delta: Array) -> Float[Array, "*batch"]:
        return jnp.add(*map(self.base.log_density, point, jnp.split(delta, 2, axis=-1)))

    def _matched(self, point: Pair, near: Pair) -> Pair:
        """Put `point` in the order of `near`, judging by the embedding, which has no units."""
        ours, theirs = (jnp.subtract(*map(self.base.embed, pair)) for pair in (point, near))
        return self._swapped(point, jnp.sum(ours * theirs, axis=-1) < 0)

    def _swapped(self, point: Pair, swap: Array) -> Pair:
        def choose(one: jax.ShapeDtypeStruct, kept: Array, other: Array) -> Array:
            return jnp.where(swap.reshape(swap.shape + (1,) * one.ndim), other, kept)

        first, second = (conform(self.base, part) for part in point)
        shapes = point_shapes(self.base)
        return Pair(
            *(jax.tree.map(choose, shapes, *pair) for pair in ((first, second), (second, first)))
        )
