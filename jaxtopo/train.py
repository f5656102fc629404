"""The package's training loop."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.tree_util import Partial
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jaxtopo.progress import progress_bar

# More checks give a smoother bar and a finer choice of weights; each costs a validation pass.
_CHECKS = 50


class History(NamedTuple):
    """The losses at each check of a training run.

    >>> History(steps=[10, 20], training=[0.9, 0.5], validation=[0.8, 0.6]).validation
    [0.8, 0.6]
    """

    steps: Int[Array | np.ndarray, " checks"]
    training: Float[Array | np.ndarray, " checks"]
    validation: Float[Array | np.ndarray, " checks"]


@functools.cache
def default_optimizer(steps: int, learning_rate: float = 0.01) -> optax.GradientTransformation:
    """Return Muon under a warm-up and cosine schedule that ends at `steps`.

    >>> isinstance(default_optimizer(1000), optax.GradientTransformation)
    True
    """
    schedule = optax.warmup_cosine_decay_schedule(0.0, learning_rate, steps // 30, steps)
    return optax.contrib.muon(schedule)


def train(
    loss: Callable[[PyTree, PRNGKeyArray], Float[Array, ""]],
    validation_loss: Callable[[PyTree], Float[Array, ""]],
    weights: PyTree,
    key: PRNGKeyArray,
    *,
    steps: int,
    optimizer: optax.GradientTransformation | None = None,
    progress: bool | None = None,
) -> tuple[PyTree, History]:
    """Minimise `loss`, and return the weights that did best on `validation_loss`.

    Args:
        loss: Maps weights and a fresh key to a number; it draws its own batch. Pass both losses as
            `jax.tree_util.Partial` to vary their arrays without compiling again.
        validation_loss: Maps weights to a number. It is checked up to 50 times.
        weights: Where to start.
        key: Seeds the batches.
        steps: The number of updates.
        optimizer: Any Optax optimiser. The default is `default_optimizer(steps)`.
        progress: Whether to show a bar. The default shows one in a terminal or a notebook.

    >>> error = lambda weights, key=None: (weights - 3.0) ** 2
    >>> start, key = jnp.zeros(()), jax.random.key(0)
    >>> best, history = train(error, error, start, key, steps=100, optimizer=optax.sgd(0.1))
    >>> round(float(best), 3)
    3.0
    """
    if steps < 1:
        raise ValueError(f"steps must be at least 1, not {steps}")
    optimizer = optimizer or default_optimizer(steps)
    losses = [f if isinstance(f, Partial) else Partial(f) for f in (loss, validation_loss)]
    length = math.ceil(steps / _CHECKS)
    state = (weights, optimizer.init(weights))
    best, lowest, records = weights, math.inf, []

    with progress_bar(steps, "training", "step", progress) as bar:
        for first in range(0, steps, length):
            count = min(length, steps - first)
            state, *scores = _run(*losses, state, key, first, count, optimizer, length)
            training, validation = map(float, scores)
            if not math.isfinite(training + validation):
                raise FloatingPointError(
                    f"the loss is not finite by step {first + count}: "
                    "look for NaN in the examples, or lower the learning rate"
                )
            if validation < lowest:
                best, lowest = state[0], validation
            records.append((first + count, training, validation))
            bar.set_postfix(validation=f"{validation:.4g}", refresh=False)
            bar.update(count)
    return best, History(*map(jnp.asarray, zip(*records, strict=True)))


@functools.partial(jax.jit, static_argnames=("optimizer", "length"))
def _run(
    loss: Partial,
    validation_loss: Partial,
    state: PyTree,
    key: PRNGKeyArray,
    first: int,
    count: int,
    optimizer: optax.GradientTransformation,
    length: int,
) -> tuple[PyTree, Array, Array]:
    """Take `count` steps in a scan of `length`, so that a short last run compiles nothing."""

    def update(state: PyTree, index: Array) -> tuple[PyTree, Array]:
        weights, memory = state
        value, gradient = jax.value_and_grad(loss)(weights, jax.random.fold_in(key, first + index))
        updates, memory = optimizer.update(gradient, memory, weights)
        return (optax.apply_updates(weights, updates), memory), value.astype(jnp.float32)

    def skip(state: PyTree, _: Array) -> tuple[PyTree, Array]:
        return state, jnp.zeros((), jnp.float32)

    def step(state: PyTree, index: Array) -> tuple[PyTree, Array]:
        return jax.lax.cond(index < count, update, skip, state, index)

    state, values = jax.lax.scan(step, state, jnp.arange(length))
    return state, values.sum() / count, validation_loss(state[0])
