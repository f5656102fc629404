"""The shapes of a flare. Lengths are in arcsec, and angles in degrees counter-clockwise from x."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jaxtopo.xray.quantities import plain

Field = Any
"""A number, or an array of them. The fields of a source broadcast together."""


class Circle(NamedTuple):
    """A circular Gaussian. It is a pytree, and its fields may be batched.

    >>> Circle(x=5.0, y=-3.0, flux=100.0, fwhm=12.0).fwhm
    12.0
    """

    x: Field
    y: Field
    flux: Field
    fwhm: Field


class Ellipse(NamedTuple):
    """An elliptical Gaussian whose major axis lies at `angle`. It is a pytree.

    >>> Ellipse(x=5.0, y=-3.0, flux=100.0, fwhm_major=30.0, fwhm_minor=12.0, angle=45.0).angle
    45.0
    """

    x: Field
    y: Field
    flux: Field
    fwhm_major: Field
    fwhm_minor: Field
    angle: Field


class Loop(NamedTuple):
    """Eleven circular Gaussians of width `fwhm` along a parabola. It is a pytree.

    The parabola y = `curvature` * x^2 is turned by `angle`, and its vertex moved to (`x`, `y`). The
    Gaussians lie `eccentricity` arcsec apart along it, with binomial weights that peak at the
    vertex. (angle + 180, curvature) is the same loop as (angle, -curvature).

    >>> Loop(x=0, y=0, flux=1000, fwhm=8, eccentricity=5, angle=30, curvature=0.05).curvature
    0.05
    """

    x: Field
    y: Field
    flux: Field
    fwhm: Field
    eccentricity: Field
    angle: Field
    curvature: Field


class Arc(NamedTuple):
    """The loop of IDL's forward fit: eleven circular Gaussians on a circular arc. It is a pytree.

    (`x`, `y`) is the centroid, and the two widths are those of the whole source, along and across
    its chord. `angle` points from the centroid to the apex, so it is 90 degrees from the angle of
    the like `Ellipse`. `loop_angle` is what the FWHM of the weights subtends at the arc's centre.
    (angle + 180, loop_angle) is the same arc as (angle, -loop_angle).

    >>> Arc(x=0, y=0, flux=1000, fwhm_major=40, fwhm_minor=15, angle=30, loop_angle=70).loop_angle
    70
    """

    x: Field
    y: Field
    flux: Field
    fwhm_major: Field
    fwhm_minor: Field
    angle: Field
    loop_angle: Field


Source = Circle | Ellipse | Loop | Arc

BENDS = ("curvature", "loop_angle")
"""The fields that change sign when the angle gains half a turn."""

UNITS = {
    **dict.fromkeys(("x", "y"), "arcsec"),
    "flux": None,
    **dict.fromkeys(("fwhm", "fwhm_major", "fwhm_minor", "eccentricity"), "arcsec"),
    "angle": "deg",
    "curvature": "1/arcsec",
    "loop_angle": "deg",
}


def listed(sources: Source | Sequence[Source]) -> list[Source]:
    """Return one source, or several, as a list of sources with plain numbers in their fields."""
    several = isinstance(sources, list | tuple) and not isinstance(sources, Source) and sources
    result = []
    for source in sources if several else [sources]:
        if not isinstance(source, Source):
            kind = type(source).__name__
            raise TypeError(f"a source is a Circle, Ellipse, Loop or Arc, not a {kind}")
        result.append(
            source._make(map(plain, source, map(UNITS.get, source._fields), source._fields))
        )
    return result


def half_turned(source: Source, half_turns: Field) -> Source:
    """Write the same source with its angle larger by a whole number of half turns."""
    if isinstance(source, Circle):
        return source
    sign = 1 - 2 * (half_turns % 2)
    bend = {name: sign * getattr(source, name) for name in BENDS if name in source._fields}
    return source._replace(angle=source.angle + 180 * half_turns, **bend)
