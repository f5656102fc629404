"""Saving and loading a trained inverse."""

import math

import jax
import jax.numpy as jnp

from jaxtopo import storage
from jaxtopo.inverse.model import Inverse, Scaling
from jaxtopo.nets import MLP
from jaxtopo.spaces import Space
from jaxtopo.train import History


def save(inverse: Inverse, path: storage.PathLike) -> None:
    """Write `inverse` to one safetensors file at `path`, replacing any file there.

    >>> import jaxtopo as jt
    >>> inverse = jt.learn_inverse(lambda x: x**3, jt.spaces.Interval(1, 2), steps=10)
    >>> save(inverse, "cube_root.safetensors")
    >>> load("cube_root.safetensors").space
    Interval(low=1.0, high=2.0)
    """
    if not isinstance(inverse, Inverse):
        raise TypeError(f"save takes an Inverse, then a path, not a {type(inverse).__name__} first")
    description = {
        "kind": "inverse",
        "space": inverse.space.describe(),
        "network": inverse.network.describe(),
        "data_shape": inverse.data_shape,
        "complex_data": inverse.complex_data,
    }
    storage.write_model(path, inverse, description)


def load(path: storage.PathLike) -> Inverse:
    """Read an inverse that `save` wrote. Nothing in the file is run or imported.

    >>> from jaxtopo.xray.presets import PRESETS
    >>> load(PRESETS["paper"].network_path).space.dimension
    7
    """
    arrays, description = storage.read_model(path)
    try:
        space = Space.from_description(description["space"])
        network = MLP(**description["network"])
        data_shape, complex_data = tuple(description["data_shape"]), description["complex_data"]
        checks = len(arrays["history/steps"])

        def blank() -> Inverse:
            inputs = jnp.zeros(math.prod(data_shape) * (2 if complex_data else 1))
            targets = jnp.zeros(space.embedding_dimension)
            return Inverse(
                network.init(jax.random.key(0), inputs),
                Scaling(inputs, inputs),
                Scaling(targets, targets),
                History(*jnp.zeros((3, checks))),
                network,
                space,
                data_shape,
                complex_data,
            )

        # Only shapes are computed, so a description that claims a huge network allocates nothing.
        return storage.fill(jax.eval_shape(blank), arrays)
    except KeyError as error:
        raise ValueError(f"cannot load {path}: it has no {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot load {path}: {error}") from None
