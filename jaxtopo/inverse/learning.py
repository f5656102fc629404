"""Training an inverse on fresh simulations."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.tree_util import Partial
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Inexact, PRNGKeyArray, PyTree

from jaxtopo.inverse.model import Inverse, Scaling, flatten, network_outputs, static
from jaxtopo.nets import MLP
from jaxtopo.numerics import add_noise, as_float
from jaxtopo.spaces.base import Point, Space
from jaxtopo.train import History, train

Forward = Callable[[Point], Inexact[Array, "..."]]
Noise = Callable[[PRNGKeyArray, Array, Point], Array]
Simulator = Callable[[PRNGKeyArray], tuple[Inexact[Array, "..."], Point]]
Examples = tuple[Float[Array, "examples inputs"], Float[Array, "examples embedding"]]

# Held-out examples. More of them choose the best weights more surely, and cost time at each check.
_VALIDATION_SIZE = 4096
_PENALTIES = {"absolute": jnp.abs, "squared": jnp.square}


def learn_inverse(
    forward: Forward, space: Space, *, noise: ArrayLike | Noise = 0.0, **options: PyTree
) -> Inverse:
    """Train a network that inverts `forward` over `space`, with no band of errors at its seams.

    Args:
        forward: Maps one point of `space` to a real or complex array. It must work under `jit`.
        space: Where the parameters live. Training points are drawn from it uniformly.
        noise: The standard deviation of Gaussian noise on each value (on its real and imaginary
            parts alike), or a function `(key, clean, point) -> noisy`.
        **options: `key`, `steps`, `batch_size`, `network`, `optimizer`, `loss` and `progress`, as
            in `learn_inverse_from_simulator`.

    >>> import jaxtopo as jt
    >>> circle = jt.spaces.Circle()
    >>> inverse = learn_inverse(lambda angle: jnp.exp(1j * angle), circle, noise=0.01, steps=300)
    >>> bool(circle.distance(jt.predict(inverse, 1 + 0j), 0.0) < 0.02)
    True
    """
    if callable(noise):
        corrupt = Partial(noise)
    elif np.all(np.isfinite(noise) & (np.asarray(noise) >= 0)):
        corrupt = Partial(_add_gaussian_noise, as_float(noise))
    else:
        raise ValueError(f"noise must be a finite standard deviation, at least 0, not {noise}")
    simulate = Partial(_simulate, Partial(forward), space, corrupt)
    return learn_inverse_from_simulator(simulate, space, **options)


def learn_inverse_from_simulator(
    simulate: Simulator,
    space: Space,
    *,
    key: PRNGKeyArray | None = None,
    steps: int = 4000,
    batch_size: int = 256,
    network: MLP | None = None,
    optimizer: optax.GradientTransformation | None = None,
    loss: Literal["absolute", "squared"] = "absolute",
    progress: bool | None = None,
) -> Inverse:
    """Train an inverse on examples from `simulate`, for priors or inputs of your own.

    Every batch is new, and inputs and targets are scaled to unit spread.

    Args:
        simulate: Maps a key to one pair `(data, point)`. It must work under `jit`.
        space: Where the points live.
        key: Seeds the weights and the examples. The default is fixed, so a rerun repeats.
        steps: The number of updates.
        batch_size: The examples in each update.
        network: An `MLP` with `space.embedding_dimension` outputs. The default has 5 x 128 units.
        optimizer: Any Optax optimiser. The default is Muon under a cosine schedule.
        loss: "absolute" learns the posterior median of the embedding, and "squared" its mean.
        progress: Whether to show a bar. The default shows one in a terminal or a notebook.

    >>> import jaxtopo as jt
    >>> def simulate(key):
    ...     rate = jax.random.beta(key, 2.0, 5.0)
    ...     return jnp.exp(-rate * jnp.arange(8)), rate
    >>> learn_inverse_from_simulator(simulate, jt.spaces.Interval(0, 1), steps=10).data_shape
    (8,)
    """
    if not isinstance(space, Space):
        raise TypeError(f"space must be a Space, such as spaces.Interval(0, 1), not {space!r}")
    network = network or MLP(space.embedding_dimension)
    if network.outputs != space.embedding_dimension:
        raise ValueError(f"the network needs {space.embedding_dimension} outputs for this space")
    if loss not in _PENALTIES:
        raise ValueError(f"loss must be in {list(_PENALTIES)}, not {loss!r}")
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}")

    keys = jax.random.split(jax.random.key(0) if key is None else key, 4)
    simulate = simulate if isinstance(simulate, Partial) else Partial(simulate)
    source = _Source(simulate, space, batch_size)
    blank = _untrained(source, network, keys[0])
    penalty = Partial(_PENALTIES[loss])
    weights, history = train(
        Partial(_loss_on_new_examples, blank, penalty, source),
        Partial(_loss, blank, penalty, _draw(source, keys[1], _VALIDATION_SIZE)),
        _initial_weights(network, keys[2], blank.inputs.mean),
        keys[3],
        steps=steps,
        optimizer=optimizer,
        progress=progress,
    )
    return dataclasses.replace(blank, weights=weights, history=history)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Source:
    """Where examples come from."""

    simulate: Partial
    space: Space
    batch_size: int = static()


def _add_gaussian_noise(sigma: Array, key: PRNGKeyArray, clean: Array, _: Point) -> Array:
    return add_noise(key, clean, sigma)


def _simulate(
    forward: Forward, space: Space, noise: Noise, key: PRNGKeyArray
) -> tuple[Array, Point]:
    point_key, noise_key = jax.random.split(key)
    point = space.sample(point_key)
    clean = as_float(forward(point))
    noisy = noise(noise_key, clean, point)
    if noisy.shape != clean.shape:
        raise ValueError(f"the noise turns data of shape {clean.shape} into shape {noisy.shape}")
    return noisy, point


@functools.partial(jax.jit, static_argnames="count")
def _draw(source: _Source, key: PRNGKeyArray, count: int) -> Examples:
    data, points = jax.vmap(source.simulate)(jax.random.split(key, count))
    return flatten(data, data.shape[1:]), source.space.embed(points)


@functools.partial(jax.jit, static_argnames="network")
def _initial_weights(network: MLP, key: PRNGKeyArray, inputs: Array) -> PyTree:
    return network.init(key, inputs)


def _untrained(source: _Source, network: MLP, key: PRNGKeyArray) -> Inverse:
    """Check the simulator, and return an inverse that has its scalings but no weights yet."""
    data = jax.eval_shape(source.simulate, key)[0]
    if data.size == 0:
        raise ValueError("the forward model returns no data")
    inputs, targets = (np.asarray(part) for part in _draw(source, key, _VALIDATION_SIZE))
    broken = ~np.isfinite(np.hstack([inputs, targets])).all(axis=1)
    if broken.any():
        example = jax.tree.map(
            np.ndarray.tolist, jax.device_get(source.space.unembed(targets[broken][0]))
        )
        raise ValueError(
            f"the forward model or its noise gives NaN or infinity on {broken.mean():.2%} "
            f"of the space, for example at {example}"
        )
    history = History(*np.zeros((3, 0), np.float32))
    scalings = _scaling(inputs), _scaling(targets)
    is_complex = bool(jnp.issubdtype(data.dtype, jnp.complexfloating))
    return Inverse(None, *scalings, history, network, source.space, data.shape, is_complex)


def _scaling(examples: np.ndarray) -> Scaling:
    """Measure each column in float64, whose squares hold any float32."""
    mean, spread = examples.mean(axis=0, dtype=float), examples.astype(float).std(axis=0)
    # A constant column holds only rounding error, which must not be magnified into a signal.
    constant = spread <= 10 * np.finfo(examples.dtype).eps * np.abs(mean)
    spread = np.where(constant, np.maximum(np.abs(mean), spread.max() or 1.0), spread)
    return Scaling(*(jnp.asarray(part, examples.dtype) for part in (mean, spread)))


def _loss(blank: Inverse, penalty: Partial, examples: Examples, weights: PyTree) -> Array:
    inputs, targets = examples
    outputs = network_outputs(dataclasses.replace(blank, weights=weights), inputs)
    return jnp.mean(penalty(outputs - (targets - blank.targets.mean) / blank.targets.spread))


def _loss_on_new_examples(
    blank: Inverse, penalty: Partial, source: _Source, weights: PyTree, key: PRNGKeyArray
) -> Array:
    return _loss(blank, penalty, _draw(source, key, source.batch_size), weights)
