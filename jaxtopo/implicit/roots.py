"""Isolated roots: each once, and in one unknown none missed where the sign changes."""

import numpy as np

from jaxtopo.batching import take
from jaxtopo.implicit.dimension import Seeds
from jaxtopo.implicit.system import System, values_at
from jaxtopo.spacing import Points, connected, least_of_each, lengths, tree_of

_GRID = 4096
# Enough cuts, each into this many pieces, to take a cell of the grid down to rounding.
_CUTS, _PIECES = 9, 26


def distinct(seeds: Seeds) -> Seeds:
    """Return one seed for each isolated root."""
    seeds = seeds.merged(seeds.radius.min())
    points = seeds.landing.point
    near = tree_of(points).query_ball_point(points, seeds.radius)
    counts = list(map(len, near))
    if max(counts) == 1:
        return seeds
    root = connected(len(points), np.repeat(np.arange(len(points)), counts), np.concatenate(near))
    # Rounding smears a multiple root about evenly, so the middle of its landings is best.
    middles = (
        np.stack([np.bincount(root, axis) for axis in points.T], 1) / np.bincount(root)[:, None]
    )
    return take(seeds, least_of_each(root, lengths(points - middles[root])))._replace(
        singular=np.bincount(root, seeds.singular) > 0, hits=np.bincount(root, seeds.hits)
    )


def sign_changes(system: System, known: Points) -> Points:
    """Return where one equation in one unknown changes sign, away from the `known` roots.

    Gradients lead to a step-like root only from very near. Poles are among the places returned.
    """
    grid = np.linspace(system.box.low, system.box.high, _GRID)
    signs = np.sign(values_at(system, grid)[:, 0])
    cells = np.flatnonzero(signs[:-1] * signs[1:] < 0)
    cells = np.setdiff1d(cells, np.searchsorted(grid[:, 0], known[:, 0]) - 1)
    low, high = grid[cells], grid[cells + 1]
    for _ in range(_CUTS if len(cells) else 0):
        places = np.linspace(low, high, _PIECES + 1, axis=1)
        inner = values_at(system, places[:, 1:-1].reshape(-1, 1))[:, 0].reshape(len(cells), -1)
        piece = np.cumprod(np.sign(inner) == signs[cells, None], axis=1).sum(axis=1)
        low, high = (places[np.arange(len(cells)), piece + side] for side in (0, 1))
    return low
