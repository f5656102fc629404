"""A trained inverse, and its predictions."""

import dataclasses
import math
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PyTree

from jaxtopo.nets import MLP
from jaxtopo.numerics import as_float, as_real
from jaxtopo.spaces.base import Point, Space
from jaxtopo.train import History


def static() -> Any:
    """Declare a dataclass field that is part of a pytree's structure, not one of its arrays."""
    return dataclasses.field(metadata={"static": True})


class Scaling(NamedTuple):
    """The mean and spread of each coordinate over the training examples."""

    mean: Float[Array, " n"]
    spread: Float[Array, " n"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False)
class Inverse:
    """A network from data to the embedding of `space`. It is a pytree.

    >>> import jaxtopo as jt
    >>> inverse = jt.learn_inverse(lambda x: x**3, jt.spaces.Interval(1, 2), steps=10)
    >>> inverse.space, inverse.data_shape, len(inverse.history.validation)
    (Interval(low=1.0, high=2.0), (), 10)
    """

    weights: PyTree
    inputs: Scaling
    targets: Scaling
    history: History
    network: MLP = static()
    space: Space = static()
    data_shape: tuple[int, ...] = static()
    complex_data: bool = static()

    def __repr__(self) -> str:
        count = sum(leaf.size for leaf in jax.tree.leaves(self.weights))
        return (
            f"Inverse\n  space    {self.space}\n"
            f"  data     {'complex' if self.complex_data else 'real'}, shape {self.data_shape}\n"
            f"  network  {self.network.depth} x {self.network.width}, {count:,} weights"
        )


def predict(inverse: Inverse, data: ArrayLike) -> Point:
    """Return the point that the network proposes for `data`, over any leading batch axes.

    A row that holds NaN gives NaN, and leaves the other rows alone.

    >>> import jaxtopo as jt
    >>> inverse = jt.learn_inverse(lambda x: x**3, jt.spaces.Interval(1, 2), steps=300)
    >>> [round(float(x), 1) for x in predict(inverse, [1.2**3, 1.8**3])]
    [1.2, 1.8]
    """
    data = as_float(data)
    batch_shape(data, inverse.data_shape)
    if jnp.iscomplexobj(data) != inverse.complex_data:
        kind = "complex" if inverse.complex_data else "real"
        raise TypeError(f"this inverse was trained on {kind} data, not {data.dtype}")
    return _predict(inverse, data)


@jax.jit
def _predict(inverse: Inverse, data: Array) -> Point:
    outputs = network_outputs(inverse, flatten(data, inverse.data_shape))
    return inverse.space.unembed(inverse.targets.mean + inverse.targets.spread * outputs)


def network_outputs(
    inverse: Inverse, inputs: Float[Array, "*batch inputs"]
) -> Float[Array, "*batch embedding"]:
    """Return the network's estimate of the embedding, in units of each coordinate's spread."""
    scaled = (inputs - inverse.inputs.mean) / inverse.inputs.spread
    return cast(Array, inverse.network.apply(inverse.weights, scaled))


def flatten(data: Array, data_shape: tuple[int, ...]) -> Float[Array, "*batch inputs"]:
    """Turn each measurement into one real vector."""
    return as_real(data.reshape(*batch_shape(data, data_shape), math.prod(data_shape)))


def batch_shape(data: Array, data_shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the axes of `data` that come before one measurement's."""
    axes = data.ndim - len(data_shape)
    if axes < 0 or data.shape[axes:] != data_shape:
        raise ValueError(f"one measurement has shape {data_shape}, but the data have {data.shape}")
    return data.shape[:axes]
