"""Roots beside many-start SciPy, and the time and accuracy of curves, surfaces and networks."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import optimize

import jaxtopo as jt
from benchmarks.harness import Case, Workload, three_sizes
from benchmarks.sets.cases import (
    EXAMPLES,
    VIVIANI,
    clouds,
    cylinder,
    distances,
    precision_and_recall,
    sphere,
)

_BOX = [(-3, 3)] * 3
_SEEDS = 5


class _Roots(NamedTuple):
    """Equations for either array library, their box, and how many roots they have."""

    h: object
    bounds: list[tuple[float, float]]
    count: int


def _himmelblau(xp, x):
    first, second = x[0] ** 2 + x[1] - 11, x[0] + x[1] ** 2 - 7
    return xp.array([4 * x[0] * first + 2 * second, 2 * first + 4 * x[1] * second])


def _ring(xp, x):
    """Weakly coupled double wells: each unknown has three roots, whatever its neighbour's."""
    return x**3 - x + 0.1 * xp.roll(x, 1)


ROOTS = {
    "sin 50x": _Roots(lambda xp, x: xp.sin(50 * x), [(-1, 1)], 31),
    "Himmelblau's gradient": _Roots(_himmelblau, [(-5, 5)] * 2, 9),
    "sin 1000x": _Roots(lambda xp, x: xp.sin(1000 * x), [(-1, 1)], 637),
    "five coupled wells": _Roots(_ring, [(-1.5, 1.5)] * 5, 3**5),
}


def _scipy_roots(problem, starts, seed=0):
    low, high = np.transpose(problem.bounds)
    h = partial(problem.h, np)
    ends = [
        result.x
        for start in np.random.default_rng(seed).uniform(low, high, (starts, len(low)))
        if np.abs((result := optimize.root(h, start)).fun).max() < 1e-6
    ]
    inside = [end for end in ends if np.all((end >= low) & (end <= high))]
    return np.unique(np.round(inside, 5) + 0.0, axis=0)


def _fewest_starts(problem):
    """Return the least power of two with which SciPy finds every root on all the seeds."""
    starts = 16
    while any(len(_scipy_roots(problem, starts, seed)) < problem.count for seed in range(_SEEDS)):
        starts *= 2
    return starts


def _roots_by_scipy(problem, starts=None):
    starts = starts or _fewest_starts(problem)
    run = partial(_scipy_roots, problem, starts)
    return Workload(run, 1, lambda roots: {"roots": len(roots), "starts": starts})


def _roots(problem):
    run = partial(jt.zero_set, partial(problem.h, jnp), problem.bounds)
    return Workload(run, 1, lambda zeros: {"roots": len(zeros.points), "starts": zeros.n_starts})


def _hole(zeros, exact):
    return distances(exact, zeros.points).max()


def _viviani(count, dtype=None):
    def accuracy(zeros):
        return {
            "length": zeros.length,
            "hole / ideal": _hole(zeros, VIVIANI) / (15.2808 / count / 2),
            "residual": zeros.residual.max(),
        }

    return Workload(
        partial(jt.intersect, sphere, cylinder, _BOX, n_points=count, dtype=dtype), count, accuracy
    )


def _sphere(count):
    exact = clouds(np.random.default_rng(0), 200_000, noise=0)[0]
    # The hole of a perfect hexagonal lattice.
    ideal = (16 * np.pi / count / (1.5 * 3**0.5)) ** 0.5
    run = partial(jt.zero_set, sphere, _BOX, count)
    return Workload(run, count, lambda zeros: {"hole / ideal": _hole(zeros, exact) / ideal})


def _twenty(kind):
    h = {
        "root": lambda x: x**3 + x + 0.3 * jnp.roll(x, 1) - 1,
        "curve": lambda x: [x[2:] - 0.1 * x[0] * x[1], x[:2] @ x[:2] - 1],
        "sphere": lambda x: x @ x - 1,
    }[kind]
    return Workload(
        partial(jt.zero_set, h, [(-2, 2)] * 20),
        1,
        lambda zeros: {"dimension": zeros.dimensions, "residual": zeros.residual.max()},
    )


def _ellipsoid(x):
    return x[0] ** 2 / 4 + x[1] ** 2 + 2 * x[2] ** 2 - 1


_TARGETS = 2 * np.random.default_rng(0).normal(size=(10_000, 3))


def _projection():
    run = partial(jax.jit(jax.vmap(partial(jt.project, _ellipsoid))), _TARGETS)
    return Workload(run, len(_TARGETS), lambda found: _mean_distance(found.point))


def nearest_by_scipy(h, gradient, targets):
    """Return the nearest zero of `h` to each of `targets`."""
    surface = {"type": "eq", "fun": h, "jac": gradient}

    def nearest(target):
        cost = lambda x: ((x - target) @ (x - target), 2 * (x - target))  # noqa: E731
        return optimize.minimize(cost, target, jac=True, constraints=surface, method="SLSQP").x

    return [nearest(target) for target in np.asarray(targets, float)]


def _projection_by_scipy(count=200):
    run = partial(nearest_by_scipy, _ellipsoid, lambda x: x * [0.5, 2, 4], _TARGETS[:count])
    return Workload(run, count, _mean_distance)


def _mean_distance(points):
    return {"mean distance": np.linalg.norm(np.array(points)[:200] - _TARGETS[:200], axis=1).mean()}


def _from_clouds():
    def accuracy(zeros):
        return {
            "mean distance": distances(zeros.points, VIVIANI).mean(),
            "hole": _hole(zeros, VIVIANI),
        }

    both = clouds(np.random.default_rng(1))
    return Workload(lambda: jt.intersect(*jt.fit_surfaces(both, progress=False), _BOX), 1, accuracy)


def _indicator(name, **options):
    example = EXAMPLES[name]
    run = partial(
        jt.learn_indicator,
        *example[:2],
        inequalities=example.inequalities,
        progress=False,
        **options,
    )
    return Workload(run, 1, lambda it: {"precision/recall": precision_and_recall(it, example)})


def _indicator_steps(steps):
    return _indicator("plane and paraboloid", steps=steps)._replace(items=steps)


def _waves(rate):
    problem = _Roots(lambda xp, x: xp.sin(rate * x), [(-1, 1)], 2 * int(rate / np.pi) + 1)
    peer = "SciPy, fewest starts", partial(_roots_by_scipy, problem)
    return _roots(problem)._replace(peer=peer)


def _root_cases(name):
    problem, task = ROOTS[name], f"Sets: roots of {name}"
    yield Case(task, "jaxtopo", partial(_named_roots, name, _roots))
    yield Case(task, "SciPy, fewest starts", partial(_named_roots, name, _roots_by_scipy))
    if problem.count < 100:
        yield Case(
            task, "SciPy, as many starts", partial(_named_roots, name, _roots_by_scipy, starts=1024)
        )


def _named_roots(name, build, **options):
    return build(ROOTS[name], **options)


CASES = [
    *(case for name in ROOTS for case in _root_cases(name)),
    *three_sizes("Sets: `zero_set`, roots of sin kx, k", _waves, 20),
    *(
        Case("Sets: `intersect`, Viviani's curve", f"{n:,} points", partial(_viviani, n), size=n)
        for n in (500, 5000, 50_000)
    ),
    *three_sizes(
        "Sets: Viviani's curve in float32, points", partial(_viviani, dtype="float32"), 500
    ),
    *(
        Case("Sets: `zero_set`, a sphere", f"{n:,} points", partial(_sphere, n), size=n)
        for n in (500, 5000, 50_000)
    ),
    *(
        Case("Sets: 20 unknowns", f"a {kind}", partial(_twenty, kind))
        for kind in ("root", "curve", "sphere")
    ),
    Case("Sets: project on an ellipsoid", "jaxtopo", _projection),
    Case("Sets: project on an ellipsoid", "SciPy SLSQP", _projection_by_scipy),
    Case("Sets: `fit_surfaces`, then Viviani's curve", "jaxtopo", _from_clouds),
    *(Case("Sets: `learn_indicator`", name, partial(_indicator, name)) for name in EXAMPLES),
    *three_sizes("Sets: `learn_indicator`, steps", _indicator_steps, 30),
]
