"""The kinds of source by name, and how one kind stands in for another as a start."""

import re
from collections.abc import Sequence

import numpy as np

from jaxtopo.xray.beads import SPINE_FWHM
from jaxtopo.xray.sources import Arc, Circle, Ellipse, Field, Loop, Source

MAX_SOURCES = 4
SHAPES = {kind.__name__.lower(): kind for kind in (Circle, Ellipse, Loop, Arc)}

Shapes = tuple[type[Source], ...]

CANDIDATES: tuple[Shapes, ...] = ((Circle,), (Ellipse,), (Loop,), (Circle, Circle))
"""What "auto" chooses among."""


def candidates_named(shapes: str | Sequence[str]) -> tuple[Shapes, ...]:
    """Return the one list of sources that `shapes` names, or all those of "auto"."""
    given = re.split("[+,]", shapes) if isinstance(shapes, str) else shapes
    names = [str(name).strip().lower() for name in given]
    if names == ["auto"]:
        return CANDIDATES
    if not 1 <= len(names) <= MAX_SOURCES:
        raise ValueError(f"a fit takes 1 to {MAX_SOURCES} sources, not {len(names)}")
    for name in names:
        if name not in SHAPES:
            known = ", ".join(SHAPES)
            raise ValueError(f"each shape must be one of {known} (or auto, alone), not {name!r}")
    return (tuple(SHAPES[name] for name in names),)


def name_of(*kinds: type[Source]) -> str:
    """Return what `fit` calls these sources, such as "circle+loop"."""
    return "+".join(kind.__name__.lower() for kind in kinds)


def extent(source: Source) -> Field:
    """Return the FWHM along the longest axis of a source, with a parabola pulled straight."""
    if isinstance(source, Loop):
        return np.hypot(source.fwhm, SPINE_FWHM * source.eccentricity)
    if isinstance(source, Circle):
        return source.fwhm
    return np.maximum(source.fwhm_major, source.fwhm_minor)


def like(kind: type[Source], loop: Loop) -> Source:
    """Return a source of this kind that is roughly like `loop`."""
    if kind is Loop:
        return loop
    if kind is Circle:
        return Circle(*loop[:3], (loop.fwhm * extent(loop)) ** 0.5)
    if kind is Ellipse:
        return Ellipse(*loop[:3], extent(loop), loop.fwhm, loop.angle)
    bend = np.degrees(2 * np.arctan(loop.curvature * SPINE_FWHM * loop.eccentricity))
    return Arc(*loop[:3], extent(loop), loop.fwhm, loop.angle - 90, bend)


def as_loop(source: Source) -> Loop:
    """Return the loop that `like` turns into `source`."""
    if isinstance(source, Loop):
        return source
    if isinstance(source, Circle):
        return Loop(*source, *[0 * source.x] * 3)
    length = np.sqrt(np.maximum(source.fwhm_major**2 - source.fwhm_minor**2, 1e-6))
    straight = Loop(*source[:3], source.fwhm_minor, length / SPINE_FWHM, source.angle, 0 * length)
    if isinstance(source, Ellipse):
        return straight
    curvature = np.tan(np.radians(np.clip(source.loop_angle, -179, 179)) / 2) / length
    return straight._replace(angle=source.angle + 90, curvature=curvature)
