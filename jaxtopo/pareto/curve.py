"""The front of two objectives: closing it up until its gaps are known, and even points along it."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from jaxtopo.batching import concatenate, put, take
from jaxtopo.pareto.covering import finest
from jaxtopo.pareto.dominance import front_of
from jaxtopo.pareto.problem import Designs
from jaxtopo.pareto.solving import NEAR, search, solve
from jaxtopo.pareto.study import Aims, Study
from jaxtopo.precision import Tolerance
from jaxtopo.spacing import Indices, least_of_each, lengths, share_out

# Neighbours may lie the first of these scaled distances apart, or the second where the front is
# smooth. What cannot be closed to the first is a gap.
RESOLUTION, _SMOOTH_STEP = Tolerance(2.5e-3, 5.5e-3), 0.02
# It is smooth if the trade-off at each end is within this share of the chord's.
_SMOOTH = 0.15
_MOST_CUTS, _MOST_ROUNDS = 12, 30
# A piece that is shorter than this is one point.
_NO_LENGTH = 1e-4


class Chain(NamedTuple):
    """Designs by the first objective, with the piece and the scaled distance along of each."""

    designs: Designs
    piece: Indices
    along: Float[np.ndarray, " points"]

    @classmethod
    def of(cls, study: Study, front: Designs) -> Self:
        """Return the chain of a front that has been closed up."""
        steps, gaps = _steps(study, front)
        return cls(front, np.append(0, np.cumsum(gaps)), np.append(0, np.cumsum(steps * ~gaps)))


def close_up(study: Study, front: Designs) -> Designs:
    """Add designs between neighbours, until each pair is close, or has a gap between."""
    tried = set()
    for _ in range(_MOST_ROUNDS):
        study.rescale(front)
        steps, long = _steps(study, front)
        # A pair that has hardly changed since it was tried has a gap between.
        places = np.round(1e5 * front.values / np.exp2(np.round(np.log2(study.span))))
        names = [places[first : first + 2].tobytes() for first in np.flatnonzero(long)]
        first = np.flatnonzero(long)[np.array([name not in tried for name in names], bool)]
        tried.update(names)
        if not len(first):
            break
        cuts = np.where(
            steps[first] > _SMOOTH_STEP,
            1.3 * steps[first] / _SMOOTH_STEP,
            1.3 * steps[first] / RESOLUTION(),
        )
        cuts = np.minimum(cuts.astype(int) + 1, _MOST_CUTS)
        pair = np.repeat(first, cuts - 1)
        share = np.concatenate([np.arange(1, count) / count for count in cuts])
        found = between(study, front, pair, share)
        aimed = front.values[pair] + share[:, None] * np.diff(front.values, axis=0)[pair]
        # An answer far from its aim shows a gap, or a bend.
        missed = (
            lengths((found.values - aimed) / study.span)
            > 0.3 * steps[pair] / np.repeat(cuts, cuts - 1)
        ) | (found.violation > 0)
        front = front_of(front, found, _across(study, front, np.unique(pair[missed])))
    return front


def even_places(chain: Chain, count: int) -> tuple[Indices, np.ndarray]:
    """Return the piece and the distance along of `count` even points, with each piece's ends."""
    pieces = np.arange(chain.piece[-1] + 1)
    first, last = (
        chain.along[np.searchsorted(chain.piece, pieces, side) - (side == "right")]
        for side in ("left", "right")
    )
    extents = np.where(last - first > _NO_LENGTH, last - first, 0)
    if count < len(pieces):
        counts = np.isin(pieces, np.linspace(0, pieces[-1], count).round()).astype(int)
    else:
        counts = share_out(count - len(pieces), extents, least=0) + 1
    piece = np.repeat(pieces, counts)
    place = np.arange(len(piece)) - (np.cumsum(counts) - counts)[piece]
    alone = np.where(piece == 0, 0, np.where(piece == pieces[-1], 1, 0.5))
    share = np.where(counts[piece] > 1, place / np.maximum(counts - 1, 1)[piece], alone)
    return piece, first[piece] + share * (last - first)[piece]


def designs_at(study: Study, chain: Chain, piece: Indices, along: np.ndarray) -> Designs:
    """Return the solved designs at distances `along` the chain, each within its `piece`."""
    first, last = (
        np.searchsorted(chain.piece, piece),
        np.searchsorted(chain.piece, piece, "right") - 1,
    )
    before = np.clip(np.searchsorted(chain.along, along) - 1, first, last)
    after = np.minimum(before + 1, last)
    share = (along - chain.along[before]) / np.maximum(
        chain.along[after] - chain.along[before], 1e-300
    )
    designs = take(chain.designs, np.where(share < 0.5, before, after))
    inner = np.flatnonzero((share > 1e-9) & (share < 1 - 1e-9) & (after > before))
    put(designs, inner, between(study, chain.designs, before[inner], share[inner]))
    return designs


def between(study: Study, front: Designs, first: Indices, share: np.ndarray) -> Designs:
    """Return the best design that lies a `share` of the way from each of `first` to the next."""
    if not len(first):
        return take(front, first)
    one, other = take(front, first), take(front, first + 1)
    anchors = one.values + share[:, None] * (other.values - one.values)
    sides = np.abs(other.values - one.values) / study.span
    # Within the box of the two neighbours, the front is never far from its diagonal.
    weights = 0.03 * sides.max(axis=1, keepdims=True) / np.maximum(sides, 1e-100)
    aims = Aims.at(anchors, np.clip(weights, 1, finest(study, anchors)))
    blend = study.evaluate(one.point + share[:, None] * (other.point - one.point))
    # Where the designs jump, their blend is poor, and either side may hold the best.
    miss = (aims.weights * np.abs(blend.values - anchors) / study.span).max(axis=1)
    jumps = np.flatnonzero(
        (miss > 0.1 * sides.max(axis=1))
        | (blend.violation > 0.1 * lengths(other.point - one.point))
    )
    blends = np.setdiff1d(np.arange(len(first)), jumps)
    # Newton's method fails along a kink, which a blend of two designs on it is already near.
    kinked = ~(one.solved | other.solved)[blends] & (blend.violation[blends] == 0)
    rough, blends = blends[kinked], blends[~kinked]
    reach = 0.02 * lengths(other.point - one.point)[rough]
    searched = search(study, take(aims, rough), take(blend, rough), 20 * bool(len(rough)), reach)
    owner = np.concatenate([blends, jumps, jumps])
    starts = concatenate([take(blend, blends), take(one, jumps), take(other, jumps)])
    solved = solve(
        study,
        take(aims, owner),
        starts,
        NEAR,
        held=(one.held & other.held & (one.point == other.point))[owner],
    )
    owner, solved = np.append(owner, rough), concatenate([solved, searched])
    return take(solved, least_of_each(owner, study.score(take(aims, owner), solved)))


def _across(study: Study, front: Designs, first: Indices) -> Designs:
    """Carry each side of a gap on towards the other, as far as that does not dominate it."""
    own, other = np.append(first, first + 1), np.append(first + 1, first)
    # One objective is lowered, while the other stays just below that of the far side.
    held = np.repeat(np.eye(2, dtype=bool), len(first), axis=0)
    near, far = front.values[own], front.values[other]
    anchors = np.where(held, far - 1e-5 * (far - near), near)
    weights = np.minimum(1e4 * study.span / np.maximum(far - near, 1e-100), finest(study, anchors))
    aims = Aims.at(anchors, np.where(held, np.clip(weights, 1, 1e5), 1))
    return solve(study, aims, take(front, own), 1e-5)


def _steps(study: Study, front: Designs) -> tuple[np.ndarray, np.ndarray]:
    """Return the scaled distances between neighbours, and which are too long to be one piece."""
    chords = np.abs(np.diff(study.scaled(front.values), axis=0))
    steps, normals = lengths(chords), front.multipliers[:, :2] * study.span
    smooth = steps < _SMOOTH_STEP
    for end in (slice(None, -1), slice(1, None)):
        gained, lost = (normals[end] * chords).T
        smooth &= front.solved[end] & (np.abs(gained - lost) < _SMOOTH * np.maximum(gained, lost))
    return steps, (steps > RESOLUTION()) & ~smooth
