"""Following curves from many seeds at once, until every end has met another or stopped.

Two nodes are linked if the cubic between them, along their tangents, has its middle on the set.
That tells close branches apart, goes straight through a crossing, and bounds the error of length.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtopo.batching import concatenate, take
from jaxtopo.implicit.dimension import tangents
from jaxtopo.implicit.landing import Landing
from jaxtopo.implicit.system import System, land_all
from jaxtopo.precision import Tolerance
from jaxtopo.spacing import Indices, Points, dots, least_of_each, lengths, merge, neighbours

# The longest and shortest steps, in a box of side 1.
LONGEST, SHORTEST = 0.02, Tolerance(1e-8, 1e-5)
# A step is also at least this many times the blur of its node.
_LEAST_BLURS = Tolerance(30, 10)
# The middle of a link may miss the set by this share of its length.
_MISS = 3e-5
# The cosine of the widest angle between a link and a tangent. Such a link would miss anyway.
_ALIGNED = 0.99
_NEIGHBOURS = 8
# An open end tries these shares of its step at once, and takes the longest that holds.
_SHARES = 0.5 ** np.arange(6)
_MOST_ROUNDS, _MOST_NODES = 2000, 500_000


class Nodes(NamedTuple):
    """Points of curves. End 2i of node i looks along its tangent, and end 2i + 1 against it.

    Attributes:
        point: The place.
        tangent: A unit vector.
        blur: How far rounding may have put it from the set.
        partner: The nearest end that each of its two ends can be linked with, or -1.
        gap: The distances to those.
        step: How far each end will try to go, while it is open.
    """

    point: Points
    tangent: Points
    blur: Float[np.ndarray, " points"]
    partner: Int[np.ndarray, "points 2"]
    gap: Float[np.ndarray, "points 2"]
    step: Float[np.ndarray, "points 2"]

    def facing(self, ends: Indices) -> Points:
        """Return the directions in which `ends` look."""
        return self.tangent[ends // 2] * (1 - 2 * (ends % 2))[:, None]

    def links(self) -> Indices:
        """Return the end that each end is linked with, or -1. Each must have chosen the other."""
        partner = self.partner.ravel()
        return np.where((partner >= 0) & (partner[partner] == np.arange(len(partner))), partner, -1)


def follow(system: System, seeds: Landing) -> tuple[Nodes, bool]:
    """Return the nodes of the curves through `seeds`, and whether all were finished."""
    nodes, first_new = _nodes(system, seeds, np.full(len(seeds.point), LONGEST)), 0
    for _ in range(_MOST_ROUNDS):
        _link_neighbours(system, nodes, first_new)
        first_new = len(nodes.point)
        shortest = np.repeat(np.maximum(SHORTEST(), _LEAST_BLURS() * nodes.blur), 2)
        open_ends = np.flatnonzero((nodes.links() < 0) & (nodes.step.ravel() > shortest))
        if not len(open_ends) or first_new > _MOST_NODES:
            return nodes, not len(open_ends)
        nodes = _advance(system, nodes, open_ends)
    return nodes, False


def _nodes(system: System, landing: Landing, step: np.ndarray) -> Nodes:
    pair = np.ones((len(step), 2), int)
    along, blur = tangents(system, landing)
    return Nodes(landing.point, along, blur, -pair, np.inf * pair, step[:, None] * pair)


def _link_neighbours(system: System, nodes: Nodes, first_new: int) -> None:
    """Offer each new node its neighbours, and keep its steps from passing those it has not seen."""
    distances, near = neighbours(nodes.point, _NEIGHBOURS + 1, nodes.point[first_new:])
    if distances.shape[1] > _NEIGHBOURS:
        np.minimum(nodes.step[first_new:], distances[:, -1:], out=nodes.step[first_new:])
    own = np.arange(first_new, len(nodes.point))[:, None]
    keys = np.minimum(own, near) * len(nodes.point) + np.maximum(own, near)
    pairs = np.divmod(
        np.unique(keys[(distances <= 1.5 * LONGEST) & (near != own)]), len(nodes.point)
    )
    _link(nodes, *_holding(system, nodes, *pairs))


def _holding(system: System, nodes: Nodes, first: Indices, second: Indices) -> tuple[Indices, ...]:
    """Return the ends, and the places in the list, of those pairs of nodes that can be linked."""
    chord = nodes.point[second] - nodes.point[first]
    length = lengths(chord)
    ahead, behind = dots(nodes.tangent[first], chord), -dots(nodes.tangent[second], chord)
    ends = np.stack([2 * first + (ahead < 0), 2 * second + (behind < 0)])
    aligned = np.minimum(np.abs(ahead), np.abs(behind)) > _ALIGNED * length
    tried = np.flatnonzero(aligned & (length < nodes.gap.ravel()[ends].max(axis=0)))
    (start, stop), length = ends[:, tried], length[tried]
    bow = nodes.facing(start) + nodes.facing(stop)
    middle = nodes.point[start // 2] + chord[tried] / 2 + length[:, None] / 8 * bow
    landed = land_all(system, middle)
    slack = 4 * (nodes.blur[start // 2] + nodes.blur[stop // 2])
    holds = landed.found & (lengths(landed.point - middle) < _MISS * length + slack)
    return start[holds], stop[holds], tried[holds]


def _link(nodes: Nodes, start: Indices, stop: Indices, _: Indices | None = None) -> None:
    """Let each end choose the nearest that it has been offered."""
    ends, others = np.append(start, stop), np.append(stop, start)
    length = lengths(nodes.point[ends // 2] - nodes.point[others // 2])
    best = least_of_each(ends, length)
    best = best[length[best] < nodes.gap.flat[ends[best]]]
    nodes.partner.flat[ends[best]], nodes.gap.flat[ends[best]] = others[best], length[best]


def _advance(system: System, nodes: Nodes, ends: Indices) -> Nodes:
    """Step on from the open `ends`, and return the nodes with the new ones added."""
    # An end whose choice has gone to another starts afresh, and stops short of it.
    step = np.minimum(nodes.step.flat[ends], nodes.gap.flat[ends] / 2)
    nodes.partner.flat[ends], nodes.gap.flat[ends] = -1, np.inf
    nodes.step.flat[ends] = step * _SHARES[-1] / 2
    parent, distance = np.repeat(ends, len(_SHARES)), np.outer(step, _SHARES).ravel()
    origin, direction = nodes.point[parent // 2], nodes.facing(parent)
    landed = land_all(system, origin + distance[:, None] * direction)
    gone = dots(landed.point - origin, direction)
    moved = landed.found & (gone > np.maximum(SHORTEST() / 10, 3 * nodes.blur[parent // 2]))
    moved &= gone < 2 * distance
    parent, count = parent[moved], len(nodes.point)
    trials = _nodes(system, take(landed, moved), np.minimum(3 * gone[moved], LONGEST))
    both = concatenate([nodes, trials])
    start, stop, held = _holding(system, both, parent // 2, count + np.arange(len(parent)))
    best = least_of_each(start, -gone[moved][held])
    if len(best):
        # Ends can reach one place, such as a corner of the box, and it needs only one node.
        best = best[merge(trials.point[held[best]], SHORTEST() / 10)[0]]
    nodes = concatenate([nodes, take(trials, held[best])])
    nodes.step.flat[start[best]] = gone[moved][held[best]] / 2
    _link(nodes, start[best], 2 * (count + np.arange(len(best))) + stop[best] % 2)
    return nodes
