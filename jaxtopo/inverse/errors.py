"""Quick errors from the solver's last model, that know about bounds, seams and collapse points.

The prior is even over the space's span. Expectation propagation cuts the Gaussian likelihood off at
its edges, one coordinate at a time, and each cone's radius is then integrated over.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from jaxtopo.numerics import cholesky, norm, solve_positive
from jaxtopo.solve import Quadratic, regularised
from jaxtopo.spaces.base import Point, Space

UNCONSTRAINED_ERROR = 0.5 / 12**0.5
"""An error above this share of the range is more than half that of knowing nothing."""

# Nodes for each integral. They reach this many sigma, or this many decay lengths from a bound.
_NODES, _SIGMAS, _DECAYS = 16, 4.0, 8.0
_LEAST_PRECISION = 1e-20
# The length of the steps that turn errors into the parameters' own units.
_PROBE = 2e-3
# A radius counts for more if it leaves the base freer, and a freer base loosens other coordinates.
# A model that is linear about the minimum overstates both, so each is taken only in part. These
# two were chosen for their coverage on simulated flares.
_VOLUME_POWER, _BASE_SHARE = 0.25, 0.2


class _Likelihood(NamedTuple):
    """exp(slope * x - precision * x^2 / 2) for x from `lowest` to `highest`, in each coordinate."""

    precision: Array
    slope: Array
    lowest: Array
    highest: Array

    def support(self) -> tuple[Array, Array]:
        """Return the ends of the stretch that holds nearly all of it."""
        peak = jnp.clip(self.slope / self.precision, self.lowest, self.highest)
        fall = jnp.abs(self.slope - self.precision * peak)
        reach = jnp.minimum(_SIGMAS * jax.lax.rsqrt(self.precision), _DECAYS / fall)
        return jnp.maximum(self.lowest, peak - reach), jnp.minimum(self.highest, peak + reach)

    def weights(self, x: Float[Array, "... nodes"]) -> Float[Array, "... nodes"]:
        """Return its share at each of the places `x`."""
        return jax.nn.softmax(x * (self.slope[..., None] - self.precision[..., None] * x / 2))

    def moments(self) -> tuple[Array, Array]:
        """Return its mean and variance."""
        x = _nodes(*self.support())
        weights = self.weights(x)
        mean = jnp.sum(weights * x, axis=-1)
        return mean, jnp.sum(weights * (x - mean[..., None]) ** 2, axis=-1)


def step_errors(
    space: Space, point: Point, model: Quadratic, order: int = 1
) -> tuple[Float[Array, " dimension"], Float[Array, "dimension dimension"]]:
    """Return how far the truth may be from `point`, in the units of `Space.step`.

    Args:
        space: Gives the bounds and the cones.
        point: A minimum of chi-square.
        model: The solver's model there, for a residual in units of sigma.
        order: The power of a cone's radius that the data follow near its apex.

    Returns:
        The posterior's root-mean-square step in each coordinate, and a covariance for their
        correlations.

    >>> from jaxtopo import spaces
    >>> flat = Quadratic(jnp.zeros(()), jnp.zeros(1), jnp.zeros((1, 1)))
    >>> round(float(360 * step_errors(spaces.Circle(360), 10.0, flat)[0][0]))  # nothing is known
    104
    """
    lowest, highest = space.span(point)
    identity = jnp.eye(space.dimension, dtype=lowest.dtype)

    def sweep(_: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        # Each bound acts on the other coordinates as a Gaussian of this precision and slope.
        precision, slope = state[:2]
        covariance = solve_positive(regularised(model.information, precision), identity)
        # What the data and the other bounds say of each coordinate. Written so, it stays exact
        # where that is very little, as it is for a radius at its apex.
        trades = covariance / jnp.diag(covariance)[:, None]
        alone = (
            jnp.maximum(jnp.sum(trades * model.information, axis=-1), _LEAST_PRECISION),
            jnp.sum(trades * (slope * (1 - identity) - model.gradient), axis=-1),
        )
        mean, variance = _Likelihood(*alone, lowest, highest).moments()
        precision = jnp.maximum(1 / variance - alone[0], 0)
        slope = mean * (alone[0] + precision) - alone[1]
        return precision, slope, *alone, mean**2 + variance, covariance

    even = 12 / (highest - lowest) ** 2
    start = even, even * (lowest + highest) / 2, even, even, even, identity
    *_, precision, slope, squares, covariance = jax.lax.fori_loop(0, 2, sweep, start)
    for cone in space.collapses:
        each = _Likelihood(precision, slope, lowest, highest)
        squares = _with_collapse(squares, covariance, each, cone, order)
    return jnp.sqrt(squares), covariance


def parameter_errors(space: Space, point: Point, model: Quadratic) -> PyTree:
    """Return the errors of `step_errors` in each parameter's own unit, like `Space.separation`."""
    errors, covariance = step_errors(space, point, model)
    scale = jax.lax.rsqrt(jnp.diag(covariance))
    axes = cholesky(regularised(covariance * scale * scale[:, None], 0.0)).T * errors
    lengths = norm(axes) / _PROBE
    probes = axes / jnp.where(lengths == 0, 1, lengths)[:, None]
    # A bound can cut a parameter's step short in one direction, but not in both.
    gaps = space.separation(space.step(point, jnp.stack([probes, -probes])), point)
    return jax.tree.map(lambda gap: norm(jnp.moveaxis(gap.max(axis=0), 0, -1) * lengths), gaps)


def _nodes(low: Array, high: Array) -> Float[Array, "... nodes"]:
    places = (jnp.arange(_NODES, dtype=low.dtype) + 0.5) / _NODES
    return low[..., None] + (high - low)[..., None] * places


def _with_collapse(
    squares: Array, covariance: Array, each: _Likelihood, cone: range, order: int
) -> Array:
    """Average a cone's mean squares over its radius: the smaller, the less the base is seen."""
    at, base = cone.start, slice(cone.start + 1, cone.stop)
    radius = jnp.maximum(-each.lowest[at], 1e-6)
    # The model is linear in this power of the radius, scaled to agree with a small step.
    unit = radius / order
    seen = _Likelihood(each.precision[at], each.slope[at], -unit, unit * (radius**-order - 1))
    ends = (jnp.maximum(1 + end / unit, 0) ** (1 / order) for end in seen.support())
    ratios = _nodes(*ends)
    steps = unit * (ratios**order - 1)
    weights = seen.weights(steps)

    # The base is known by the signal that a radius would give, times the one that was measured.
    strength = (ratios * jnp.minimum(ratios, 1))[:, None] ** order
    faded = jnp.maximum(each.precision[base] * strength, _LEAST_PRECISION)
    mean, variance = _Likelihood(
        faded, each.slope[base] * strength, each.lowest[base], each.highest[base]
    ).moments()
    weights *= jnp.prod(variance ** (_VOLUME_POWER / 2), axis=-1)
    weights /= weights.sum()
    of_base = jnp.sum(weights[:, None] * (mean**2 + variance), axis=0)

    # Whatever trades against these coordinates shares their wider spread.
    inside = slice(cone.start, cone.stop)
    wider = jnp.maximum(jnp.append(jnp.sum(weights * steps**2), of_base) - squares[inside], 0)
    trades = (covariance[:, inside] / jnp.diag(covariance)[inside]) ** 2
    squares += jnp.sum(trades * wider.at[1:].multiply(_BASE_SHARE), axis=-1)
    return squares.at[inside].set(
        jnp.append(jnp.sum(weights * (radius * (ratios - 1)) ** 2), of_base)
    )
