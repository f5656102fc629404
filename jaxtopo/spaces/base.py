"""What every space provides."""

import abc
import itertools
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxtopo.numerics import as_float, norm
from jaxtopo.spaces import derived

Point = Any
"""A pytree of arrays whose leading axes are the batch. Each space says which."""

Room = tuple[Float[Array, "*batch dimension"], Float[Array, "*batch dimension"]]

MAX_SIZE = 256
"""The longest vector that a sphere, projective space, torus or simplex may have as its point."""

LONGEST_STEP = 0.25
"""Past a quarter of a turn, the slope at the start of a step says nothing about its end."""


class Space(abc.ABC):
    """A set of parameter values, with the topology that makes a forward model invertible.

    Every method broadcasts over leading axes. A space is hashable, and passes through `jit` as a
    constant. For your own, write a frozen dataclass with `sample`, `embed` and `unembed`, and give
    it to `check_laws`. The other methods then follow from the embedding.

    >>> import dataclasses
    >>> @dataclasses.dataclass(frozen=True)
    ... class Disc(Space):
    ...     def sample(self, key, shape=()):
    ...         return jax.random.ball(key, 2, shape=shape)
    ...     def embed(self, point):
    ...         return point
    ...     def unembed(self, z):
    ...         return z / jnp.sqrt(jnp.maximum(1, jnp.sum(z**2, axis=-1, keepdims=True)))
    >>> Disc().dimension, float(Disc().distance(jnp.array([0.5, 0.0]), jnp.zeros(2)))
    (2, 0.5)
    """

    _kinds: ClassVar[dict[str, type["Space"]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        jax.tree_util.register_static(cls)
        Space._kinds[cls._kind()] = cls

    @abc.abstractmethod
    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Point:
        """Draw points, uniformly in each parameter."""

    @abc.abstractmethod
    def embed(self, point: Point) -> Float[Array, "*batch embedding"]:
        """Map points to vectors of size about 1, continuously across every seam."""

    @abc.abstractmethod
    def unembed(self, z: Float[Array, "*batch embedding"]) -> Point:
        """Invert `embed`. Any other vector gives a nearby point of the space."""

    @property
    def dimension(self) -> int:
        """The number of free parameters."""
        return derived.measures(self).dimension

    @property
    def embedding_dimension(self) -> int:
        """The length of an embedded point."""
        return jax.eval_shape(lambda: self.embed(self.sample(jax.random.key(0)))).shape[-1]

    @property
    def embedding_labels(self) -> tuple[str, ...]:
        """The parameter that each coordinate of the embedding chiefly holds, or "" for all."""
        return ("",) * self.embedding_dimension

    @property
    def ranges(self) -> PyTree:
        """The range of each parameter, or a full turn of it, laid out like `separation`."""
        return derived.measures(self).ranges

    @property
    def collapses(self) -> tuple[range, ...]:
        """For each cone, its coordinates of `delta`: the radius, and those that vanish with it."""
        return ()

    def distance(self, a: Point, b: Point) -> Float[Array, "*batch"]:
        """Measure from `a` to `b` in the parameters' own units, across seams where shorter."""
        return norm(self.embed(a) - self.embed(b))

    def separation(self, a: Point, b: Point) -> PyTree:
        """Return the distance in each parameter, laid out like a point. A direction has one."""
        return jax.tree.map(lambda x, y: jnp.abs(x - y), self.lift(a, b), b)

    def lift(self, point: Point, near: Point) -> Point:
        """Write `point` in the coordinates that are closest to `near`'s: 361 degrees, not 1."""
        return derived.lift(self, point, near)

    def step(self, point: Point, delta: Float[Array, "*batch dimension"]) -> Point:
        """Move by `delta`, in units of each parameter's range: over seams, and up to bounds."""
        return derived.step(self, point, delta)

    def span(self, point: Point) -> Room:
        """Return the lowest and highest `delta` of a box that covers the space from `point`."""
        return self._reach(point, derived.FARTHEST)

    def room(self, point: Point) -> Room:
        """Return the lowest and highest `delta` for one solver step. Zero marks a bound."""
        lowest, highest = self.span(point)
        return jnp.maximum(lowest, -LONGEST_STEP), jnp.minimum(highest, LONGEST_STEP)

    def log_density(
        self, point: Point, delta: Float[Array, "*batch dimension"]
    ) -> Float[Array, "*batch"]:
        """Return how densely `sample` draws about `step(point, delta)`, up to a constant.

        It is per unit volume of `delta`, and minus infinity where that does not reach a new point.
        Unless a space says otherwise, its draws are taken to be even over the embedding.
        """
        return derived.log_density(self, point, delta)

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
        arguments = {name: _rebuilt(value) for name, value in description["arguments"].items()}
        return Space._kinds[kind](**arguments)

    def _arguments(self) -> dict[str, Any]:
        """Return the keywords that build this space again."""
        return vars(self)

    @classmethod
    def _kind(cls) -> str:
        # Package, not module: files can move without breaking saved models.
        return f"{cls.__module__.partition('.')[0]}.{cls.__name__}"

    def _reach(self, point: Point, length: float) -> Room:
        """Return a box of `length` to either side in every direction."""
        z = self.embed(point)
        reach = jnp.full((*z.shape[:-1], self.dimension), length, z.dtype)
        return -reach, reach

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

    def _set_size(self, least: int) -> None:
        """Check the field `size`, and store it as a Python integer."""
        size = vars(self)["size"]
        if size != int(size) or not least <= size <= MAX_SIZE:
            name = type(self).__name__
            raise ValueError(f"{name} needs a whole size from {least} to {MAX_SIZE}, not {size}")
        object.__setattr__(self, "size", int(size))

    def _array(self, point: Any, *shape: int) -> Array:
        """Return `point` as an array, checked to end in the axes of one point."""
        point = as_float(point)
        if point.shape[-len(shape) :] != shape:
            raise ValueError(f"a point of {self} has shape {shape}, not {point.shape}")
        return point


class Simple(Space):
    """A space whose point counts as one parameter, however many numbers write it."""

    def separation(self, a: Point, b: Point) -> Float[Array, "*batch"]:
        return self.distance(a, b)

    def lift(self, point: Point, near: Point) -> Point:
        return as_float(point)


def require_space(space: Any, role: str = "space") -> None:
    """Raise unless `space` is one."""
    if not isinstance(space, Space):
        raise TypeError(f"{role} must be a Space, such as spaces.Interval(0, 1), not {space!r}")


def _rebuilt(value: Any) -> Any:
    """Undo JSON, which has lists where a hashable space has tuples."""
    if isinstance(value, list):
        return tuple(map(_rebuilt, value))
    return Space.from_description(value) if isinstance(value, dict) else value


def dotted(*names: str) -> str:
    """Join the names on the way to a parameter."""
    return ".".join(filter(None, names))


def join(*parts: Float[Array, "..."]) -> Float[Array, "*batch n"]:
    """Concatenate along the last axis, broadcasting the others."""
    batch = jnp.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return jnp.concatenate([jnp.broadcast_to(part, (*batch, part.shape[-1])) for part in parts], -1)


def join_collapses(*parts: Space, first: int = 0) -> tuple[range, ...]:
    """Combine the collapses of a space's parts, whose coordinates start at `first`."""
    starts = itertools.accumulate((part.dimension for part in parts), initial=first)
    return tuple(
        range(start + cone.start, start + cone.stop)
        for part, start in zip(parts, starts, strict=False)
        for cone in part.collapses
    )


def flat(delta: Float[Array, "*batch dimension"]) -> Float[Array, "*batch"]:
    """Return the `log_density` of a space whose steps are even."""
    return jnp.zeros(delta.shape[:-1], delta.dtype)


def join_rooms(*rooms: Room) -> Room:
    """Combine the rooms of a space's parts."""
    lowest, highest = zip(*rooms, strict=True)
    return join(*lowest), join(*highest)
