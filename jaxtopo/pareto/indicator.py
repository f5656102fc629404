"""The paper's neural route: an indicator of the Pareto set, over the whole box."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxtopo.batching import host_jit, map_rows
from jaxtopo.box import checked_box
from jaxtopo.implicit import Indicator
from jaxtopo.implicit.classifier import learn_classes
from jaxtopo.implicit.representation import learn
from jaxtopo.implicit.subject import SET_POINTS, Subject
from jaxtopo.numerics import require_counts
from jaxtopo.pareto.conditions import fritz_john_determinant
from jaxtopo.pareto.driver import pareto_front
from jaxtopo.pareto.problem import Problem
from jaxtopo.precision import working_in
from jaxtopo.spacing import Points
from jaxtopo.status import Status
from jaxtopo.tracing import Function

MAX_GRID = 10**7
_CHUNK = 1024


def pareto_indicator(
    objectives: Function,
    bounds: Any,
    *,
    inequalities: Function | None = None,
    equalities: Function | None = None,
    paper: bool = False,
    grid: int = 1000,
    threshold: float = 1e-3,
    key: PRNGKeyArray | None = None,
    **options: Any,
) -> Indicator:
    """Train a small network that is 1 on the Pareto set, and falls to 0 away from it.

    By default it learns the way to the designs of `pareto_front`, and its `h` is the square root
    of `fritz_john_determinant`. Its quality is measured against those designs.

    Args:
        objectives: As for `pareto_front`.
        bounds: A (low, high) for each unknown.
        inequalities: Maps one point to values that must be at most 0.
        equalities: Maps one point to values that must be 0.
        paper: Train the paper's softmax classifier, of width 8 and depth 4, with AdaMax. It sees
            only which points of a grid have a small determinant, and flags far more than the set.
        grid: The points along each side of that grid.
        threshold: The determinant below which they count as on the set.
        key: Seeds the search and the training.
        **options: Those of `learn_indicator`.

    >>> wells = lambda x: [x[0] ** 2, (x[0] - 1) ** 2]
    >>> indicator = pareto_indicator(wells, [(-2, 2)], steps=500)
    >>> (indicator(np.array([-1.0, 0.5, 1.5])) > 0.5).tolist()
    [False, True, False]
    """
    require_counts(grid=grid)
    box = checked_box(bounds)
    free = box.low < box.high
    if paper and grid ** int(free.sum()) > MAX_GRID:
        raise ValueError(f"a grid of {grid}^{free.sum()} points is over the limit of {MAX_GRID:,}")
    front = pareto_front(
        objectives, bounds, SET_POINTS, inequalities=inequalities, equalities=equalities, key=key
    )
    problem = front.atlas.study.problem
    exists = front.status in (Status.OK, Status.NOT_STATIONARY)

    def determinants(points: Points) -> np.ndarray:
        with working_in():
            return map_rows(lambda part: _determinants(problem, part, paper), points, (_CHUNK,))

    known = front.points[: len(front) * exists]
    subject = Subject(box, 1, known, lambda points: determinants(points)[:, None] ** 0.5)
    if not paper:
        return learn(subject, key, **options)
    sides = map(np.linspace, box.low, box.high, np.where(free, grid, 1))
    points = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, len(free))
    on_set = determinants(points) < threshold
    if on_set.all() or not on_set.any():
        raise ValueError(
            f"the determinant is {'under' if on_set.any() else 'over'} {threshold} on the whole "
            "grid, so there is nothing to tell apart: change threshold, or leave out paper=True"
        )
    return learn_classes(subject, points, on_set, key, **options)


@host_jit("with_bounds")
def _determinants(problem: Problem, points: Array, with_bounds: bool) -> Array:
    """The paper counts the bounds among the inequalities."""
    low, high = (side * problem.units for side in problem.box)

    def determinant(point: Array) -> Array:
        def whole(free: Array) -> Array:
            return point.at[problem.free].set(free)

        def inequalities(free: Array) -> Array:
            return jnp.concatenate(
                [problem.g(whole(free)), *[low - free, free - high] * with_bounds]
            )

        return fritz_john_determinant(
            lambda free: problem.f(whole(free)),
            point[problem.free],
            inequalities=inequalities if problem.g.size or with_bounds else None,
            equalities=(lambda free: problem.h(whole(free))) if problem.h.size else None,
        )

    return jax.vmap(determinant)(points)
