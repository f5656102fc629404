"""From linked nodes to curves in order, with their components, crossings and even points."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxtopo.batching import take
from jaxtopo.implicit.arcs import Arcs, Meetings, meetings
from jaxtopo.implicit.continuation import LONGEST, Nodes, follow
from jaxtopo.implicit.dimension import Seeds
from jaxtopo.implicit.singular import sharpened
from jaxtopo.implicit.system import System
from jaxtopo.precision import Tolerance
from jaxtopo.spacing import (
    Indices,
    Points,
    connected,
    lengths,
    merge,
    share_out,
    tree_of,
)

# Seeds closer than this add only work. All distances are in a box of side 1.
_SEED_SPACING = 2e-3
# Arcs and ends that come this close meet. Meetings closer than the second are one.
_TOUCHING, _ONE_MEETING = Tolerance(1e-6, 1e-5), Tolerance(2e-3, 5e-3)
# They also meet within this many times their blur.
_BLURS = Tolerance(100, 10)
# A curve shorter than this is debris from where branches touch, or else is a point.
_NO_LENGTH = Tolerance(1e-5, 5e-4)


class Curves(NamedTuple):
    """The one-dimensional part of a set. A strand runs on through crossings and round corners.

    Attributes:
        arcs: In order along each strand.
        strand: That of each arc.
        closed: Whether each strand returns to its start.
        component: That of each strand.
        hits: How many starts reached each component.
        singular: Crossings, cusps and corners.
        stranded: The seeds from which no curve led.
        finished: Whether every curve was followed to its end.
    """

    arcs: Arcs
    strand: Indices
    closed: Bool[np.ndarray, " strands"]
    component: Indices
    hits: Float[np.ndarray, " components"]
    singular: Points
    stranded: Seeds
    finished: bool


def trace_curves(system: System, seeds: Seeds) -> Curves:
    """Return the curves through `seeds`."""
    seeds = _thinned(seeds)
    nodes, finished = follow(system, seeds.landing)
    links = nodes.links()
    bridges, corners = _bridges(nodes, links)
    walks = _walks(links, bridges)
    ends = np.array([end for walk, _ in walks for end in walk], int)
    strand = np.repeat(np.arange(len(walks)), [len(walk) for walk, _ in walks])
    arcs, closed = Arcs.between(nodes, ends, links[ends]), np.array([c for _, c in walks], bool)

    extent = np.bincount(strand, arcs.lengths(1), len(walks))
    real = extent > _NO_LENGTH()
    kept = real[strand]
    arcs, ends, strand = take(arcs, kept), ends[kept], (np.cumsum(real) - 1)[strand[kept]]
    closed = closed[real]
    if not len(ends):
        return Curves(arcs, strand, closed, strand, np.zeros(0), corners[:0], seeds, finished)

    spans = arcs.lengths(1)
    period = np.where(closed, extent[real], np.inf)[strand]
    sequence = np.column_stack([strand, np.cumsum(spans) - spans / 2, period])
    met = meetings(arcs, sequence, _TOUCHING() + _BLURS() * nodes.blur[ends // 2])
    component = connected(len(closed), strand[met.first], strand[met.second])
    singular = _singular(system, arcs, met, corners)

    on_curves = np.append(ends, links[ends]) // 2
    away, nearest = tree_of(nodes.point[on_curves]).query(seeds.landing.point)
    reached = away < _ONE_MEETING() / 10
    owner = np.tile(component[strand], 2)[nearest[reached]]
    hits = np.bincount(owner, seeds.hits[reached], component.max() + 1)
    return Curves(arcs, strand, closed, component, hits, singular, take(seeds, ~reached), finished)


def even_points(curves: Curves, count: int, units: np.ndarray) -> tuple[Points, Indices]:
    """Return `count` points evenly along the strands, open ends included, and their strands."""
    spans, strands = curves.arcs.lengths(units), np.arange(len(curves.closed))
    extents = np.bincount(curves.strand, spans)
    ends = (~curves.closed).astype(int)
    if count >= (1 + ends).sum():
        counts = share_out(count - ends.sum(), extents) + ends
    else:
        counts = share_out(count, extents)
    strand = np.repeat(strands, counts)
    place = np.arange(len(strand)) - (np.cumsum(counts) - counts)[strand]
    share = np.where(counts[strand] > 1, place / np.maximum(counts - ends, 1)[strand], 0.5)
    reached = np.cumsum(spans)
    wanted = (np.cumsum(extents) - extents)[strand] + share * extents[strand]
    first, last = (np.searchsorted(curves.strand, strand, side) for side in ("left", "right"))
    arc = np.clip(np.searchsorted(reached, wanted), first, last - 1)
    within = np.clip(1 - (reached[arc] - wanted) / spans[arc], 0, 1)
    return take(curves.arcs, arc).at(within), strand


def _singular(system: System, arcs: Arcs, met: Meetings, corners: Points) -> Points:
    """Return each corner and meeting once."""
    met = take(met, np.argsort(met.distance))
    points = np.vstack([corners, met.point])
    if not len(points):
        return points
    kept, owner = merge(points, _ONE_MEETING())
    # Arcs place a crossing well. Branches that touch run together for a stretch, and do not.
    points, rough = points[kept], np.bincount(owner[len(corners) :], met.parallel, len(kept)) > 0
    if rough.any() and system.h.size < system.unknowns:
        points[rough] = sharpened(system, points[rough], arcs.at(0))
    return points


def _thinned(seeds: Seeds) -> Seeds:
    """Thin the seeds, but keep those of a branch that runs close beside another."""
    # One in eight is kept whatever its neighbours, so a branch with many seeds keeps some.
    spared = np.arange(len(seeds.hits)) % 8 == 7
    kept, owner = merge(seeds.landing.point, _SEED_SPACING)
    hits = np.where(spared, seeds.hits, 0)
    hits[kept] += np.bincount(owner[~spared], seeds.hits[~spared], len(kept))
    spared[kept] = True
    return take(seeds._replace(hits=hits), spared).merged(LONGEST / 1000)


def _bridges(nodes: Nodes, links: Indices) -> tuple[Indices, Points]:
    """Pair the loose ends that meet. Also return where they do so at an angle."""
    loose = np.flatnonzero((links < 0) & (links[np.arange(len(links)) ^ 1] >= 0))
    bridges, points = np.full(len(links), -1), nodes.point[loose // 2]
    if len(loose) < 2:
        return bridges, points[:0]
    reach = 10 * _TOUCHING() + 3 * _BLURS() * nodes.blur[loose // 2].max()
    first, second = tree_of(points).query_pairs(reach, output_type="ndarray").T
    turn = lengths(nodes.facing(loose[first]) + nodes.facing(loose[second]))
    corners = []
    # The straightest first, so that a strand goes on through a crossing.
    for pair in np.argsort(turn):
        one, other = loose[first[pair]], loose[second[pair]]
        if bridges[one] < 0 and bridges[other] < 0:
            bridges[one], bridges[other] = other, one
            if turn[pair] > 1e-2:
                corners.append((points[first[pair]] + points[second[pair]]) / 2)
    return bridges, np.reshape(corners, (-1, points.shape[1]))


def _walks(links: Indices, bridges: Indices) -> list[tuple[list[int], bool]]:
    """Return each strand as the ends by which it leaves its nodes, and whether it is closed."""
    onward, bridged = links.tolist(), bridges.tolist()
    linked = np.flatnonzero(links >= 0)
    # Open strands are walked from an end, so they come first.
    inner = (links[linked ^ 1] >= 0) | (bridges[linked ^ 1] >= 0)
    seen, walks = set(), []
    for start in linked[np.argsort(inner, kind="stable")].tolist():
        walk, end = [], start
        while end >= 0 and end not in seen:
            walk.append(end)
            seen.update((end, onward[end]))
            end = onward[end] ^ 1
            if onward[end] < 0:
                end = bridged[end] ^ 1
        if walk:
            walks.append((walk, end == start))
    return walks
