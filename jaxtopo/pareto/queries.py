"""Solving for more designs on a front that has been found."""

import dataclasses

import numpy as np

from jaxtopo.batching import take
from jaxtopo.pareto import curve, surface
from jaxtopo.pareto.problem import Designs
from jaxtopo.pareto.solving import solve
from jaxtopo.pareto.stages import Atlas
from jaxtopo.pareto.study import Aims, Study
from jaxtopo.precision import Tolerance

# An objective with no weight still counts this much, so that it is not left needlessly high.
_TIE_BREAK = 1e-7
# Passing a limit costs this many times the dearest objective, which holds it exactly.
_PENALTY = 1e4
# A limit counts as passed by more than this share of the span.
_PASSED = Tolerance(1e-9, 1e-5)
# A front must bulge towards the ideal by this share of its extent to have a knee.
_BULGE = 1e-3


def fresh(atlas: Atlas) -> Atlas:
    """Return a copy with its own random numbers, so that a query always gives the same answer."""
    study = dataclasses.replace(atlas.study, generator=np.random.default_rng(0))
    return dataclasses.replace(atlas, study=study)


def at_positions(atlas: Atlas, positions: np.ndarray) -> Designs:
    """Return the designs at shares of a curve's length, or on diagonals through scaled places."""
    study, shape = atlas.study, atlas.shape
    if shape is None:
        return take(atlas.known, np.zeros(len(positions), int))
    if isinstance(shape, surface.Cloud):
        return towards(atlas, study.unscaled(positions))
    # Pieces of no length get a little, so that the ends of the front are at 0 and 1.
    marks = shape.along + 1e-9 * shape.piece
    wanted = positions * marks[-1]
    piece = shape.piece[np.searchsorted(marks, wanted).clip(max=len(marks) - 1)]
    return curve.designs_at(study, shape, piece, wanted - 1e-9 * piece)


def towards(atlas: Atlas, targets: np.ndarray) -> Designs:
    """Return the designs that miss `targets` by least, or pass them by most, in all objectives."""
    return _solved(atlas.study, Aims.at(targets), atlas.known)


def cheapest(atlas: Atlas, prices: np.ndarray, limits: np.ndarray) -> Designs:
    """Return the design within `limits` whose scaled objectives cost least at `prices`."""
    study, known = atlas.study, atlas.known
    anchor = np.minimum(limits, study.unscaled(np.full(len(limits), 10.0)))
    prices = np.maximum(prices / prices.max(), _TIE_BREAK)
    aim = Aims(anchor[None], np.full((1, len(limits)), _PENALTY), prices[None], np.zeros(1))
    best = _solved(study, aim, known)
    if ((best.values - limits) / study.span > _PASSED()).any():
        nearest = ", ".join(f"{value:.6g}" for value in best.values[0])
        raise ValueError(f"no design on the front is within the limits: the nearest has {nearest}")
    return best


def knee(atlas: Atlas) -> Designs:
    """Return the design that bulges most from between the ends, or else the balanced one."""
    study, k = atlas.study, len(atlas.study.span)
    places = study.scaled(atlas.known.values)
    sums = places.sum(axis=1)
    if sums.min() < sums[places.argmax(axis=0)].min() - _BULGE:
        return cheapest(atlas, np.ones(k), np.full(k, np.inf))
    return towards(atlas, study.ideal[None])


def _solved(study: Study, aims: Aims, known: Designs) -> Designs:
    starts = study.best_for(aims, known)
    return starts if len(known.point) == 1 else solve(study, aims, starts, 1e-6)
