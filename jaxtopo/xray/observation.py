"""Measured visibilities."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Complex, Float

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

    >>> Observation([[0.01, 0.0], [0.0, 0.02]], [3 + 1j, 2 - 1j], sigma=0.5)
    Observation(2 rows)
    """

    uv: Float[np.ndarray, "rows 2"]
    values: Complex[np.ndarray, "*batch rows"]
    sigma: Float[np.ndarray, "*batch rows"]
    labels: tuple[str, ...] | None
    name: str

    def __init__(
        self, uv: Any, values: Any, sigma: Any, labels: Sequence[str] | None = None, name: str = ""
    ) -> None:
        uv, sigma = _numbers("uv", uv, np.float64), _numbers("sigma", sigma, np.float32)
        values = _numbers("values", values, np.complex64)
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
        vars(self).update(uv=uv, values=values, sigma=sigma, labels=labels, name=name)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes of `values`; empty for one flare."""
        return self.values.shape[:-1]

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
