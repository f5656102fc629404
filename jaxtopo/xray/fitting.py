"""Fitting one source to each of any number of observations."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import overload

import jax
import numpy as np
from jaxtyping import PRNGKeyArray
from tqdm import tqdm

from jaxtopo import batching
from jaxtopo.inverse.sampling import require_samples
from jaxtopo.progress import progress_bar
from jaxtopo.status import Status
from jaxtopo.xray.estimation import Method, Outcome, estimate
from jaxtopo.xray.observation import Observation
from jaxtopo.xray.presets import preset_named
from jaxtopo.xray.result import Fit
from jaxtopo.xray.rows import select
from jaxtopo.xray.shapes import LOOP, shape_named
from jaxtopo.xray.sources import Source
from jaxtopo.xray.stix import UNCALIBRATED

MAX_STARTS = 10_000
# Observations are worked on in blocks of about this many starts, which bounds the memory.
_STARTS_PER_BLOCK = 2**19


@overload
def fit(observation: Observation, shapes: str | Sequence[str] = ..., **options: object) -> Fit: ...
@overload
def fit(
    observation: Sequence[Observation], shapes: str | Sequence[str] = ..., **options: object
) -> list[Fit]: ...
def fit(  # pyright: ignore[reportInconsistentOverload]
    observation: Observation | Sequence[Observation],
    shapes: str | Sequence[str] = "loop",
    *,
    preset: str = "stix",
    refine: bool = True,
    extra_starts: int = 128,
    samples: int = 0,
    exclude: Collection[str] = UNCALIBRATED,
    key: PRNGKeyArray | None = None,
    progress: bool | None = None,
) -> Fit | list[Fit]:
    """Fit one source to visibilities: a network proposes, and a solver refines on their own (u, v).

    Args:
        observation: One flare, a batch of them, or a list, which gives a list of fits.
        shapes: "loop", "ellipse" or "circle".
        preset: "stix" for real data in any flux unit, or "paper" for the paper's ranges.
        refine: If false, return the network's loop as it is.
        extra_starts: The most starts to try besides the network's.
        samples: How many sources to draw from each posterior. The errors then come from them, and
            no longer take the model to be linear.
        exclude: The labels of rows to leave out. The default is STIX's 1a to 2c.
        key: Seeds the extra starts and the samples. The default is fixed, so a rerun repeats.
        progress: Whether to show a bar. By default a long fit shows one in a terminal or notebook.

    Raises:
        ValueError: If a lone flare has too few usable rows, or no start. In a batch or a list that
            flare gets a status and NaN instead.

    >>> from jaxtopo import xray
    >>> truth = xray.Circle(x=40.0, y=-20.0, flux=3.0, fwhm=15.0)
    >>> uv = xray.stix_uv()
    >>> result = fit(Observation(uv, xray.visibilities(truth, uv), sigma=0.1), "circle")
    >>> [round(value, 2) for value in result.sources[0]]
    [40.0, -20.0, 3.0, 15.0]
    """
    shape, setting = shape_named(shapes), preset_named(preset)
    alone = isinstance(observation, Observation)
    observations = [observation] if alone or not isinstance(observation, Sequence) else observation
    for item in observations:
        if not isinstance(item, Observation):
            raise TypeError(
                f"fit takes an Observation or a list of them, not {type(item).__name__}"
            )
    if not refine and shape is not LOOP:
        raise ValueError("the networks propose loops, so any other shape needs refine=True")
    if not 0 <= extra_starts <= MAX_STARTS:
        raise ValueError(f"extra_starts must be from 0 to {MAX_STARTS:,}, not {extra_starts}")
    if samples:
        require_samples(samples)
        if not refine:
            raise ValueError("samples are drawn about a minimum, so they need refine=True")

    exclude = [exclude] if isinstance(exclude, str) else exclude
    seed = np.zeros(2, np.uint32) if key is None else np.asarray(jax.random.key_data(key))
    total = sum(math.prod(item.batch_shape) for item in observations)
    with progress_bar(total, "fitting", "flare", progress) as bar:
        method = Method(shape, setting, refine, extra_starts, samples, seed)
        fits = _fit_list(observations, lambda batch: _fit_batch(method, exclude, bar, batch))
    if not alone:
        return fits
    if not observation.batch_shape and (cause := failure(fits[0])):
        raise ValueError(cause)
    return fits[0]


def failure(result: Fit) -> str | None:
    """Say in one line why the fit of one flare has no source, or return None if it has one."""
    if result.status == Status.TOO_FEW_DATA:
        return (
            f"too few usable rows: {result.used.sum()}, where the {result.shape} needs "
            f"{len(result.sources[0])} (left out: {result.left_out})"
        )
    if result.status == Status.NO_NETWORK:
        return (
            "the preset's network does not fit these (u, v) points: allow extra_starts and refine"
        )
    if result.status == Status.NOT_FINITE:
        return "chi-square overflows: check the scale of sigma and of the values"
    return None


def _fit_list(
    observations: Sequence[Observation], fit_batch: Callable[[Observation], Fit]
) -> list[Fit]:
    """Fit the lone flares that share their points as one batch, and each batch by itself."""
    groups = defaultdict(list)
    for index, item in enumerate(observations):
        groups[index if item.batch_shape else (item.uv.tobytes(), item.labels)].append(index)

    fits = {}
    for indices in groups.values():
        members = [observations[index] for index in indices]
        first = members[0]
        if first.batch_shape:
            fits[indices[0]] = fit_batch(first)
            continue
        values, sigma = (
            np.stack([getattr(m, part) for m in members]) for part in ("values", "sigma")
        )
        batch = fit_batch(Observation(first.uv, values, sigma, first.labels))
        fits.update(zip(indices, _split(batch, [member.name for member in members]), strict=True))
    return [fits[index] for index in range(len(observations))]


def _split(batch: Fit, names: list[str]) -> list[Fit]:
    """Turn a batch into one fit for each flare, with Python numbers."""
    statuses = np.array([Status(code) for code in batch.status.tolist()], dtype=object)
    leaves, structure = jax.tree.flatten(dataclasses.replace(batch, status=statuses))
    columns = [leaf.tolist() if leaf.ndim == 1 else leaf for leaf in leaves]
    return [
        dataclasses.replace(structure.unflatten(row), name=name)
        for name, row in zip(names, zip(*columns, strict=True), strict=True)
    ]


def _fit_batch(
    method: Method, exclude: Collection[str], bar: tqdm, observation: Observation
) -> Fit:
    used, left_out = select(observation, exclude)
    size = method.shape.size
    values, sigma, mask = (
        array.reshape(-1, len(observation.uv))
        for array in (observation.values, observation.sigma, used)
    )
    count = len(mask)
    outcome = Outcome.blank(method, count, Status.TOO_FEW_DATA)
    # With fewer rows than parameters, wrong sources fit as well as the right one.
    viable = np.flatnonzero(mask.sum(axis=1) >= size)
    bar.update(count - len(viable))
    length = _STARTS_PER_BLOCK // max(method.extra_starts, len(observation.uv), 4 * method.samples)
    for block in np.split(viable, range(length, len(viable), length)) if len(viable) else ():
        arrays = observation.uv, values[block], sigma[block], mask[block]
        batching.put(outcome, block, estimate(method, *arrays))
        bar.update(len(block))

    shape = observation.batch_shape
    outcome = jax.tree.map(lambda array: array.reshape(shape + array.shape[1:]), outcome)

    def as_sources(table: np.ndarray) -> tuple[Source]:
        return (method.shape.kind(*np.moveaxis(table, len(shape), 0)),)

    return Fit(
        sources=as_sources(outcome.parameters),
        errors=as_sources(outcome.errors),
        samples=as_sources(outcome.samples) if method.samples else None,
        on_bound=as_sources(outcome.on_bound),
        unconstrained=as_sources(outcome.unconstrained),
        chi2=outcome.chi2,
        dof=2 * used.sum(axis=-1) - size,
        status=outcome.status,
        used=used,
        left_out=left_out,
        starts=outcome.starts,
        name=observation.name,
    )
