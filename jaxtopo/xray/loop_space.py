"""The paper's loop as a space, which the networks learn and the simulations draw from."""

from jaxtopo import spaces
from jaxtopo.spaces.base import Point
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.sources import Loop


def loop_space(preset: Preset, **replaced: spaces.Space) -> spaces.Product:
    """Return the loops within the preset's bounds, with any factors `replaced`."""
    position = spaces.Interval(-preset.reach, preset.reach)
    factors = {
        "x": position,
        "y": position,
        "flux": spaces.Interval(*preset.flux),
        "fwhm": spaces.Interval(*preset.fwhm),
        "spine": spaces.Cone(spaces.Moebius(preset.curvature, period=180.0), preset.eccentricity),
    }
    return spaces.Product(**factors | replaced)


def loop_at(point: Point) -> Loop:
    """Turn a point of `loop_space` into a loop."""
    eccentricity, (angle, curvature) = point["spine"]
    return Loop(
        point["x"], point["y"], point["flux"], point["fwhm"], eccentricity, angle, curvature
    )


def point_of(loop: Loop) -> Point:
    """Turn a loop into a point of `loop_space`."""
    spine = spaces.ConePoint(loop.eccentricity, spaces.MoebiusPoint(loop.angle, loop.curvature))
    return {"x": loop.x, "y": loop.y, "flux": loop.flux, "fwhm": loop.fwhm, "spine": spine}
