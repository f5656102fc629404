"""What every space provides."""

import abc
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxtopo.numerics import as_float

Point = Any
"""A pytree of arrays whose leading axes are the batch. Each space says which."""

Room = tuple[Float[Array, "*batch dimension"], Float[Array, "*batch dimension"]]


class Space(abc.ABC):
    """A set of parameter values, with the topology that makes a forward model invertible.

    Subclasses are frozen dataclasses, so a space is hashable and passes through `jit` as a
    constant. Every method broadcasts over leading axes.

    >>> from jaxtopo import spaces
    >>> space = spaces.Circle(period=360.0)
    >>> point = space.sample(jax.random.key(0), (5,))
    >>> bool(space.distance(space.unembed(space.embed(point)), point).max() < 1e-3)
    True
    """

    _kinds: ClassVar[dict[str, type["Space"]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        jax.tree_util.register_static(cls)
        Space._kinds[cls._kind()] = cls

    @property
    @abc.abstractmethod
    def dimension(self) -> int:
        """The number of free parameters."""

    @property
    @abc.abstractmethod
    def embedding_dimension(self) -> int:
        """The length of an embedded point."""

    @abc.abstractmethod
    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Point:
        """Draw points, uniformly in each parameter."""

    @abc.abstractmethod
    def embed(self, point: Point) -> Float[Array, "*batch embedding"]:
        """Map points to vectors of size about 1, continuously across every seam."""

    @abc.abstractmethod
    def unembed(self, z: Float[Array, "*batch embedding"]) -> Point:
        """Invert `embed`. Any other vector gives a nearby point of the space."""

    @abc.abstractmethod
    def distance(self, a: Point, b: Point) -> Float[Array, "*batch"]:
        """Measure from `a` to `b` in the parameters' own units, across seams where shorter."""

    @abc.abstractmethod
    def step(self, point: Point, delta: Float[Array, "*batch dimension"]) -> Point:
        """Move by `delta`, in units of each parameter's range: over seams, and up to bounds."""

    @abc.abstractmethod
    def room(self, point: Point) -> Room:
        """Return the lowest and highest `delta` for one solver step. Zero marks a bound."""

    def describe(self) -> dict[str, Any]:
        """Return the space as plain data that JSON can hold."""
        arguments = {
            name: value.describe() if isinstance(value, Space) else value
            for name, value in self._arguments().items()
        }
        return {"kind": self._kind(), "arguments": arguments}

    @staticmethod
    def from_description(description: dict[str, Any]) -> "Space":
        """Rebuild a space from `describe`. Its class must be defined already: none is imported."""
        kind = description["kind"]
        if kind not in Space._kinds:
            raise ValueError(f"the space {kind!r} is not defined: import its class first")
        arguments = {
            name: Space.from_description(value) if isinstance(value, dict) else value
            for name, value in description["arguments"].items()
        }
        return Space._kinds[kind](**arguments)

    def _arguments(self) -> dict[str, Any]:
        """Return the keywords that build this space again."""
        return vars(self)

    @classmethod
    def _kind(cls) -> str:
        # Package, not module: files can move without breaking saved models.
        return f"{cls.__module__.partition('.')[0]}.{cls.__name__}"

    def _embedded(self, z: Any) -> Float[Array, "*batch embedding"]:
        """Return `z` as an array, checked to be of this space's embedding."""
        z = as_float(z)
        if z.shape[-1:] != (self.embedding_dimension,):
            raise ValueError(
                f"{self} embeds in {self.embedding_dimension} dimensions, "
                f"but the last axis of shape {z.shape} differs"
            )
        return z

    def _set_positive(self, *names: str) -> None:
        """Check the named fields, and store them as hashable Python floats."""
        for name in names:
            value = float(getattr(self, name))
            if not 0 < value < math.inf:
                raise ValueError(f"{type(self).__name__} needs a positive {name}, not {value}")
            object.__setattr__(self, name, value)


def join(*parts: Float[Array, "..."]) -> Float[Array, "*batch n"]:
    """Concatenate along the last axis, broadcasting the others."""
    batch = jnp.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return jnp.concatenate([jnp.broadcast_to(part, (*batch, part.shape[-1])) for part in parts], -1)


def join_rooms(*rooms: Room) -> Room:
    """Combine the rooms of a space's parts."""
    lowest, highest = zip(*rooms, strict=True)
    return join(*lowest), join(*highest)
