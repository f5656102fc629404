"""Reading a file of visibilities, of either format."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from jaxtopo.storage import PathLike
from jaxtopo.xray.csv_reader import read_csv
from jaxtopo.xray.observation import Observation
from jaxtopo.xray.rhessi import DETECTORS, read_fits
from jaxtopo.xray.stix import SYSTEMATIC_ERROR

_FITS_SUFFIXES = {".fits", ".fit", ".fts"}


def read(
    path: PathLike,
    *,
    detectors: Collection[int] = DETECTORS,
    keep_zeros: bool = False,
    systematic: float | None = None,
) -> list[Observation]:
    r"""Read a file of visibilities, and return an observation for each time and energy slice.

    A name that ends in .fits, .fit or .fts, with or without .gz, is a RHESSI visibility file, which
    needs the extra `solar`. Any other is CSV, with the columns `u`, `v` (1/arcsec), `re`, `im` and
    `sigma`, and optionally `label`, `time` and `energy`, in any order and letter case.

    Args:
        path: The file.
        detectors: The RHESSI detectors to keep, from 1 to 9: `isc` plus 1. Rows without a positive
            `sigamp` are always dropped.
        keep_zeros: Whether to keep RHESSI's visibilities of exactly 0, which mark failed ones.
        systematic: The share of each amplitude to add to sigma, in quadrature. The default is 0.05
            for RHESSI, and 0 for CSV, whose sigma is taken to include it.

    Raises:
        OSError: If the file cannot be opened.
        ValueError: If it holds no such table. The message names the file, and the line if any.

    >>> _ = Path("flare.csv").write_text("label,u,v,re,im,sigma\n10a,0.0026,-0.0014,4.3,1.3,0.2\n")
    >>> read("flare.csv")
    [Observation('flare', 1 rows)]
    """
    require_selection(detectors, systematic)
    path = Path(path)
    is_fits = Path(path.name.lower().removesuffix(".gz")).suffix in _FITS_SUFFIXES
    share = SYSTEMATIC_ERROR * is_fits if systematic is None else systematic
    with path.open("rb") as file:
        try:
            slices = (
                read_fits(file, path, detectors, keep_zeros) if is_fits else read_csv(file, path)
            )
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    return [_with_systematic(item, share) for item in slices] if share else slices


def require_selection(detectors: Collection[int], systematic: float | None) -> None:
    """Raise unless these options of `read` make sense."""
    if not len(detectors) or not set(detectors) <= set(range(1, 10)):
        raise ValueError(f"detectors must be some of 1 to 9, not {list(detectors)}")
    if systematic is not None and not 0 <= systematic < 1:
        raise ValueError(f"systematic is a share below 1, such as 0.05, not {systematic}")


def _with_systematic(item: Observation, share: float) -> Observation:
    # A sigma that is not positive marks a bad row, and must go on doing so.
    sigma = np.where(item.sigma > 0, np.hypot(item.sigma, share * np.abs(item.values)), item.sigma)
    return Observation(item.uv, item.values, sigma, item.labels, item.name, item.meta)
