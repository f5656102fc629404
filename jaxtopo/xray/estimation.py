"""The source, and the verdict on it, for each observation of a block."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float, Int

from jaxtopo.inverse.errors import UNCONSTRAINED_ERROR
from jaxtopo.inverse.refinement import verdict
from jaxtopo.status import Status
from jaxtopo.xray.descent import Minimum
from jaxtopo.xray.forward import visibilities
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.rows import Rows, arrange
from jaxtopo.xray.samples import sample_sources
from jaxtopo.xray.search import network_loops, search
from jaxtopo.xray.shapes import ELLIPSE, Shape
from jaxtopo.xray.sources import Loop

# A source must lower chi-square by this much, in units of the misfit that it leaves. The best loop
# in pure noise does so less than once in a thousand.
_LEAST_SIGNIFICANCE = 40.0
# If no amplitude reaches this share of the fitted flux, the rows are too fine to pin the source.
_LEAST_SEEN = 0.5


class Method(NamedTuple):
    """What to fit, and how hard to look."""

    shape: Shape
    preset: Preset
    refine: bool
    extra_starts: int
    samples: int
    seed: np.ndarray


class Outcome(NamedTuple):
    """Each observation's source in its own flux unit, its status, starts tried, and samples."""

    minimum: Minimum
    status: Int[np.ndarray, " batch"]
    starts: Int[np.ndarray, " batch"]
    samples: Float[np.ndarray, "batch parameters samples"]

    @classmethod
    def blank(cls, method: Method, count: int, status: Status) -> "Outcome":
        """Return outcomes with no source."""
        size = len(method.shape.kind._fields)
        samples = np.full((count, size, method.samples), np.nan)
        return cls(
            Minimum.unknown(count, size), np.full(count, status), np.zeros(count, int), samples
        )


# An overflow becomes a status on its row.
@np.errstate(over="ignore", invalid="ignore")
def estimate(
    method: Method,
    uv: Float[np.ndarray, "rows 2"],
    values: Complex[np.ndarray, "batch rows"],
    sigma: Float[np.ndarray, "batch rows"],
    used: Bool[np.ndarray, "batch rows"],
) -> Outcome:
    """Fit the `used` rows of each observation."""
    rows, unit = arrange(uv, values, sigma, used, method.preset)
    dof = 2 * used.sum(axis=1) - len(method.shape.kind._fields)
    with jax.enable_x64(rows.uv.dtype == np.float64):
        outcome = _refined(method, rows, dof) if method.refine else _unrefined(method, rows)
    minimum, flux = outcome.minimum, method.shape.kind._fields.index("flux")
    for table in (minimum.parameters[..., None], minimum.errors[..., None], outcome.samples):
        table[:, flux] *= unit[:, None]
        table[~np.isfinite(minimum.chi2)] = np.nan
    if method.shape is ELLIPSE:
        _put_major_axis_first(minimum, outcome.samples)
    if method.samples:
        gaps = outcome.samples - minimum.parameters[..., None]
        minimum.errors[:] = np.sqrt(np.mean(gaps**2, axis=-1))
        shares = minimum.errors / method.shape.to_source(method.shape.space(method.preset).ranges)
        shares[:, flux] /= unit
        minimum.unconstrained[:] = shares > UNCONSTRAINED_ERROR
    return outcome


def _refined(method: Method, rows: Rows, dof: np.ndarray) -> Outcome:
    best, starts, ambiguous = search(
        method.shape, method.preset, rows, dof, method.extra_starts, method.seed
    )
    status = verdict(best.chi2, dof, best.converged)
    flux = method.shape.kind(*best.parameters.T).flux
    mostly_unseen = np.abs(rows.values).max(axis=1) < _LEAST_SEEN * flux
    status[ambiguous | (mostly_unseen & (status == Status.OK))] = Status.AMBIGUOUS
    no_source = np.sum(np.square(np.abs(rows.values) * rows.weights, dtype=float), axis=1)
    faint = no_source < best.chi2 + _LEAST_SIGNIFICANCE * np.maximum(1, best.chi2 / dof)
    status[faint & np.isfinite(best.chi2)] = Status.NO_SIGNAL
    status[starts == 0] = Status.NO_NETWORK
    samples = sample_sources(
        method.shape, method.preset, rows, best.parameters, method.samples, method.seed
    )
    return Outcome(best, status, starts, samples)


def _unrefined(method: Method, rows: Rows) -> Outcome:
    outcome = Outcome.blank(method, len(rows.values), Status.NO_NETWORK)
    served, loops, novelty = network_loops(method.preset, rows, judged=True)
    if loops is not None:
        outcome.minimum.parameters[served] = np.stack(loops, axis=-1)
        outcome.minimum.chi2[served] = rows.subset(served).map(_chi2, *loops)
        outcome.status[served] = np.where(novelty <= 1, Status.UNREFINED, Status.UNFAMILIAR)
        outcome.starts[served] = 1
        outcome.status[served[~np.isfinite(outcome.minimum.chi2[served])]] = Status.NOT_FINITE
    return outcome


@jax.jit
def _chi2(uv: Array, values: Array, weights: Array, *loop: Array) -> Array:
    residual = (visibilities(Loop(*loop), uv) - values) * weights
    return jnp.sum(residual.real**2 + residual.imag**2, axis=-1)


def _put_major_axis_first(ellipses: Minimum, samples: np.ndarray) -> None:
    major, minor, angle = map(ELLIPSE.kind._fields.index, ("fwhm_major", "fwhm_minor", "angle"))
    swapped = ellipses.parameters[:, major] < ellipses.parameters[:, minor]
    for table in (ellipses.parameters, ellipses.errors, ellipses.on_bound, ellipses.unconstrained):
        table[swapped, major], table[swapped, minor] = table[swapped, minor], table[swapped, major]
    ellipses.parameters[swapped, angle] = (ellipses.parameters[swapped, angle] + 90) % 180
    # Each sample too, and its angle is then written within 90 degrees of the fit's.
    turned = samples[:, angle] + 90 * (samples[:, major] < samples[:, minor])
    centre = ellipses.parameters[:, angle, None]
    samples[:, angle] = centre + (turned - centre + 90) % 180 - 90
    samples[:, [minor, major]] = np.sort(samples[:, [minor, major]], axis=1)
