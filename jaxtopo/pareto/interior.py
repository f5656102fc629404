"""A primal-dual interior-point method for one aim, with exact Hessians.

The unknowns are the point and the level t. The conditions are, in order: weighted objectives at
most t, t at least the floor, the inequalities, and the equalities. Where it stops, the Fritz John
conditions hold with every objective's multiplier positive.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxtopo.batching import host_jit, take
from jaxtopo.numerics import inverse_factor
from jaxtopo.pareto.problem import Problem
from jaxtopo.precision import Tolerance

LAST_BARRIER = Tolerance(1e-10, 1e-6)
_STATIONARY, _MET = Tolerance(1e-8, 3e-4), Tolerance(2e-11, 3e-6)
# An error that always lets the barrier fall, and a rise of the merit that is only rounding.
_CENTRED, _NOISE = Tolerance(1e-7, 1e-3), Tolerance(1e-13, 2e-6)
# An equality is held by this stiffness and its multiplier, which needs no larger system.
_STIFFNESS = Tolerance(1e8, 1e4)
# Shares of the step, and of its correction for curvature, that are tried at once.
_STEP = np.array([1, 1, 0.5, 0.25, 0.06, 0.015, 0.002])
_CORRECTION = np.array([1, 0, 0.25, 0, 0, 0, 0])
EVALUATIONS = len(_STEP) + 2
_HOPELESS = 1e8
# Where the solver stands.
GOING, SOLVED, STUCK = 0, 1, 2


class Task(NamedTuple):
    """One aim, as a shift and a factor for each of the problem's rows.

    `prices` are per unit of the shifted rows. Only unknowns that are `free` move. The
    equalities must be `met` to these sizes.
    """

    shift: Any
    factor: Any
    prices: Any
    floor: Any
    free: Any
    met: Any


class Iterate(NamedTuple):
    """The solver's state. `lower` and `upper` are the multipliers of the bounds."""

    point: Any
    level: Any
    slacks: Any
    multipliers: Any
    lower: Any
    upper: Any
    barrier: Any
    damping: Any
    steps: Any
    state: Any


class _Local(NamedTuple):
    """The subproblem about an iterate. `unmet` is the conditions with their slacks added."""

    cost: Array
    gradient: Array
    conditions: Array
    unmet: Array
    jacobian: Array
    hessian: Array

    def pull(self, weights: Array) -> Array:
        """Return the gradient of the weighted conditions."""
        return jnp.sum(self.jacobian * weights[:, None], axis=0)


class _Direction(NamedTuple):
    """Newton's changes, the shares of them that stay positive, and the barrier problem's slope."""

    move: Array
    correction: Array
    slacks: Array
    multipliers: Array
    lower: Array
    upper: Array
    primal: Array
    dual: Array
    slope: Array


def first_iterate(
    problem: Problem, task: Task, points: np.ndarray, rows: np.ndarray, barrier: np.ndarray
) -> Iterate:
    """Return a batch of states, on the host, at `points` that lie inside the box."""
    k, m = problem.f.size, problem.g.size
    shifted = (rows - task.shift) * task.factor
    levels = np.column_stack([shifted[:, :k], task.floor])
    top, mu = levels.max(axis=1, keepdims=True), barrier[:, None]
    # Rows within a small step of the top will all be active, and share the weight from the start.
    near = levels > top - 10 * mu**0.5
    slacks = np.hstack([top - levels + k * mu, np.maximum(-shifted[:, k : k + m], 10 * mu)])
    multipliers = mu / slacks
    multipliers[:, : k + 1] = np.where(
        near, 1 / np.maximum(near.sum(axis=1, keepdims=True), 1), multipliers[:, : k + 1]
    )
    multipliers = np.hstack([multipliers, np.zeros((len(points), problem.h.size))])
    below, above = (np.where(task.free, room, 1) for room in np.abs(problem.box.room(points)))
    zero = np.zeros(len(points))
    level = top[:, 0] + k * barrier
    return Iterate(
        points,
        level,
        slacks,
        multipliers,
        mu / below,
        mu / above,
        barrier,
        zero,
        zero.copy(),
        zero.copy(),
    )


@host_jit()
def advance(problem: Problem, tasks: Task, states: Iterate, steps: int) -> Iterate:
    """Take up to `steps` steps for each of a batch."""

    def unfinished(carry: tuple[Array, Iterate]) -> Array:
        return (carry[0] < steps) & (carry[1].state == GOING).any()

    def once(carry: tuple[Array, Iterate]) -> tuple[Array, Iterate]:
        return carry[0] + 1, jax.vmap(_step, (None, 0, 0))(problem, tasks, carry[1])

    with jax.default_matmul_precision("highest"):
        return jax.lax.while_loop(unfinished, once, (jnp.array(0), states))[1]


def _measure(problem: Problem, task: Task, both: Array) -> tuple[Array, Array]:
    """Return the cost and the conditions at a point with its level appended."""
    k, level = problem.f.size, both[-1]
    rows = (problem.rows(both[:-1]) - task.shift) * task.factor
    cost = level + jnp.sum(task.prices * rows[:k])
    return cost, jnp.concatenate([rows[:k] - level, (task.floor - level)[None], rows[k:]])


def _step(problem: Problem, task: Task, now: Iterate) -> Iterate:
    local = _expanded(problem, task, now)
    solved, error = _progress(problem, task, now, local)
    lowered = jnp.maximum(LAST_BARRIER(), jnp.minimum(now.barrier / 10, now.barrier**1.5))
    now = now._replace(
        barrier=jnp.where(error < jnp.maximum(30 * now.barrier, _CENTRED()), lowered, now.barrier)
    )
    way = _direction(problem, task, now, local)
    after, good = _line_search(problem, task, now, local, way)

    going, pick = now.state == GOING, good.argmax()
    after = jax.tree.map(
        lambda new, old: jnp.where(going & ~solved & good.any(), new, old), after, now
    )
    damping = jnp.select(
        [~good.any(), pick < 3, pick == 3],
        [jnp.maximum(10 * now.damping, 0.03), now.damping / 5, now.damping],
        jnp.maximum(3 * now.damping, 0.01),
    )
    stuck = (damping > _HOPELESS) | ~jnp.isfinite(error)
    state = jnp.where(going, jnp.where(solved, SOLVED, STUCK * stuck), now.state)
    return after._replace(damping=damping, steps=now.steps + going, state=state)


def _expanded(problem: Problem, task: Task, now: Iterate) -> _Local:
    """Take all the derivatives in one pass, so that the user's functions compile only once."""
    both, free = jnp.append(now.point, now.level), jnp.append(task.free, True)

    def lagrangian(both: Array) -> tuple[Array, tuple[Array, Array]]:
        cost, conditions = _measure(problem, task, both)
        return cost + jnp.sum(now.multipliers * conditions), (cost, conditions)

    def along(direction: Array) -> Any:
        return jax.jvp(jax.grad(lagrangian, has_aux=True), (both,), (direction,))

    values, slopes = jax.vmap(along, out_axes=(None, 0))(jnp.diag(free.astype(both.dtype)))
    (cost, conditions), (hessian, (gradient, jacobian)) = values[1], slopes
    hessian = jnp.where(jnp.isfinite(hessian) & free, hessian, 0)
    return _Local(cost, gradient, conditions, _unmet(conditions, now.slacks), jacobian.T, hessian)


def _progress(problem: Problem, task: Task, now: Iterate, local: _Local) -> tuple[Array, Array]:
    """Return whether the aim is solved, and the error of the present barrier problem."""
    below, above = _rooms(problem, task, now.point)
    pull = local.gradient + local.pull(now.multipliers) + _on_point(task, now.upper - now.lower)
    size = jnp.abs(local.jacobian * now.multipliers[:, None]).sum(axis=0)
    error = jnp.max(jnp.abs(pull) / (1 + size))
    broken = jnp.max(jnp.abs(local.unmet) / (1 + jnp.abs(local.conditions)))
    bounded = now.multipliers[: len(now.slacks)]
    products = jnp.concatenate([now.slacks * bounded, below * now.lower, above * now.upper])
    solved = (error < _STATIONARY()) & (broken < _MET()) & (products.max() < 3 * LAST_BARRIER())
    solved &= (jnp.abs(local.unmet[len(now.slacks) :]) <= task.met).all()
    return solved, jnp.maximum(jnp.maximum(error, broken), jnp.abs(products - now.barrier).max())


def _direction(problem: Problem, task: Task, now: Iterate, local: _Local) -> _Direction:
    """Solve Newton's equations, with the slacks and all the multipliers eliminated."""
    count, mu, (below, above) = len(now.slacks), now.barrier, _rooms(problem, task, now.point)
    bounded, jacobian = now.multipliers[:count], local.jacobian
    stiffness = jnp.append(bounded / now.slacks, jnp.full(problem.h.size, _STIFFNESS()))
    wanted = jnp.append(mu / now.slacks, now.multipliers[count:]) + stiffness * local.unmet
    slope = local.gradient + _on_point(task, mu / above - mu / below)
    damped = now.damping * (jnp.abs(jnp.diag(local.hessian))[:-1] + 0.01) + 1e-9
    diagonal = jnp.append(now.lower / below + now.upper / above + damped, 0)
    matrix = local.hessian + jnp.diag(diagonal) + (jacobian.T * stiffness) @ jacobian
    factor = inverse_factor(matrix)

    def solved(right: Array) -> Array:
        return (factor @ right) @ factor

    move = -solved(slope + local.pull(wanted))
    change, shift = jnp.sum(jacobian * move, axis=1), move[:-1]
    slacks, multipliers = (
        -(local.unmet + change)[:count],
        wanted + stiffness * change - now.multipliers,
    )
    lower = (mu - now.lower * shift) / below - now.lower
    upper = (mu + now.upper * shift) / above - now.upper
    keep = jnp.maximum(0.99, 1 - 100 * mu)
    primal = _longest(keep, (below, shift), (above, -shift), (now.slacks, slacks))
    dual = _longest(keep, (bounded, multipliers[:count]), (now.lower, lower), (now.upper, upper))

    reached = _measure(problem, task, jnp.append(now.point, now.level) + primal * move)[1]
    curved = reached - local.conditions - primal * change
    correction = jnp.nan_to_num(-solved(local.pull(stiffness * curved)))
    descent = jnp.sum(slope * move) - mu * jnp.sum(slacks / now.slacks)
    return _Direction(move, correction, slacks, multipliers, lower, upper, primal, dual, descent)


def _line_search(
    problem: Problem, task: Task, now: Iterate, local: _Local, way: _Direction
) -> tuple[Iterate, Array]:
    """Return the iterate after the first trial that lowers the merit, and which trials do."""
    count, mu, both = len(now.slacks), now.barrier, jnp.append(now.point, now.level)
    largest = jnp.maximum(jnp.abs(now.multipliers), jnp.abs(now.multipliers + way.multipliers))
    penalty, shares = 1.5 * largest + 1e-9, _STEP * way.primal

    def merit(cost: Array, conditions: Array, slacks: Array, point: Array) -> Array:
        walls = jnp.log(jnp.append(slacks, jnp.multiply(*_rooms(problem, task, point)))).sum()
        return cost - mu * walls + jnp.sum(penalty * jnp.abs(_unmet(conditions, slacks)))

    def attempt(share: Any, corrected: Any) -> tuple[Array, Array, Array]:
        trial = both + share * way.move + corrected * way.correction
        cost, conditions = _measure(problem, task, trial)
        slacks = now.slacks + share * way.slacks
        # A condition that is safely met needs no slack other than its own.
        safe = -conditions[:count] > jnp.minimum(slacks, mu / penalty[:count])
        slacks = jnp.where(safe, -conditions[:count], slacks)
        return merit(cost, conditions, slacks, trial[:-1]), trial, slacks

    merits, trials, slacks = jax.vmap(attempt)(shares, _CORRECTION)
    promise = jnp.minimum(way.slope - jnp.sum(penalty * jnp.abs(local.unmet)), 0)
    before = merit(local.cost, local.conditions, now.slacks, now.point)
    good = merits <= before + 1e-4 * shares * promise + _NOISE()
    trial, slacks, share = take((trials, slacks, shares), good.argmax())
    below, above = _rooms(problem, task, trial[:-1])

    def moved(multipliers: Array, change: Array, room: Array) -> Array:
        return jnp.clip(multipliers + way.dual * change, 1e-8 * mu / room, 1e8 * mu / room)

    bounded = moved(now.multipliers[:count], way.multipliers[:count], slacks)
    multipliers = jnp.append(bounded, (now.multipliers + share * way.multipliers)[count:])
    lower, upper = moved(now.lower, way.lower, below), moved(now.upper, way.upper, above)
    return Iterate(trial[:-1], trial[-1], slacks, multipliers, lower, upper, *now[-4:]), good


def _rooms(problem: Problem, task: Task, point: Array) -> tuple[Array, Array]:
    """Return the distances to the bounds. A trial outside has a negative one, and no logarithm."""
    lowest, highest = problem.box.room(point)
    return jnp.where(task.free, -lowest, 1), jnp.where(task.free, highest, 1)


def _unmet(conditions: Array, slacks: Array) -> Array:
    return conditions + jnp.pad(slacks, (0, len(conditions) - len(slacks)))


def _on_point(task: Task, vector: Array) -> Array:
    return jnp.append(jnp.where(task.free, vector, 0), 0)


def _longest(keep: Array, *pairs: tuple[Array, Array]) -> Array:
    """Return the longest share of the changes, up to 1, that uses at most `keep` of any amount."""
    amounts, changes = (jnp.concatenate(parts) for parts in zip(*pairs, strict=True))
    return 1 / jnp.maximum(jnp.max(-changes / amounts) / keep, 1)
