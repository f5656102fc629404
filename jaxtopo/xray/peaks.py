"""Where in its bounds a source might be, from back-projections of the data."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from jaxtopo import batching
from jaxtopo.numerics import as_real
from jaxtopo.xray.forward import visibilities
from jaxtopo.xray.problems import Problems
from jaxtopo.xray.sources import Circle

# The data are matched to circles of these widths. The first is a typical flare's.
_WIDTHS = (20.0, 3.0, 50.0, 150.0)
# High ground is above this share of the peak, and its points lie mostly near the top. So they crowd
# on a clear source, and spread out where sidelobes are nearly as high.
_FLOOR, _POWER = 0.3, 2
GROUND, SUMMITS = 128, 16
# The grid steps by at most this share of the finest fringe, and has between these many steps.
_STEP, _FEWEST_STEPS, _MOST_STEPS = 0.25, 32, 512
# Observations are mapped this many at a time, unless their maps would then take much memory.
_CHUNK, _LARGE_MAP = 4, 2**18


class Peaks(NamedTuple):
    """Points on the high ground, and the circles that lower chi-square most, best first."""

    ground: Float[np.ndarray, "batch ground 2"]
    summits: Circle


def find_peaks(problems: Problems, slot: int, values: Complex[np.ndarray, "batch rows"]) -> Peaks:
    """Map `values` over the bounds of the source in `slot`."""
    first, rows = problems.configuration.slices[slot].start, problems.rows
    low, high = (side[:, first : first + 3] for side in problems.box)
    fringes = np.max((high - low)[:, :2]) * np.hypot(*rows.uv.T).max()
    steps = 2 ** math.ceil(math.log2(np.clip(fringes / _STEP, _FEWEST_STEPS, _MOST_STEPS)))
    chunk = _CHUNK if steps * max(steps, len(rows.uv)) < _LARGE_MAP else 1
    kernel = functools.partial(_peaks, steps, rows.uv)
    return batching.map_rows(kernel, (values, rows.weights, low, high), (chunk,))


@batching.host_jit("steps")
def _peaks(steps: int, uv: Array, arrays: tuple[Array, ...]) -> Peaks:
    widths = jnp.asarray(_WIDTHS, uv.dtype)
    tapers = visibilities(Circle(0, 0, 1, widths), uv).real

    def one(values: Array, weights: Array, low: Array, high: Array) -> Peaks:
        x, y = jnp.linspace(low[:2], high[:2], steps + 1).T
        # A point's fringe is the product of one along x and one along y.
        along_x, along_y = (visibilities(Circle(*at, 1, 0), uv) for at in ((x, 0), (0, -y)))
        rest = as_real((values * weights**2 * tapers)[:, None] * along_y)
        match = jnp.matmul(rest, as_real(along_x).T, precision="highest")

        def place(cell: Array) -> tuple[Array, Array]:
            return x[cell % len(x)], y[cell // len(x)]

        typical = match[0].ravel()
        shares = jnp.cumsum(jnp.maximum(typical / typical.max() - _FLOOR, 0) ** _POWER)
        ground = jnp.searchsorted(shares, shares[-1] * (jnp.arange(GROUND) + 0.5) / GROUND)

        power = jnp.sum((tapers * weights) ** 2, axis=-1)[:, None, None]
        flux = jnp.clip(match / (power + jnp.finfo(uv.dtype).tiny), 0, high[2])
        gain = flux * (2 * match - flux * power)
        summits = _highest(gain.max(axis=0))
        width = gain.reshape(len(widths), -1)[:, summits].argmax(axis=0)
        circles = Circle(
            *place(summits), flux.reshape(len(widths), -1)[width, summits], widths[width]
        )
        return Peaks(jnp.stack(place(ground), axis=-1), circles)  # pyright: ignore[reportArgumentType]

    return jax.vmap(one)(*arrays)


def _highest(heights: Float[Array, "y x"]) -> Array:
    """Return the flat indices of the highest local maxima, which may be on an edge."""
    around = jnp.pad(heights, 1, mode="edge")
    around = jnp.maximum(jnp.maximum(around[:-2], around[2:]), around[1:-1])
    around = jnp.maximum(jnp.maximum(around[:, :-2], around[:, 2:]), around[:, 1:-1])
    return jax.lax.top_k(jnp.where(heights >= around, heights, -1).ravel(), SUMMITS)[1]
