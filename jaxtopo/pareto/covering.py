"""The second stage: solve from the explorers and from random points, and reach the front's ends."""

import numpy as np

from jaxtopo.batching import concatenate, take
from jaxtopo.box import Box
from jaxtopo.pareto.dominance import front_of
from jaxtopo.pareto.exploration import SCOUTS
from jaxtopo.pareto.problem import Designs
from jaxtopo.pareto.solving import FAR, solve
from jaxtopo.pareto.study import Aims, Study
from jaxtopo.precision import Tolerance

# Explorers and random points that are solved from, and the aims in each sweep of the front.
_EXPLORERS, _RANDOM, _SWEEP, _LARGEST_SWEEP = 32, 64, 32, 1024
# Each sweep's first barrier, and how far its aims spread, as a share of the front.
_SWEEPS = ((1e-4, 1.5), (1e-5, 1.05))
# An aim at one objective alone leaves the others this much scaled room.
_ROOM = Tolerance(1e8, 1e3)
# Each push towards an end makes its objective count this much more, until the end moves less than
# the second.
_PUSH, _SETTLED, _MOST_PUSHES = 1e3, 1e-4, 16
# The greatest weight of an objective whose size is that of its span.
_HEAVIEST = Tolerance(1e4, 10)


def cover(study: Study, explorers: Designs, given: Designs, effort: float) -> Designs:
    """Return solved designs all over the front or, if none is feasible, the least violating one."""
    k, problem = len(study.span), study.problem
    # Newton's steps cost the square of the unknowns or more, so a large problem gets fewer starts.
    count = max(round(effort * _RANDOM * min(1, 50 / problem.unknowns)), 1)
    random = study.evaluate(problem.box.scatter(study.generator, count))
    scouts = take(explorers, slice(-SCOUTS, None))
    starts = concatenate(
        [take(explorers, slice(_EXPLORERS)), take(scouts, scouts.violation > 0), given, random]
    )
    aims = _sweep(study, len(starts.point), 1.5)
    own = np.arange(len(starts.point)) < len(starts.point) - count
    own &= np.isfinite(starts.violation)
    aims.anchor[own] = starts.values[own]
    tried = concatenate([solve(study, aims, starts, FAR, thorough=False), explorers, given])
    front = front_of(tried, blunt=study)
    if not len(front.point):
        return take(tried, [tried.violation.argmin()])

    sweep = min(round(_SWEEP * max(k - 1, 1) ** 2.5), _LARGEST_SWEEP)
    for barrier, width in _SWEEPS:
        study.rescale(front)
        aims = concatenate(
            [
                _sweep(study, sweep, width),
                _ends(study, study.ideal, np.ones(k)),
            ]
        )
        front = front_of(
            solve(study, aims, study.best_for(aims, front), barrier), front, blunt=study
        )
    study.rescale(front)
    # An explorer that nothing beats may stand alone on a piece of the front.
    unsolved = take(front, ~front.solved)
    polished = solve(study, Aims.at(unsolved.values), unsolved, 1e-6)
    return _extended(study, front_of(take(front, front.solved), polished, blunt=study))


def _sweep(study: Study, count: int, width: float) -> Aims:
    """Return aims whose diagonals pass evenly through the faces of a cube about the front."""
    k = len(study.span)
    places = Box(np.zeros(k), np.ones(k)).scatter(study.generator, count)
    if k == 2:
        places[:, 1] = 1 - places[:, 0]
    else:
        places[np.arange(count), np.arange(count) % k] = 0
    return Aims.at(study.unscaled(0.5 + width * (places - places.mean(axis=1, keepdims=True))))


def _ends(study: Study, ideal: np.ndarray, weights: np.ndarray) -> Aims:
    """Return an aim at the least of each objective, which counts `weights` times over."""
    alone = np.eye(len(ideal), dtype=bool)
    return Aims.at(
        np.where(alone, ideal, study.ideal + _ROOM() * study.span), np.where(alone, weights, 1)
    )


def _extended(study: Study, front: Designs) -> Designs:
    """Follow each end of the front to trade-offs that are too extreme for the usual aims."""
    weights = np.ones(len(study.span))
    for _ in range(_MOST_PUSHES):
        study.rescale(front)
        ends = take(front, front.values.argmin(axis=0))
        ideal = ends.values.diagonal()
        weights = np.minimum(weights * _PUSH, finest(study, ideal))
        further = solve(study, _ends(study, ideal, weights), ends, 1e-7)
        further = take(further, further.solved)
        before, front = study.scaled(ends.values), front_of(front, further)
        if (
            np.abs(study.scaled(front.values[front.values.argmin(axis=0)]) - before).max()
            < _SETTLED
        ):
            break
    study.rescale(front)
    return front


def finest(study: Study, values: np.ndarray) -> np.ndarray:
    """Return the greatest weights under which the rounding of `values` stays harmless."""
    return np.maximum(_HEAVIEST() * study.span / np.maximum(np.abs(values), 1e-60 * study.span), 1)
