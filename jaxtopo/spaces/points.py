"""Points as users give and read them: checked, and with a name for each parameter."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from jaxtopo.numerics import as_float
from jaxtopo.spaces.base import Point, Space, dotted
from jaxtopo.spaces.derived import point_shapes

UNNAMED = "value"
"""What reports call the parameter of a space that has only one."""


def conform(space: Space, points: Any) -> Point:
    """Return `points` in the containers that `space` uses, with an array for each parameter."""

    def fit(template: PyTree, given: Any, name: str) -> Point:
        if isinstance(template, dict):
            # A table's columns serve as well as a dict's entries.
            found = list(given.keys()) if hasattr(given, "keys") else type(given).__name__
            if isinstance(found, str) or set(found) != set(template):
                raise ValueError(f"{name or 'a point'} is a dict of {list(template)}, not {found}")
            return {key: fit(part, given[key], dotted(name, key)) for key, part in template.items()}
        if isinstance(template, tuple):
            keys = _keys(template)
            if hasattr(given, "keys") and set(given.keys()) == set(keys):
                given = [given[key] for key in keys]
            if not isinstance(given, Sequence) or len(given) != len(keys):
                raise ValueError(f"{name or 'a point'} is a tuple or a dict of {keys}")
            parts = (
                fit(t, g, dotted(name, k)) for t, g, k in zip(template, given, keys, strict=True)
            )
            return jax.tree.structure(template, lambda x: x is not template).unflatten(parts)
        try:
            array = as_float(given)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name or 'a point'} must be an array of numbers") from error
        if array.shape[array.ndim - template.ndim :] != template.shape:
            raise ValueError(
                f"{name or 'a point'} has shape {template.shape} for each point, not {array.shape}"
            )
        return array

    return fit(point_shapes(space), points, "")


def batch_shapes(space: Space, points: Point) -> dict[str, tuple[int, ...]]:
    """Return the leading axes of each array of `points`."""
    shapes = _named(point_shapes(space))
    return {
        name or UNNAMED: leaf.shape[: leaf.ndim - shapes[name].ndim]
        for name, leaf in _named(points).items()
    }


def coordinates(space: Space, points: Point) -> dict[str, Array]:
    """Return each number of a point under its name, such as "spine.base.angle" or "axis.0"."""
    return _columns(space, points, point_shapes(space))


def parameters(space: Space, separation: PyTree) -> dict[str, Array]:
    """Do the same for what is laid out like `Space.separation`, where a direction is one number."""
    return _columns(space, separation, space.ranges)


def ranges(space: Space) -> dict[str, float]:
    """Return the range of each parameter under its name."""
    return {name: float(value) for name, value in parameters(space, space.ranges).items()}


def as_vector(space: Space, points: Point) -> Float[Array, "*batch coordinates"]:
    """Return the coordinates side by side."""
    return jnp.stack(jnp.broadcast_arrays(*coordinates(space, points).values()), axis=-1)


def in_words(space: Space, point: Point) -> str:
    """Return one point as text."""
    return ", ".join(f"{name} = {x:.4g}" for name, x in coordinates(space, point).items())


def _columns(space: Space, tree: PyTree, one: PyTree) -> dict[str, Array]:
    leaves, columns = _named(tree), {}
    for name, leaf in _named(one).items():
        for index in itertools.product(*map(range, np.shape(leaf))):
            column = leaves[name][..., *index] if index else leaves[name]
            columns[dotted(name, *map(str, index)) or UNNAMED] = column
    # JAX sorts a dict's keys, and users expect the order in which they named the factors.
    order = [label.partition(".")[0] for label in space.embedding_labels]
    rank = {name: order.index(name) for name in order}
    return dict(sorted(columns.items(), key=lambda item: rank.get(item[0].partition(".")[0], 0)))


def _named(tree: PyTree) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _keys(template: tuple) -> list[str]:
    return list(getattr(template, "_fields", map(str, range(len(template)))))
