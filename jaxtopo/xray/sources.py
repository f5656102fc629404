"""The shapes of a flare. Lengths are in arcsec, and angles in degrees counter-clockwise from x."""

from typing import Any, NamedTuple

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


Source = Circle | Ellipse | Loop

UNITS = {
    **dict.fromkeys(("x", "y", "fwhm", "fwhm_major", "fwhm_minor", "eccentricity"), "arcsec"),
    "flux": "",
    "angle": "deg",
    "curvature": "1/arcsec",
}
