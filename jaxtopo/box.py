"""The box in which a solution set is sought."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxtopo import precision
from jaxtopo.numerics import clip

# Work and memory for each start grow as the square of this.
MAX_UNKNOWNS = 1000
# A range must hold this many floats, or there is nothing to search.
_FEWEST_FLOATS = 1e4
# In float32, rounding breaks up curves in a range that lies more than this many widths from 0.
_FARTHEST_SINGLE, _LARGEST_SINGLE = 16, 1e18


class Box(NamedTuple):
    """Bounds that may be traced, with the steps that the solver needs."""

    low: Any
    high: Any

    @property
    def dimension(self) -> int:
        """How many unknowns there are."""
        return len(self.low)

    def step(self, point: Array, delta: Array) -> Array:
        """Move by `delta`, and stay inside."""
        return clip(point + delta, self.low, self.high)

    def room(self, point: Any) -> tuple[Array, Array]:
        """Return the lowest and highest steps that stay inside."""
        return self.low - point, self.high - point

    def scatter(self, generator: np.random.Generator, count: int) -> Float[np.ndarray, "count n"]:
        """Return random points, with one in each of `count` slices along every axis."""
        places = np.arange(count)[:, None] + generator.random((count, len(self.low)))
        return self.low + generator.permuted(places, axis=0) * ((self.high - self.low) / count)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Frame:
    """Coordinates in which the unknowns that are free have ranges of about 1.

    Attributes:
        box: Their scaled bounds.
        units: What each was divided by. These are powers of two, so scaling loses no digit.
        free: Their places among all the unknowns.
        fixed: A point that holds the values of the others.
    """

    box: Box
    units: Float[np.ndarray, " free"]
    free: Int[np.ndarray, " free"]
    fixed: Float[np.ndarray, " n"]

    @staticmethod
    def around(bounds: Any) -> "Frame":
        """Return the frame of a user's `bounds`."""
        low, high = checked_box(bounds)
        free = np.flatnonzero(low < high)
        units = np.exp2(np.round(np.log2((high - low)[free])))
        inner = _representable(Box(low, high))
        return Frame(Box(inner.low[free] / units, inner.high[free] / units), units, free, low)

    @property
    def unknowns(self) -> int:
        """How many unknowns are free."""
        return len(self.free)

    @property
    def bounds(self) -> Float[np.ndarray, "n 2"]:
        """The user's bounds."""
        return self.outward(np.stack(self.box)).T

    def whole(self, point: Array) -> Array:
        """Return one scaled point in the user's coordinates, inside a kernel."""
        if self.unknowns == len(self.fixed):
            return point * self.units
        return jnp.asarray(self.fixed).at[self.free].set(point * self.units)

    def outward(self, points: Float[np.ndarray, "k free"]) -> Float[np.ndarray, "k n"]:
        """Return scaled points in the user's coordinates."""
        whole = np.tile(self.fixed, (len(points), 1))
        whole[:, self.free] = points * self.units
        return whole

    def inward(self, points: Float[np.ndarray, "k n"]) -> Float[np.ndarray, "k free"]:
        """Return the user's points as scaled ones."""
        return points[:, self.free] / self.units

    def starts(self, given: Any) -> Float[np.ndarray, "k free"]:
        """Check a user's starting points, which may be None, and return them scaled."""
        size = len(self.fixed)
        points = np.empty((0, size)) if given is None else np.asarray(given, float)
        if points.ndim < 2 and size in (1, points.size):
            points = points.reshape(-1, size)
        if points.ndim != 2 or points.shape[1] != size or not np.isfinite(points).all():
            raise ValueError(f"starts must be finite, with shape (k, {size}), not {points.shape}")
        return np.clip(self.inward(points), *self.box)


def checked_box(bounds: Any) -> Box:
    """Return `bounds`, of shape (n, 2) or one pair, as a box of NumPy arrays."""
    try:
        pairs = np.atleast_2d(np.array(bounds, float))
    except (TypeError, ValueError):
        raise ValueError(f"bounds must be numbers, a (low, high) per unknown: {bounds}") from None
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not pairs.size:
        raise ValueError(
            f"bounds needs shape (n, 2), a (low, high) for each unknown, not {np.shape(bounds)}"
        )
    if len(pairs) > MAX_UNKNOWNS:
        raise ValueError(f"{len(pairs):,} unknowns are more than the limit of {MAX_UNKNOWNS:,}")
    low, high = pairs.T
    with np.errstate(invalid="ignore", over="ignore"):
        width = high - low
        narrow = (width > 0) & (width < _FEWEST_FLOATS * np.spacing(np.abs(low)))
    for wrong, fault in (
        (~np.isfinite(width), "are not finite: give a range that is wide enough for the answer"),
        (width < 0, "are reversed: write them as (low, high)"),
        (narrow, "are too close for their size: subtract an offset from the unknown"),
    ):
        if wrong.any():
            index = wrong.argmax()
            raise ValueError(f"the bounds of x[{index}], {tuple(pairs[index].tolist())}, {fault}")
    if not width.any():
        raise ValueError("the bounds fix every unknown: give at least one a range, low < high")
    return Box(low, high)


def _representable(box: Box) -> Box:
    """Return the largest box inside `box` whose corners the device can hold exactly."""
    if precision.in_use() == np.float64:
        return box
    width, size = box.high - box.low, np.abs(box).max(axis=0)
    coarse = (width > 0) & (width < np.maximum(size / _FARTHEST_SINGLE, 1 / _LARGEST_SINGLE))
    if (wrong := coarse | (size > _LARGEST_SINGLE)).any():
        index = wrong.argmax()
        raise ValueError(
            f"float32 cannot resolve the bounds of x[{index}], ({box.low[index]}, "
            f"{box.high[index]}): shift or scale that unknown, or pass dtype='float64'"
        )
    low, high = np.array(box, np.float32)
    low = np.where(low < box.low, np.nextafter(low, high), low)
    high = np.where(high > box.high, np.nextafter(high, low), high)
    return Box(low.astype(float), high.astype(float))
