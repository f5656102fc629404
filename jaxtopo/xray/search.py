"""Finding the best minimum: first from the network's start, then from many others."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxtopo import batching
from jaxtopo.inverse.refinement import highest_plausible_chi2
from jaxtopo.xray import proposal
from jaxtopo.xray.descent import Minimum, descend, finish
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.rows import Rows, in_slots
from jaxtopo.xray.shapes import Shape, extent
from jaxtopo.xray.sources import Loop

# Steps in each stage of a descent. From the network's start, most end within the first.
_FIRST_STEPS, _LATER_STEPS = 4, (4, 12)
# A poor fit converges slowly, and only the winner is worth that long.
_LAST_STEPS = (30, 200)
# Scattered starts each take a few cautious steps, and only the most promising are followed down.
_SCOUT_STEPS, _SCOUT_DAMPING = 14, 10.0
_FOLLOWED, _FOLLOWING_STEPS = 16, (16,)
# The search ends after a first round in which this share of the starts reach the same minimum.
_FIRST_ROUND, _AGREEMENT = 32, 0.6
# Starts lie where the back-projection is above this share of its peak, and mostly near the top. So
# they crowd on a clear source, and spread out where sidelobes are nearly as high.
_PEAK_FLOOR, _PEAK_POWER = 0.3, 2
_PEAKS = 128
# A source somewhere else is a rival if its chi-square is within this of the best.
_RIVAL_MARGIN = 4.0


class Search(NamedTuple):
    """The best minimum for each observation, the starts tried, and whether it has a rival."""

    best: Minimum
    starts: Int[np.ndarray, " batch"]
    ambiguous: Bool[np.ndarray, " batch"]


def network_loops(
    preset: Preset, rows: Rows, judged: bool = False
) -> tuple[Int[np.ndarray, " served"], Loop | None, Any]:
    """Return the observations that have the rows that the network needs, and its proposals."""
    slots = in_slots(rows, preset)
    served = np.flatnonzero(np.count_nonzero(slots.weights, axis=1) >= preset.fewest_rows)
    if not len(served):
        return served, None, None
    propose = functools.partial(proposal.propose, preset, judged, proposal.shipped_network(preset))
    return served, *slots.subset(served).map(propose)


def search(
    shape: Shape, preset: Preset, rows: Rows, dof: np.ndarray, extra_starts: int, seed: np.ndarray
) -> Search:
    """Return the lowest minimum found for each observation."""
    count = len(rows.values)
    best, starts = Minimum.unknown(count, shape.size, rows.uv.dtype), np.zeros(count, int)
    served, loops, _ = network_loops(preset, rows)
    if loops is not None:
        first = descend(shape, preset, rows, served, np.stack(shape.like(loops), -1), _FIRST_STEPS)
        finish(shape, preset, rows, served, first, _LATER_STEPS)
        batching.put(best, served, first)
        starts[served] = 1

    plausible = best.converged & (best.chi2 <= highest_plausible_chi2(dof))
    open_cases = np.flatnonzero(~plausible | preset.always_search)
    rival = np.full(count, np.inf)
    for draws in np.split(_spread_draws(extra_starts, seed), [_FIRST_ROUND]):
        if not len(draws) or not len(open_cases):
            break
        pool = _explore(shape, preset, rows.subset(open_cases), draws)
        pool = jax.tree.map(
            lambda old, new: np.concatenate([old[:, None], new], axis=1),
            batching.take(best, open_cases),
            pool,
        )
        winner = batching.take(pool, (np.arange(len(open_cases)), pool.chi2.argmin(axis=1)))
        batching.put(best, open_cases, winner)
        starts[open_cases] += len(draws)
        rival[open_cases] = np.minimum(rival[open_cases], _best_elsewhere(shape, pool, winner))
        agreeing = np.mean(pool.chi2 <= winner.chi2[:, None] + 1, axis=1)
        open_cases = open_cases[agreeing < _AGREEMENT]
    finish(shape, preset, rows, np.arange(count), best, _LAST_STEPS)
    return Search(best, starts, rival < best.chi2 + _RIVAL_MARGIN)


def _explore(shape: Shape, preset: Preset, rows: Rows, draws: np.ndarray) -> Minimum:
    """Descend from a start for each draw. The result's axes are (observation, start)."""
    count, starts = len(rows.values), len(draws)
    parameters = np.stack(shape.like(_scatter(preset, rows, draws)), -1).reshape(count * starts, -1)
    owners = np.repeat(np.arange(count), starts)
    pool = descend(shape, preset, rows, owners, parameters, _SCOUT_STEPS, _SCOUT_DAMPING)

    ranked = np.argsort(pool.chi2.reshape(count, starts), axis=1, kind="stable")
    chosen = np.ravel(ranked[:, :_FOLLOWED] + starts * np.arange(count)[:, None])
    followed = batching.take(pool, chosen)
    finish(shape, preset, rows, owners[chosen], followed, _FOLLOWING_STEPS)
    batching.put(pool, chosen, followed)
    return jax.tree.map(lambda leaf: leaf.reshape(count, starts, *leaf.shape[1:]), pool)


def _spread_draws(count: int, seed: np.ndarray) -> Float[np.ndarray, "count 5"]:
    """Return points of the unit cube that cover it evenly: a randomly shifted Kronecker lattice."""
    # The root of x^6 = x + 1 is to five dimensions what the golden ratio is to one.
    strides = 1.1347241384 ** -np.arange(1.0, 6.0)
    return (np.random.default_rng(seed).random(5) + np.arange(count)[:, None] * strides) % 1


def _scatter(preset: Preset, rows: Rows, draws: np.ndarray) -> Loop:
    """Return loops of every kind, on the peaks of each observation's back-projection."""
    width, length, turn, bend, place = draws.T
    peaks = rows.map(functools.partial(_peaks, preset.reach))[:, (_PEAKS * place).astype(int)]
    # The minima that are hard to reach are thin, long and nearly straight, so those are favoured.
    narrowest, widest = preset.fwhm[0], min(preset.fwhm[1], 30.0)
    fields = Loop(
        x=peaks[..., 0],
        y=peaks[..., 1],
        flux=np.abs(rows.values).max(axis=1, keepdims=True),
        fwhm=narrowest * (widest / narrowest) ** width,
        eccentricity=preset.eccentricity * (0.1 + 0.9 * length**0.6),
        angle=180 * turn,
        curvature=preset.curvature * (2 * bend - 1) ** 3,
    )
    return Loop(*np.broadcast_arrays(*fields))


@functools.partial(jax.jit, static_argnames="reach")
def _peaks(reach: float, uv: Array, values: Array, weights: Array) -> Float[Array, "batch peaks 2"]:
    def one(values: Array, weights: Array) -> Array:
        grid, match = proposal.back_projection(reach, uv, values, weights)
        shares = jnp.cumsum(jnp.maximum(match / match.max() - _PEAK_FLOOR, 0) ** _PEAK_POWER)
        return grid[jnp.searchsorted(shares, shares[-1] * (jnp.arange(_PEAKS) + 0.5) / _PEAKS)]

    return jax.vmap(one)(values, weights)


def _best_elsewhere(shape: Shape, pool: Minimum, winner: Minimum) -> Float[np.ndarray, " batch"]:
    """Return the lowest chi-square among the sources that do not overlap the winner."""
    others = shape.kind(*np.moveaxis(pool.parameters, -1, 0))
    best = shape.kind(*winner.parameters.T[..., None])
    apart = np.hypot(others.x - best.x, others.y - best.y) > extent(others) + extent(best)
    return np.min(pool.chi2, axis=1, where=apart, initial=np.inf)
