"""Searching for the places where a space is glued differently from a forward model's data."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxtopo import solve
from jaxtopo.batching import map_chunks, take
from jaxtopo.inverse.forward import Forward, data_shape, require_finite
from jaxtopo.inverse.topology.findings import Pairs, TopologyReport, false_gluings, missed_gluings
from jaxtopo.numerics import as_float, as_real, key_or_default, norm, require_counts, solve_positive
from jaxtopo.spaces.base import Point, Space
from jaxtopo.spaces.seams import canonical, crossings, with_edges

MAX_POINTS = 8192

# Two points are distant if their embeddings are this far apart: an eighth of an interval.
_DISTANT = 0.25
# Data are the same if they differ by less than this share of the change over a whole range, plus
# this many times their rounding. Across a seam they differ if by more than this many times that.
_SAME, _ROUNDINGS, _DIFFERENT = 3e-6, 3.0, 20.0
# The step that measures slope and rounding. Data are scaled so that rounding is at most the second.
_NUDGE, _MOST_ROUNDING = 3e-5, 1e-6
# Two ends count as one if they would meet within this share of the range, as 0 and 359 degrees do.
_SHORTFALL = 0.02
# Each point's twin is sought from this many starts of each of three kinds.
_STARTS, _STEPS, _CHUNK = 4, 40, 16


class _Survey(NamedTuple):
    """Points all over the space, their scaled data, and the least difference that counts."""

    points: Point
    data: Float[Array, "points values"]
    tolerance: Float[Array, " points"]
    scale: Float[Array, " values"]


def check_topology(
    forward: Forward, space: Space, *, points: int = 512, key: PRNGKeyArray | None = None
) -> TopologyReport:
    """Find where `space` is wrong for `forward`, before any network is trained.

    It looks for missed gluings, which are distant points that give the same data, and for false
    ones, which are glued points that give different data. It is a search, not a proof: it does not
    see a coincidence at isolated points inside the space.

    Args:
        forward: Maps one point to a real or complex array, without noise. It must work under `jit`.
        space: The space to check.
        points: How many points to seek twins for, most of them on bounds.
        key: Seeds the search. The default is fixed, so a rerun repeats.

    >>> import jaxtopo as jt
    >>> forward = lambda point: jnp.exp(1j * jnp.radians(point["phase"]))
    >>> report = check_topology(forward, jt.spaces.Product(phase=jt.spaces.Interval(0, 360)))
    >>> print(report.findings[0].message)
    phase = 0 and phase = 360 give the same data. Declare phase as a Circle of period about 360.
    """
    data_shape(forward, space)
    require_counts(points=points)
    if not 64 <= points <= MAX_POINTS:
        raise ValueError(f"points must be from 64 to {MAX_POINTS:,}, not {points}")
    # Each bound needs a few points of its own.
    points = max(points, 32 * space.dimension)
    model, keys = Partial(forward), jax.random.split(key_or_default(key), 3)
    survey = jax.device_get(_survey(model, space, keys[0], points))
    require_finite(space, survey.points, survey.data, "the forward model")
    ignored, twins = jax.device_get(_twins(model, space, survey, keys[1]))
    torn = jax.device_get(_torn(model, space, survey, keys[2]))
    return TopologyReport(
        (
            *missed_gluings(space, survey.points, ignored, twins),
            *false_gluings(space, survey.points, torn),
        )
    )


def _values(forward: Forward, point: Point) -> Float[Array, " values"]:
    return as_real(jnp.ravel(as_float(forward(point))))


def _over(forward: Forward, space: Space, points: Point) -> Float[Array, "*batch values"]:
    batch = space.embed(points).shape[:-1]
    return map_chunks(jax.vmap(functools.partial(_values, forward)), points, batch, 16 * _CHUNK)


def _joined(*batches: Point) -> Point:
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *batches)


def _size(values: Float[Array, "*batch values"]) -> Float[Array, "*batch"]:
    return norm(values) / values.shape[-1] ** 0.5


@functools.partial(jax.jit, static_argnames="count")
def _survey(forward: Partial, space: Space, key: PRNGKeyArray, count: int) -> _Survey:
    point_key, nudge_key = jax.random.split(key)
    points = with_edges(space, point_key, count)
    lowest, highest = space.span(points)
    way = jnp.where(highest > -lowest, 1, -1) * jax.random.uniform(
        nudge_key, lowest.shape, minval=0.5
    )
    nudged = space.step(points, _NUDGE * jnp.arange(3)[:, None, None] * way)
    here, near, far = _over(forward, space, nudged)
    # Over so short a step a second difference is all rounding. Judging each value by it keeps a
    # small unit from hiding a signal, and a value that is only rounding from posing as one.
    rounding = jnp.abs(far - 2 * near + here)
    spread = jnp.nanmax(here, axis=0) - jnp.nanmin(here, axis=0)
    scale = jnp.fmax(spread / 4, jnp.nanquantile(rounding, 0.9, axis=0) / _MOST_ROUNDING)
    scale = jnp.where((scale > 0) & jnp.isfinite(scale), scale, 1)
    slope = _size((near - here) / scale) / _NUDGE
    # A nudge that happens to cross a jump in the data would excuse any difference.
    slope = jnp.fmin(slope, 10 * jnp.nanquantile(slope, 0.9))
    noise = jnp.fmin(_size(rounding / scale), _MOST_ROUNDING)
    return _Survey(points, here / scale, _SAME * slope + _ROUNDINGS * noise, scale)


@jax.jit
def _twins(
    forward: Partial, space: Space, survey: _Survey, key: PRNGKeyArray
) -> tuple[Pairs, Pairs]:
    """Return the axes along which each point's data never change, and its other twins."""
    z = space.embed(survey.points)

    def for_one(row: Array) -> tuple[Pairs, Pairs]:
        point, data, tolerance = take((survey.points, survey.data, survey.tolerance), row)
        keys = jax.random.split(jax.random.fold_in(key, row), 2)

        def residual(other: Point) -> Array:
            return _values(forward, other) / survey.scale - data

        def distant(others: Point) -> Array:
            return norm(space.embed(others) - z[row]) > _DISTANT

        along = _along_axes(space, point, keys[0])
        same = _size(jax.vmap(jax.vmap(residual))(along)) <= tolerance
        ignored = Pairs(take(along, 0), same.all(axis=0) & distant(along).any(axis=0))

        gaps = jnp.where(distant(survey.points), _size(survey.data - data), jnp.inf)
        alike = take(survey.points, jax.lax.top_k(-gaps, _STARTS)[1])
        starts = _joined(alike, _far_starts(space, point, keys[1]))
        found, same = jax.vmap(lambda start: _descend(residual, space, point, start, tolerance))(
            starts
        )
        return ignored, Pairs(found, same & distant(found))

    return map_chunks(jax.vmap(for_one), jnp.arange(len(z)), (len(z),), _CHUNK)


def _along_axes(space: Space, point: Point, key: PRNGKeyArray) -> Point:
    """Return three points along each axis through `point`, the first far from it."""
    lowest, highest = space.span(point)
    draws = jax.random.uniform(key, (3, space.dimension))
    longer = jnp.where(highest > -lowest, highest, lowest)
    lengths = (lowest + draws * (highest - lowest)).at[0].set(longer * (0.6 + 0.3 * draws[0]))
    return space.step(point, lengths[..., None] * jnp.eye(space.dimension))


def _far_starts(space: Space, point: Point, key: PRNGKeyArray) -> Point:
    """Return starts that keep most of `point`, with any bound traded for the other, and others."""
    lowest, highest = space.span(point)
    places, chances = jax.random.uniform(key, (2, 2 * _STARTS, space.dimension))
    share = jnp.linspace(0, 1, 2 * _STARTS)[:, None] ** 2
    steps = jnp.where(chances < share, lowest + places * (highest - lowest), 0)
    across = jnp.where(lowest == 0, highest, jnp.where(highest == 0, lowest, steps))
    return space.step(point, steps.at[:_STARTS].set(across[:_STARTS]))


def _descend(
    residual: solve.Residual, space: Space, point: Point, start: Point, tolerance: Array
) -> tuple[Point, Bool[Array, ""]]:
    """Return the best match for `point` from `start`, and whether its data are the same."""
    found = solve.least_squares(residual, space, start, max_steps=_STEPS)
    cost, gradient, information = found.model
    count = jax.eval_shape(residual, start).size
    # With the bounds lifted, would a short step further close the gap?
    system = solve.regularised(information, cost)
    further = -solve_positive(system, gradient[:, None])[:, 0]
    closes = (-jnp.sum(further * gradient) > 0.98 * cost) & (jnp.abs(further).max() < _SHORTFALL)
    ours, theirs = space.span(point), space.span(found.point)
    opposite = ((ours[0] == 0) & (theirs[1] == 0)) | ((ours[1] == 0) & (theirs[0] == 0))
    nearly = closes & opposite[jnp.argmax(jnp.abs(further) * jnp.sqrt(jnp.diag(information)))]
    return found.point, (jnp.sqrt(cost / count) <= tolerance) | nearly


@jax.jit
def _torn(forward: Partial, space: Space, survey: _Survey, key: PRNGKeyArray) -> Pairs:
    """Return pairs of glued points, along the second axis, and whether their data differ."""
    close, crossed = crossings(space, key, len(survey.data))
    # A collapse point has many names too, and there one name is given twice on either side.
    names = jax.tree.map(
        lambda *pair: jnp.repeat(jnp.stack(pair, axis=1), 2, axis=1),
        survey.points,
        canonical(space, survey.points),
    )
    points = _joined(close, names)
    before, across, after = _size(jnp.diff(_over(forward, space, points) / survey.scale, axis=1)).T
    usual = jnp.median(survey.tolerance)
    floor = _DIFFERENT * jnp.append(
        jnp.full(len(crossed), usual), jnp.maximum(survey.tolerance, usual)
    )
    glued = jnp.append(crossed, jnp.ones_like(crossed))
    return Pairs(take(points, np.s_[:, 1:3]), glued & (across > 10 * (before + after) + floor))
