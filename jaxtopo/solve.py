"""Bounded Levenberg-Marquardt on a curved space."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Inexact, Int

from jaxtopo.numerics import as_real, solve_positive
from jaxtopo.spaces.base import Point, Space

Residual = Callable[[Point], Inexact[Array, "..."]]

# The damping term is damping * cost * |delta|^2, so it does not depend on the residual's scale and
# vanishes at a root. A higher first value is safer from a poor start, and slower from a good one.
FIRST_DAMPING = 0.1
# The most that one good step lowers the damping by, and the least that a failed one raises it by.
_RELAX, _TIGHTEN = 5.0, 6.0


class Quadratic(NamedTuple):
    """The Gauss-Newton model about a point: cost + 2 gradient.delta + delta.information.delta."""

    cost: Float[Array, ""]
    gradient: Float[Array, " dimension"]
    information: Float[Array, "dimension dimension"]


class Solution(NamedTuple):
    """Where the solver stopped. The cost is infinite if the start was not finite."""

    point: Point
    model: Quadratic
    converged: Bool[Array, ""]
    steps: Int[Array, ""]
    damping: Float[Array, ""]


class _Proposal(NamedTuple):
    """The next trial, the decrease that it promises, and the damping that would halve its step."""

    point: Point
    decrease: Float[Array, ""]
    halving: Float[Array, ""]


def least_squares(
    residual: Residual,
    space: Space,
    start: Point,
    *,
    max_steps: ArrayLike = 100,
    tolerance: float | None = None,
    damping: ArrayLike = FIRST_DAMPING,
) -> Solution:
    """Minimise the squared norm of `residual` over `space`, from one `start`. Batch with `vmap`.

    Args:
        residual: Maps one point to a real or complex array.
        space: Supplies the bounds, and the way across seams.
        start: The first point. It is moved into the space if it lies outside.
        max_steps: The most evaluations of the residual and its Jacobian. May be traced.
        tolerance: Stop when a step promises less than this share of the cost. The default is ten
            times the dtype's resolution.
        damping: Pass an earlier solution's `damping`, with its `point`, to resume it.

    >>> from jaxtopo import spaces
    >>> residual = lambda angle: jnp.exp(1j * angle) - jnp.exp(0.25j)
    >>> round(float(least_squares(residual, spaces.Circle(), start=6.0).point), 4)
    0.25
    """
    dtype = jnp.result_type(float, *jax.tree.leaves(start))
    tolerance = 10 * float(jnp.finfo(dtype).eps) if tolerance is None else tolerance
    zero = jnp.zeros(space.dimension, dtype)
    start = space.step(start, zero)

    def unfinished(state: tuple[Solution, _Proposal]) -> Array:
        best = state[0]
        hopeless = (best.steps > 0) & jnp.isinf(best.model.cost)
        return (best.steps < max_steps) & ~best.converged & ~hopeless

    def advance(state: tuple[Solution, _Proposal]) -> tuple[Solution, _Proposal]:
        best, proposal = state
        best = _judge(best, proposal, linearise(residual, space, proposal.point, zero))
        proposal = _propose(space, best)
        settled = (proposal.decrease >= 0) & (proposal.decrease <= tolerance * best.model.cost)
        stalled = jnp.all(ravel_pytree(proposal.point)[0] == ravel_pytree(best.point)[0])
        converged = (settled | stalled) & jnp.isfinite(best.model.cost)
        return best._replace(converged=converged), proposal

    # With an infinite cost the first trial is always taken, so the residual is traced only once.
    unknown = Quadratic(jnp.asarray(jnp.inf, dtype), zero, jnp.diag(zero))
    first = Solution(start, unknown, jnp.array(False), jnp.array(0), jnp.asarray(damping, dtype))
    entry = _Proposal(space.step(start, jnp.clip(zero, *space.room(start))), *[unknown.cost] * 2)
    with jax.default_matmul_precision("highest"):
        return jax.lax.while_loop(unfinished, advance, (first, entry))[0]


def linearise(residual: Residual, space: Space, point: Point, zero: Array) -> Quadratic:
    """Return the Gauss-Newton model about `point`. `zero` is a step of no length."""
    value, derivative = jax.linearize(lambda d: jnp.ravel(residual(space.step(point, d))), zero)
    # The barrier keeps XLA from computing the residual again for each column of the Jacobian.
    derivative = jax.lax.optimization_barrier(derivative)
    columns = jax.vmap(derivative)(jnp.eye(len(zero), dtype=zero.dtype))
    system = as_real(jnp.vstack([columns, value]))
    products = (system @ system.T).astype(zero.dtype)
    return Quadratic(products[-1, -1], products[-1, :-1], products[:-1, :-1])


def _judge(best: Solution, proposal: _Proposal, model: Quadratic) -> Solution:
    """Keep the trial if it is better, and set the damping by how well it kept its promise."""
    better = (model.cost < best.model.cost) & jnp.isfinite(jnp.trace(model.information))
    kept = (best.model.cost - model.cost) / proposal.decrease
    relaxed = best.damping * jnp.clip(1 - (2 * kept - 1) ** 3, 1 / _RELAX, 2)
    # Damping that has decayed to nothing would otherwise take many failed steps to matter again.
    tightened = jnp.fmax(best.damping * _TIGHTEN, proposal.halving)
    damping = jnp.where(best.steps == 0, best.damping, jnp.where(better, relaxed, tightened))
    point, model = jax.tree.map(
        lambda new, old: jnp.where(better, new, old),
        (proposal.point, model),
        (best.point, best.model),
    )
    return Solution(point, model, best.converged, best.steps + 1, damping)


def _propose(space: Space, best: Solution) -> _Proposal:
    """Minimise the damped model within the room that the space allows."""
    model, (lowest, highest) = best.model, space.room(best.point)
    matrix = regularised(model.information, best.damping * model.cost)
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)

    def solve_for_the_rest(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        held, delta = state
        system = jnp.where(held[:, None], identity, matrix)
        wanted = solve_positive(system, jnp.where(held, delta, -model.gradient)[:, None])[:, 0]
        delta = jnp.clip(wanted, lowest, highest)
        return held | (delta != wanted), delta

    # Clipping one parameter spoils the step of those correlated with it, so solve twice: the
    # second time with whatever left the room held at its edge.
    pressed = ((lowest >= 0) & (model.gradient > 0)) | ((highest <= 0) & (model.gradient < 0))
    _, delta = jax.lax.fori_loop(0, 2, solve_for_the_rest, (pressed, jnp.zeros_like(lowest)))
    rise = jnp.sum(model.information * delta * delta[:, None])
    decrease = -2 * jnp.sum(model.gradient * delta) - rise
    return _Proposal(space.step(best.point, delta), decrease, rise / jnp.sum(delta**2) / model.cost)


def regularised(information: Array, ridge: ArrayLike) -> Array:
    """Add `ridge` to the diagonal, and enough more to stay positive definite under rounding."""
    limits = jnp.finfo(information.dtype)
    return information + jnp.diag(ridge + 8 * limits.eps * jnp.diag(information) + limits.tiny)
