"""Points at given arc lengths along a parabola."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtopo.numerics import polynomial

# Abscissa over arc length as a power series in bend = (2 * curvature * arc length)^2.
_SERIES = (1.0, -1 / 6, 13 / 120, -493 / 5040, 37369 / 362880, -4732249 / 39916800)
_SERIES_SLOPE = tuple(power * coefficient for power, coefficient in enumerate(_SERIES))[1:]


def point_at(
    arc_length: Float[Array, "*batch"], curvature: Float[Array, "*#batch"]
) -> tuple[Float[Array, "*batch"], Float[Array, "*batch"]]:
    """Return the point of y = curvature * x^2 at `arc_length` from the vertex.

    >>> [round(float(part), 4) for part in point_at(jnp.array(1.478943), jnp.array(1.0))]
    [1.0, 1.0]
    """
    x = arc_length * _foreshortening((2 * curvature * arc_length) ** 2)
    return x, curvature * x * x


def _series_limit(bend: Array) -> float:
    """Return where the series takes over: the closed forms cancel towards a bend of 0."""
    return float(jnp.finfo(bend.dtype).eps) ** (1 / len(_SERIES))


@jax.custom_jvp
@jax.jit
def _foreshortening(bend: Array) -> Array:
    """Return abscissa over arc length."""
    limit = _series_limit(bend)
    # With slope = 2 * curvature * x, solve (slope * sqrt(1 + slope^2) + asinh(slope)) / 2 = length.
    length = jnp.sqrt(jnp.maximum(bend, limit))
    # This guess joins the limits of a straight and a folded parabola, and is within 1% between.
    slope = length * jax.lax.rsqrt(
        jnp.sqrt(1 + length**2 * (2 / 3 + length / 10) / (1 + 0.4 * length))
    )
    for _ in range(3 if bend.dtype == jnp.float64 else 2):
        secant = jnp.sqrt(1 + slope * slope)
        slope = slope / 2 + (length - jnp.log(slope + secant) / 2) / secant
    return jnp.where(bend < limit, polynomial(_SERIES, jnp.minimum(bend, limit)), slope / length)


@_foreshortening.defjvp
def _foreshortening_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (bend,), limit = primals, _series_limit(primals[0])
    ratio = _foreshortening(bend)
    large = jnp.maximum(bend, limit)
    implicit = (jax.lax.rsqrt(1 + large * ratio * ratio) - ratio) / (2 * large)
    series = polynomial(_SERIES_SLOPE, jnp.minimum(bend, limit))
    return ratio, jnp.where(bend < limit, series, implicit) * tangents[0]
