"""The driver that returns a Pareto front."""

import dataclasses
from typing import Any

import numpy as np
from jax.sharding import Mesh
from jaxtyping import PRNGKeyArray

from jaxtopo.box import checked_box
from jaxtopo.implicit import Field, Indicator
from jaxtopo.implicit.support import PLANES
from jaxtopo.numerics import generator_for, require_counts
from jaxtopo.pareto.checking import Design, checked
from jaxtopo.pareto.problem import Designs, Problem
from jaxtopo.pareto.result import MAX_POINTS, Front
from jaxtopo.pareto.stages import find_front
from jaxtopo.precision import Tolerance, working_in
from jaxtopo.status import Status
from jaxtopo.tracing import Function

MAX_EFFORT = 1000
# The most numbers in all the designs and their rows. More objectives hold many spare designs.
_MAX_ENTRIES, _SPARE = 10**8, 24
# The front is `OK` if this share of its designs have a residual below the second.
_MOSTLY, _NEARLY_STATIONARY = 0.9, Tolerance(1e-4, 1e-2)


def pareto_front(
    objectives: Function,
    bounds: Any = None,
    n_points: int = 100,
    *,
    inequalities: Function | None = None,
    equalities: Function | None = None,
    starts: Any = None,
    effort: float = 1.0,
    key: PRNGKeyArray | None = None,
    dtype: Any = None,
    mesh: Mesh | None = None,
) -> Front:
    """Return `n_points` designs, evenly spread over the front on which `objectives` are least.

    Nothing needs scaling. Each design is checked locally, so a better front may lie elsewhere.

    Args:
        objectives: Maps one point of shape (n,) to the values to minimise. For samples with no
            formula, pass `fit_field(points, values)`: the designs then stay among the samples.
        bounds: A (low, high) for each unknown. Equal bounds fix it. A `Field` has its own.
        n_points: How many designs. Fewer come back if the front is only isolated points.
        inequalities: Maps one point to values that must be at most 0.
        equalities: Maps one point to values that must be 0.
        starts: Designs to start from as well, of shape (k, n), or an `Indicator` to draw them from.
        effort: Multiplies the search for distant optima. Raise it if seeds disagree.
        key: Seeds the search.
        dtype: "float32" or "float64". By default the finest that the device has.
        mesh: Devices to share the work, from `jax.make_mesh`.

    >>> pareto_front(lambda x: [x[0] ** 2, (x[0] - 2) ** 2], [(-5, 5)])
    100 designs in 1 piece: ok
    objective         least          most
            0             0             4
            1             0             4
    100 stationary; largest violation 0
    """
    require_counts(n_points=n_points)
    if not 0 < effort <= MAX_EFFORT:
        raise ValueError(f"effort must be above 0 and at most {MAX_EFFORT:,}, not {effort}")
    generator = generator_for(key)
    with working_in(dtype, mesh):
        problem = _problem(objectives, bounds, inequalities, equalities)
        given = problem.starts(starts.sample() if isinstance(starts, Indicator) else starts)
        each = (problem.unknowns + problem.size) * (_SPARE if problem.f.size > 2 else 1)
        if (asked := max(n_points, len(given))) > (most := min(MAX_POINTS, _MAX_ENTRIES // each)):
            raise ValueError(
                f"{asked:,} points are more than the limit of {most:,} for this problem"
            )
        atlas, designs = find_front(problem, given, n_points, effort, generator)
        found = checked(atlas, designs)
        status = _verdict(designs, found)
    error = (
        np.ravel(objectives.error) if isinstance(objectives, Field) else np.zeros(problem.f.size)
    )
    counts = atlas.study.evaluations, atlas.study.derivatives
    return Front(*found, error, problem.bounds, *counts, status, atlas)


def _problem(
    objectives: Function, bounds: Any, inequalities: Function | None, equalities: Function | None
) -> Problem:
    if not isinstance(objectives, Field):
        if bounds is None:
            raise TypeError("give bounds, a (low, high) for each unknown")
        return Problem.of(objectives, bounds, inequalities, equalities)
    field, limits = (
        objectives,
        np.transpose(checked_box(objectives.bounds if bounds is None else bounds)),
    )
    if limits.shape != field.bounds.shape:
        raise ValueError(
            f"bounds has {len(limits)} unknowns, and the field has {len(field.bounds)}"
        )
    low, high = np.maximum(limits, field.bounds)[:, 0], np.minimum(limits, field.bounds)[:, 1]
    if (apart := low > high).any():
        raise ValueError(f"no sample lies within the bounds of x[{apart.argmax()}]")

    # As constraints, and not as NaN, the edges of the data are something that Newton can follow.
    def guarded(point: Any) -> Any:
        return [inequalities and inequalities(point), field.excess(point)]

    problem = Problem.of(field.extrapolate, np.column_stack([low, high]), guarded, equalities)
    return dataclasses.replace(problem, guards=PLANES + 1)


def _verdict(designs: Designs, found: Design) -> Status:
    if designs.violation.any():
        return Status.INFEASIBLE if np.isfinite(designs.violation).all() else Status.NOT_FINITE
    passed = np.mean(found.stationarity < _NEARLY_STATIONARY()) >= _MOSTLY
    return Status.OK if passed else Status.NOT_STATIONARY
