"""Thinning and linking clouds of points, on the host.

SciPy is imported on first use, which keeps `import jaxtopo` quick.
"""

import functools
import os
from typing import Any

import numpy as np
from jaxtyping import Float, Int

Points = Float[np.ndarray, "points n"]
Indices = Int[np.ndarray, " points"]
# Fewer do not pay for starting a thread.
_QUERIES_PER_CORE = 2000
# Taking at once all points that are this nearly the farthest keeps the rounds few.
_NEARLY = 0.9


def tree_of(points: Points) -> Any:
    """Return a k-d tree that is quick to build, and shares a large query among the cores."""
    return _tree_class()(points, balanced_tree=False, compact_nodes=False)


@functools.cache
def _tree_class() -> type:
    from scipy.spatial import KDTree

    class Tree(KDTree):
        def query(self, x: Any, *arguments: Any, **options: Any) -> Any:  # pyright: ignore
            workers = min(1 + len(x) // _QUERIES_PER_CORE, os.cpu_count() or 1)
            return super().query(x, *arguments, workers=workers, **options)

    return Tree


def neighbours(points: Points, count: int, of: Points) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and indices of the `count` nearest `points` to each of `of`."""
    return tree_of(points).query(of, np.arange(1, min(count, len(points)) + 1))


def lengths(vectors: Float[np.ndarray, "*batch n"]) -> Float[np.ndarray, "*batch"]:
    """Return the length of the last axis."""
    return np.sqrt(dots(vectors, vectors))


def dots(a: Float[np.ndarray, "*batch n"], b: Float[np.ndarray, "*batch n"]) -> np.ndarray:
    """Return the scalar products along the last axis."""
    return np.einsum("...n,...n->...", a, b)


def apart(points: Points, radius: float, slack: float = 0) -> Indices:
    """Return the points that are kept if each, in order, must be `radius` from those before.

    With `slack`, pairs that are over radius / (1 + slack) apart may be overlooked.
    """
    first, second = tree_of(points).query_pairs(radius, eps=slack, output_type="ndarray").T
    kept = np.ones(len(points), bool)
    while len(first):
        # A point with no earlier rival stays, and its later rivals go.
        waiting = np.zeros(len(points), bool)
        waiting[second] = True
        kept[second[~waiting[first]]] = False
        undecided = kept[first] & kept[second]
        first, second = first[undecided], second[undecided]
    return np.flatnonzero(kept)


def merge(points: Points, radius: float) -> tuple[Indices, Indices]:
    """Return the points kept by `apart`, and the place among them that each point belongs to."""
    # One point for each small cell first, or a heap of equal points would cost its square.
    size = points.shape[1]
    cells = np.floor(points * (size**0.5 / radius) + 0.382).astype(np.int64)
    keys = cells @ np.random.default_rng(0).integers(2**62, size=size)
    _, firsts, cell = np.unique(keys, return_index=True, return_inverse=True)
    kept = np.sort(firsts)
    kept = kept[apart(points[kept], radius)]
    return kept, tree_of(points[kept]).query(points[firsts])[1][cell]


def connected(count: int, first: Indices, second: Indices) -> Indices:
    """Label `count` points from 0, so that each of `first` has the label of its `second`."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def least_of_each(groups: Indices, costs: Float[np.ndarray, " points"]) -> Indices:
    """Return the cheapest member of each group, in the order of the groups."""
    order = np.lexsort((costs, groups))
    return order[np.diff(groups[order], prepend=-1) != 0]


def share_out(total: int, sizes: Float[np.ndarray, " parts"], least: Any = 1) -> Indices:
    """Split `total` into counts of at least `least`, so that size over count is even."""
    counts = np.broadcast_to(least, sizes.shape).astype(int)
    if (spare := total - counts.sum()) <= 0 or not sizes.any():
        return counts
    wanted = np.maximum(total * sizes / sizes.sum() - counts, 0)
    wanted *= spare / wanted.sum()
    counts += wanted.astype(int)
    counts[np.argsort(-(wanted % 1), kind="stable")[: total - counts.sum()]] += 1
    return counts


def farthest(points: Points, count: int, first: int = 1) -> Indices:
    """Return up to `count` distinct points, each about as far as can be from those before.

    The `first` points begin the list.
    """
    chosen = np.arange(min(first, count, len(points)))
    room = np.full(len(points), np.inf)
    while len(chosen) < count:
        # Room only shrinks, so it is measured again only where it may still be near the most.
        tree, stale = tree_of(points[chosen]), np.ones(len(points), bool)
        while len(again := np.flatnonzero(stale & (room >= _NEARLY * room.max()))):
            room[again], stale[again] = tree.query(points[again])[0], False
        if not (radius := _NEARLY * room.max()):
            break
        roomy = np.flatnonzero(room >= radius)
        roomy = roomy[np.argsort(-room[roomy], kind="stable")][: 8 * len(chosen)]
        chosen = np.append(chosen, roomy[apart(points[roomy], radius)][: count - len(chosen)])
    return chosen
