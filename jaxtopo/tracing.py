"""A user's function as data, so that it compiles once and is never out of date."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal, jaxpr_as_fun
from jaxtyping import Array, Float

from jaxtopo.batching import static
from jaxtopo.numerics import as_float, as_real

NOT_TRACEABLE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)
Function = Callable[[Array], Any]
"""Maps one point of shape (n,) to a number, an array, or a list of them."""


@dataclasses.dataclass(frozen=True)
class _Program:
    """Traced operations. Two programs are equal if they compute the same thing."""

    fingerprint: tuple[str | bytes, ...]
    jaxpr: Any = dataclasses.field(compare=False, repr=False)

    def __deepcopy__(self, memo: Any) -> "_Program":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # JAX cannot pickle the operations, and that should not cost a result that holds them.
        return _Program, ((), None)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Formula:
    """A function from one point to `size` real values, as a pytree.

    `jit` knows a function by its identity. It would miss a global that has changed since the last
    call, and compile again for each new lambda. A formula is known by its operations, and the
    arrays that it closes over are its leaves.
    """

    constants: list[Array]
    program: _Program = static()
    size: int = static()

    def __call__(self, point: Float[Array, " n"]) -> Float[Array, " size"]:
        """Evaluate the function."""
        if not self.size:
            return point[:0]
        if self.program.jaxpr is None:
            raise ValueError("a pickled result keeps its points but not its functions: solve again")
        (values,) = jaxpr_as_fun(ClosedJaxpr(self.program.jaxpr, self.constants))(point)
        return values


def trace(function: Function | None, unknowns: int, name: str, dtype: Any = float) -> Formula:
    """Return `function` as a formula of `unknowns` numbers. None gives one with no values."""
    if function is None:
        return Formula([], _Program((), None), 0)
    traced = jax.make_jaxpr(lambda point: evaluate(function, point, name))(
        np.zeros(unknowns, dtype)
    )
    for index in _fixed_indices(traced.jaxpr):
        if not -unknowns <= index < unknowns:
            raise ValueError(
                f"{name} reads x[{index}], beyond the {unknowns} unknowns that it is given"
            )
    program = _Program((str(traced.jaxpr), *_inner_constants(traced.jaxpr)), traced.jaxpr)
    return Formula(list(traced.consts), program, traced.out_avals[0].size)


def evaluate(function: Function | None, point: Float[Array, " n"], name: str) -> Array:
    """Return the values of a user's `function` as one real vector, or say what to mend in it."""
    if function is None:
        return point[:0]
    if not callable(function):
        raise TypeError(f"{name} must be a function of one point, not a {type(function).__name__}")
    try:
        with jax.default_matmul_precision("highest"):
            returned = function(point)
    except NOT_TRACEABLE as error:
        raise TypeError(
            f"JAX cannot trace {name}. Use jax.numpy in place of numpy and math, and "
            "jnp.where(condition, a, b) in place of `if`, `max` or `min` on a value. If that "
            "cannot be done, sample the function and pass the samples to fit_field"
        ) from error
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"{name} fails on one point, a JAX array of shape {point.shape}: {error}. "
            "Build its values with jnp.array([...]), and assign nothing in place"
        ) from error
    parts = [_real_vector(part, name) for part in jax.tree.leaves(returned)]
    if not sum(map(len, parts)):
        raise ValueError(f"{name} returns no values")
    return (parts[0] if len(parts) == 1 else jnp.concatenate(parts)).astype(point.dtype)


def _real_vector(part: Any, name: str) -> Array:
    if jnp.issubdtype(jnp.result_type(part), bool):
        raise TypeError(f"{name} returns True or False. Return a - b in place of a == b or a <= b")
    return as_real(as_float(part).reshape(-1))


def _fixed_indices(jaxpr: Any) -> Iterator[int]:
    """Yield the constant indices into the point that JAX would clamp, and not refuse."""
    wrapped = {}
    for equation in jaxpr.eqns:
        name, (first, second, *_) = equation.primitive.name, [*equation.invars, None, None]
        if name == "select_n" and isinstance(second, Literal):
            wrapped[equation.outvars[0]] = second
        elif name == "dynamic_slice" and first is jaxpr.invars[0]:
            index = second if isinstance(second, Literal) else wrapped.get(second)
            if index is not None:
                yield int(index.val)


def _inner_constants(jaxpr: Any) -> Iterator[bytes]:
    """Yield the arrays that nested functions close over, which the printed form leaves out."""
    for equation in jaxpr.eqns:
        for inner in jax.tree.leaves(equation.params):
            if hasattr(inner, "eqns"):
                yield from (np.asarray(array).tobytes() for array in getattr(inner, "consts", ()))
                yield from _inner_constants(inner)
