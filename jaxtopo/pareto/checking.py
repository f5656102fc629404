"""The last stage: checking each design afresh, in the user's units."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jaxtopo.batching import host_jit, map_rows, take
from jaxtopo.pareto.conditions import Linearised, imbalance, least_weights
from jaxtopo.pareto.problem import Designs, Problem
from jaxtopo.pareto.solving import OFF
from jaxtopo.pareto.stages import Atlas
from jaxtopo.pareto.study import Study
from jaxtopo.precision import Tolerance, in_use
from jaxtopo.spacing import Points, lengths

STATIONARY = Tolerance(1e-6, 2e-3)
# Points in one compiled call, and the most entries in the Jacobians that are held at once.
_CHUNK, _ENTRIES = 64, 2**22


class Multipliers(NamedTuple):
    """The weights under which the gradients balance, in the user's units.

    Along the front, objective j rises by `objectives[i] / objectives[j]` for each unit that
    objective i falls. Relaxing a constraint by one unit lowers the weighted sum by its multiplier.

    >>> import jaxtopo as jt
    >>> line = jt.pareto_front(lambda x: [x[0], 3 - 3 * x[0]], [(0, 1)])
    >>> line.at(0.5).multipliers.objectives.round(3).tolist()
    [0.75, 0.25]
    """

    objectives: Float[np.ndarray, "*batch k"]
    inequalities: Float[np.ndarray, "*batch m"]
    equalities: Float[np.ndarray, "*batch p"]


class Design(NamedTuple):
    """One design of a front, or a batch. The fields are those of `Front`.

    >>> import jaxtopo as jt
    >>> line = jt.pareto_front(lambda x: [x[0], 3 - 3 * x[0]], [(0, 1)])
    >>> line.at(0.5).values.round(3).tolist()
    [0.5, 1.5]
    """

    point: Float[np.ndarray, "*batch n"]
    values: Float[np.ndarray, "*batch k"]
    violation: Float[np.ndarray, "*batch"]
    stationarity: Float[np.ndarray, "*batch"]
    multipliers: Multipliers
    piece: Int[np.ndarray, "*batch"]


def checked(atlas: Atlas, designs: Designs) -> Design:
    """Return `designs` as the user sees them."""
    study, problem = atlas.study, atlas.study.problem
    k, m, count = problem.f.size, problem.g.size, len(designs.point)
    rows = problem.rows_at(designs.point)
    size = max(_ENTRIES // (problem.size * problem.unknowns), 1)
    parts = [
        _balance(study, *take((designs, rows), slice(first, first + size)))
        for first in range(0, count, size)
    ]
    residual, multipliers = map(np.concatenate, zip(*parts, strict=True))
    objectives, inequalities, equalities = np.split(multipliers, [k, k + m], axis=1)
    return Design(
        problem.outward(designs.point),
        rows[:, :k],
        problem.excess(rows).max(axis=1, initial=0),
        residual,
        Multipliers(objectives, inequalities[:, : m - problem.guards], equalities),
        atlas.pieces_of(designs),
    )


def _balance(study: Study, designs: Designs, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the signed residuals and the multipliers. The solver's are tried first."""
    k, m = study.problem.f.size, study.problem.g.size
    # An unknown at 0 may sit on a kink or a cusp, so it must pass from either side.
    sides = (1, -1) if ((designs.point == 0) & (study.problem.box.low < 0)).any() else (1,)
    views = [_linearised(study, designs.point, rows, side) for side in sides]
    sizes = views[0][1]

    def residuals(weights: np.ndarray) -> np.ndarray:
        each = [imbalance(here, weights * (own / sizes), k, m)[:, :-1] for here, own in views]
        return np.fmin(np.max(list(map(lengths, each)), axis=0), 1)

    def normalised(weights: np.ndarray) -> np.ndarray:
        total = weights[:, :k].sum(axis=1, keepdims=True)
        return weights / np.where(total > 0, total, np.nan)

    weights = normalised(designs.multipliers * sizes)
    if len(again := np.flatnonzero(residuals(weights) > STATIONARY())):
        better = weights.copy()
        better[again] = normalised(least_weights(take(views[0][0], again), k, m))
        weights = np.where((residuals(better) < residuals(weights))[:, None], better, weights)
    return residuals(weights), normalised(weights / sizes)


def _linearised(
    study: Study, points: Points, rows: np.ndarray, side: int
) -> tuple[Linearised, np.ndarray]:
    """Return the rows divided by their slopes, or by their scales if more, and those divisors."""
    problem = study.problem
    low, high = problem.box
    below, above = points - low, high - points
    zero = (points == 0) & (below > 0) & (above > 0)
    below, above = np.where(zero & (side > 0), 0, below), np.where(zero & (side < 0), 0, above)
    # A root has no slope at its edge, but has one just inside.
    inward = (above > 0).astype(int) - (below > 0)
    points = points + inward * np.maximum(OFF(), np.spacing(np.abs(points).astype(in_use())))
    study.derivatives += len(points)
    gradients = map_rows(lambda points: _gradients(problem, points), points, (_CHUNK,))
    gradients = np.clip(np.nan_to_num(gradients.astype(float), nan=1e100), -1e100, 1e100)
    # A steep rise away from a bound says nothing about the balance along it.
    slopes = lengths(gradients * (inward == 0)[:, None])
    sizes = np.maximum(slopes, np.append(study.span, study.sizes))
    return Linearised(
        np.nan_to_num(rows) / sizes, gradients / sizes[..., None], below, above
    ), sizes


@host_jit()
def _gradients(problem: Problem, points: Array) -> Array:
    return jax.vmap(jax.jacfwd(problem.rows))(points)
