"""Fitting one source to each of any number of observations."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple, overload

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray
from tqdm.auto import tqdm

from jaxtopo import batching
from jaxtopo.inverse.refinement import verdict
from jaxtopo.status import Status
from jaxtopo.xray import rows as row_tools
from jaxtopo.xray.descent import Minimum
from jaxtopo.xray.forward import visibilities
from jaxtopo.xray.observation import Observation
from jaxtopo.xray.presets import Preset, preset_named
from jaxtopo.xray.result import Fit
from jaxtopo.xray.rows import Rows
from jaxtopo.xray.search import network_loops, search
from jaxtopo.xray.shapes import ELLIPSE, LOOP, Shape, shape_named
from jaxtopo.xray.sources import Loop
from jaxtopo.xray.stix import UNCALIBRATED

MAX_STARTS = 10_000
# Observations are worked on in blocks of about this many starts, which bounds the memory.
_STARTS_PER_BLOCK = 2**19
# A source must lower chi-square by this much, in units of the misfit that it leaves. The best loop
# in pure noise does so about once in a thousand.
_LEAST_SIGNIFICANCE = 40.0


class _Job(NamedTuple):
    shape: Shape
    preset: Preset
    refine: bool
    extra_starts: int
    exclude: Collection[str]
    seed: np.ndarray
    bar: tqdm


class _Outcome(NamedTuple):
    minimum: Minimum
    status: np.ndarray
    starts: np.ndarray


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
    extra_starts: int = 160,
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
        exclude: The labels of rows to leave out. The default is STIX's 1a to 2c.
        key: Seeds the extra starts. The default is fixed, so a rerun repeats.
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

    exclude = [exclude] if isinstance(exclude, str) else exclude
    seed = np.zeros(2, np.uint32) if key is None else np.asarray(jax.random.key_data(key))
    total = sum(math.prod(item.batch_shape) for item in observations)
    hidden = (total <= 1 or None) if progress is None else not progress
    with tqdm(total=total, desc="fitting", unit="flare", disable=hidden, delay=1) as bar:
        job = _Job(shape, setting, refine, extra_starts, exclude, seed, bar)
        fits = _fit_list(job, observations)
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


def _fit_list(job: _Job, observations: Sequence[Observation]) -> list[Fit]:
    """Fit the lone flares that share their points as one batch, and each batch by itself."""
    groups = defaultdict(list)
    for index, item in enumerate(observations):
        groups[index if item.batch_shape else (item.uv.tobytes(), item.labels)].append(index)

    fits = {}
    for indices in groups.values():
        members = [observations[index] for index in indices]
        first = members[0]
        if first.batch_shape:
            fits[indices[0]] = _fit_batch(job, first)
            continue
        values, sigma = (
            np.stack([getattr(m, part) for m in members]) for part in ("values", "sigma")
        )
        batch = _fit_batch(job, Observation(first.uv, values, sigma, first.labels))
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


def _fit_batch(job: _Job, observation: Observation) -> Fit:
    used, left_out = row_tools.select(observation, job.exclude)
    size = len(job.shape.kind._fields)
    values, sigma, mask = (
        array.reshape(-1, len(observation.uv))
        for array in (observation.values, observation.sigma, used)
    )
    count = len(mask)
    outcome = _blank(job.shape, count, Status.TOO_FEW_DATA)
    # With fewer rows than parameters, wrong sources fit as well as the right one.
    viable = np.flatnonzero(mask.sum(axis=1) >= size)
    job.bar.update(count - len(viable))
    length = _STARTS_PER_BLOCK // max(job.extra_starts, len(observation.uv))
    for block in np.split(viable, range(length, len(viable), length)) if len(viable) else ():
        arrays = observation.uv, values[block], sigma[block], mask[block]
        batching.put(outcome, block, _fit_block(job, *arrays))
        job.bar.update(len(block))

    shape = observation.batch_shape
    minimum, status, starts = jax.tree.map(lambda a: a.reshape(shape + a.shape[1:]), outcome)
    tables = minimum.parameters, minimum.errors, minimum.on_bound, minimum.unconstrained
    sources, errors, on_bound, unconstrained = (
        (job.shape.kind(*np.moveaxis(table, -1, 0)),) for table in tables
    )
    return Fit(
        sources=sources,
        errors=errors,
        on_bound=on_bound,
        unconstrained=unconstrained,
        chi2=np.where(np.isfinite(minimum.chi2), minimum.chi2, np.nan),
        dof=2 * used.sum(axis=-1) - size,
        status=status,
        used=used,
        left_out=left_out,
        starts=starts,
        name=observation.name,
    )


def _blank(shape: Shape, count: int, status: Status) -> _Outcome:
    minimum = Minimum.unknown(count, len(shape.kind._fields))
    return _Outcome(minimum, np.full(count, status), np.zeros(count, int))


def _fit_block(
    job: _Job, uv: np.ndarray, values: np.ndarray, sigma: np.ndarray, used: Bool[np.ndarray, "b m"]
) -> _Outcome:
    rows, unit = row_tools.arrange(uv, values, sigma, used, job.preset)
    dof = 2 * used.sum(axis=1) - len(job.shape.kind._fields)
    with jax.enable_x64(rows.uv.dtype == np.float64):
        outcome = _refined(job, rows, dof) if job.refine else _unrefined(job, rows)
    minimum = outcome.minimum
    flux = job.shape.kind._fields.index("flux")
    minimum.parameters[:, flux] *= unit
    minimum.errors[:, flux] *= unit
    minimum.parameters[np.isinf(minimum.chi2)] = minimum.errors[np.isinf(minimum.chi2)] = np.nan
    if job.shape is ELLIPSE:
        _put_major_axis_first(minimum)
    return outcome


def _refined(job: _Job, rows: Rows, dof: np.ndarray) -> _Outcome:
    best, starts, ambiguous = search(job.shape, job.preset, rows, dof, job.extra_starts, job.seed)
    status = verdict(best.chi2, dof, best.converged)
    status[ambiguous] = Status.AMBIGUOUS
    no_source = np.sum(np.square(np.abs(rows.values) * rows.weights, dtype=float), axis=1)
    faint = no_source < best.chi2 + _LEAST_SIGNIFICANCE * np.maximum(1, best.chi2 / dof)
    status[faint & np.isfinite(best.chi2)] = Status.NO_SIGNAL
    status[starts == 0] = Status.NO_NETWORK
    return _Outcome(best, status, starts)


def _unrefined(job: _Job, rows: Rows) -> _Outcome:
    outcome = _blank(LOOP, len(rows.values), Status.NO_NETWORK)
    served, loops = network_loops(job.preset, rows)
    if loops is not None:
        outcome.minimum.parameters[served] = np.stack(loops, axis=-1)
        outcome.minimum.chi2[served] = rows.subset(served).map(_chi2, *loops)
        outcome.status[served], outcome.starts[served] = Status.UNREFINED, 1
    return outcome


@jax.jit
def _chi2(uv: Array, values: Array, weights: Array, *loop: Array) -> Array:
    residual = (visibilities(Loop(*loop), uv) - values) * weights
    return jnp.sum(residual.real**2 + residual.imag**2, axis=-1)


def _put_major_axis_first(ellipses: Minimum) -> None:
    major, minor, angle = map(ELLIPSE.kind._fields.index, ("fwhm_major", "fwhm_minor", "angle"))
    swapped = ellipses.parameters[:, major] < ellipses.parameters[:, minor]
    for table in (ellipses.parameters, ellipses.errors, ellipses.on_bound, ellipses.unconstrained):
        table[swapped, major], table[swapped, minor] = table[swapped, minor], table[swapped, major]
    ellipses.parameters[swapped, angle] = (ellipses.parameters[swapped, angle] + 90) % 180
