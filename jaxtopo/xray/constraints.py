"""Parameters that a user fixes or bounds, and the space and the box that follow from them."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxtopo.xray.configuration import Box, Configuration, Part
from jaxtopo.xray.frames import FRAMES, Frame, require_frame
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.quantities import plain
from jaxtopo.xray.shapes import Shapes, name_of
from jaxtopo.xray.sources import BENDS, UNITS, Circle, Loop, Source

Given = Mapping[str, Any] | Sequence[Mapping[str, Any] | None] | None
"""Values or bounds by name: for every source that has the parameter, or for each source."""

WIDEST_FIELD = 3200.0
"""The bounds on a position span at most this many arcsec, which is the Sun from 0.6 AU."""

_ORIENTED = {"x", "y", "angle"}
# What each parameter can be at all. At a loop angle of 180 an arc has all but closed into a ring.
_POSSIBLE = {
    **dict.fromkeys(("x", "y"), (-1e5, 1e5)),
    "flux": (0.0, math.inf),
    "fwhm": (0.0, WIDEST_FIELD),
    **dict.fromkeys(("fwhm_major", "fwhm_minor"), (0.01, WIDEST_FIELD)),
    "eccentricity": (0.0, WIDEST_FIELD),
    "angle": (-720.0, 720.0),
    "curvature": (-10.0, 10.0),
    "loop_angle": (-180.0, 180.0),
}
# A bound on the flux that is this many times what the data could need is as good as none.
_AMPLE = 100.0

# Each keeps what it has worked out about its layout.
_configuration = functools.cache(Configuration)

_Limits = dict[str, tuple[float, float]]


class Constraints(NamedTuple):
    """The sources to fit, with the user's bounds on each. An open end is infinite.

    Attributes:
        shapes: The kind of each source.
        limits: For each source, the low and high bound by name. A fixed value is both.
        frame: The frame of those on positions and angles.
    """

    shapes: Shapes
    limits: tuple[_Limits, ...]
    frame: str

    @property
    def configuration(self) -> Configuration:
        """The sources, with the topology that these bounds leave them."""
        return _configuration(tuple(map(_part, self.shapes, self.limits)))

    @property
    def free(self) -> int:
        """The number of parameters that are not fixed."""
        fixed = sum(low == high for limits in self.limits for low, high in limits.values())
        return sum(len(kind._fields) for kind in self.shapes) - fixed

    @property
    def alike(self) -> list[list[int]]:
        """The groups of sources that nothing tells apart, which may swap places."""
        each = list(zip(self.shapes, self.limits, strict=True))
        firsts = [each.index(source) for source in each]
        return [[i for i, at in enumerate(firsts) if at == first] for first in sorted(set(firsts))]

    def box(self, preset: Preset, frame: Frame, unit: np.ndarray) -> Box:
        """Return the bounds for observations with these flux units, from the phase centre."""
        columns = []
        for part, limits in zip(self.configuration.parts, self.limits, strict=True):
            ends = _default_ends(preset, part)
            for name, (low, high) in limits.items():
                shift = {"x": frame.x, "y": frame.y}.get(name, 0.0)
                scale = unit.astype(float) if name == "flux" else 1.0
                ends[name] = _closed((low - shift) / scale, (high - shift) / scale, *ends[name])
            if "flux" in limits:
                low, high = ends["flux"]
                ends["flux"] = low, np.minimum(high, low + _AMPLE * preset.flux[1])
            if "fwhm_minor" in ends:
                ends["fwhm_major"], ends["fwhm_minor"] = _nested(ends, limits)
            columns += ends.values()
        shape = len(unit), len(columns)
        return Box(
            *(
                np.broadcast_to(np.stack(np.broadcast_arrays(*side), axis=-1), shape)
                for side in zip(*columns, strict=True)
            )
        )


def constrain(
    candidates: Sequence[Shapes], fixed: Given, bounds: Given, frame: str | None, unit: str | None
) -> list[Constraints]:
    """Check what the user gave, and return the constraints on each candidate list of sources."""
    if frame is not None:
        require_frame(frame)
    result = []
    for shapes in candidates:
        values = _for_each("fixed", fixed, shapes, candidates)
        ranges = _for_each("bounds", bounds, shapes, candidates)
        limits = tuple(_limits(*pair, unit) for pair in zip(values, ranges, strict=True))
        oriented = sorted(_ORIENTED & {name for each in limits for name in each})
        if oriented and frame is None:
            raise ValueError(
                f"say which frame {oriented[0]} is given in: frame is one of {', '.join(FRAMES)}"
            )
        result.append(Constraints(shapes, limits, str(frame) if oriented else "offset"))
    return result


def _for_each(
    role: str, given: Given, shapes: Shapes, candidates: Sequence[Shapes]
) -> list[Mapping[str, Any]]:
    """Return what `given` says of each source."""
    if given is None or isinstance(given, Mapping):
        _require_names(role, given or {}, [kind for each in candidates for kind in each])
        return [{k: v for k, v in (given or {}).items() if k in kind._fields} for kind in shapes]
    if not isinstance(given, list | tuple) or not all(isinstance(g, Mapping | None) for g in given):
        raise TypeError(f"{role} must be a dict by parameter, or a list with one for each source")
    if len(candidates) > 1:
        raise ValueError(f"auto tries one source and two, so {role} must be one dict for them all")
    if len(given) != len(shapes):
        raise ValueError(f"{role} has {len(given)} entries, but there are {len(shapes)} sources")
    for each, kind in zip(given, shapes, strict=True):
        _require_names(role, each or {}, [kind])
    return [each or {} for each in given]


def _require_names(role: str, given: Mapping[str, Any], kinds: Sequence[type[Source]]) -> None:
    known = dict.fromkeys(name for kind in kinds for name in kind._fields)
    if unknown := [name for name in given if name not in known]:
        raise ValueError(
            f"{role} names {unknown[0]!r}, but the parameters of "
            f"{name_of(*dict.fromkeys(kinds))} are {', '.join(known)}"
        )


def _limits(fixed: Mapping[str, Any], bounds: Mapping[str, Any], unit: str | None) -> _Limits:
    limits = {}
    for name, pair in bounds.items():
        if np.shape(plain(pair, None, name)) != (2,):
            raise ValueError(f"the bounds on {name} must be (low, high), not {pair!r}")
        ends = zip(pair, (-math.inf, math.inf), strict=True)
        low, high = limits[name] = tuple(_number(name, end, unit, side) for end, side in ends)
        if low > high:
            raise ValueError(f"the bounds on {name} run from {low:g} down to {high:g}: swap them")
        if name in ("x", "y") and WIDEST_FIELD < high - low < math.inf:
            raise ValueError(f"the bounds on {name} span over {WIDEST_FIELD:g} arcsec: narrow them")
    for name, given in fixed.items():
        value, (low, high) = _number(name, given, unit), limits.get(name, _POSSIBLE[name])
        if not low <= value <= high:
            raise ValueError(
                f"{name} is fixed at {value:g}, outside its bounds of {low:g} to {high:g}: "
                "drop one of the two"
            )
        limits[name] = value, value
    least, most = limits.get("fwhm_minor", (0,))[0], limits.get("fwhm_major", (0, math.inf))[1]
    if least > most:
        raise ValueError(
            f"fwhm_minor is at least {least:g}, but fwhm_major is at most {most:g}: swap them"
        )
    if math.inf in map(abs, limits.get("angle", ())):
        raise ValueError("an angle comes round again, so give it both bounds")
    return limits


def _number(name: str, given: Any, unit: str | None, open_end: float | None = None) -> float:
    if open_end is not None and given is None:
        return open_end
    value = plain(given, UNITS[name] or unit, name)
    if np.ndim(value) or np.asarray(value).dtype.kind not in "iuf":
        raise TypeError(f"{name} must be given as a number, not {given!r}")
    lowest, highest = _POSSIBLE[name]
    if value != open_end and not (lowest <= value <= highest and math.isfinite(value)):
        raise ValueError(f"{name} can be from {lowest:g} to {highest:g}, so not {float(value):g}")
    return float(value)


def _part(kind: type[Source], limits: _Limits) -> Part:
    if kind is Circle:
        return Part(kind)
    low, high = next((limits[name] for name in BENDS if name in limits), (0, 0))
    period = None if "angle" in limits else 180 if low == -high else 360
    if kind is Loop:
        lowest, highest = limits.get("eccentricity", (0, 1))
        reaches_a_circle = lowest <= 0 < highest
    else:
        reaches_a_circle = limits.get("fwhm_minor", (0, math.inf))[1] == math.inf
    return Part(kind, period, collapses=reaches_a_circle and period == 180)


def _default_ends(preset: Preset, part: Part) -> dict[str, tuple[Any, Any]]:
    ends = {
        **dict.fromkeys(("x", "y"), (-preset.reach, preset.reach)),
        "flux": preset.flux,
        **dict.fromkeys(("fwhm", "fwhm_major", "fwhm_minor"), preset.fwhm),
        "eccentricity": (0.0, preset.eccentricity),
        "angle": (0.0, float(part.period or 180)),
        "curvature": (-preset.curvature, preset.curvature),
        "loop_angle": _POSSIBLE["loop_angle"],
    }
    return {name: ends[name] for name in part.kind._fields}


def _closed(low: Any, high: Any, lowest: float, highest: float) -> tuple[Any, Any]:
    """Close an open end at the default bound. If the other end is past that, keep the span."""
    span = highest - lowest
    below = np.where(high > lowest, lowest, np.maximum(high - span, 0 if lowest >= 0 else -np.inf))
    above = np.where(low < highest, highest, low + span)
    return np.where(np.isinf(low), below, low), np.where(np.isinf(high), above, high)


def _nested(ends: dict[str, tuple[Any, Any]], limits: _Limits) -> list[tuple[float, float]]:
    """Return bounds on the major and minor axes that leave the minor one room at every major."""
    major, minor = ends["fwhm_major"], ends["fwhm_minor"]
    given = limits.get("fwhm_minor", (-math.inf, math.inf))
    least = max(minor[0] if math.isfinite(given[0]) else min(minor[0], major[0], minor[1]), 0.01)
    longest = major[1] if major[1] >= least else 2 * least
    most = minor[1] if math.isfinite(given[1]) else longest
    return [(max(major[0], least), longest), (least, most)]
