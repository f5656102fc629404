"""A list of sources as one space to search, whatever the bounds on their parameters.

The solver moves *coordinates*, which each span 1. A `Box` of bounds turns them into parameters, and
is data, so new bounds compile nothing. Equal bounds fix a parameter.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtopo import spaces
from jaxtopo.spaces.base import Point
from jaxtopo.xray import arc
from jaxtopo.xray.forward import visibilities
from jaxtopo.xray.sources import BENDS, Arc, Circle, Source, half_turned

_UNIT, _SIGNED, _TURN = spaces.Interval(0, 1), spaces.Interval(-0.5, 0.5), spaces.Circle(1.0)
# Where it has no cone to guide it, a minor axis stops at this share of the major one: on a round
# source the solver could not tell which way to turn.
_ROUNDEST = 0.999


class Box(NamedTuple):
    """The bounds of every parameter of every source, end to end."""

    low: Float[np.ndarray, "*batch parameters"]
    high: Float[np.ndarray, "*batch parameters"]


@dataclasses.dataclass(frozen=True)
class Part:
    """One source of a fit, with as much of its topology as its bounds leave whole.

    Attributes:
        kind: The type of source.
        period: The angle's: 180, or 360 if bounds tell a bend from its mirror image, or None if the
            angle has bounds of its own.
        collapses: Whether the source can shrink to a circle, with its angle and bend a cone's base.
    """

    kind: type[Source]
    period: int | None = 180
    collapses: bool = True

    def factors(self) -> list[spaces.Space]:
        """Return the spaces of its coordinates, in the order of its fields."""
        bent = self.kind._fields[-1] in BENDS
        if self.kind is Circle:
            return [_UNIT] * 4
        if self.collapses:
            return [*[_UNIT] * 4, spaces.Cone(spaces.Moebius(0.5, 1.0) if bent else _TURN)]
        if self.period == 180 and bent:
            return [*[_UNIT] * 5, spaces.Moebius(0.5, 1.0)]
        return [*[_UNIT] * 5, _TURN if self.period else _UNIT, *[_SIGNED] * bent]

    def source(self, coordinates: Any, low: Any, high: Any) -> Source:
        """Return the source at these coordinates."""
        fields = zip(self._origin(low, high), coordinates, low, high, strict=True)
        source: Any = self.kind(*(origin + at * (end - start) for origin, at, start, end in fields))
        if "fwhm_minor" not in source._fields:
            return source
        # This coordinate runs from the roundest source that the major axis allows to the thinnest.
        elongation, least, most = coordinates[4], low[4], high[4]
        widest = jnp.clip(source.fwhm_major * (1 if self.collapses else _ROUNDEST), least, most)
        if self.kind is Arc:
            least = jnp.maximum(least, arc.thinnest_minor(source.fwhm_major, source.loop_angle))
        share = elongation**2 if self.collapses else elongation
        thinnest = jnp.minimum(least, widest)
        minor = jnp.sqrt((1 - share) * widest**2 + share * thinnest**2)
        return source._replace(fwhm_minor=jnp.minimum(minor, source.fwhm_major))

    def coordinates(self, source: Any, low: Any, high: Any) -> list[np.ndarray]:
        """Return the coordinates of about this source. The solver moves them into their space."""
        if self.kind is not Circle:
            half_turns = ((low[5] + high[5]) / 2 - source.angle) / 180
            # If the bounds favour one sign of the bend, only every other half turn has it.
            if self.period != 180 and len(source) > 6:
                side = np.sign(source[6] * (low[6] + high[6]))
                of_that_sign = 2 * np.round((half_turns - (side < 0)) / 2) + (side < 0)
                half_turns = np.where(side, of_that_sign, half_turns)
            source = half_turned(source, np.round(half_turns))
        fields = zip(self._origin(low, high), source, low, high, strict=True)
        shares = [(value - origin) / _nonzero(end - start) for origin, value, start, end in fields]
        if "fwhm_minor" in source._fields:
            widest = np.clip(np.clip(source.fwhm_major, low[3], high[3]), low[4], high[4]) ** 2
            share = np.clip((widest - source.fwhm_minor**2) / _nonzero(widest - low[4] ** 2), 0, 1)
            shares[4] = np.sqrt(share) if self.collapses else share
        return shares

    def _origin(self, low: Source, high: Source) -> list[Any]:
        ends = zip(self.kind._fields, low, high, strict=True)
        return [(start + end) / 2 if name in BENDS else start for name, start, end in ends]


@dataclasses.dataclass(frozen=True)
class Configuration:
    """The sources of a fit. Their parameters, or coordinates, lie end to end along a last axis."""

    parts: tuple[Part, ...]

    @functools.cached_property
    def fields(self) -> np.ndarray:
        """The name of each parameter."""
        return np.array([name for part in self.parts for name in part.kind._fields])

    @functools.cached_property
    def slices(self) -> list[slice]:
        """Where each source's parameters are."""
        ends = itertools.accumulate((len(part.kind._fields) for part in self.parts), initial=0)
        return [slice(*pair) for pair in itertools.pairwise(ends)]

    @functools.cached_property
    def space(self) -> spaces.Product:
        """The space of the coordinates."""
        factors = [factor for part in self.parts for factor in part.factors()]
        # JAX lists a dict's entries by name, so these names keep their order.
        return spaces.Product(**{f"{index:02}": factor for index, factor in enumerate(factors)})

    def split(self, table: Any) -> tuple[Any, ...]:
        """Lay the last axis of `table` out as sources."""
        return tuple(
            part.kind(*(table[..., index] for index in range(place.start, place.stop)))
            for part, place in zip(self.parts, self.slices, strict=True)
        )

    def point(self, coordinates: Float[Array, "*batch parameters"]) -> Point:
        """Return the point of `space` with these coordinates."""
        return jax.tree.structure(self.space.ranges).unflatten(jnp.unstack(coordinates, axis=-1))

    def sources(self, point: Point, box: Box) -> list[Source]:
        """Return the sources at a point of `space`."""
        leaves = jax.tree.leaves(point)
        bounds = zip(self.parts, self.slices, *map(self.split, box), strict=True)
        return [part.source(part.kind(*leaves[place]), *ends) for part, place, *ends in bounds]

    def parameters(self, point: Point, box: Box) -> Float[Array, "*batch parameters"]:
        """Return the fields of `sources`, end to end."""
        return jnp.stack(jax.tree.leaves(self.sources(point, box)), axis=-1)

    def coordinates(self, sources: Any, box: Box) -> Float[np.ndarray, "*batch parameters"]:
        """Return a start for the solver at about these sources."""
        each = zip(self.parts, sources, *map(self.split, box), strict=True)
        columns = [column for part, *rest in each for column in part.coordinates(*rest)]
        return np.stack(np.broadcast_arrays(*columns), axis=-1)

    def residual(
        self, uv: Array, values: Array, weights: Array, box: Box
    ) -> Callable[[Point], Array]:
        """Return the misfit to one observation in units of sigma, as a function of the point."""
        return lambda point: (visibilities(self.sources(point, box), uv) - values) * weights


def joined(sources: Any) -> Float[np.ndarray, "*batch parameters"]:
    """Undo `Configuration.split`, on the host."""
    return np.stack(np.broadcast_arrays(*itertools.chain(*sources)), axis=-1)


def _nonzero(length: np.ndarray) -> np.ndarray:
    return np.where(length > 0, length, np.inf)
