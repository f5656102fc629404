"""The laws that every space must keep, for our spaces and for yours."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxtopo import precision
from jaxtopo.batching import take
from jaxtopo.numerics import key_or_default, norm, stack
from jaxtopo.spaces.base import Point, Space, require_space
from jaxtopo.spaces.points import in_words, parameters, ranges
from jaxtopo.spaces.seams import canonical, crossings, with_edges

Claim = tuple[Array, Point]
"""Whether a claim holds at each of some points, and those points."""

_COUNT = 512
# Errors of this many times the dtype's resolution count as rounding.
_ROUNDING = 1000
# `unembed` may end this many times farther from a vector than some point of the space lies.
_SLACK = 5.0
# Two points are close within this share of the space's diameter.
_CLOSE = 0.03
_BATCHES = ((), (0,), (1,), (2, 3))


def check_laws(space: Space, *, key: PRNGKeyArray | None = None, float64: bool = True) -> None:
    """Raise an `AssertionError` that names every law that `space` breaks, and where.

    The laws are: any batch shape; the round trip; a nearest point for vectors off the embedding;
    continuity across each seam; a distance that respects the gluing; and finite values and
    gradients at singular points. They are tried on random points, many on bounds and seams.

    Args:
        space: The space to check.
        key: Seeds the points. The default is fixed.
        float64: Whether to check in float64 as well as in float32.

    >>> from jaxtopo import spaces
    >>> check_laws(spaces.Circle(), float64=False)
    """
    require_space(space)
    try:
        hash(space)
    except TypeError:
        raise AssertionError(
            f"{space} is not hashable: make it a frozen dataclass of numbers, tuples and spaces"
        ) from None
    key = key_or_default(key)
    for double in (False, True)[: 1 + float64]:
        with precision.switched(double):
            # The other laws take the shapes on trust.
            broken = list(_broken_shapes(space)) or list(_broken_values(space, key))
        if broken:
            heading = f"{space} breaks these laws in {'float64' if double else 'float32'}:"
            raise AssertionError("\n- ".join([heading, *broken]))


def _broken_shapes(space: Space) -> Iterator[str]:
    def everything(batch: tuple[int, ...], dtype: Any) -> dict[str, tuple[Any, Any]]:
        point, lone = jax.tree.map(
            lambda leaf: leaf.astype(dtype),
            [space.sample(jax.random.key(0), shape) for shape in (batch, ())],
        )
        z, delta = space.embed(point), jnp.zeros((*batch, space.dimension), dtype)
        return {
            "embed": (z, jnp.zeros((*batch, space.embedding_dimension), dtype)),
            "unembed": (space.unembed(z), point),
            "distance": (space.distance(point, lone), jnp.zeros(batch, dtype)),
            "step": (space.step(lone, delta), point),
            "lift": (space.lift(point, lone), point),
            "span": (space.span(point), (delta, delta)),
            "room": (space.room(point), (delta, delta)),
        }

    # With float64 at hand, float32 points must still stay float32.
    for batch, dtype in [(batch, jnp.result_type(float)) for batch in _BATCHES] + [((2,), "f4")]:
        law = f"Batch shapes and dtypes: for a batch {batch} of {np.dtype(dtype)},"
        try:
            results = jax.eval_shape(functools.partial(everything, batch, dtype))
        except (TypeError, ValueError, IndexError) as error:
            yield f"{law} tracing raises {type(error).__name__}: {str(error).splitlines()[0]}"
            return
        for method, pair in results.items():
            found, wanted = (jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", p) for p in pair)
            if found != wanted:
                yield f"{law} {method} gives {found}, not {wanted}"
                return


def _broken_values(space: Space, key: PRNGKeyArray) -> Iterator[str]:
    for law, (holds, points) in jax.device_get(_claims(space, key)).items():
        if not holds.all():
            where = in_words(space, take(points, holds.argmin()))
            yield f"{law}: it fails at {(~holds).sum()} of {len(holds)} points, such as {where}"


# This runs once on few points, so compiling is nearly all of its cost.
@functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
def _claims(space: Space, key: PRNGKeyArray) -> dict[str, Claim]:
    point_key, law_key = jax.random.split(key)
    points = with_edges(space, point_key, _COUNT)
    laws: list[Callable[[Space, Point, PRNGKeyArray], dict[str, Claim]]]
    laws = [_round_trip, _nearest_point, _continuity, _distance, _finiteness]
    return {name: claim for law in laws for name, claim in law(space, points, law_key).items()}


def _rounding(z: Array) -> Array:
    return _ROUNDING * jnp.finfo(z.dtype).eps * jnp.maximum(1, norm(z))


def _diameter(space: Space, points: Point) -> Array:
    return jnp.nanmax(space.distance(points, _others(points, 1)))


def _others(points: Point, shift: int) -> Point:
    return jax.tree.map(lambda leaf: jnp.roll(leaf, shift, axis=0), points)


def _relative_separation(space: Space, a: Point, b: Point) -> Array:
    """Return the largest distance in any parameter, as a share of its range."""
    gaps = parameters(space, space.separation(a, b))
    return stack(*(gaps[name] / size for name, size in ranges(space).items())).max(axis=-1)


def _round_trip(space: Space, points: Point, key: PRNGKeyArray) -> dict[str, Claim]:
    z, again = space.embed(points), canonical(space, points)
    # At a collapse the coordinates may differ, so they are compared on ordinary draws alone.
    draws = space.sample(key, (_COUNT,))
    returned = _relative_separation(space, canonical(space, draws), draws) < 1e-3
    still = space.step(points, jnp.zeros(space.dimension))
    return {
        "Round trip: unembed(embed(p)) is p": (
            (norm(space.embed(again) - z) <= _rounding(z)) & returned,
            points,
        ),
        "Round trip: a step of zero stays put": (
            norm(space.embed(still) - z) <= _rounding(z),
            points,
        ),
    }


def _nearest_point(space: Space, points: Point, key: PRNGKeyArray) -> dict[str, Claim]:
    z = space.embed(points)
    sizes = jax.random.permutation(key, jnp.geomspace(1e-2, 1e2, _COUNT))[:, None]
    nudges = sizes * jax.random.normal(key, z.shape)
    found = space.unembed(z + nudges)
    landed = space.embed(found)
    inside = space.embed(space.step(canonical(space, found), jnp.zeros(space.dimension)))
    return {
        "Nearest point: any vector unembeds into the space": (
            norm(inside - landed) <= _rounding(landed),
            points,
        ),
        "Nearest point: a vector near embed(p) unembeds near p": (
            norm(landed - z - nudges) <= _SLACK * norm(nudges),
            points,
        ),
    }


def _continuity(space: Space, points: Point, key: PRNGKeyArray) -> dict[str, Claim]:
    close = crossings(space, key, _COUNT)[0]
    before, after = take(close, np.s_[:, 1]), take(close, np.s_[:, 2])
    z = space.embed(points)
    # A seam that the embedding tears open, but `distance` knows, has close points on either side.
    pairs = space.distance(take(points, np.s_[:, None]), points) < _CLOSE * _diameter(space, points)
    gaps = jnp.where(pairs & ~jnp.eye(_COUNT, dtype=bool), norm(z[:, None] - z), jnp.nan)
    torn = gaps > jnp.maximum(0.5, 10 * jnp.nanmedian(gaps))
    return {
        "Continuity: the embedding does not jump at a seam": (
            (norm(space.embed(before) - space.embed(after)) < 0.05) & ~torn.any(axis=1),
            before,
        ),
        "Distance: it is small across a seam": (
            space.distance(before, after) < 0.01 * _diameter(space, points),
            before,
        ),
    }


def _distance(space: Space, points: Point, key: PRNGKeyArray) -> dict[str, Claim]:
    second, third = (space.sample(key, (_COUNT,)) for key in jax.random.split(key))
    direct = space.distance(points, second)
    slack = _rounding(space.embed(points)) * _diameter(space, points)
    detour = space.distance(points, third) + space.distance(third, second)
    lifted = space.embed(space.lift(points, second))
    return {
        "Distance: it is 0 between two names for one point, and only then": (
            (space.distance(points, canonical(space, points)) <= slack) & (direct > 0),
            points,
        ),
        "Distance: it is symmetric, and no detour is shorter": (
            (jnp.abs(space.distance(second, points) - direct) <= slack)
            & (direct <= detour + slack),
            points,
        ),
        "Distance: lift gives the same point": (
            norm(lifted - space.embed(points)) <= _rounding(lifted),
            points,
        ),
    }


def _finiteness(space: Space, points: Point, key: PRNGKeyArray) -> dict[str, Claim]:
    # Singular points lie where coordinates are zero or equal: the origin, the axes, the diagonals.
    size = space.embedding_dimension
    special = jax.random.randint(key, (_COUNT, size), -1, 2).astype(float).at[0].set(0)
    special = special.at[1 : 1 + min(size, _COUNT // 2)].set(jnp.eye(size)[: _COUNT // 2])
    vectors = jnp.concatenate([special, space.embed(points)])

    def total(tree: Any) -> Array:
        return jnp.asarray(sum(leaf.sum() for leaf in jax.tree.leaves(tree)))

    def everything(z: Array, delta: Array) -> Array:
        point = space.unembed(z)
        return total([space.embed(point), space.distance(point, point), space.step(point, delta)])

    def finite(z: Array) -> Array:
        both = jax.value_and_grad(everything, (0, 1))(z, jnp.zeros(space.dimension))
        return jnp.isfinite(total(both))

    return {
        "Finiteness: values and gradients are finite, at singular points too": (
            jax.vmap(finite)(vectors),
            space.unembed(vectors),
        )
    }
