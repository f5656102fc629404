"""Choosing the usable rows of an observation, and laying them out for the kernels."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float, Int, PyTree

from jaxtopo import batching
from jaxtopo.xray.observation import Observation
from jaxtopo.xray.presets import Preset

# Above this amplitude over sigma, the rounding of float32 (1e-6 of the flux) shows in chi-square.
_FLOAT32_SIGNIFICANCE = 2e4
# A row stands for a network's point within this much: 1/arcsec, plus a share of the frequency.
# It spans the redefinition of STIX's points in 2023.
_MATCH_OFFSET, _MATCH_SHARE = 2e-4, 0.015


class LeftOut(NamedTuple):
    """How many rows a fit did not use, by cause. A row counts under its first cause.

    >>> sum(LeftOut(uncalibrated=6, not_finite=1, bad_sigma=0))
    7
    """

    uncalibrated: Int[np.ndarray, "*batch"]
    not_finite: Int[np.ndarray, "*batch"]
    bad_sigma: Int[np.ndarray, "*batch"]

    def __str__(self) -> str:
        causes = ("uncalibrated", "not finite", "with sigma <= 0")
        counts = zip(map(np.sum, self), causes, strict=True)
        return ", ".join(f"{count} {cause}" for count, cause in counts if count) or "none"


class Rows(NamedTuple):
    """Observations on shared points, in the preset's flux unit. Unused rows have weight 0."""

    uv: Float[np.ndarray, "rows 2"]
    values: Complex[np.ndarray, "batch rows"]
    weights: Float[np.ndarray, "batch rows"]

    @property
    def chunk_sizes(self) -> tuple[int, ...]:
        """How many observations a kernel takes at once: few for one flare, many for a batch."""
        # With many rows, even a small chunk keeps the processor busy and fills its cache. And a
        # short list would never win back the time to compile for a second size.
        return (32, 512) if len(self.uv) <= 64 and len(self.values) >= 256 else (32,)

    def subset(self, index: np.ndarray) -> "Rows":
        """Return some of the observations."""
        return Rows(self.uv, self.values[index], self.weights[index])

    def map(self, kernel: Callable[..., PyTree], *extra: np.ndarray) -> PyTree:
        """Apply `kernel(uv, values, weights, *extra)` to every observation, in padded chunks."""
        arrays = (self.values, self.weights, *extra)
        return batching.map_rows(lambda chunk: kernel(self.uv, *chunk), arrays, self.chunk_sizes)


def select(
    observation: Observation, exclude: Collection[str]
) -> tuple[Bool[np.ndarray, "*batch rows"], LeftOut]:
    """Return which rows to use, and the count of the others."""
    uv, values, sigma = observation.uv, observation.values, observation.sigma
    unwanted = {label.lower() for label in exclude}
    wanted = np.array([label not in unwanted for label in observation.labels or [None] * len(uv)])
    finite = wanted & np.isfinite(uv).all(axis=1) & np.isfinite(values) & np.isfinite(sigma)
    used = finite & (sigma > 0)
    kept = [np.broadcast_to(mask, used.shape).sum(axis=-1) for mask in (wanted, finite, used)]
    return used, LeftOut(len(uv) - kept[0], kept[0] - kept[1], kept[1] - kept[2])


def arrange(
    uv: Float[np.ndarray, "rows 2"],
    values: Complex[np.ndarray, "batch rows"],
    sigma: Float[np.ndarray, "batch rows"],
    used: Bool[np.ndarray, "batch rows"],
    preset: Preset,
) -> tuple[Rows, Float[np.ndarray, " batch"]]:
    """Return the rows in a standard order, sign, scale and length, and each one's flux unit.

    Every later step then sees the same numbers, however the user's rows were listed.
    """
    columns = np.flatnonzero(used.any(axis=0))
    u, v = uv[columns].T
    sign = np.where((v < 0) | ((v == 0) & (u < 0)), -1, 1)
    order = np.lexsort((sign * u, sign * v))
    columns, sign = columns[order], sign[order]

    used = used[:, columns]
    values = np.where(used, values[:, columns], 0)
    np.conjugate(values, out=values, where=sign < 0)
    amplitude = np.abs(values)
    unit = amplitude.max(axis=1, initial=0) if preset.unit_free else np.ones(len(values))
    unit = np.where(unit > 0, unit, 1).astype(amplitude.dtype)
    sigma = np.where(used, sigma[:, columns], np.inf)

    dtype = np.float64 if (amplitude > _FLOAT32_SIGNIFICANCE * sigma).any() else np.float32
    length = padded_length(len(columns))
    rows = Rows(
        np.zeros((length, 2), dtype),
        np.zeros((len(values), length), np.result_type(dtype, 1j)),
        np.zeros((len(values), length), dtype),
    )
    rows.uv[: len(columns)] = uv[columns] * sign[:, None]
    rows.values[:, : len(columns)] = values / unit[:, None]
    rows.weights[:, : len(columns)] = unit[:, None] / sigma
    return rows, unit


def in_slots(rows: Rows, preset: Preset) -> Rows:
    """Return the rows that the preset's network reads, in its order and with its signs."""
    both_signs = np.concatenate([rows.uv, -rows.uv])
    gaps = np.linalg.norm(preset.uv[:, None] - both_signs, axis=-1)
    mirrored, row = np.divmod(gaps.argmin(axis=1), len(rows.uv))
    found = gaps.min(axis=1) < _MATCH_OFFSET + _MATCH_SHARE * np.linalg.norm(preset.uv, axis=1)
    values = rows.values[:, row] * found
    np.conjugate(values, out=values, where=mirrored == 1)
    uv = both_signs[gaps.argmin(axis=1)]
    return Rows(uv.astype("f4"), values.astype("c8"), (rows.weights[:, row] * found).astype("f4"))


def padded_length(rows: int) -> int:
    """Round up to STIX's 24 or a power of two, so that few lengths are ever compiled."""
    return 24 if rows <= 24 else 1 << (rows - 1).bit_length()
