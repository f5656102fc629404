"""The precision in which a solver's device works, and the tolerances that go with it."""

import contextlib
import contextvars
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax._src import dtypes
from jax.sharding import Mesh

from jaxtopo import sharding

_VIEWS = contextvars.ContextVar[dict[int, tuple[Any, Any]] | None]("views", default=None)


class Tolerance(NamedTuple):
    """A constant that rounding sets. Calling it gives the value for the precision in use."""

    double: Any
    single: Any

    def __call__(self) -> Any:
        """Return the value for the precision that JAX is set to."""
        return self.at(in_use())

    def at(self, dtype: Any) -> Any:
        """Return the value for `dtype`."""
        return self.double if dtype == np.float64 else self.single


def in_use() -> np.dtype:
    """Return the type that NumPy's floats become on the device."""
    return jax.dtypes.canonicalize_dtype(np.float64)


@contextlib.contextmanager
def working_in(dtype: Any = None, mesh: Mesh | None = None) -> Iterator[None]:
    """Compute in `dtype` on the devices of `mesh`. None is the finest that they have.

    A TPU has no float64, so asking for it moves the work to the host's CPU.
    """
    limited = jax.default_backend() == "tpu"
    double = not limited if dtype is None else _is_double(dtype)
    with contextlib.ExitStack() as stack:
        stack.enter_context(switched(double))
        stack.enter_context(sharding.using(mesh))
        if double and limited:
            stack.enter_context(sharding.on_host())
        yield


@contextlib.contextmanager
def switched(double: bool) -> Iterator[None]:
    """Do as `jax.enable_x64`, for code that shares NumPy arrays with code outside.

    JAX remembers what it made of each NumPy array, but not under which setting. An array that a
    user's `jit` has seen would stay float32 in here, and one seen in here would break that `jit`.
    So in here JAX is shown a view of each.
    """
    with contextlib.ExitStack() as stack:
        if double != (in_use() == np.float64):
            _offer_views()
            stack.callback(_VIEWS.reset, _VIEWS.set({}))
        stack.enter_context(jax.enable_x64(double))
        yield


@functools.cache
def _offer_views() -> None:
    """Wrap JAX's conversion, which no public hook can do. Outside `switched` nothing changes."""
    convert: Any = getattr(dtypes, "canonicalize_value", None)

    def through_view(value: Any) -> Any:
        if type(value) is np.ndarray and (views := _VIEWS.get()) is not None:
            # Keeping the array stops another from taking its identity.
            value = views.setdefault(id(value), (value, value.view()))[1]
        return convert(value)

    dtypes.canonicalize_value = through_view


def _is_double(dtype: Any) -> bool:
    with contextlib.suppress(TypeError):
        if np.dtype(dtype) in (np.float32, np.float64):
            return np.dtype(dtype) == np.float64
    raise ValueError(f"dtype must be 'float32' or 'float64', not {dtype!r}")
