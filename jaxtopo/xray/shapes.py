"""Each kind of source as a space to search."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Array

from jaxtopo import spaces
from jaxtopo.spaces.base import Point
from jaxtopo.xray.forward import FWHM_PER_SIGMA, LOOP_WEIGHTS, visibilities
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.sources import Circle, Ellipse, Field, Loop, Source

# The FWHM that the spread of a straight loop's centres adds, for each unit of eccentricity.
_SPINE_FWHM = FWHM_PER_SIGMA * sum(w * (k - 5) ** 2 for k, w in enumerate(LOOP_WEIGHTS)) ** 0.5


@dataclasses.dataclass(frozen=True)
class Shape:
    """A source type with its space. The space's coordinates follow the order of the type's fields.

    Attributes:
        kind: The source type.
        own_factors: Gives the factors of the space that come after x, y and flux.
        to_source: Turns a point of the space into a source.
        to_point: Turns a source into a point of the space.
        like: Gives the source that is most like a loop, so loops can start any fit.
    """

    kind: type[Source]
    own_factors: Callable[[Preset], dict[str, spaces.Space]]
    to_source: Callable[[Point], Any]
    to_point: Callable[[Any], Point]
    like: Callable[[Loop], Source]

    @property
    def name(self) -> str:
        """What `fit` calls it."""
        return self.kind.__name__.lower()

    @property
    def size(self) -> int:
        """The number of parameters."""
        return len(self.kind._fields)

    def space(self, preset: Preset) -> spaces.Product:
        """Return the space of this shape within the preset's bounds."""
        position = spaces.Interval(-preset.reach, preset.reach)
        flux = spaces.Interval(*preset.flux)
        return spaces.Product(x=position, y=position, flux=flux, **self.own_factors(preset))

    def residual(self, uv: Array, values: Array, weights: Array) -> Callable[[Point], Array]:
        """Return the misfit to one observation in units of sigma, as a function of the point."""
        return lambda point: (visibilities(self.to_source(point), uv) - values) * weights


def extent(source: Source) -> Field:
    """Return the FWHM along the longest axis of a source, with a loop pulled straight."""
    if isinstance(source, Loop):
        return np.hypot(source.fwhm, _SPINE_FWHM * source.eccentricity)
    if isinstance(source, Ellipse):
        return np.maximum(source.fwhm_major, source.fwhm_minor)
    return source.fwhm


def _ellipse_factors(preset: Preset) -> dict[str, spaces.Space]:
    # Either width may end up the larger. That covers each ellipse twice, but has no singular point.
    width = spaces.Interval(*preset.fwhm)
    return {"fwhm_major": width, "fwhm_minor": width, "angle": spaces.Circle(180.0)}


def _loop_factors(preset: Preset) -> dict[str, spaces.Space]:
    spine = spaces.Cone(spaces.Moebius(preset.curvature, period=180.0), preset.eccentricity)
    return {"fwhm": spaces.Interval(*preset.fwhm), "spine": spine}


def _loop_at(point: Point) -> Loop:
    eccentricity, (angle, curvature) = point["spine"]
    return Loop(
        point["x"], point["y"], point["flux"], point["fwhm"], eccentricity, angle, curvature
    )


def _point_of(loop: Loop) -> Point:
    spine = spaces.ConePoint(loop.eccentricity, spaces.MoebiusPoint(loop.angle, loop.curvature))
    return {"x": loop.x, "y": loop.y, "flux": loop.flux, "fwhm": loop.fwhm, "spine": spine}


CIRCLE = Shape(
    kind=Circle,
    own_factors=lambda preset: {"fwhm": spaces.Interval(*preset.fwhm)},
    to_source=lambda point: Circle(**point),
    to_point=Circle._asdict,
    like=lambda loop: Circle(loop.x, loop.y, loop.flux, (loop.fwhm * extent(loop)) ** 0.5),
)
ELLIPSE = Shape(
    kind=Ellipse,
    own_factors=_ellipse_factors,
    to_source=lambda point: Ellipse(**point),
    to_point=Ellipse._asdict,
    like=lambda loop: Ellipse(loop.x, loop.y, loop.flux, extent(loop), loop.fwhm, loop.angle),
)
LOOP = Shape(Loop, _loop_factors, _loop_at, _point_of, like=lambda loop: loop)
SHAPES = {shape.name: shape for shape in (CIRCLE, ELLIPSE, LOOP)}


def shape_named(shapes: str | Sequence[str]) -> Shape:
    """Return the one shape that `shapes` names, or say which there are."""
    names = [shapes] if isinstance(shapes, str) else list(shapes)
    if len(names) != 1:
        raise ValueError(f"a fit takes one source, not {len(names)}")
    if str(names[0]).lower() not in SHAPES:
        raise ValueError(f"the shape must be one of {', '.join(SHAPES)}, not {names[0]!r}")
    return SHAPES[names[0].lower()]
