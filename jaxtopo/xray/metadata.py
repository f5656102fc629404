"""When, from where and in what unit an observation was made."""

import contextlib
import dataclasses
import datetime
import re
from typing import Any

import numpy as np

from jaxtopo.xray.quantities import plain

_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")
_BAND = re.compile(r"(\d+(?:\.\d+)?) *(?:-|\N{EN DASH}|to) *(\d+(?:\.\d+)?) *(?:kev)?", re.I)
# No telescope has been farther from the Sun, so a larger distance is in some other unit.
_FARTHEST_AU = 200.0


@dataclasses.dataclass(frozen=True)
class Metadata:
    """What places an observation on the Sun and in a series. Whatever is unknown is None.

    Quantities, `Time` and `SkyCoord` are accepted, and are stored as plain values.

    Attributes:
        centre: The phase centre, as helioprojective (x, y) in arcsec.
        roll: Solar Orbiter's roll in degrees. STIX's x axis lies 90 + `roll` degrees
            counter-clockwise from solar west.
        observer: Stonyhurst longitude and latitude in degrees and distance in AU, or "earth".
        time: The start and the end, in UTC. Text that is not an ISO date stays text.
        energy: The band's ends, in keV. Text that is not like "6-12 keV" stays text.
        unit: The unit of the visibilities, as astropy writes it.
        stix_centre: The phase centre, as (x, y) in STIX's frame.
        solar_axes: Whether u and v already lie along solar west and north, so that there is no
            `roll`. Giving one overrides it.
        instrument: The telescope's name.

    >>> meta = Metadata(centre=(-16.4, 180.6), roll=-0.85, time="2022-11-09T00:50", energy="4-16")
    >>> meta.turn, meta.energy, meta.time[0].minute
    (89.15, (4.0, 16.0), 50)
    """

    centre: Any = None
    roll: Any = None
    observer: Any = None
    time: Any = None
    energy: Any = None
    unit: Any = None
    stix_centre: Any = None
    solar_axes: bool = False
    instrument: str | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        vars(self).update({name: _READERS[name](value) for name, value in given.items()})
        if self.roll is not None and self.instrument == "RHESSI":
            raise ValueError("RHESSI's u and v already lie along the solar axes: give it no roll")

    @property
    def turn(self) -> float | None:
        """The angle from solar west to the x axis of the (u, v) points, if it is known."""
        if self.roll is not None:
            return 90 + self.roll
        return 0.0 if self.solar_axes else None

    def replace(self, **changes: Any) -> "Metadata":
        """Return a copy with the fields that `changes` names."""
        if unknown := [name for name in changes if name not in _READERS]:
            raise TypeError(f"the keywords are {', '.join(_READERS)}; not {unknown[0]!r}")
        return dataclasses.replace(self, **changes) if changes else self


def _numbers(name: str, given: Any, units: list[str], meaning: str) -> tuple[float, ...]:
    try:
        parts = zip(given, units, strict=True)
        numbers = tuple(float(plain(part, unit, name)) for part, unit in parts)
    except (TypeError, ValueError):
        numbers = (np.nan,)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} must be {meaning}, not {given!r}")
    return numbers


def _position(name: str, frame: str, given: Any) -> tuple[float, ...]:
    if hasattr(given, "Tx"):
        if given.name != frame:
            raise ValueError(f"{name} must be in the {frame} frame, not in {given.name}")
        given = given.Tx, given.Ty
    return _numbers(name, given, ["arcsec"] * 2, "(x, y) in arcsec")


def _observer(given: Any) -> tuple[float, ...] | str:
    if isinstance(given, str) and given.lower() == "earth":
        return "earth"
    if hasattr(given, "transform_to"):
        from astropy.coordinates import SkyCoord

        place: Any = SkyCoord(given).transform_to("heliographic_stonyhurst").spherical
        given = place.lon.wrap_at("180d"), place.lat, place.distance
    meaning = 'a SkyCoord, "earth", or Stonyhurst (longitude, latitude, distance in AU)'
    longitude, latitude, distance = _numbers("observer", given, ["deg", "deg", "AU"], meaning)
    if abs(latitude) > 90 or not 0 < distance < _FARTHEST_AU:
        raise ValueError(f"observer must be {meaning}, not {given!r}")
    return longitude, latitude, distance


def _instant(given: Any) -> datetime.datetime:
    text = str(given.utc.isot if hasattr(given, "utc") else given)
    try:
        instant = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"time must be like 2022-11-09T00:49:26, not {text!r}") from None
    return instant.astimezone(datetime.UTC).replace(tzinfo=None) if instant.tzinfo else instant


def _time(given: Any) -> tuple[datetime.datetime, ...] | str:
    if isinstance(given, str):
        with contextlib.suppress(ValueError):
            return (_instant(given),) * 2 if _DATE.fullmatch(given) else given
        return given
    if hasattr(given, "start"):
        given = given.start, given.end
    several = isinstance(given, list | tuple) or getattr(given, "shape", ())
    ends = tuple(map(_instant, given)) if several else (_instant(given),) * 2
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError(f"time must be one instant, or a start and then an end, not {given!r}")
    return ends


def _energy(given: Any) -> tuple[float, ...] | str:
    if isinstance(given, str):
        band = _BAND.fullmatch(given.strip())
        return tuple(map(float, band.groups())) if band else given
    return _numbers("energy", given, ["keV"] * 2, "(low, high) in keV")


_READERS = {
    "centre": lambda given: _position("centre", "helioprojective", given),
    "roll": lambda given: _numbers("roll", [given], ["deg"], "an angle in degrees")[0],
    "observer": _observer,
    "time": _time,
    "energy": _energy,
    "unit": lambda given: str(given) or None,
    "stix_centre": lambda given: _position("stix_centre", "stiximaging", given),
    "solar_axes": bool,
    "instrument": str,
}
