"""Pairs of points, by the names of their coordinates."""

from typing import Any

import jax
import numpy as np

from jaxtopo.batching import take
from jaxtopo.spaces.base import Point, Space
from jaxtopo.spaces.points import coordinates, parameters, ranges

LEAST_SUPPORT = 3
"""A pattern needs this many points to be reported, and a value this many to be a bound."""

# Numbers within this share of a coordinate's spread count as equal.
_CLOSE = 0.025

Edge = tuple[str, float] | None
"""A coordinate and the bound that it is on, or None for the inside of the space."""


class Table:
    """The coordinates of pairs of points, with the bounds and spreads that `survey` shows."""

    def __init__(self, space: Space, survey: Point, first: Point, second: Point) -> None:
        self.space, self._points = space, (first, second)
        self.first, self.second, seen = (coordinates(space, p) for p in (first, second, survey))
        self.slack = {name: _CLOSE * np.ptp(values) for name, values in seen.items()}
        self.bounds = {
            name: [end for end in (x.min(), x.max()) if np.sum(x == end) >= LEAST_SUPPORT]
            for name, x in seen.items()
        }
        self._rows = range(len(jax.tree.leaves(first)[0]))

    def pair(self, row: int) -> tuple[Point, Point]:
        """Return one pair."""
        return take(self._points, row)

    def edges(self) -> list[Edge]:
        """Return the bound that the first point of each pair is on."""
        bounds = [(name, float(end)) for name, ends in self.bounds.items() for end in ends]
        return [
            next((edge for edge in bounds if self.first[edge[0]][row] == edge[1]), None)
            for row in self._rows
        ]

    def owned(self, parameter: str) -> list[str]:
        """Return the coordinates of one parameter: several, for a direction."""
        return [n for n in self.first if f"{n}.".startswith(f"{parameter}.")] or list(self.first)

    def differing(self, glued: bool) -> list[tuple[str, ...]]:
        """Return the parameters that differ in each pair: as written, or allowing for seams."""
        sizes = ranges(self.space)
        if glued:
            apart = {n: np.abs(self.first[n] - self.second[n]) > self.slack[n] for n in self.first}
            differs = {name: np.any([apart[n] for n in self.owned(name)], axis=0) for name in sizes}
        else:
            gaps = parameters(self.space, jax.device_get(_separation(self.space, *self._points)))
            differs = {name: gaps[name] > _CLOSE * size for name, size in sizes.items()}
        return [tuple(name for name in sizes if differs[name][row]) for row in self._rows]


@jax.jit
def _separation(space: Space, a: Point, b: Point) -> Any:
    return space.separation(a, b)
