"""The dimension of a zero set at each of its points, and its directions there.

The Jacobian gives both where it has full rank. Elsewhere it misleads: it suggests a surface for
two spheres that touch. There the set is probed, by projecting points from nearby.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtopo.batching import concatenate, put, take
from jaxtopo.implicit.landing import Landing, closeness
from jaxtopo.implicit.system import System, land_all
from jaxtopo.precision import Tolerance
from jaxtopo.spacing import Points, lengths, merge

# Gradients of length 1 whose least singular value is below this count as dependent.
_DEPENDENT = Tolerance(1e-5, 3e-3)
# A gradient counts if it is this share of the equation's slope over a millionth of the box.
_STEEP = 0.3
# How well rounding lets the contact of two surfaces be placed.
_CONTACT = Tolerance(3e-8, 3e-4)
# Probes go this far, in a box of side 1. A root that draws the near ones back is isolated. One that
# draws only the far ones back is a single root smeared by rounding, as (x - 1)^4 multiplied out is.
_NEAR, _MIDDLE, _FAR = Tolerance(1e-5, 4e-4), Tolerance(5e-4, 3e-3), Tolerance(3e-3, 1e-2)
# Rounding swamps an equation that it blurs by this many times the least that it could.
_SWAMPED = Tolerance(500, 10)
# A probe that keeps this share of its distance has moved along the set.
_ALONG = 0.2
# Beyond this dimension, probing every point on the boundary would cost more than the search.
_MOST_PROBED = 3


class Seeds(NamedTuple):
    """Points of the set, with what is known about each.

    Attributes:
        landing: The points.
        dimension: Of the set there.
        radius: How far from it another landing may be, and still be the same root.
        singular: Whether the gradients are dependent.
        hits: How many starts it stands for.
    """

    landing: Landing
    dimension: Int[np.ndarray, " points"]
    radius: Float[np.ndarray, " points"]
    singular: Bool[np.ndarray, " points"]
    hits: Float[np.ndarray, " points"]

    def merged(self, radius: float) -> "Seeds":
        """Keep one seed within each `radius`, with the hits of the rest."""
        kept, owner = merge(self.landing.point, radius)
        return take(self, kept)._replace(hits=np.bincount(owner, self.hits, len(kept)))


def classify(system: System, landing: Landing, hits: np.ndarray) -> Seeds:
    """Return seeds for roots. One that is singular, on a curve or surface, is moved along it."""
    kept, owner = merge(landing.point, closeness(landing.point).max())
    seeds, doubtful = _by_jacobian(system, take(landing, kept), np.bincount(owner, hits))
    if not doubtful.any():
        return seeds
    sure, seeds = take(seeds, ~doubtful), take(seeds, doubtful).merged(_NEAR() / 10)
    _, reach = _probe(system, seeds.landing.point, _NEAR())
    sharp = reach.max(axis=1) < _ALONG * _NEAR()
    isolated = _as_isolated(take(seeds, sharp), 4 * reach[sharp].max(axis=1))
    if sharp.all():
        return concatenate([sure, isolated])
    return concatenate(
        [sure, isolated, _by_hopping(system, take(seeds, ~sharp).merged(_FAR() / 3))]
    )


def normal_space(system: System, landing: Landing) -> Float[np.ndarray, "points rows n"]:
    """Return orthonormal rows that span the equations' gradients, padded with rows of zeros."""
    normals = landing.normals[:, : system.h.size]
    if system.h.size == 1:
        rows, sizes = normals / np.maximum(lengths(normals), 1e-100)[..., None], lengths(normals)
    else:
        _, sizes, rows = np.linalg.svd(np.nan_to_num(normals), full_matrices=False)
    return np.where((sizes > _DEPENDENT())[..., None], rows, 0)


def tangents(system: System, landing: Landing) -> tuple[Points, np.ndarray]:
    """Return a unit vector along a curve at each of its points, and how far off each may be."""
    size, normals = system.unknowns, landing.normals[:, : system.h.size]
    blur = landing.blur[:, : system.h.size].max(axis=1)
    if size == 1:
        return np.ones_like(landing.point), blur
    normals = normals / np.maximum(lengths(normals), 1e-100)[..., None]
    _, sizes, rows = np.linalg.svd(normals, full_matrices=system.h.size < size)
    along, least = rows[:, -1], sizes[:, min(size - 1, system.h.size) - 1]
    clear = ((sizes > _DEPENDENT()).sum(axis=1) == size - 1) & _sharp(landing)
    # Where surfaces touch, each may be met to rounding while the curve is missed by its root.
    blur = np.maximum(blur, np.minimum(blur / np.maximum(least, 1e-100), _CONTACT()))
    if not clear.all():
        points = landing.point[~clear]
        distance = np.clip(1e4 * blur[~clear], _NEAR() / 10, _MIDDLE())
        along[~clear] = _spans(_probe(system, points, distance)[0].point, points)[1][:, 0]
    return along, blur


def lies_on_more(system: System, roots: Seeds) -> np.ndarray:
    """Return which `roots` have more of the set beside them, as at the edge of a flat stretch."""
    reach = _probe(system, roots.landing.point, _MIDDLE())[1].max(axis=1)
    return (reach > _ALONG * _MIDDLE()) & (roots.radius < _FAR())


def _sharp(landing: Landing) -> np.ndarray:
    """Return where rounding does not swamp the equations."""
    return landing.blur.max(axis=1) < _SWAMPED() * closeness(landing.point)


def _by_jacobian(system: System, landing: Landing, hits: np.ndarray) -> tuple[Seeds, np.ndarray]:
    """Return seeds as the Jacobian has them, and which of them it may be wrong about."""
    normals, blur = landing.normals[:, : system.h.size], landing.blur.max(axis=1)
    least = np.linalg.svd(normals, compute_uv=False)[:, -1]
    steep = np.count_nonzero(lengths(normals) > _STEEP, axis=1) >= min(normals.shape[1:])
    singular = ~steep | (least < _DEPENDENT())
    dimension = max(system.unknowns - system.h.size, 0)
    doubtful = singular | ~_sharp(landing) | (blur > 0.01 * least**2)
    if 0 < dimension <= _MOST_PROBED:
        # The set may only touch the region here.
        doubtful |= (np.minimum(*np.abs(system.box.room(landing.point))) < _NEAR() / 10).any(axis=1)
        doubtful |= (landing.blur[:, system.h.size :] > 0).any(axis=1)
    radius = np.maximum(10 * blur / np.maximum(least, _DEPENDENT()), closeness(landing.point))
    return Seeds(landing, np.full(len(hits), dimension), radius, singular, hits), doubtful


def _by_hopping(system: System, seeds: Seeds) -> Seeds:
    """Take the dimension a short way off, since a crossing or an end would misreport it."""
    hopped = _hopped(system, seeds)
    # A hop can also end on a crossing, whose dimension then looks too high.
    highest = hopped.dimension == hopped.dimension.max()
    if hopped.dimension.max() > 1 and highest.mean() < 0.5:
        put(hopped, highest, _hopped(system, take(hopped, highest)))
    return hopped


def _hopped(system: System, seeds: Seeds) -> Seeds:
    probes, reach = _probe(system, seeds.landing.point, _FAR())
    farthest = reach.argmax(axis=1) + np.arange(len(reach)) * reach.shape[1]
    hopped, doubtful = _by_jacobian(system, take(probes, farthest), seeds.hits)
    points = hopped.landing.point[doubtful]
    sizes, _ = _spans(_probe(system, points, _MIDDLE())[0].point, points)
    hopped.dimension[doubtful] = (sizes > _ALONG * _MIDDLE()).sum(axis=1)
    stuck = (reach.max(axis=1) < _ALONG * _FAR()) | (hopped.dimension == 0)
    put(hopped, stuck, _as_isolated(take(seeds, stuck), _FAR()))
    return hopped


def _as_isolated(seeds: Seeds, radius: np.ndarray | float) -> Seeds:
    radius = np.maximum(radius, np.full(len(seeds.hits), _NEAR() / 10))
    return seeds._replace(dimension=np.zeros_like(seeds.dimension), radius=radius)


def _probe(system: System, points: Points, distance: np.ndarray | float) -> tuple[Landing, Points]:
    """Project from both sides of each point, along directions that span the space.

    Returns the landings, and how far each is from its point. One that fails is put back on it.
    """
    size = system.unknowns
    axes = np.linalg.qr(np.random.default_rng(1).normal(size=(size, size))).Q
    # At a crossing, every one of some perpendicular axes may lead straight back.
    axes = np.vstack([axes, 0.87 * axes + 0.5 * np.roll(axes, 1, axis=0) * (size > 1)])
    offsets = np.vstack([axes, -axes]) * np.reshape(distance, (-1, 1, 1))
    probes = land_all(system, (points[:, None] + offsets).reshape(-1, size))
    origins = np.repeat(points, 4 * size, axis=0)
    reach = lengths(probes.point - origins).reshape(-1, 4 * size)
    lost = ~probes.found | (reach > 3 * np.reshape(distance, (-1, 1))).ravel()
    probes.point[lost], reach[lost.reshape(reach.shape)] = origins[lost], 0
    return probes, reach


def _spans(probes: Points, points: Points) -> tuple[np.ndarray, np.ndarray]:
    """Return the sizes and directions of the probes' spread. Opposite pairs cancel curvature."""
    size = points.shape[1]
    sides = probes.reshape(len(points), 2, 2 * size, size)
    return np.linalg.svd((sides[:, 0] - sides[:, 1]) / 8**0.5, full_matrices=False)[1:]
