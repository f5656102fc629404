"""Run a compiled kernel over any number of rows, at a few fixed batch sizes."""

import collections
import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import PyTree

from jaxtopo import sharding

# A GPU or TPU needs more rows to keep it busy, so it also gets chunks this many times the largest.
_ACCELERATED = 16
# Chunks that each device may have under way, so that it never waits for the host.
_AHEAD = 8
_ALIGNMENT, _WORTH_ALIGNING = 64, 2**16
# Before JAX 0.11, the CPU's older code generator compiles a solver sooner, and it runs as fast.
_OPTIONS = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else None


def host_jit(*static_names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return `jax.jit` for a kernel that only the host calls, with these arguments static."""
    return functools.partial(jax.jit, static_argnames=static_names, compiler_options=_OPTIONS)


def static() -> Any:
    """Declare a dataclass field that is part of a pytree's structure, not one of its arrays."""
    return dataclasses.field(metadata={"static": True})


def take(tree: PyTree, index: Any) -> PyTree:
    """Index the leading axis of every array in `tree`."""
    return jax.tree.map(lambda leaf: leaf[index], tree)


def put(tree: PyTree, index: Any, rows: PyTree) -> None:
    """Write `rows` into the NumPy arrays of `tree`, in place."""
    jax.tree.map(lambda leaf, new: leaf.__setitem__(index, new), tree, rows)


def concatenate(trees: Sequence[PyTree]) -> PyTree:
    """Join trees of the same structure along their leading axis, on the host."""
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *trees)


def broadcast(array: Any, shape: tuple[int, ...]) -> Any:
    """Broadcast `array`: on the host unless it is traced, so that nothing compiles."""
    return (jnp if is_traced(array) else np).broadcast_to(array, shape)


def map_rows(kernel: Callable[[PyTree], PyTree], rows: PyTree, sizes: Sequence[int]) -> PyTree:
    """Apply `kernel` to chunks of `rows`, and return the joined results as NumPy arrays.

    Every chunk is padded to one of `sizes` (ascending), so a jitted kernel compiles once for each
    size, whatever the number of rows. Under `sharding.using`, the chunks go to the mesh's devices.

    >>> map_rows(jax.jit(lambda x: 2 * x), np.arange(5), sizes=(2, 16)).tolist()
    [0, 2, 4, 6, 8]
    """
    count = len(jax.tree.leaves(rows)[0])
    devices = sharding.device_count() if count > sizes[0] else 1
    sizes = sizes if jax.default_backend() == "cpu" else (*sizes, _ACCELERATED * sizes[-1])

    def chunk(first: int, size: int) -> PyTree:
        if first + size <= count:
            return take(rows, slice(first, first + size))
        # Padding repeats the last row: an iterative kernel then takes no longer for it.
        return take(rows, np.minimum(np.arange(first, first + size), count - 1))

    def results() -> Iterator[PyTree]:
        done = 0
        while done < count:
            # A large chunk is worth its padding once it is half full.
            size = max((n for n in sizes if n * devices <= 2 * (count - done)), default=sizes[0])
            yield from sharding.dealt(
                kernel, [chunk(done + n * size, size) for n in range(devices)]
            )
            done += size * devices

    return _gathered(results(), count, _AHEAD * devices)


def _gathered(chunks: Iterator[PyTree], count: int, ahead: int) -> PyTree:
    """Return the first `count` rows of `chunks`, and hold only `ahead` of those at a time."""
    waiting = collections.deque(itertools.islice(chunks, ahead))
    first, structure = jax.tree.flatten(waiting[0])
    wholes, done = [_aligned((count, *leaf.shape[1:]), leaf.dtype) for leaf in first], 0
    while waiting:
        leaves = jax.tree.leaves(waiting.popleft())
        for whole, leaf in zip(wholes, leaves, strict=True):
            whole[done : done + len(leaf)] = np.asarray(leaf)[: max(count - done, 0)]
        done += len(leaves[0])
        waiting.extend(itertools.islice(chunks, 1))
    return structure.unflatten(wholes)


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return an empty array that JAX on a CPU can take over without a copy."""
    size = math.prod(shape) * dtype.itemsize
    if size < _WORTH_ALIGNING:
        return np.empty(shape, dtype)
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    return raw[-raw.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)


def map_batch(
    kernel: Callable[[PyTree], PyTree], tree: PyTree, batch: tuple[int, ...], size: int
) -> PyTree:
    """Return `kernel(tree)`, whose arrays have the leading axes `batch`.

    Called plainly, it goes by `map_rows`, so that no new batch compiles. Under `jit`, `vmap` or
    `grad` it is the kernel itself.
    """

    def checked(rows: PyTree) -> PyTree:
        # What the kernel closes over may be traced too.
        if is_traced(found := kernel(rows)):
            raise _TracedError
        return found

    if math.prod(batch) > 1 and not is_traced(tree):
        with contextlib.suppress(_TracedError):
            rows = jax.tree.map(lambda x: np.asarray(x).reshape(-1, *x.shape[len(batch) :]), tree)
            found = map_rows(checked, rows, (size,))
            return jax.device_put(jax.tree.map(lambda x: x.reshape(*batch, *x.shape[1:]), found))
    return kernel(tree)


class _TracedError(Exception):
    pass


def is_traced(tree: PyTree) -> bool:
    """Return whether any array in `tree` belongs to a `jit`, `vmap` or `grad` in progress."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def map_chunks(
    kernel: Callable[[PyTree], PyTree], tree: PyTree, batch: tuple[int, ...], size: int
) -> PyTree:
    """Apply `kernel` to `size` rows at a time, inside `jit`. `batch` gives the leading axes.

    Unlike `jax.lax.map`, it compiles `kernel` once: the last chunk overlaps the one before.

    >>> map_chunks(lambda x: 2 * x, jnp.arange(5), batch=(5,), size=2).tolist()
    [0, 2, 4, 6, 8]
    """
    count = math.prod(batch)
    rows = jax.tree.map(lambda leaf: leaf.reshape((count, *leaf.shape[len(batch) :])), tree)

    def chunk(index: Any) -> PyTree:
        return kernel(jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, index * size, size), rows))

    def fill(index: Any, results: PyTree) -> PyTree:
        write = functools.partial(lax.dynamic_update_slice_in_dim, start_index=index * size, axis=0)
        return jax.tree.map(write, results, chunk(index))

    if count <= size:
        results = kernel(rows)
    else:
        shapes = jax.eval_shape(chunk, 0)
        blank = jax.tree.map(lambda leaf: jnp.zeros((count, *leaf.shape[1:]), leaf.dtype), shapes)
        results = lax.fori_loop(0, math.ceil(count / size), fill, blank)
    return jax.tree.map(lambda leaf: leaf.reshape((*batch, *leaf.shape[1:])), results)
