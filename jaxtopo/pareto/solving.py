"""Solving many aims: Newton's method first, and for what that leaves, ways round kinks."""

from typing import Any

import numpy as np

from jaxtopo.batching import map_rows, put, take
from jaxtopo.pareto import interior
from jaxtopo.pareto.problem import Designs
from jaxtopo.pareto.straddling import straddled
from jaxtopo.pareto.study import Aims, Study
from jaxtopo.precision import Tolerance
from jaxtopo.spacing import Points

# The first barrier for a start that is far from its answer, and for one that is very near.
FAR, NEAR = 1e-3, 1e-7
# A lower one would leave the solver no room to work in.
_LEAST_FIRST = Tolerance(0, 1e-5)
# Scores that differ by less than these are alike: for a start, and for a design that is snapped.
_ALIKE, _SAME = Tolerance(1e-7, 2e-5), Tolerance(1e-12, 1e-6)
# Aims in one compiled call, unless their Hessians would hold more entries than the second.
_CHUNK, _CHUNK_ENTRIES = 32, 2**18
# Steps in each round. Finished aims leave between rounds.
_ROUNDS = (6, 8, 12, 16, 18)
# An unknown this close to a bound, or to 0, may belong on it.
_SNAPS, _KINK = Tolerance((1e-7, 2e-5), (2e-5, 1e-3)), Tolerance(1e-4, 1e-3)
# A frozen unknown is put this far off, where a root's slope is still finite.
OFF = Tolerance(1e-80, 2.0**-64)
_SEARCH_ROUNDS = 60
# Kinks are straddled at each of these distances in turn, if this many aims are left on them.
_STRADDLES, _WORTH_COMPILING = (3e-3, 1e-4), 8


def solve(
    study: Study,
    aims: Aims,
    starts: Designs,
    barrier: float,
    thorough: bool = True,
    held: Any = False,
) -> Designs:
    """Return a design for each aim that is no worse than its start. `held` unknowns stay put."""
    if not len(aims.floor):
        return starts
    best = _newton(study, aims, starts.point, barrier, ~np.broadcast_to(held, starts.point.shape))
    best = _better(study, aims, best, starts, _ALIKE())
    for reach in _SNAPS():
        snapped = study.evaluate(_snapped(study, best.point, reach)[0])
        best = _better(study, aims, best, snapped, -_SAME(), same=True)
    left = np.flatnonzero(~best.solved & np.isfinite(best.violation))
    if thorough and len(left):
        put(best, left, _past_kinks(study, take(aims, left), take(best, left)))
    return best


def _better(
    study: Study, aims: Aims, designs: Designs, rivals: Designs, margin: float, same: bool = False
) -> Designs:
    """Take each rival that wins by `margin`. The `same` answer keeps the multipliers."""
    wins = study.score(aims, rivals) < study.score(aims, designs) - margin
    if same:
        rivals = rivals._replace(
            multipliers=designs.multipliers, solved=designs.solved, held=designs.held
        )
    put(designs, wins, take(rivals, wins))
    return designs


def _newton(study: Study, aims: Aims, points: Points, barrier: float, free: np.ndarray) -> Designs:
    problem, k, count = study.problem, len(study.span), len(points)
    low, high = problem.box
    barrier = max(barrier, _LEAST_FIRST())
    inside = np.clip(points, low + barrier, high - barrier)
    points = np.where(free, inside, points + np.where(points < high, OFF(), -OFF()))
    factor = np.hstack([aims.weights / study.span, np.tile(1 / study.sizes, (count, 1))])
    shift = np.hstack([aims.anchor, np.zeros((count, len(study.sizes)))])
    met = 0.5 * study.allowed[problem.g.size :] * factor[:, k + problem.g.size :]
    tasks = interior.Task(shift, factor, aims.prices / aims.weights, aims.floor, free, met)
    rows = np.nan_to_num(study.rows_at(points), nan=0, posinf=0, neginf=0)
    states = interior.first_iterate(problem, tasks, points, rows, np.full(count, barrier))

    sizes = (
        int(
            np.clip(
                _CHUNK_ENTRIES // (problem.unknowns * (problem.unknowns + problem.size)), 1, _CHUNK
            )
        ),
    )
    for steps in _ROUNDS:
        if not len(going := np.flatnonzero(states.state == interior.GOING)):
            break
        batch = take((tasks, states), going)
        put(
            states,
            going,
            map_rows(
                lambda part, steps=steps: interior.advance(problem, *part, steps), batch, sizes
            ),
        )
    study.derivatives += int(states.steps.sum())
    study.evaluations += interior.EVALUATIONS * int(states.steps.sum())
    multipliers = np.delete(states.multipliers, k, axis=1) * factor
    multipliers[:, :k] += aims.prices / study.span
    reached = study.evaluate(np.where(np.abs(states.point) <= OFF(), 0, states.point))
    return reached._replace(
        multipliers=multipliers,
        solved=(states.state == interior.SOLVED) & (reached.violation == 0),
        held=~free,
    )


def _snapped(study: Study, points: Points, reach: float) -> tuple[Points, np.ndarray]:
    """Put unknowns on a bound, or on 0, if that is within `reach`. Also return which were not."""
    low, high = study.problem.box
    free = np.ones(points.shape, bool)
    for place in (np.clip(0, low, high), low, high):
        near = np.abs(points - place) < reach
        points, free = np.where(near, place, points), free & ~near
    return points, free


def _past_kinks(study: Study, aims: Aims, best: Designs) -> Designs:
    """Hold what sits on a bound or on 0, where roots and sizes have no slope; then search."""
    points, free = _snapped(study, best.point, _KINK())
    some = np.flatnonzero(~free.all(axis=1))
    if len(some):
        held = _newton(study, take(aims, some), points[some], 1e-5, free[some])
        put(best, some, _better(study, take(aims, some), held, take(best, some), 1e-9))
    if len(left := np.flatnonzero(~best.solved)) >= _WORTH_COMPILING and study.straddling:
        put(best, left, _along_kinks(study, take(aims, left), take(best, left)))
    elif len(left):
        put(best, left, search(study, take(aims, left), take(best, left)))
    return best


def _along_kinks(study: Study, aims: Aims, best: Designs) -> Designs:
    points, reach = best.point, 0
    for reach in _STRADDLES:
        twin, copied = straddled(study, aims, reach)
        points = _newton(twin, copied, points, 1e-6, np.ones(points.shape, bool)).point
        copies = len(twin.span) // len(study.span)
        study.evaluations += copies * twin.evaluations
        study.derivatives += copies * twin.derivatives
    # That leaves each design just off its kink.
    moved = search(study, aims, study.evaluate(points), _SEARCH_ROUNDS // 2, reach)
    gains = study.score(aims, best) - study.score(aims, moved)
    study.straddling = bool(np.mean(gains > _ALIKE()) > 0.4)
    if len(failed := np.flatnonzero(gains < -reach)):
        put(best, failed, search(study, take(aims, failed), take(best, failed)))
    return _better(study, aims, moved, best, 0)


def search(
    study: Study, aims: Aims, best: Designs, rounds: int = _SEARCH_ROUNDS, first: Any = 2e-3
) -> Designs:
    """Improve each design by random steps that remember the way, which can follow a ridge."""
    (count, size), generator = best.point.shape, study.generator
    spread, way = np.full(count, first), np.zeros((count, size))
    score = study.score(aims, best)
    for _ in range(rounds):
        moves = generator.normal(size=(4, count, size)) * (generator.random((4, count, size)) < 0.6)
        moves *= (spread * 10 ** generator.uniform(-1, 0.5, (4, count)))[..., None]
        moves[3] = 2 * way
        trials = study.evaluate(np.clip(best.point + moves, *study.problem.box).reshape(-1, size))
        rows = np.arange(4 * count).reshape(4, count)
        scores = study.score(aims, take(trials, rows))
        wins = scores.min(axis=0) < score
        winners = take(trials, rows[scores.argmin(axis=0), np.arange(count)][wins])
        way *= 0.7
        way[wins] += 0.5 * (winners.point - best.point[wins])
        put(best, wins, winners)
        spread, score = spread * np.where(wins, 1.3, 0.75), np.minimum(score, scores.min(axis=0))
    return best
