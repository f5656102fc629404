"""The source, and the verdict on it, for each observation of a block."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float, Int

from jaxtopo.inverse.errors import UNCONSTRAINED_ERROR
from jaxtopo.inverse.refinement import verdict
from jaxtopo.status import Status
from jaxtopo.xray.forward import visibilities
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.rows import Rows, arrange
from jaxtopo.xray.search import Search, network_loops, search
from jaxtopo.xray.shapes import ELLIPSE, Shape
from jaxtopo.xray.sources import Loop
from jaxtopo.xray.uncertainty import quick_errors, sample_sources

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
    """What `Fit` holds for each observation, with the parameters along one axis."""

    parameters: Float[np.ndarray, "batch parameters"]
    errors: Float[np.ndarray, "batch parameters"]
    samples: Float[np.ndarray, "batch parameters samples"]
    on_bound: Bool[np.ndarray, "batch parameters"]
    unconstrained: Bool[np.ndarray, "batch parameters"]
    chi2: Float[np.ndarray, " batch"]
    status: Int[np.ndarray, " batch"]
    starts: Int[np.ndarray, " batch"]

    @classmethod
    def blank(cls, method: Method, count: int, status: Status) -> "Outcome":
        """Return outcomes with no source."""
        table = count, method.shape.size
        return cls(
            parameters=np.full(table, np.nan),
            errors=np.full(table, np.nan),
            samples=np.full((*table, method.samples), np.nan),
            on_bound=np.zeros(table, bool),
            unconstrained=np.zeros(table, bool),
            chi2=np.full(count, np.nan),
            status=np.full(count, status),
            starts=np.zeros(count, int),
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
    dof = 2 * used.sum(axis=1) - method.shape.size
    outcome = Outcome.blank(method, len(values), Status.NO_NETWORK)
    with jax.enable_x64(rows.uv.dtype == np.float64):
        if method.refine:
            _refine(method, rows, dof, outcome)
        else:
            _propose(method, rows, outcome)
    failed = ~np.isfinite(outcome.chi2)
    outcome.chi2[failed] = np.nan
    for table in (outcome.parameters[..., None], outcome.errors[..., None], outcome.samples):
        table[:, method.shape.kind._fields.index("flux")] *= unit[:, None]
        table[failed] = np.nan
    return outcome


def _refine(method: Method, rows: Rows, dof: np.ndarray, outcome: Outcome) -> None:
    shape, preset = method.shape, method.preset
    found = search(shape, preset, rows, dof, method.extra_starts, method.seed)
    best, ranges = found.best, np.array(shape.to_source(shape.space(preset).ranges))
    outcome.parameters[:], outcome.chi2[:], outcome.starts[:] = (
        best.parameters,
        best.chi2,
        found.starts,
    )
    outcome.status[:] = _verdict(shape, rows, dof, found)

    shares, outcome.on_bound[:] = quick_errors(shape, preset, rows, best)
    outcome.errors[:] = shares * ranges
    if method.samples:
        arguments = best.parameters, method.samples, method.seed
        outcome.samples[:] = sample_sources(shape, preset, rows, *arguments)
    if shape is ELLIPSE:
        _put_major_axis_first(outcome)
    if method.samples:
        gaps = outcome.samples - outcome.parameters[..., None]
        outcome.errors[:] = np.sqrt(np.mean(gaps**2, axis=-1))
    outcome.unconstrained[:] = outcome.errors > UNCONSTRAINED_ERROR * ranges


def _verdict(shape: Shape, rows: Rows, dof: np.ndarray, found: Search) -> np.ndarray:
    best = found.best
    status = verdict(best.chi2, dof, best.converged)
    flux = shape.kind(*best.parameters.T).flux
    mostly_unseen = np.abs(rows.values).max(axis=1) < _LEAST_SEEN * flux
    status[found.ambiguous | (mostly_unseen & (status == Status.OK))] = Status.AMBIGUOUS
    no_source = np.sum(np.square(np.abs(rows.values) * rows.weights, dtype=float), axis=1)
    faint = no_source < best.chi2 + _LEAST_SIGNIFICANCE * np.maximum(1, best.chi2 / dof)
    status[faint & np.isfinite(best.chi2)] = Status.NO_SIGNAL
    status[found.starts == 0] = Status.NO_NETWORK
    return status


def _propose(method: Method, rows: Rows, outcome: Outcome) -> None:
    served, loops, novelty = network_loops(method.preset, rows, judged=True)
    if loops is not None:
        outcome.parameters[served], outcome.starts[served] = np.stack(loops, axis=-1), 1
        outcome.chi2[served] = rows.subset(served).map(_chi2, *loops)
        outcome.status[served] = np.where(novelty <= 1, Status.UNREFINED, Status.UNFAMILIAR)
        outcome.status[served[~np.isfinite(outcome.chi2[served])]] = Status.NOT_FINITE


@jax.jit
def _chi2(uv: Array, values: Array, weights: Array, *loop: Array) -> Array:
    residual = (visibilities(Loop(*loop), uv) - values) * weights
    return jnp.sum(residual.real**2 + residual.imag**2, axis=-1)


def _put_major_axis_first(ellipses: Outcome) -> None:
    major, minor, angle = map(ELLIPSE.kind._fields.index, ("fwhm_major", "fwhm_minor", "angle"))
    swapped = ellipses.parameters[:, major] < ellipses.parameters[:, minor]
    for table in (ellipses.parameters, ellipses.errors, ellipses.on_bound):
        table[swapped, major], table[swapped, minor] = table[swapped, minor], table[swapped, major]
    ellipses.parameters[swapped, angle] = (ellipses.parameters[swapped, angle] + 90) % 180
    # Each sample too, and its angle is then written within 90 degrees of the fit's.
    samples = ellipses.samples
    turned = samples[:, angle] + 90 * (samples[:, major] < samples[:, minor])
    centre = ellipses.parameters[:, angle, None]
    samples[:, angle] = centre + (turned - centre + 90) % 180 - 90
    samples[:, [minor, major]] = np.sort(samples[:, [minor, major]], axis=1)
