"""Fitting a list of observations in as few batches as their (u, v) points allow."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Sequence

import jax
import numpy as np
from tqdm import tqdm

from jaxtopo import batching
from jaxtopo.status import Status
from jaxtopo.xray.estimation import Outcome, estimate
from jaxtopo.xray.frames import frame_named
from jaxtopo.xray.observation import Observation
from jaxtopo.xray.result import Fit
from jaxtopo.xray.rows import select
from jaxtopo.xray.search import Method

# Work goes in blocks of about this many starts of one loop, which bounds the memory.
_STARTS_PER_BLOCK = 2**19


def fit_each(
    method: Method, observations: Sequence[Observation], exclude: Collection[str], bar: tqdm
) -> list[Fit]:
    """Fit the lone flares that share their points and frame as one batch, and each batch alone."""
    groups = defaultdict(list)
    for index, item in enumerate(observations):
        frame = frame_named(method.constraints.frame, item.meta)
        groups[index if item.batch_shape else (item.uv.tobytes(), item.labels, frame)].append(index)

    fits = {}
    for indices in groups.values():
        members = [observations[index] for index in indices]
        first = members[0]
        if first.batch_shape:
            fits[indices[0]] = _fit_batch(method, first, exclude, bar)
            continue
        values, sigma = (
            np.stack([getattr(m, part) for m in members]) for part in ("values", "sigma")
        )
        together = Observation(first.uv, values, sigma, first.labels, meta=first.meta)
        batch = _fit_batch(method, together, exclude, bar)
        fits.update(zip(indices, _split(batch, members), strict=True))
    return [fits[index] for index in range(len(observations))]


def _split(batch: Fit, members: list[Observation]) -> list[Fit]:
    """Turn a batch into one fit for each flare, with Python numbers."""
    statuses = np.array([Status(code) for code in batch.status.tolist()], dtype=object)
    leaves, structure = jax.tree.flatten(dataclasses.replace(batch, status=statuses))
    columns = [leaf.tolist() if leaf.ndim == 1 else leaf for leaf in leaves]
    return [
        dataclasses.replace(structure.unflatten(row), name=member.name, meta=member.meta)
        for member, row in zip(members, zip(*columns, strict=True), strict=True)
    ]


def _fit_batch(
    method: Method, observation: Observation, exclude: Collection[str], bar: tqdm
) -> Fit:
    constraints, configuration = method.constraints, method.constraints.configuration
    frame = frame_named(constraints.frame, observation.meta)
    used, left_out = select(observation, exclude)
    values, sigma, mask = (
        array.reshape(-1, len(observation.uv))
        for array in (observation.values, observation.sigma, used)
    )
    outcome = Outcome.blank(method, len(mask), Status.TOO_FEW_DATA)
    # With fewer rows than parameters, wrong sources fit as well as the right one.
    viable = np.flatnonzero(mask.sum(axis=1) >= max(constraints.free, 1))
    bar.update(len(mask) - len(viable))
    length = _block_length(method, len(observation.uv))
    for block in np.split(viable, range(length, len(viable), length)) if len(viable) else ():
        arrays = observation.uv, values[block], sigma[block], mask[block]
        batching.put(outcome, block, estimate(method, frame, *arrays))
        bar.update(len(block))

    shape = observation.batch_shape
    outcome = jax.tree.map(lambda array: array.reshape(shape + array.shape[1:]), outcome)
    return Fit(
        sources=configuration.split(outcome.parameters),
        errors=configuration.split(outcome.errors),
        correlation=outcome.correlation,
        samples=configuration.split(outcome.samples) if outcome.samples.shape[-2] else None,
        on_bound=configuration.split(outcome.on_bound),
        unconstrained=configuration.split(outcome.unconstrained),
        chi2=outcome.chi2,
        dof=2 * used.sum(axis=-1) - constraints.free,
        status=outcome.status,
        used=used,
        left_out=left_out,
        starts=outcome.starts,
        candidates=(),
        name=observation.name,
        meta=observation.meta,
        frame=constraints.frame,
        wraps=tuple(part.period == 180 for part in configuration.parts),
    ).in_frame("offset")


def _block_length(method: Method, rows: int) -> int:
    # Each start holds a square matrix of its parameters.
    weight = max(1, len(method.constraints.configuration.fields) / 7) ** 2
    starts = max(method.extra_starts, rows, 4 * method.samples) * (1 + method.refits)
    return max(1, int(_STARTS_PER_BLOCK / (weight * starts)))
