"""The drivers that return a whole solution set."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jax.sharding import Mesh
from jaxtyping import PRNGKeyArray

from jaxtopo.batching import concatenate, put, take
from jaxtopo.implicit.curves import Curves, even_points
from jaxtopo.implicit.dimension import Seeds
from jaxtopo.implicit.indicator import Indicator
from jaxtopo.implicit.landing import Landing
from jaxtopo.implicit.result import Curve, ZeroSet
from jaxtopo.implicit.search import Survey, search
from jaxtopo.implicit.singular import singular_points
from jaxtopo.implicit.surfaces import SURVEY, Surfaces
from jaxtopo.implicit.system import System, land_all
from jaxtopo.numerics import generator_for, require_counts
from jaxtopo.precision import working_in
from jaxtopo.spacing import Indices, Points, least_of_each, share_out, tree_of
from jaxtopo.status import Status
from jaxtopo.tracing import Function

# The most points or starts, and the most entries in all their Jacobians: 8 GB of them.
MAX_POINTS, MAX_ENTRIES = 10**7, 10**9


class _Part(NamedTuple):
    """The components of one dimension, numbered from 0."""

    dimension: int
    landing: Landing
    component: Indices
    singular: Points
    curves: tuple[Curve, ...] = ()


def zero_set(
    h: Function,
    bounds: Any,
    n_points: int = 500,
    *,
    inequalities: Function | None = None,
    starts: Any = None,
    n_starts: int | None = None,
    relative: bool = False,
    key: PRNGKeyArray | None = None,
    dtype: Any = None,
    mesh: Mesh | None = None,
) -> ZeroSet:
    """Return the set where every value of `h` is zero: its roots, curves and surfaces.

    The search is from many starts, so it cannot prove that nothing was missed.

    Args:
        h: Maps one point of shape (n,) to any number of values. A `Field` will do.
        bounds: A (low, high) for each unknown. Equal bounds fix it.
        n_points: How many points to spread over curves and surfaces. Each component gets at least
            one, and isolated roots do not count.
        inequalities: Maps one point to values that must be at most 0.
        starts: More places to start from, of shape (k, n), or an `Indicator` to draw them from.
        n_starts: How many random starts to try. By default 1,024, and up to 65,536 while some part
            of the set has been reached by fewer than three.
        relative: Space the points evenly in shares of the box, for unknowns with unlike units.
        key: Seeds the starts.
        dtype: "float32" or "float64". By default the finest that the device has.
        mesh: Devices to share the work, from `jax.make_mesh`.

    >>> zero_set(lambda x: x**2 - x - 0.5, [(-2, 2)]).points.round(4).tolist()
    [[-0.366], [1.366]]
    """
    require_counts(n_points=n_points, n_starts=1 if n_starts is None else n_starts)
    generator = generator_for(key)
    with working_in(dtype, mesh):
        system = System.of(h, bounds, inequalities)
        given = system.starts(starts.sample() if isinstance(starts, Indicator) else starts)
        most = min(MAX_POINTS, MAX_ENTRIES // (system.rows * system.unknowns))
        if (asked := max(n_points, n_starts or 0, len(given))) > most:
            raise ValueError(
                f"{asked:,} points are more than the limit of {most:,} for this system"
            )
        widths = system.box.high - system.box.low
        units = 1 / widths if relative else system.units / system.units.max()
        survey, tried = search(system, given, n_starts, n_points, units, generator)
        return _assembled(system, survey, list(_parts(system, survey, n_points, units)), tried)


def intersect(*surfaces: Any, bounds: Any = None, **options: Any) -> ZeroSet:
    """Return the points that lie on all of `surfaces`, each of which is zero on its own surface.

    `bounds` is the last argument or a keyword. The other keywords are those of `zero_set`.

    >>> sphere = lambda x: x @ x - 4
    >>> cylinder = lambda x: (x[0] - 1) ** 2 + x[1] ** 2 - 1
    >>> intersect(sphere, cylinder, bounds=[(-3, 3)] * 3)
    500 points in 1 component, from 1,024 starts: ok
    component  kind       points  where or how long
            0  curve         500  15.2808
    1 singular point: (2, 0, 0)
    """
    if bounds is None and surfaces and not callable(surfaces[-1]):
        surfaces, bounds = surfaces[:-1], surfaces[-1]
    if bounds is None or not surfaces or not all(map(callable, surfaces)):
        raise TypeError(
            "intersect takes functions of one point, then bounds: intersect(f, g, bounds)"
        )
    return zero_set(lambda point: [surface(point) for surface in surfaces], bounds, **options)


def _parts(system: System, survey: Survey, count: int, units: np.ndarray) -> Iterator[_Part]:
    kinds = len(survey.surfaces) + (survey.curves is not None)
    counts = share_out(count, np.ones(kinds)).tolist()
    if survey.roots is not None:
        yield _roots(survey.roots)
    if survey.curves is not None:
        yield _curves(system, survey.curves, counts.pop(), units)
    for dimension, surfaces in survey.surfaces.items():
        yield _surfaces(system, surfaces, dimension, counts.pop())


def _roots(roots: Seeds) -> _Part:
    roots = take(roots, np.lexsort(roots.landing.point.round(6).T[::-1]))
    return _Part(0, roots.landing, np.arange(len(roots.hits)), roots.landing.point[roots.singular])


def _curves(system: System, curves: Curves, count: int, units: np.ndarray) -> _Part:
    places, strand = even_points(curves, count, units)
    landed = land_all(system, places)
    if len(lost := np.flatnonzero(~landed.found)):
        # An arc can stray over the edge of where h is defined. Its nodes cannot.
        nodes = curves.arcs.at(0)
        again = land_all(system, nodes[tree_of(nodes).query(places[lost])[1]])
        put(landed, lost, again)
    extents = np.bincount(curves.strand, curves.arcs.lengths(system.units))
    component = np.argsort(np.argsort(-np.bincount(curves.component, extents)))[curves.component]
    pieces = np.split(system.outward(landed.point), np.flatnonzero(np.diff(strand)) + 1)
    listed = map(Curve, pieces, extents.tolist(), curves.closed.tolist(), component.tolist())
    ordered = tuple(sorted(listed, key=lambda curve: curve.component))
    order = np.argsort(component[strand], kind="stable")
    return _Part(1, take(landed, order), component[strand][order], curves.singular, ordered)


def _surfaces(system: System, surfaces: Surfaces, dimension: int, count: int) -> _Part:
    points, component = surfaces.patches.point, surfaces.component
    # Any first part of the points is even. Each component's first point is put ahead of them.
    rank = np.arange(len(points))
    rank[least_of_each(component, rank)] = -1
    kept = np.argsort(rank, kind="stable")[: max(count, component.max() + 1)]
    component = np.argsort(np.argsort(-np.bincount(component), kind="stable"))[component]
    kept = kept[np.argsort(component[kept], kind="stable")]
    regular = (
        dimension
        == system.unknowns - system.h.size
        == system.unknowns - np.median(surfaces.patches.rank)
    )
    singular = singular_points(system, points[:SURVEY]) if regular else points[:0]
    return _Part(dimension, land_all(system, points[kept]), component[kept], singular)


def _assembled(system: System, survey: Survey, parts: list[_Part], tried: int) -> ZeroSet:
    landings = survey.landings
    landed = concatenate([take(landings, slice(0)), *(part.landing for part in parts)])
    sizes = [part.component.max() + 1 for part in parts]
    numbered = list(zip(parts, np.cumsum([0, *sizes]).tolist(), strict=False))
    closest, least = _closest(landed if parts else landings)
    if not parts:
        status = Status.EMPTY if np.isfinite(least) else Status.NOT_FINITE
    elif survey.hits.min() < 2 or (survey.curves is not None and not survey.curves.finished):
        status = Status.INCOMPLETE
    else:
        status = Status.OK
    return ZeroSet(
        points=system.outward(landed.point),
        residual=landed.residual,
        component=np.hstack([np.zeros(0, int), *(part.component + at for part, at in numbered)]),
        dimensions=np.repeat(np.array([part.dimension for part in parts], int), sizes),
        curves=[c._replace(component=c.component + at) for p, at in numbered for c in p.curves],
        singular_points=system.outward(np.vstack([landed.point[:0], *(p.singular for p in parts)])),
        closest=system.outward(closest[None])[0],
        closest_residual=least,
        bounds=system.bounds,
        n_starts=tried,
        status=status,
    )


def _closest(landed: Landing) -> tuple[np.ndarray, float]:
    """Return the point with the least residual, under scales that all the points share."""
    defined = np.isfinite(landed.values).all(axis=1)
    if not defined.any():
        return np.full(landed.point.shape[1], np.nan), np.nan
    landed = take(landed, defined)
    residual = (landed.values / np.median(landed.scales, axis=0)).max(axis=1)
    return landed.point[residual.argmin()], float(residual.min())
