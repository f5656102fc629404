"""The geometry of IDL's loop: Gaussians on a circular arc, fixed by their overall moments."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtopo.numerics import cos_sin, polynomial
from jaxtopo.xray.beads import FWHM_PER_SIGMA, SPINE_FWHM, Beads, places, spread
from jaxtopo.xray.sources import Arc

THINNEST = 1.0
"""No Gaussian of an arc is narrower than this many arcsec, whatever its moments ask for."""

# Below this many radians, sin(x) / x comes from its series, whose slope does not cancel.
_STRAIGHT, _SINC = 0.03, (1.0, -1 / 6, 1 / 120, -1 / 5040)


def beads(arc: Arc) -> Beads:
    """Return the Gaussians that give the arc its centroid and its two widths."""
    along, across = _unit_spine(arc.loop_angle)
    lengthwise, sag, sideways = spread(along, across)
    excess = (arc.fwhm_major - arc.fwhm_minor) * (arc.fwhm_major + arc.fwhm_minor)
    # The root has no slope at a round arc. One that is wider than it is long does not exist: NaN.
    spacing = jnp.sqrt(jnp.where(excess == 0, 1, excess) / (lengthwise - sideways))
    spacing = jnp.where(excess == 0, 0, spacing / FWHM_PER_SIGMA)
    left = arc.fwhm_minor**2 - excess * sideways / (lengthwise - sideways)
    fwhm = jnp.sqrt(jnp.maximum(left, THINNEST**2))
    return Beads(fwhm, arc.angle + 90, -spacing * sag, spacing * along, spacing * across)


def thinnest_minor(fwhm_major: Array, loop_angle: Array) -> Array:
    """Return the `fwhm_minor` at which the Gaussians are all but `THINNEST`."""
    lengthwise, _, sideways = spread(*_unit_spine(loop_angle))
    # Just above the floor, so that rounding does not take the width's slope away.
    floor = (1.01 * THINNEST) ** 2
    return jnp.sqrt(floor + (fwhm_major**2 - floor) * sideways / lengthwise)


def _unit_spine(loop_angle: Array) -> tuple[Float[Array, "5 *batch"], Float[Array, "5 *batch"]]:
    """Return the centres on one side of the apex, when they lie a unit apart."""
    lengths = places(loop_angle)
    # The chord to a centre leans from the tangent at the apex by half the angle between them.
    lean = lengths * loop_angle * (math.pi / 360 / SPINE_FWHM)
    cos, sin = cos_sin(lean / (2 * math.pi))
    straight = jnp.abs(lean) < _STRAIGHT
    ratio = jnp.where(straight, polynomial(_SINC, lean**2), sin / jnp.where(straight, 1, lean))
    return lengths * ratio * cos, lengths * ratio * sin
