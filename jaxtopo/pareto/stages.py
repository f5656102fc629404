"""The search from beginning to end: explore, cover, close up, and place the points."""

import dataclasses

import numpy as np

from jaxtopo.batching import concatenate, take
from jaxtopo.pareto import curve, surface
from jaxtopo.pareto.covering import cover
from jaxtopo.pareto.dominance import front_of
from jaxtopo.pareto.exploration import GENERATIONS, explore
from jaxtopo.pareto.problem import Designs, Problem
from jaxtopo.pareto.solving import search
from jaxtopo.pareto.study import Aims, Study
from jaxtopo.precision import Tolerance
from jaxtopo.spacing import Indices, Points, farthest, tree_of

_FIRST_POINTS = 2048
# Placing the points can find a better part of the front. It is then closed up and placed again.
# Of very many, a few are beaten by rounding alone, so this share is enough.
_PLACINGS, _KEPT = 3, 0.9991
# A front is one design if its scaled unknowns, or its scaled objectives, differ by less than this.
_ONE_DESIGN = Tolerance(1e-5, 3e-3)


@dataclasses.dataclass(frozen=True, eq=False)
class Atlas:
    """All that is known of a front, from which any point of it can be solved.

    Attributes:
        study: The problem and its scales.
        known: Every design that none dominates.
        shape: Their chain for two objectives, a cloud for more, or None if there is one design.
    """

    study: Study
    known: Designs
    shape: curve.Chain | surface.Cloud | None

    def pieces_of(self, designs: Designs) -> Indices:
        """Return the piece on which each of `designs` lies."""
        if self.shape is None:
            return np.zeros(len(designs.point), int)
        places = self.study.scaled(self.shape.designs.values)
        return self.shape.piece[tree_of(places).query(self.study.scaled(designs.values))[1]]


def find_front(
    problem: Problem, given: Points, count: int, effort: float, generator: np.random.Generator
) -> tuple[Atlas, Designs]:
    """Return the atlas of the front, and `count` even designs on it, or the least violating one."""
    points = np.vstack([given, problem.box.scatter(generator, _FIRST_POINTS)])
    study = Study.begin(problem, points, generator)
    explorers = explore(study, points, round(effort * GENERATIONS))
    study.rescale_constraints(explorers.point)
    known = cover(study, study.evaluate(explorers.point), study.evaluate(given), effort)
    if known.violation.any():
        known = search(study, Aims.at(known.values), known, rounds=300)
        if known.violation.any():
            return Atlas(study, known, None), known
        known = cover(study, known, known, effort)
    places = study.scaled(known.values)
    spread = min(np.ptp(known.point, axis=0).max(), np.ptp(places, axis=0).max())
    if spread < _ONE_DESIGN():
        best = take(known, [places.sum(axis=1).argmin()])
        return Atlas(study, best, None), best
    return (_along_curve if problem.f.size == 2 else _over_surface)(study, known, count)


def _along_curve(
    study: Study, known: Designs, count: int, tries: int = _PLACINGS
) -> tuple[Atlas, Designs]:
    chain = curve.Chain.of(study, curve.close_up(study, known))
    placed = curve.designs_at(study, chain, *curve.even_places(chain, count))
    known = front_of(placed, chain.designs)
    kept = _among(placed, known)
    if tries > 1 and kept.mean() < _KEPT:
        return _along_curve(study, known, count, tries - 1)
    return Atlas(study, known, chain), _topped_up(study, take(placed, kept), known, len(kept))


def _over_surface(study: Study, known: Designs, count: int) -> tuple[Atlas, Designs]:
    known = surface.spread_out(study, known)
    cloud = surface.cloud_on(study, known, count)
    placed = surface.even_designs(study, cloud, known, count)
    known = front_of(placed, known)
    return Atlas(study, known, cloud), _topped_up(
        study, take(placed, _among(placed, known)), known, count
    )


def _among(designs: Designs, known: Designs) -> np.ndarray:
    """Return which `designs` are in `known`, and repeat no earlier one."""
    distances, nearest = tree_of(known.values).query(designs.values)
    firsts = np.unique(np.where(distances == 0, nearest, -1), return_index=True)[1]
    return np.isin(np.arange(len(nearest)), firsts) & (distances == 0) & (designs.violation == 0)


def _topped_up(study: Study, placed: Designs, known: Designs, count: int) -> Designs:
    """Fill the largest holes with known designs, where placed ones were beaten."""
    if len(placed.point) < count:
        both = concatenate([placed, known])
        placed = take(both, farthest(study.scaled(both.values), count, max(len(placed.point), 1)))
    return front_of(placed)
