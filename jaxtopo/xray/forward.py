"""What a source looks like: on the sky, and to a Fourier telescope."""

import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Complex, Float

from jaxtopo.batching import map_chunks
from jaxtopo.numerics import cos_sin, for_jit, unfused
from jaxtopo.xray import parabola
from jaxtopo.xray.sources import Circle, Ellipse, Loop, Source

_BINOMIAL = [math.comb(20, k) for k in range(5, 16)]
LOOP_WEIGHTS = tuple(count / sum(_BINOMIAL) for count in _BINOMIAL)
_VERTEX_WEIGHT, *_PAIR_WEIGHTS = LOOP_WEIGHTS[5:]

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
# A Gaussian's visibility is exp(-_TAPER * (fwhm * frequency)^2).
_TAPER = 2 * (math.pi / FWHM_PER_SIGMA) ** 2
# XLA's CPU loops take this many frequencies at once, and any remainder one at a time.
_VECTOR_WIDTH = 8
# An array of more values than this gets new pages from the system each time, which costs as much
# as computing it. A padded result that large is made and trimmed a chunk of sources at a time.
_LARGE, _CHUNK = 2**22, 8192


def visibilities(source: Source, uv: ArrayLike) -> Complex[Array, "*batch rows"]:
    """Return the integral of the source's image times exp(+2 pi i (u x + v y)).

    It works under `jit`, `vmap` and `grad`, in the precision of its inputs.

    Args:
        source: A `Circle`, `Ellipse` or `Loop`, whose fields may be batched.
        uv: Spatial frequencies in 1/arcsec, of shape (rows, 2).

    >>> import numpy as np
    >>> values = visibilities(Circle(x=25.0, y=0.0, flux=2.0, fwhm=0.0), [[0.0, 0.0], [0.01, 0.0]])
    >>> np.allclose(values, [2, 2j], atol=1e-5)
    True
    """
    return _visibilities(_arrays(source), for_jit(uv))


def image(source: Source, x: ArrayLike, y: ArrayLike) -> Float[Array, "*batch y x"]:
    """Return the source's flux per square arcsec at the centres of a grid of pixels.

    Args:
        source: A `Circle`, `Ellipse` or `Loop`, whose fields may be batched.
        x: The centres of the columns, in arcsec.
        y: The centres of the rows, in arcsec. The result is indexed `[..., y, x]`.

    >>> axis = jnp.arange(-40.0, 41.0)
    >>> round(float(image(Circle(x=5.0, y=0.0, flux=100.0, fwhm=10.0), axis, axis).sum()), 2)
    100.0
    """
    return _image(_arrays(source), for_jit(x), for_jit(y))


def _arrays(source: Source) -> Source:
    if not isinstance(source, Source):
        raise TypeError(f"a source is a Circle, Ellipse or Loop, not a {type(source).__name__}")
    return source._make(map(for_jit, source))


def _promoted(source: Source, *grids: Array) -> tuple[Source, list[Array]]:
    """Give everything one floating dtype, and the source's fields one shape."""
    dtype = jnp.promote_types(jnp.result_type(float, *source, *grids), jnp.float32)
    try:
        fields = jnp.broadcast_arrays(*(jnp.asarray(field, dtype) for field in source))
    except ValueError:
        shapes = {name: field.shape for name, field in source._asdict().items()}
        raise ValueError(f"the source's fields do not broadcast together: {shapes}") from None
    return source._make(fields), [jnp.asarray(grid, dtype) for grid in grids]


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
    if isinstance(columns, Ellipse):
        along, across = _in_frame(columns.angle, u, v)
        blur = (columns.fwhm_major * along) ** 2 + (columns.fwhm_minor * across) ** 2
    else:
        blur = columns.fwhm**2 * (u * u + v * v)
    amplitude = columns.flux * jnp.exp(-_TAPER * blur)
    # Multiply and add: a matrix product would round the phase coarsely on a GPU or TPU.
    real, imaginary = cos_sin(u * columns.x + v * columns.y)
    if isinstance(columns, Loop):
        even, odd = _spine_transform(columns, u, v)
        real, imaginary = real * even - imaginary * odd, imaginary * even + real * odd
    return jax.lax.complex(amplitude * real, amplitude * imaginary)


def _spine_transform(loop: Loop, u: Array, v: Array) -> tuple[Array, Array]:
    """Return the real and imaginary visibility of a loop's eleven centres, about its vertex."""
    along, across = _in_frame(loop.angle, u, v)
    # Summing the departures from 1 makes a collapsed loop exactly a circle.
    real, imaginary = jnp.ones_like(along), jnp.zeros_like(along)
    for weight, offset, height in zip(_PAIR_WEIGHTS, *_half_spine(loop), strict=True):
        # The centres pair up about the vertex, where the sines of their offsets cancel.
        fringe = cos_sin(along * offset)[0]
        cos, sin = cos_sin(across * height)
        real += 2 * weight * (fringe * cos - 1)
        imaginary += 2 * weight * fringe * sin
    return real, imaginary


def _half_spine(loop: Loop) -> tuple[Float[Array, "5 *batch"], Float[Array, "5 *batch"]]:
    """Return the five centres on one side of the vertex, in the loop's own frame."""
    places = jnp.arange(1, 6, dtype=loop.x.dtype).reshape(5, *[1] * loop.x.ndim)
    return parabola.point_at(places * loop.eccentricity, loop.curvature)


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
    along, across = _in_frame(source.angle, x, y)
    if isinstance(source, Ellipse):
        return source.flux * _bell(along, source.fwhm_major) * _bell(across, source.fwhm_minor)
    total = _VERTEX_WEIGHT * _bell(along, source.fwhm) * _bell(across, source.fwhm)
    for weight, offset, height in zip(_PAIR_WEIGHTS, *_half_spine(source), strict=True):
        pair = _bell(along - offset, source.fwhm) + _bell(along + offset, source.fwhm)
        total += weight * pair * _bell(across - height, source.fwhm)
    return source.flux * total


def _bell(x: Array, fwhm: Array) -> Array:
    sigma = jnp.abs(fwhm) / FWHM_PER_SIGMA
    return jnp.exp(-((x / sigma) ** 2) / 2) / (math.sqrt(2 * math.pi) * sigma)
