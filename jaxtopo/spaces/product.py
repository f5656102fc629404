"""Several named spaces side by side."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import jax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.numerics import norm, stack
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


@dataclasses.dataclass(frozen=True, init=False, repr=False)
class Product(Space):
    """Independent parameters, each on its own space. A point is a dict with the same names.

    Embeddings and steps follow the order of the names. The distance is the root of the sum of the
    factors' squared distances.

    >>> from jaxtopo.spaces import Circle, Interval
    >>> space = Product(phase=Circle(), gain=Interval(1, 2))
    >>> space.embed({"phase": 0.0, "gain": 2.0}).tolist()
    [1.0, 0.0, 1.0]
    >>> space["gain"]
    Interval(low=1.0, high=2.0)
    """

    factors: tuple[tuple[str, Space], ...]

    def __init__(self, /, **factors: Space) -> None:
        if not factors:
            raise ValueError("Product needs at least one named space")
        for name, factor in factors.items():
            require_space(factor, name)
        object.__setattr__(self, "factors", tuple(factors.items()))

    def __getitem__(self, name: str) -> Space:
        return dict(self.factors)[name]

    def __repr__(self) -> str:
        return f"Product({', '.join(f'{name}={factor}' for name, factor in self.factors)})"

    @property
    def dimension(self) -> int:
        return sum(factor.dimension for _, factor in self.factors)

    @property
    def embedding_dimension(self) -> int:
        return sum(factor.embedding_dimension for _, factor in self.factors)

    @property
    def embedding_labels(self) -> tuple[str, ...]:
        return tuple(
            dotted(name, label)
            for name, factor in self.factors
            for label in factor.embedding_labels
        )

    @property
    def ranges(self) -> dict[str, Any]:
        return {name: factor.ranges for name, factor in self.factors}

    @property
    def collapses(self) -> tuple[range, ...]:
        return join_collapses(*(factor for _, factor in self.factors))

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> dict[str, Point]:
        keys = jax.random.split(key, len(self.factors))
        return {
            name: factor.sample(key, shape)
            for (name, factor), key in zip(self.factors, keys, strict=True)
        }

    def embed(self, point: Mapping[str, Point]) -> Float[Array, "*batch embedding"]:
        self._check(point)
        return join(*(factor.embed(point[name]) for name, factor in self.factors))

    def unembed(self, z: Float[Array, "*batch embedding"]) -> dict[str, Point]:
        parts = self._split(self._embedded(z), "embedding_dimension")
        return {name: factor.unembed(part) for name, factor, part in parts}

    def distance(self, a: Mapping[str, Point], b: Mapping[str, Point]) -> Float[Array, "*batch"]:
        self._check(a, b)
        return norm(stack(*(factor.distance(a[name], b[name]) for name, factor in self.factors)))

    def separation(self, a: Mapping[str, Point], b: Mapping[str, Point]) -> dict[str, Any]:
        self._check(a, b)
        return {name: factor.separation(a[name], b[name]) for name, factor in self.factors}

    def lift(self, point: Mapping[str, Point], near: Mapping[str, Point]) -> dict[str, Point]:
        self._check(point, near)
        return {name: factor.lift(point[name], near[name]) for name, factor in self.factors}

    def step(
        self, point: Mapping[str, Point], delta: Float[Array, "*batch dimension"]
    ) -> dict[str, Point]:
        self._check(point)
        parts = self._split(delta, "dimension")
        return {name: factor.step(point[name], part) for name, factor, part in parts}

    def span(self, point: Mapping[str, Point]) -> Room:
        self._check(point)
        return join_rooms(*(factor.span(point[name]) for name, factor in self.factors))

    def log_density(self, point: Mapping[str, Point], delta: Array) -> Float[Array, "*batch"]:
        parts = self._split(delta, "dimension")
        return stack(*(factor.log_density(point[name], part) for name, factor, part in parts)).sum(
            -1
        )

    def room(self, point: Mapping[str, Point]) -> Room:
        self._check(point)
        return join_rooms(*(factor.room(point[name]) for name, factor in self.factors))

    def _arguments(self) -> dict[str, Any]:
        return dict(self.factors)

    def _split(self, vector: Array, size: str) -> Iterator[tuple[str, Space, Array]]:
        ends = itertools.accumulate(getattr(factor, size) for _, factor in self.factors)
        for (name, factor), end in zip(self.factors, ends, strict=True):
            yield name, factor, vector[..., end - getattr(factor, size) : end]

    def _check(self, *points: Mapping[str, Point]) -> None:
        names = [name for name, _ in self.factors]
        for point in points:
            if not isinstance(point, Mapping) or set(point) != set(names):
                found = list(point) if isinstance(point, Mapping) else type(point).__name__
                raise ValueError(f"a point of this Product is a dict of {names}, not {found}")
