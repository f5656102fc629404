"""ENVI and GeoTIFF files, through rasterio."""

import contextlib
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxtopo.extras import require_extra
from jaxtopo.unmixing import envi
from jaxtopo.unmixing.cube import Cube, Place, nanometres

# GDAL would keep a twentieth of the machine's memory in blocks that are never read twice.
_CACHE = 2**27


def read(path: Path) -> Cube:
    """Return the cube of a GeoTIFF, or of an ENVI header or data file."""
    path = envi.data_file(path) if path.suffix.lower() == ".hdr" else path
    raw = path.suffix.lower() not in (".tif", ".tiff")
    options = envi.options(path) if raw else {"driver": "GTiff"}
    with _opened(path, **options) as file:
        header = {name.lower(): value for name, value in file.tags(ns="ENVI").items()}
        if raw:
            envi.require_clear(header)
        shape, dtype = (file.height, file.width, file.count), np.dtype(file.dtypes[0])
        if dtype.kind not in "fiu":
            raise ValueError(f"it holds {dtype}, where real numbers are needed")
        needed = int(header.get("header_offset", 0)) + math.prod(shape) * dtype.itemsize
        if raw and (size := path.stat().st_size) < needed:
            raise ValueError(f"it is truncated: {size:,} bytes, where the header needs {needed:,}")
        gains, offsets, no_data = (
            np.array(file.scales, "f"),
            np.array(file.offsets, "f"),
            file.nodata,
        )
        # A mask of the file's own is not the same as its no-data value.
        masked = "per_dataset" in (flag.name for flag in file.mask_flag_enums[0])
        bands = [index for index in file.indexes if file.colorinterp[index - 1].name != "alpha"]
        wavelengths = _listed(file, header, "wavelength", bands)
        good = _listed(file, header, "bbl", bands)
        place = Place(file.crs, file.transform, file.gcps, file.rpcs)

    def rows(wanted: slice) -> np.ndarray:
        window = (wanted.indices(shape[0])[:2], (0, shape[1]))
        with _opened(path, **options) as file:
            stored = np.moveaxis(file.read(bands, window=window), 0, -1)
            hidden = file.read_masks(1, window=window)[..., None] == 0 if masked else False
        if masked or offsets.any() or np.any(gains != 1):
            scaled = stored * gains[: len(bands)] + offsets[: len(bands)]
            return np.where(hidden | (stored == no_data), np.nan, scaled)
        return stored

    good = None if good is None else good != 0
    return Cube((*shape[:2], len(bands)), rows, good, no_data, nanometres(wavelengths), place)


def write(layers: Sequence[np.ndarray], names: Sequence[str], place: Place, path: Path) -> None:
    """Write float32 `layers` as a GeoTIFF, in which NaN is no data."""
    if layers[0].ndim > 2:
        raise ValueError(
            f"a GeoTIFF has rows and columns, and these maps have shape {layers[0].shape}"
        )
    height, width = (*layers[0].shape, 1)[:2]
    size = {"height": height, "width": width, "count": len(layers), "dtype": "float32"}
    options = {
        "nodata": np.nan,
        "interleave": "band",
        "crs": place.crs,
        "transform": place.transform,
    }
    with _opened(path, mode="w", driver="GTiff", rpcs=place.rpcs, **size, **options) as file:
        if place.gcps[0]:
            file.gcps = place.gcps
        for index, (layer, name) in enumerate(zip(layers, names, strict=True), 1):
            file.write(layer.reshape(height, width), index)
            file.set_band_description(index, name)


@contextlib.contextmanager
def _opened(path: Path, **options: Any) -> Iterator[Any]:
    require_extra("hyperspectral", "an ENVI or GeoTIFF file", "rasterio")
    import rasterio
    from rasterio.errors import NotGeoreferencedWarning, RasterioError

    settings = rasterio.Env(
        GDAL_CACHEMAX=_CACHE, RAW_CHECK_FILE_SIZE="NO", GDAL_PAM_ENABLED="mode" not in options
    )
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            settings,
            rasterio.open(path.absolute(), **options) as file,
        ):
            yield file
    except RasterioError as error:
        if "mode" in options:
            raise OSError(f"cannot write the GeoTIFF: {error}") from None
        raise ValueError(
            f"{path.name} is truncated, or is not a GeoTIFF, a .mat or .npy file, or ENVI data "
            "beside a .hdr of the same name, which begins with ENVI: "
            f"{error.__cause__ or error}"
        ) from None


def _listed(file: Any, header: dict[str, str], name: str, bands: list[int]) -> np.ndarray | None:
    """Return a number for each band, from ENVI's header or from a GeoTIFF's tags."""
    if name in header:
        cells = re.findall(r"[^\s,{}]+", header[name])
    else:
        cells = [tags[name] for tags in map(file.tags, bands) if name in tags]
    if cells and len(cells) != len(bands):
        raise ValueError(f"{name} has {len(cells)} values for {len(bands)} bands")
    try:
        return np.array(cells, float) if cells else None
    except ValueError as error:
        raise ValueError(f"{name} must be numbers: {error}") from None
