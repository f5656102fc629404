"""What a source looks like: on the sky, and to a Fourier telescope."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Complex, Float

from jaxtopo.batching import map_batch, map_chunks
from jaxtopo.numerics import cos_sin, for_jit, unfused
from jaxtopo.xray import arc, parabola
from jaxtopo.xray.beads import FWHM_PER_SIGMA, MIDDLE_WEIGHT, PAIR_WEIGHTS, Beads, places
from jaxtopo.xray.quantities import plain
from jaxtopo.xray.sources import Arc, Circle, Ellipse, Loop, Source, listed

# A Gaussian's visibility is exp(-_TAPER * (fwhm * frequency)^2).
_TAPER = 2 * (math.pi / FWHM_PER_SIGMA) ** 2
# XLA's CPU loops take this many frequencies at once, and any remainder one at a time.
_VECTOR_WIDTH = 8
# An array of more values than this gets new pages from the system each time, which costs as much
# as computing it. A padded result that large is made and trimmed a chunk of sources at a time.
_LARGE, _CHUNK = 2**22, 8192
# A plain call makes a large result about this many values at a time.
_PIECE = 2**20


def visibilities(source: Source | Sequence[Source], uv: ArrayLike) -> Complex[Array, "*batch rows"]:
    """Return the integral of the source's image times exp(+2 pi i (u x + v y)).

    It works under `jit`, `vmap` and `grad`, in the precision of its inputs.

    Args:
        source: A source, whose fields may be batched, or a list of them to add up.
        uv: Spatial frequencies in 1/arcsec, of shape (rows, 2).

    >>> import numpy as np
    >>> values = visibilities(Circle(x=25.0, y=0.0, flux=2.0, fwhm=0.0), [[0.0, 0.0], [0.01, 0.0]])
    >>> np.allclose(values, [2, 2j], atol=1e-5)
    True
    """
    return _total(_in_pieces, source, for_jit(plain(uv, "1/arcsec", "uv")))


def image(
    source: Source | Sequence[Source], x: ArrayLike, y: ArrayLike
) -> Float[Array, "*batch y x"]:
    """Return the source's flux per square arcsec at the centres of a grid of pixels.

    Args:
        source: A source, whose fields may be batched, or a list of them to add up.
        x: The centres of the columns, in arcsec.
        y: The centres of the rows, in arcsec. The result is indexed `[..., y, x]`.

    >>> axis = jnp.arange(-40.0, 41.0)
    >>> round(float(image(Circle(x=5.0, y=0.0, flux=100.0, fwhm=10.0), axis, axis).sum()), 2)
    100.0
    """
    return _total(_image, source, *(for_jit(plain(axis, "arcsec", "an axis")) for axis in (x, y)))


def beads_of(loop: Loop | Arc) -> Beads:
    """Return the Gaussians of either kind of loop, whose fields are arrays of one shape."""
    if isinstance(loop, Arc):
        return arc.beads(loop)
    centres = parabola.point_at(places(loop.x) * loop.eccentricity, loop.curvature)
    return Beads(loop.fwhm, loop.angle, None, *centres)


def _total(kernel: Callable[..., Array], sources: Source | Sequence[Source], *grids: Any) -> Array:
    parts = (kernel(source._make(map(for_jit, source)), *grids) for source in listed(sources))
    return functools.reduce(operator.add, parts)


def _promoted(source: Source, *grids: Array) -> tuple[Source, list[Array]]:
    """Give everything one floating dtype, and the source's fields one shape."""
    dtype = jnp.promote_types(jnp.result_type(float, *source, *grids), jnp.float32)
    try:
        fields = jnp.broadcast_arrays(*(jnp.asarray(field, dtype) for field in source))
    except ValueError:
        shapes = {name: field.shape for name, field in source._asdict().items()}
        raise ValueError(f"the source's fields do not broadcast together: {shapes}") from None
    return source._make(fields), [jnp.asarray(grid, dtype) for grid in grids]


def _in_pieces(source: Source, uv: Array) -> Array:
    """Gather a large result in NumPy's memory, whose huge pages the system hands out sooner."""
    shapes = [getattr(field, "shape", ()) for field in source]
    batch, rows = max(shapes, key=math.prod), getattr(uv, "size", 0) // 2
    small = math.prod(batch) * rows < 2 * _PIECE
    if small or not set(shapes) <= {(), batch} or jax.default_backend() != "cpu":
        return _visibilities(source, uv)
    lone = {name: field for name, field in source._asdict().items() if not np.shape(field)}
    many = source._replace(**dict.fromkeys(lone))
    size = 1 + _PIECE // rows
    return map_batch(lambda part: _visibilities(part._replace(**lone), uv), many, batch, size)


@jax.jit
def _visibilities(source: Source, uv: Array) -> Array:
    if uv.ndim != 2 or uv.shape[1] != 2:
        raise ValueError(f"uv must have shape (rows, 2), not {uv.shape}")
    source, (uv,) = _promoted(source, uv)
    if len(uv) % _VECTOR_WIDTH == 0:
        return _transform(source, *uv.T)
    padded = jnp.pad(uv, ((0, -len(uv) % _VECTOR_WIDTH), (0, 0)))

    def transform(source: Source) -> Array:
        return unfused(lambda: _transform(source, *padded.T))[..., : len(uv)]

    if source.x.size * len(padded) < _LARGE:
        return transform(source)
    return map_chunks(transform, source, source.x.shape, _CHUNK)


def _transform(source: Source, u: Array, v: Array) -> Array:
    """Return the visibilities: those of the shape at the origin, shifted to its place."""
    columns = source._make(field[..., None] for field in source)
    # Multiply and add: a matrix product would round the phase coarsely on a GPU or TPU.
    phase = u * columns.x + v * columns.y
    if isinstance(columns, Circle):
        blur = columns.fwhm**2 * (u * u + v * v)
        real, imaginary = cos_sin(phase)
    elif isinstance(columns, Ellipse):
        along, across = _in_frame(columns.angle, u, v)
        blur = (columns.fwhm_major * along) ** 2 + (columns.fwhm_minor * across) ** 2
        real, imaginary = cos_sin(phase)
    else:
        beads = beads_of(columns)
        blur = beads.fwhm**2 * (u * u + v * v)
        real, imaginary = _spine_transform(beads, phase, u, v)
    amplitude = columns.flux * jnp.exp(-_TAPER * blur)
    return jax.lax.complex(amplitude * real, amplitude * imaginary)


def _spine_transform(beads: Beads, phase: Array, u: Array, v: Array) -> tuple[Array, Array]:
    """Return the real and imaginary visibility of a loop's eleven centres."""
    along, across = _in_frame(beads.angle, u, v)
    # Summing the departures from 1 makes a collapsed loop exactly a circle.
    even, odd = jnp.ones_like(along), jnp.zeros_like(along)
    for weight, offset, height in zip(PAIR_WEIGHTS, beads.along, beads.across, strict=True):
        # The centres pair up about the middle one, where the sines of their offsets cancel.
        fringe = cos_sin(along * offset)[0]
        cos, sin = cos_sin(across * height)
        even += 2 * weight * (fringe * cos - 1)
        odd += 2 * weight * fringe * sin
    cos, sin = cos_sin(phase if beads.shift is None else phase + across * beads.shift)
    return cos * even - sin * odd, sin * even + cos * odd


def _in_frame(angle: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """Return the parts of (x, y) along and across the direction `angle`."""
    cos, sin = cos_sin(angle / 360)
    return x * cos + y * sin, y * cos - x * sin


@jax.jit
def _image(source: Source, x: Array, y: Array) -> Array:
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError(f"x and y must be one-dimensional, not of shapes {x.shape} and {y.shape}")
    source, (x, y) = _promoted(source, x, y)
    source = source._make(field[..., None, None] for field in source)
    x, y = x - source.x, y[:, None] - source.y
    if isinstance(source, Circle):
        return source.flux * _bell(x, source.fwhm) * _bell(y, source.fwhm)
    if isinstance(source, Ellipse):
        along, across = _in_frame(source.angle, x, y)
        return source.flux * _bell(along, source.fwhm_major) * _bell(across, source.fwhm_minor)
    beads = beads_of(source)
    along, across = _in_frame(beads.angle, x, y)
    across = across if beads.shift is None else across - beads.shift
    total = MIDDLE_WEIGHT * _bell(along, beads.fwhm) * _bell(across, beads.fwhm)
    for weight, offset, height in zip(PAIR_WEIGHTS, beads.along, beads.across, strict=True):
        pair = _bell(along - offset, beads.fwhm) + _bell(along + offset, beads.fwhm)
        total += weight * pair * _bell(across - height, beads.fwhm)
    return source.flux * total


def _bell(x: Array, fwhm: Array) -> Array:
    sigma = jnp.abs(fwhm) / FWHM_PER_SIGMA
    return jnp.exp(-((x / sigma) ** 2) / 2) / (math.sqrt(2 * math.pi) * sigma)
