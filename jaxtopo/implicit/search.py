"""Looking for every part of a set: more starts are tried while some part has been hit by few."""

from typing import NamedTuple

import numpy as np

from jaxtopo.batching import concatenate, take
from jaxtopo.implicit.continuation import LONGEST
from jaxtopo.implicit.curves import Curves, trace_curves
from jaxtopo.implicit.dimension import Seeds, classify, lies_on_more
from jaxtopo.implicit.landing import Landing
from jaxtopo.implicit.roots import distinct, sign_changes
from jaxtopo.implicit.surfaces import Surfaces, cover
from jaxtopo.implicit.system import System, land_all, values_at
from jaxtopo.precision import Tolerance
from jaxtopo.spacing import Points, tree_of

# The starts that have been tried after each round. The last is for isolated roots alone.
_TOTALS = (1024, 4096, 16_384, 65_536)
# If every part has drawn this many starts, another like them is unlikely to have drawn none.
_ENOUGH_HITS = 3
# Where the equations are defined on only a part of the box, this many starts must lie in it.
_ENOUGH_DEFINED = 256
# An equation that gets this small without a root is about to underflow, and its zeros are false.
_UNDERFLOW = Tolerance(1e-200, 1e-30)


class Survey(NamedTuple):
    """What the starts have found. A kind of part that the set lacks is None, or is left out."""

    roots: Seeds | None
    curves: Curves | None
    surfaces: dict[int, Surfaces]
    landings: Landing

    @property
    def hits(self) -> np.ndarray:
        """How many starts reached each part."""
        parts = [self.roots, self.curves, *self.surfaces.values()]
        return np.hstack([[], *(part.hits for part in parts if part is not None)])


def search(
    system: System,
    given: Points,
    n_starts: int | None,
    count: int,
    units: np.ndarray,
    generator: np.random.Generator,
) -> tuple[Survey, int]:
    """Survey the set, with `count` points on surfaces. Also return how many starts that took."""
    tried, defined, landings = 0, 0, []
    for total in _TOTALS if n_starts is None else (n_starts,):
        starts = system.box.scatter(generator, total - tried)
        if defined < tried / 2:
            # One start that is under way would keep a whole chunk of undefined ones going.
            starts = starts[np.isfinite(values_at(system, starts)).all(axis=1)]
        landings.append(land_all(system, starts if tried else np.vstack([given, starts])))
        landed, tried = concatenate(landings), total
        defined = np.isfinite(landed.values).all(axis=1).sum()
        if defined < _ENOUGH_DEFINED and total < _TOTALS[-2] and n_starts is None:
            continue
        survey = _survey(system, landed, count, units, generator)
        if len(survey.hits) and survey.hits.min() >= _ENOUGH_HITS:
            break
        if total == _TOTALS[-2] and (survey.roots is None or survey.curves or survey.surfaces):
            break
    return survey, tried + len(given)  # pyright: ignore[reportPossiblyUnboundVariable]


def _survey(
    system: System, landed: Landing, count: int, units: np.ndarray, generator: np.random.Generator
) -> Survey:
    underflows = ((landed.values > 0) & (landed.values < _UNDERFLOW()))[~landed.found].any(axis=0)
    underflows[system.h.size :] = False
    on_set = take(landed, landed.found & ~(underflows & (landed.slopes < _UNDERFLOW())).any(axis=1))
    hits = np.ones(len(on_set.point))
    if system.unknowns == system.h.size == 1 and len(places := sign_changes(system, on_set.point)):
        steep = land_all(system, places)
        steep = take(steep, steep.found)
        on_set, hits = concatenate([on_set, steep]), np.append(hits, steep.found * _ENOUGH_HITS)
    if not len(hits):
        return Survey(None, None, {}, landed)

    seeds, curves = classify(system, on_set, hits), None
    roots = take(seeds, seeds.dimension == 0)
    if (seeds.dimension == 1).any():
        curves = trace_curves(system, take(seeds, seeds.dimension == 1))
        roots = concatenate([roots, curves.stranded])
        curves = curves if len(curves.strand) else None
    surfaces = {
        size: cover(system, take(seeds, seeds.dimension == size), count, units, generator)
        for size in np.unique(seeds.dimension[seeds.dimension > 1]).tolist()
    }
    if len(roots.hits):
        roots = distinct(roots)
        near = np.full(len(roots.hits), bool(surfaces))
        if curves is not None:
            near |= tree_of(curves.arcs.at(0.5)).query(roots.landing.point)[0] < LONGEST
        if near.any():
            roots = take(roots, ~(near & lies_on_more(system, roots)))
    return Survey(roots if len(roots.hits) else None, curves, surfaces, landed)
