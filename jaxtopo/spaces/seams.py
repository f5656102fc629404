"""Finding the places where a space is glued or ends, from its methods alone."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxtopo.numerics import norm
from jaxtopo.spaces.base import Point, Space
from jaxtopo.spaces.points import as_vector

# A path is cut into this many pieces, then the piece with the largest jump, for this many rounds.
_PIECES, _ROUNDS = 16, 4
# Coordinates that move by more than this share of their spread within one last piece have jumped.
_JUMP = 0.05
_NEGLIGIBLE = 1e-6
# A point may lie this far off the embedding, as one that was saved with three decimals does.
_ROUNDING = 3e-3


def canonical(space: Space, point: Point) -> Point:
    """Return `point` in the coordinates that predictions use."""
    return space.unembed(space.embed(point))


def outside(space: Space, z: Float[Array, "*batch embedding"]) -> Bool[Array, "*batch embedding"]:
    """Return the coordinates in which `z` is off the embedding, or NaN."""
    return ~(jnp.abs(space.embed(space.unembed(z)) - z) <= _ROUNDING)


def with_edges(space: Space, key: PRNGKeyArray, count: int) -> Point:
    """Draw points, and push three quarters of them to the end of one parameter's span."""
    points = space.sample(key, (count,))
    lowest, highest = space.span(points)
    # Rounding could leave a step of the exact length just short of the bound.
    ends = 1.001 * jnp.where((jnp.arange(count) % 2 == 0)[:, None], lowest, highest)
    turn = jnp.arange(count) // 2
    chosen = jax.nn.one_hot(turn % space.dimension, space.dimension, dtype=bool)
    pushed = chosen & (4 * jnp.arange(count) >= count)[:, None]
    return space.step(points, jnp.where(pushed, ends, 0))


def coordinate_spreads(space: Space, key: PRNGKeyArray) -> Float[Array, " coordinates"]:
    """Return about how far each coordinate varies over the space."""
    spreads = jnp.ptp(as_vector(space, with_edges(space, key, 1024)), axis=0)
    return jnp.where(spreads > 0, spreads, 1)


def sharpest_turn(
    values: Callable[[Float[Array, " n"]], Float[Array, "n k"]],
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Return the start and the length of the short piece of [0, 1] where `values` move most."""

    def narrow(_: Array, piece: tuple[Array, Array]) -> tuple[Array, Array]:
        start, length = piece
        places = start + length * jnp.linspace(0, 1, _PIECES + 1)
        return places[jnp.argmax(norm(jnp.diff(values(places), axis=0)))], length / _PIECES

    return jax.lax.fori_loop(0, _ROUNDS, narrow, (jnp.zeros(()), jnp.ones(())))


def crossings(space: Space, key: PRNGKeyArray, count: int) -> tuple[Point, Bool[Array, " count"]]:
    """Walk `count` paths, and return four close points on each, and whether a seam lies between.

    The points' axes are (path, 4). If the coordinates jump anywhere on the path, they jump between
    the middle two.
    """
    start_key, way_key = jax.random.split(key)
    starts, spreads = space.sample(start_key, (count,)), coordinate_spreads(space, key)
    lowest, highest = space.span(starts)
    ways = jax.random.uniform(way_key, lowest.shape, minval=lowest, maxval=highest)

    def one(start: Point, way: Array) -> tuple[Point, Array]:
        def walk(places: Array) -> Point:
            return canonical(space, space.step(start, places[:, None] * way))

        place, length = sharpest_turn(lambda places: as_vector(space, walk(places)) / spreads)
        # The middle piece is widened, so that rounding cannot move the seam out of it.
        points = walk(place + length * jnp.array([-4, -1, 2, 5]))
        moves = norm(jnp.diff(as_vector(space, points) / spreads, axis=0))
        return points, moves[1] > jnp.maximum(_JUMP, 10 * (moves[0] + moves[2]))

    return jax.vmap(one)(starts, ways)


def near_seam(space: Space, points: Point, width: float) -> Bool[Array, "*batch"]:
    """Return whether a step of `width` in some direction crosses a seam."""
    spreads = coordinate_spreads(space, jax.random.key(0))
    points = canonical(space, points)

    def crosses(delta: Array) -> Array:
        there = canonical(space, space.step(points, delta))
        jump = as_vector(space, there) - as_vector(space, space.lift(there, points))
        return norm(jump / spreads) > _NEGLIGIBLE

    axes = width * jnp.eye(space.dimension)
    return jax.lax.map(crosses, jnp.concatenate([axes, -axes])).any(axis=0)
