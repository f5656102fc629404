"""The sources, and the verdict on them, for each observation of a block."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float, Int

from jaxtopo import batching, precision
from jaxtopo.inverse.errors import UNCONSTRAINED_ERROR
from jaxtopo.inverse.refinement import verdict
from jaxtopo.status import Status
from jaxtopo.xray import ordering, uncertainty
from jaxtopo.xray.configuration import Box
from jaxtopo.xray.exploration import Search
from jaxtopo.xray.frames import Frame, normalised, turned
from jaxtopo.xray.problems import Problems
from jaxtopo.xray.rows import arrange
from jaxtopo.xray.search import Method, network_loops, search

# The sources must lower chi-square by this much, in units of the misfit that they leave. The best
# loop in pure noise does so less than once in a thousand.
_LEAST_SIGNIFICANCE = 40.0
# And the last of several by this much, which a circle fitted to noise does about as seldom.
_LEAST_GAIN = 20.0
# A source somewhere else is a rival if its chi-square is within this of the best.
_RIVAL_MARGIN = 4.0
# If no amplitude reaches this share of the fitted flux, the rows are too fine to pin the source.
_LEAST_SEEN = 0.5


class Outcome(NamedTuple):
    """What `Fit` holds for each observation, with the parameters along one axis."""

    parameters: Float[np.ndarray, "batch parameters"]
    errors: Float[np.ndarray, "batch parameters"]
    correlation: Float[np.ndarray, "batch parameters parameters"]
    samples: Float[np.ndarray, "batch draws parameters"]
    on_bound: Bool[np.ndarray, "batch parameters"]
    unconstrained: Bool[np.ndarray, "batch parameters"]
    chi2: Float[np.ndarray, " batch"]
    status: Int[np.ndarray, " batch"]
    starts: Int[np.ndarray, " batch"]

    @classmethod
    def blank(cls, method: Method, count: int, status: Status) -> "Outcome":
        """Return outcomes with no source."""
        size = len(method.constraints.configuration.fields)
        return cls(
            parameters=np.full((count, size), np.nan),
            errors=np.full((count, size), np.nan),
            correlation=np.full((count, size, size), np.nan, np.float32),
            samples=np.full((count, method.samples + method.refits, size), np.nan),
            on_bound=np.zeros((count, size), bool),
            unconstrained=np.zeros((count, size), bool),
            chi2=np.full(count, np.nan),
            status=np.full(count, status),
            starts=np.zeros(count, int),
        )


# An overflow becomes a status on its row.
@np.errstate(over="ignore", invalid="ignore")
def estimate(
    method: Method,
    frame: Frame,
    uv: Float[np.ndarray, "rows 2"],
    values: Complex[np.ndarray, "batch rows"],
    sigma: Float[np.ndarray, "batch rows"],
    used: Bool[np.ndarray, "batch rows"],
) -> Outcome:
    """Fit the `used` rows of each observation, in the `frame` of the bounds."""
    constraints, configuration = method.constraints, method.constraints.configuration
    uv = np.stack(turned(uv[:, 0], uv[:, 1], frame.turn), axis=-1) if frame.turn else uv
    rows, unit = arrange(uv, values, sigma, used, method.preset)
    box = constraints.box(method.preset, frame, unit)
    problems = Problems(configuration, rows, Box(*(side.astype(rows.uv.dtype) for side in box)))
    outcome = Outcome.blank(method, len(values), Status.NO_NETWORK)
    with precision.switched(rows.uv.dtype == np.float64):
        if method.refine:
            _refine(method, problems, 2 * used.sum(axis=1) - constraints.free, outcome)
        else:
            _propose(method, problems, outcome)

    fields, failed = configuration.fields, ~np.isfinite(outcome.chi2)
    scale = np.where(fields == "flux", unit[:, None].astype(float), 1)
    shift = np.select([fields == "x", fields == "y"], [frame.x, frame.y])
    # Rounding in the kernels must not move a fixed value, or carry one past its bound.
    np.clip(outcome.parameters, *box, out=outcome.parameters)
    np.copyto(outcome.samples, box.low[:, None], where=(box.low == box.high)[:, None])
    outcome.errors[:] *= scale
    outcome.parameters[:] = outcome.parameters * scale + shift
    outcome.samples[:] = outcome.samples * scale[:, None] + shift
    for table in (*outcome[:4], outcome.chi2):
        table[failed] = np.nan
    return outcome


def _refine(method: Method, problems: Problems, dof: np.ndarray, outcome: Outcome) -> None:
    found = search(method, problems, dof)
    best = found.best
    covariance, on_bound = uncertainty.quick_errors(problems, best)
    parameters = best.parameters
    if len(method.constraints.alike) < len(method.constraints.shapes):
        order = ordering.brightest_first(method.constraints, parameters)
        each = np.arange(problems.flares)[:, None]
        parameters, on_bound = parameters[each, order], on_bound[each, order]
        covariance = covariance[each[..., None], order[..., None], order[:, None]]

    ranges = problems.box.high - problems.box.low
    if method.samples or method.refits:
        if method.samples:
            draws = uncertainty.sampled(method, problems, best)
        else:
            draws = uncertainty.refitted(method, problems, dof, best)
        draws = outcome.samples[:] = ordering.aligned(method.constraints, draws, parameters)
        # Samples say how far the truth is from the fit. Refits give their own spread, as in IDL.
        centre = parameters[:, None] if method.samples else draws.mean(axis=1, keepdims=True)
        gaps = (draws - centre).astype(float) * (ranges > 0)[:, None]
        covariance = gaps.swapaxes(1, 2) @ gaps / (method.samples or method.refits - 1)

    errors, correlation = normalised(covariance)
    ranges = np.where(problems.configuration.fields == "angle", np.minimum(ranges, 180), ranges)
    result = outcome._replace(
        parameters=parameters,
        errors=errors,
        correlation=correlation,
        on_bound=on_bound,
        unconstrained=errors > UNCONSTRAINED_ERROR * ranges,
        chi2=best.chi2,
        status=_verdict(problems, dof, found),
        starts=found.starts,
    )
    batching.put(outcome, slice(None), result)


def _verdict(problems: Problems, dof: np.ndarray, found: Search) -> np.ndarray:
    best, rows = found.best, problems.rows
    status = verdict(best.chi2, dof, best.converged)
    flux = best.parameters[:, problems.configuration.fields == "flux"].max(axis=1)
    mostly_unseen = np.abs(rows.values).max(axis=1) < _LEAST_SEEN * flux
    rivalled = found.rival < best.chi2 + _RIVAL_MARGIN
    status[rivalled | (mostly_unseen & (status == Status.OK))] = Status.AMBIGUOUS

    misfit = np.maximum(1, best.chi2 / dof)
    no_source = np.sum(np.square(np.abs(rows.values) * rows.weights, dtype=float), axis=1)
    status[found.fewer < best.chi2 + _LEAST_GAIN * misfit] = Status.OVERFITTED
    status[no_source < best.chi2 + _LEAST_SIGNIFICANCE * misfit] = Status.NO_SIGNAL
    status[~np.isfinite(best.chi2)] = Status.NOT_FINITE
    status[found.starts == 0] = Status.NO_NETWORK
    return status


def _propose(method: Method, problems: Problems, outcome: Outcome) -> None:
    served, loops, novelty = network_loops(method.preset, problems.rows, judged=True)
    if loops is not None:
        problems, parameters = problems.subset(served), np.stack(loops, axis=-1)
        misfit = problems.unexplained(parameters) * problems.rows.weights
        outcome.parameters[served], outcome.starts[served] = parameters, 1
        outcome.chi2[served] = np.sum(np.abs(misfit) ** 2, axis=-1)
        outcome.status[served] = np.where(novelty <= 1, Status.UNREFINED, Status.UNFAMILIAR)
        outcome.status[served[~np.isfinite(outcome.chi2[served])]] = Status.NOT_FINITE
