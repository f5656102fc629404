"""Measured visibilities."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Complex, Float

from jaxtopo.xray.metadata import Metadata
from jaxtopo.xray.quantities import plain, unit_of

MAX_ROWS = 10_000
# A resolution of 0.005 arcsec. Higher frequencies are in some other unit, such as wavelengths.
_HIGHEST_FREQUENCY = 100.0


@dataclasses.dataclass(frozen=True, eq=False, init=False, repr=False)
class Observation:
    """Complex visibilities with their errors: one flare, or a batch on the same (u, v) points.

    Attributes:
        uv: Spatial frequencies in 1/arcsec, in any order and with either sign.
        values: The visibilities, in any unit. NaN or a masked entry marks a missing one.
        sigma: The error of the real part, and of the imaginary part, broadcast to `values`.
        labels: The sub-collimator of each row, such as "10a", if known.
        name: What tables and plots call the observation.
        meta: Its time, energy band, unit and place on the Sun, as far as they are known.

    Astropy quantities are converted, and the unit of `values` is kept in `meta`.

    >>> Observation([[0.01, 0.0], [0.0, 0.02]], [3 + 1j, 2 - 1j], sigma=0.5)
    Observation(2 rows)
    """

    uv: Float[np.ndarray, "rows 2"]
    values: Complex[np.ndarray, "*batch rows"]
    sigma: Float[np.ndarray, "*batch rows"]
    labels: tuple[str, ...] | None
    name: str
    meta: Metadata

    def __init__(
        self,
        uv: Any,
        values: Any,
        sigma: Any,
        labels: Sequence[str] | None = None,
        name: str = "",
        meta: Metadata | None = None,
    ) -> None:
        meta = meta or Metadata()
        if meta.unit is None and (unit := unit_of(values) or unit_of(sigma)):
            meta = meta.replace(unit=unit)
        uv = _numbers("uv", plain(uv, "1/arcsec", "uv"), np.float64)
        values = _numbers("values", plain(values, meta.unit or "", "values"), np.complex64)
        sigma = _numbers("sigma", plain(sigma, meta.unit or "", "sigma"), np.float32)
        if uv.ndim != 2 or uv.shape[1] != 2:
            raise ValueError(f"uv must have shape (rows, 2), not {uv.shape}")
        if not 0 < len(uv) <= MAX_ROWS:
            raise ValueError(f"an observation has 1 to {MAX_ROWS:,} rows, not {len(uv):,}")
        if values.shape[-1:] != (len(uv),):
            raise ValueError(f"uv has {len(uv)} rows, but values has shape {values.shape}")
        if labels is not None and len(labels) != len(uv):
            raise ValueError(f"uv has {len(uv)} rows, but there are {len(labels)} labels")
        if (highest := np.abs(uv).max(where=np.isfinite(uv), initial=0)) > _HIGHEST_FREQUENCY:
            raise ValueError(f"u and v must be in 1/arcsec, but they reach {highest:g}")
        try:
            sigma = np.broadcast_to(sigma, values.shape)
        except ValueError:
            raise ValueError(
                f"sigma of shape {sigma.shape} does not broadcast to the values, {values.shape}"
            ) from None
        if labels is not None:
            labels = tuple(str(label).strip().lower() for label in labels)
        vars(self).update(uv=uv, values=values, sigma=sigma, labels=labels, name=name, meta=meta)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes of `values`; empty for one flare."""
        return self.values.shape[:-1]

    def with_meta(self, name: str | None = None, **changes: Any) -> "Observation":
        """Return the same data with these fields of `Metadata` set, and with any new `name`."""
        result = copy.copy(self)
        vars(result).update(
            name=self.name if name is None else name, meta=self.meta.replace(**changes)
        )
        return result

    def unbatched(self) -> list["Observation"]:
        """Return each flare of a batch by itself, in a flat list."""
        rows = (part.reshape(-1, len(self.uv)) for part in (self.values, self.sigma))
        rest = self.labels, self.name, self.meta
        return [Observation(self.uv, *pair, *rest) for pair in zip(*rows, strict=True)]  # pyright: ignore[reportCallIssue]

    def __repr__(self) -> str:
        name = f"{self.name!r}, " if self.name else ""
        batch = f", batch {self.batch_shape}" if self.batch_shape else ""
        return f"Observation({name}{len(self.uv)} rows{batch})"


def _numbers(name: str, given: Any, least: type[np.inexact]) -> np.ndarray:
    """Copy `given` at the precision of `least` or better, with NaN where it is masked."""
    array, real = np.asarray(given), issubclass(least, np.floating)
    if array.dtype.kind not in ("iuf" if real else "iufc"):
        raise TypeError(f"{name} must hold {'real ' * real}numbers, not {array.dtype}")
    array = array.astype(np.result_type(array, least))
    if np.ma.is_masked(given):
        array[np.ma.getmaskarray(given)] = np.nan
    return array
