"""Reading RHESSI's visibility FITS files."""

import datetime
import re
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from jaxtopo.batching import take
from jaxtopo.extras import require_extra
from jaxtopo.xray.metadata import Metadata
from jaxtopo.xray.observation import Observation

DETECTORS = (3, 4, 5, 6, 7, 8, 9)
"""The default detectors. The two finest resolve out most flares, and add only noise."""

MAX_BYTES = 10**9
_COLUMNS = ("isc", "u", "v", "obsvis", "sigamp", "trange", "erange", "xyoffset")
# SolarSoft counts seconds from here, with no leap seconds.
_EPOCH = datetime.datetime(1979, 1, 1)


def read_fits(
    file: BinaryIO, path: Path, detectors: Collection[int], keep_zeros: bool
) -> list[Observation]:
    """Return the file's slices, by time and then by energy."""
    columns = _columns(file)
    keys = np.hstack([columns["trange"], columns["erange"]])
    if not np.isfinite(keys).all():
        raise ValueError("trange or erange is not finite, so the rows cannot be put in slices")
    order = np.lexsort(keys.T[::-1])
    edges = np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    slices = (take(columns, rows) for rows in np.split(order, edges))
    return [_slice(stem, rows, detectors, keep_zeros) for rows in slices]


def _columns(file: BinaryIO) -> dict[str, np.ndarray]:
    require_extra("solar", "a FITS file", "astropy.io.fits")
    from astropy.io import fits

    try:
        # A damaged file is only a warning to astropy, and then an error of any kind.
        with warnings.catch_warnings(action="ignore"), fits.open(file, memmap=False) as units:
            tables: list[Any] = [unit for unit in units if isinstance(unit, fits.BinTableHDU)]
            tables = [t for t in tables if "obsvis" in map(str.lower, t.columns.names)]
            if not tables or not sum(table.header["NAXIS2"] for table in tables):
                raise ValueError(
                    "it holds no visibilities (no table with rows of OBSVIS), or is cut short: "
                    "give a RHESSI visibility file, not an image, a spectrum or pixel data"
                )
            if sum(table.size for table in tables) > MAX_BYTES:
                raise ValueError(f"its visibilities are over the limit of {MAX_BYTES // 10**9} GB")
            parts = list(map(_table_columns, tables))
    except (OSError, TypeError, EOFError, fits.VerifyError) as error:
        raise ValueError(f"it is not a whole FITS file, so fetch it again ({error})") from None
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _table_columns(table: Any) -> dict[str, np.ndarray]:
    names = [name.lower() for name in table.columns.names]
    if missing := [name.upper() for name in _COLUMNS if name not in names]:
        raise ValueError(f"its visibilities are not RHESSI's: they lack {', '.join(missing)}")
    try:
        data = table.data
    except ValueError as error:
        raise EOFError(error) from None
    columns = {name: np.array(data[name]) for name in _COLUMNS}
    for name, column in columns.items():
        if column.shape[1:] != ((2,) if name in _COLUMNS[-3:] else ()):
            raise ValueError(f"its column {name.upper()} has the shape {column.shape}")
    units = np.char.strip(data["units"]) if "units" in names else [""] * len(data)
    return columns | {"units": np.array(units, str)}


def _slice(
    stem: str, columns: dict[str, np.ndarray], detectors: Collection[int], keep_zeros: bool
) -> Observation:
    values, sigma = columns["obsvis"].astype(complex), columns["sigamp"].astype(float)
    kept = np.isin(columns["isc"] + 1, list(detectors)) & (sigma > 0) & ((values != 0) | keep_zeros)
    if not kept.any():
        # The slice keeps its place in the series, and its fit says that it has no usable rows.
        kept, sigma = ~kept, np.zeros(len(sigma))
    try:
        times = [_EPOCH + datetime.timedelta(seconds=float(t)) for t in columns["trange"][0]]
    except OverflowError:
        raise ValueError("trange is not in seconds since 1979") from None
    low, high = columns["erange"][0].tolist()
    start = times[0].isoformat(timespec="milliseconds").removesuffix(".000")
    name = f"{stem} {start} {low:g}-{high:g} keV"
    centres, units = (columns[part][kept] for part in ("xyoffset", "units"))
    if np.any(centres != centres[0]) or np.any(units != units[0]):
        raise ValueError(f"the rows of {name} differ in XYOFFSET or UNITS: save them separately")
    meta = Metadata(
        centre=centres[0].tolist(),
        observer="earth",
        time=times,
        energy=(low, high),
        unit=_unit(units[0]),
        solar_axes=True,
        instrument="RHESSI",
    )
    uv = np.stack([columns["u"], columns["v"]], axis=-1)[kept]
    labels = (columns["isc"][kept] + 1).tolist()
    return Observation(uv, values[kept], sigma[kept], labels, name, meta)


def _unit(text: str) -> str | None:
    """Turn IDL's plot text, such as "Photons cm!u-2!n s!u-1!n", into astropy's."""
    from astropy.units import Unit

    text = re.sub(r"(?i)![une]", "", text)
    for word, symbol in (("photons?", "ph"), ("counts?", "ct"), ("electrons?", "electron")):
        text = re.sub(f"(?i){word}", symbol, text)
    try:
        return str(Unit(text))
    except ValueError:
        return None
