"""Drawing from the posterior about a minimum, with an ensemble of Markov chains.

Walkers are steps from the minimum, within the space's span. There a seam is no edge, a bound is a
wall, and a collapse point is a wide region in which the base is free.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.numerics import cholesky, require_counts, solve_positive
from jaxtopo.solve import Residual, linearise, regularised
from jaxtopo.spaces.base import Point, Space

MAX_SAMPLES = 100_000

# Chains start at twice the formal errors, at this inverse temperature, and cool over this share of
# the burn-in. Started cold, they are slow to find a collapse point beside the minimum.
_START_WIDTH, _HOTTEST, _COOLING = 2.0, 0.25, 0.45
# This share of moves redraws one coordinate, among those with errors above this share of a range.
_REDRAWS, _LOOSE = 0.25, 0.02
# Sweeps of burn-in for each parameter, and at least; and between two samples of one chain.
_SWEEPS_PER_PARAMETER, _LEAST_SWEEPS, _THINNING = 12, 64, 8


class _Half(NamedTuple):
    """Half of the walkers, which move by differences between those of the other half."""

    places: Float[Array, "walkers dimension"]
    heights: Float[Array, " walkers"]


def require_samples(samples: int) -> None:
    """Raise unless this many samples can be drawn for each row."""
    require_counts(samples=samples)
    if not 2 <= samples <= MAX_SAMPLES:
        raise ValueError(f"samples must be from 2 to {MAX_SAMPLES:,}, not {samples}")


def sample_steps(
    residual: Residual,
    space: Space,
    point: Point,
    key: PRNGKeyArray,
    samples: int,
    held: Array | bool = False,
) -> Float[Array, "samples dimension"]:
    """Return steps from `point` to draws from exp(-|residual|^2 / 2) times the prior.

    Coordinates that are `held` stay where they are.
    """
    lowest, highest = space.span(point)
    size, width = space.dimension, highest - lowest
    walkers = 8 * max(2, math.ceil(size / 4))
    kept = math.ceil(samples / (2 * walkers))
    # A longer run is asked for to be surer, so its burn-in grows too.
    burn_in = max(_LEAST_SWEEPS, _SWEEPS_PER_PARAMETER * size, _THINNING * kept // 2)
    rounds = math.ceil(burn_in / _THINNING) + kept
    moves = 2 * _THINNING * rounds

    @jax.vmap
    def height(step: Array) -> Array:
        misfit = residual(space.step(point, step))
        value = space.log_density(point, step) - jnp.sum(misfit.real**2 + misfit.imag**2) / 2
        inside = jnp.all((step >= lowest) & (step <= highest)) & ~jnp.isnan(value)
        return jnp.where(inside, value, -jnp.inf).astype(step.dtype)

    with jax.default_matmul_precision("highest"):
        model = linearise(residual, space, point, jnp.zeros_like(lowest))
        identity = jnp.eye(size, dtype=lowest.dtype)
        covariance = solve_positive(regularised(model.information, 12 / width**2), identity)
        start_key, walk_key = jax.random.split(key)
        normal = jax.random.normal(start_key, (2 * walkers, size), lowest.dtype)
        starts = _START_WIDTH * normal @ cholesky(regularised(covariance, 0.0)).T
    # Starts past a wall are mirrored back.
    starts = jnp.where(starts < lowest, 2 * lowest - starts, starts)
    starts = jnp.clip(jnp.where(starts > highest, 2 * highest - starts, starts), lowest, highest)
    starts = jnp.where(held, 0, starts)
    shares = jnp.where(held, 0, jnp.sqrt(jnp.diag(covariance)) / width)
    looseness = jnp.cumsum(jnp.maximum(shares - _LOOSE, 0))
    summit = space.log_density(point, jnp.zeros_like(lowest)) - model.cost / 2

    def move(index: Array, halves: tuple[_Half, _Half]) -> tuple[_Half, _Half]:
        ours, others = halves
        draws = jax.random.uniform(jax.random.fold_in(walk_key, index), (5, walkers), lowest.dtype)
        first = (draws[0] * walkers).astype(int)
        second = (first + 1 + (draws[1] * (walkers - 1)).astype(int)) % walkers
        # About the best stride for a Gaussian, times 0.3 to 2 for other shapes.
        stride = 2.38 / (2 * size) ** 0.5 * jnp.exp(1.9 * draws[2, :, None] - 1.2)
        trial = ours.places + stride * (others.places[first] - others.places[second])
        axis = jnp.sum(draws[0, :, None] * looseness[-1] > looseness, axis=-1, keepdims=True)
        redrawn = jnp.where(
            axis == np.arange(size), lowest + width * draws[1, :, None], ours.places
        )
        share = _REDRAWS * jnp.minimum(1, looseness[-1] / _LOOSE)
        # The first two moves only measure the starts, so that the model is compiled once.
        trial = jnp.where(
            index < 2, ours.places, jnp.where(draws[3, :, None] < share, redrawn, trial)
        )

        cooled = jnp.minimum(1, _HOTTEST ** (1 - index / (2 * _COOLING * burn_in)))
        heights = height(trial)
        taken = jnp.log(draws[4]) < cooled * (heights - ours.heights)
        ours = _choose(taken, _Half(trial, heights), ours)
        # During burn-in, a walker stranded far below the summit joins a better one.
        rescuer = _Half(others.places[first], others.heights[first])
        stranded = cooled * (summit - ours.heights) > size + 6
        rescued = stranded & (index < 2 * burn_in) & (rescuer.heights > ours.heights)
        return others, _choose(rescued, rescuer, ours)

    def one_round(halves: tuple[_Half, _Half], first: Array) -> tuple[tuple[_Half, _Half], Array]:
        halves = jax.lax.fori_loop(0, 2 * _THINNING, lambda i, h: move(first + i, h), halves)
        return halves, jnp.concatenate([half.places for half in halves])

    unknown = jnp.full(walkers, -jnp.inf, lowest.dtype)
    halves = _Half(starts[:walkers], unknown), _Half(starts[walkers:], unknown)
    chains = jax.lax.scan(one_round, halves, jnp.arange(0, moves, 2 * _THINNING))[1]
    return jnp.where(jnp.isfinite(model.cost), chains.reshape(-1, size)[-samples:], jnp.nan)


def _choose(mask: Array, new: _Half, old: _Half) -> _Half:
    return _Half(
        jnp.where(mask[:, None], new.places, old.places), jnp.where(mask, new.heights, old.heights)
    )
