"""A fit as a sunpy map."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxtopo.extras import require_extra
from jaxtopo.numerics import require_counts
from jaxtopo.xray import frames
from jaxtopo.xray.metadata import Metadata
from jaxtopo.xray.pixels import pixel_means
from jaxtopo.xray.quantities import plain
from jaxtopo.xray.shapes import extent

if TYPE_CHECKING:
    from jaxtopo.xray.result import Fit

MAX_SIZE = 4097
# By default a map reaches this many of a source's FWHM past it, and is no smaller than IDL's.
_MARGIN, _LEAST_SIZE = 1.5, 129


def require_map(meta: Metadata) -> None:
    """Raise unless `meta` holds all that a map needs."""
    missing = frames.lacking("helioprojective", meta)
    missing += ["observer"] * (meta.observer is None) + ["time"] * (type(meta.time) is not tuple)
    if missing:
        raise ValueError(f"a map needs {frames.advice(missing)}")


def brightness_unit(unit: str | None) -> Any:
    """Return the unit of a map of visibilities in `unit`, which FITS must be able to write."""
    from astropy.units import Unit

    try:
        result = Unit(unit or "") / Unit("arcsec2")
        result.to_string("fits")
    except ValueError:
        raise ValueError(
            f"FITS has no unit {unit!r}: give one such as 'ct / (s keV cm2)' or 'ph / (s cm2)'"
        ) from None
    return result


def require_grid(pixel: float, size: int | None) -> None:
    """Raise unless a map can have pixels of this width, and this many on a side."""
    if not 0 < pixel < math.inf:
        raise ValueError(f"pixel must be a positive number of arcsec, not {pixel}")
    if size is not None:
        require_counts(size=size)
        if size > MAX_SIZE:
            raise ValueError(f"a map has up to {MAX_SIZE} pixels a side, not {size}: widen them")


def to_map(fit: "Fit", pixel: Any, size: int | None) -> Any:
    """Return the map of a fit that is in the offset frame."""
    require_extra("solar", "a map", "sunpy.map")
    import sunpy.map

    if np.ndim(fit.chi2) or not np.isfinite(fit.chi2):
        raise ValueError("a map needs the fit of one flare, not a batch or a failed fit")
    require_map(fit.meta)
    per_pixel = "pix" in str(getattr(pixel, "unit", ""))
    pixel = float(plain(pixel, "arcsec / pix" if per_pixel else "arcsec", "pixel"))
    require_grid(pixel, size)
    north_up = frames.Frame(turn=fit.meta.turn or 0.0)
    sources = [frames.moved(source, frames.Frame(), north_up) for source in fit.sources]
    if size is None:
        reach = max(max(abs(s.x), abs(s.y)) + _MARGIN * extent(s) for s in sources)
        size = max(_LEAST_SIZE, 2 * math.ceil(reach / pixel) + 1)
        require_grid(pixel, size)
    axis = pixel * (np.arange(size) - (size - 1) / 2)
    data = pixel_means(sources, axis, axis, pixel)
    return sunpy.map.Map(data, _header(fit, data.shape, pixel))


def _header(fit: "Fit", shape: tuple[int, ...], pixel: float) -> Any:
    import astropy.units
    from astropy.coordinates import SkyCoord
    from astropy.time import Time
    from sunpy.coordinates import get_earth
    from sunpy.map import make_fitswcs_header

    units: Any = astropy.units
    meta, (start, end) = fit.meta, fit.meta.time
    middle: Any = Time(start + (end - start) / 2)
    if meta.observer == "earth":
        observer = get_earth(middle)
    else:
        place = map(units.Quantity, meta.observer, ("deg", "deg", "AU"))
        observer = SkyCoord(*place, frame="heliographic_stonyhurst", obstime=middle)
    centre = SkyCoord(
        *meta.centre, unit="arcsec", frame="helioprojective", observer=observer, obstime=middle
    )
    header = make_fitswcs_header(
        shape,
        centre,
        scale=[pixel, pixel] * units.arcsec / units.pix,
        instrument=meta.instrument,
        telescope=meta.instrument,
        observatory="Solar Orbiter" if meta.instrument == "STIX" else meta.instrument,
        exposure=(end - start).total_seconds() * units.s if end > start else None,
        unit=brightness_unit(meta.unit),
    )
    # sunpy takes the observer's place to hold at the average time.
    dates = {"date-obs": start, "date-beg": start, "date-avg": middle, "date-end": end}
    header.update({key: Time(date).isot for key, date in dates.items()})
    if isinstance(meta.energy, tuple):
        header["energy_l"], header["energy_h"] = meta.energy
    header.update({"fitshape": fit.shape, "chi2": fit.chi2, "dof": fit.dof})
    header["fitstat"] = str(fit.status)
    return header
