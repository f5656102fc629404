"""Sharing a batch among the devices of a mesh, on one host or many."""

import contextlib
import contextvars
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

# It is set only for the length of a call, and spares every stage a parameter.
_MESH = contextvars.ContextVar[Mesh | None]("mesh", default=None)


@contextlib.contextmanager
def using(mesh: Mesh | None) -> Iterator[None]:
    """Share batches over the devices of `mesh`. None is no change."""
    token = _MESH.set(_MESH.get() if mesh is None else _flat(mesh))
    try:
        yield
    finally:
        _MESH.reset(token)


@contextlib.contextmanager
def on_host() -> Iterator[None]:
    """Work on this process's CPU alone, whatever the mesh."""
    token = _MESH.set(None)
    try:
        with jax.default_device(jax.local_devices(backend="cpu")[0]):
            yield
    finally:
        _MESH.reset(token)


def current() -> Mesh | None:
    """Return the mesh in use."""
    return _MESH.get()


def device_count() -> int:
    """Return how many devices share the work."""
    return 1 if (mesh := _MESH.get()) is None else mesh.size


def is_first_process() -> bool:
    """Return whether this process is the one that shows progress and keeps checkpoints."""
    return (mesh := _MESH.get()) is None or mesh.devices[0].process_index == jax.process_index()


def dealt(kernel: Callable[[PyTree], PyTree], chunks: Sequence[PyTree]) -> list[PyTree]:
    """Run one of the equal `chunks` on each device, and give every process all the results.

    The devices share nothing while they work, so a solver on one never waits for another's steps.
    """
    if (mesh := _MESH.get()) is None or len(chunks) == 1:
        return list(map(kernel, chunks))
    results = []
    for device, chunk in zip(mesh.devices, chunks, strict=True):
        if device.process_index == jax.process_index():
            with jax.default_device(device):
                results.append(kernel(chunk))
    if len(results) == len(chunks):
        return results
    from jax.experimental.multihost_utils import process_allgather

    own = jax.tree.map(lambda *leaves: np.concatenate(leaves), *results)
    return [process_allgather(own, tiled=True)]


def split(batch: PyTree, axis: int = 0) -> PyTree:
    """Inside `jit`, share `axis` of a training batch among the devices."""
    if (mesh := _MESH.get()) is None:
        return batch
    layout = PartitionSpec(*itertools.repeat(None, axis), *mesh.axis_names)
    return jax.lax.with_sharding_constraint(batch, NamedSharding(mesh, layout))


def replicated(tree: PyTree) -> PyTree:
    """Inside `jit`, give every device the whole of `tree`."""
    if (mesh := _MESH.get()) is None:
        return tree
    return jax.lax.with_sharding_constraint(tree, NamedSharding(mesh, PartitionSpec()))


def require_agreement(value: Any, fault: str) -> None:
    """Raise unless every process of the mesh has the same `value`."""
    if (mesh := _MESH.get()) is not None and mesh.is_multi_process:
        from jax.experimental.multihost_utils import process_allgather

        if np.ptp(process_allgather(np.asarray(value))):
            raise ValueError(fault)


def _flat(mesh: Mesh) -> Mesh:
    if not isinstance(mesh, Mesh):
        raise TypeError(f"mesh must come from jax.make_mesh, not be a {type(mesh).__name__}")
    devices = sorted(mesh.devices.flat, key=lambda device: (device.process_index, device.id))
    counts = Counter(device.process_index for device in devices)
    if len(set(counts.values())) > 1 or not (
        len(counts) == jax.process_count() or [*counts] == [jax.process_index()]
    ):
        raise ValueError(
            "a mesh needs devices of this process alone, or as many from every process"
        )
    return Mesh(np.array(devices), "batch", axis_types=(jax.sharding.AxisType.Auto,))
