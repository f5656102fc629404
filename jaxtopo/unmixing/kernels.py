"""Abundances for given spectra."""

from typing import Any, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float

from jaxtopo import sharding
from jaxtopo.batching import is_traced, map_batch, map_chunks
from jaxtopo.numerics import as_float, norm
from jaxtopo.unmixing.guessing import Guesser
from jaxtopo.unmixing.pivoting import Tableaux, amounts, support_of

MAX_ENDMEMBERS = 30
Method = Literal["shading-free", "fcls", "nnls"]
# The entries of all the tableaux in a chunk of pixels, which should stay in the cache.
_ENTRIES, _CHUNK = 2**14, 4096
# With this many spectra a guess saves more than it costs. It takes the second many pixels at once.
_FEWEST_GUESSED, _GUESSES = 10, 512
# The values of pixels that are converted or masked at once.
_VALUES = 2**16


class _Solver(NamedTuple):
    """All that depends on the spectra alone. `basis` maps the `good` bands to coordinates."""

    good: Array
    basis: Array
    extra: Array
    sizes: Array
    peaks: Array
    tableaux: Tableaux
    guesser: Guesser | None


def abundances(
    pixels: Any, endmembers: Any, method: Method = "shading-free", *, mesh: Mesh | None = None
) -> Float[Array, "*batch k"]:
    """Return how much of each of `endmembers`, of shape (k, bands), is in each pixel.

    The solution is exact, and works under `jit`, `vmap` and `grad`. Bands where a spectrum is NaN
    are left out. A pixel with NaN in any other band gives NaN.

    Args:
        pixels: Of shape (..., bands).
        endmembers: Up to 30 spectra.
        method: "shading-free" scales each spectrum to a peak of 1, solves for non-negative amounts,
            and divides by their sum, so a pixel's brightness does not matter; a black pixel gives
            NaN. "fcls" makes the amounts of the spectra as given sum to 1. "nnls" leaves them free.
        mesh: Devices to share the work, from `jax.make_mesh`.

    >>> spectra, pixel = [[1.0, 0.0], [0.0, 4.0]], [1.0, 3.0]
    >>> [round(float(abundances(pixel, spectra, m)[1]), 2) for m in get_args(Method)]
    [0.75, 0.71, 0.75]
    """
    require_method(method)
    endmembers = as_spectra(endmembers, "endmembers")
    on_host = isinstance(pixels, np.ndarray) and pixels.dtype.kind in "fiu"
    pixels = pixels if on_host else as_float(pixels)
    if pixels.shape[-1:] != endmembers.shape[1:] or jnp.iscomplexobj(pixels):
        raise ValueError(
            f"pixels must be real, with the {endmembers.shape[1]} bands of the endmembers last, "
            f"not of shape {pixels.shape}. Endmembers have shape (k, bands)"
        )
    if len(endmembers) > (most := min(MAX_ENDMEMBERS, pixels.shape[-1] + (method == "fcls"))):
        raise ValueError(f"{len(endmembers)} endmembers are more than the limit of {most} here")
    if not (on_host or mesh) or pixels.ndim == 1:
        return _abundances(pixels, endmembers, method)
    dtype = np.result_type(np.float32, pixels.dtype, endmembers.dtype)
    solver = _solver(endmembers, method == "fcls", jax.dtypes.canonicalize_dtype(dtype))
    if is_traced((pixels, solver)):
        return _abundances(pixels, endmembers, method)
    # Copying the pixels to JAX would take longer than solving them, so only coordinates go.
    coordinates = _product_on_host(np.asarray(pixels), *map(np.asarray, solver[:2]))
    size = _CHUNK if solver.guesser is None else _GUESSES * 2
    with sharding.using(mesh):
        solver = solver if mesh is None else jax.device_get(solver)
        return map_batch(
            lambda rows: _solved(solver, rows, method), coordinates, pixels.shape[:-1], size
        )


def shading_free(found: Float[Any, "*batch k"], peaks: Float[Any, " k"]) -> Any:
    """Return amounts of spectra with these `peaks` as shares of spectra with a peak of 1."""
    scaled = found * peaks
    with np.errstate(invalid="ignore"):
        return scaled / sum(scaled[..., index, None] for index in range(len(peaks)))


def require_method(method: str) -> None:
    """Raise unless `method` names a convention for abundances."""
    if method not in get_args(Method):
        raise ValueError(f"method must be one of {', '.join(get_args(Method))}, not {method!r}")


def as_spectra(spectra: Any, name: str) -> Float[Array, "k bands"]:
    """Return real `spectra` with a row for each."""
    spectra = as_float(spectra)
    if spectra.ndim != 2 or not spectra.size or jnp.iscomplexobj(spectra):
        raise ValueError(f"{name} must be real, of shape (k, bands), not {spectra.shape}")
    return spectra


@jax.jit(static_argnames="method")
def _abundances(pixels: Array, endmembers: Array, method: Method) -> Array:
    solver = _solver(endmembers, method == "fcls", jnp.result_type(pixels, endmembers, jnp.float32))
    with jax.default_matmul_precision("highest"):
        return _solved(solver, _product(pixels, solver.good, solver.basis), method)


@jax.jit(static_argnames=("summed", "dtype"))
def _solver(endmembers: Array, summed: bool, dtype: np.dtype) -> _Solver:
    count = len(endmembers)
    good = jnp.isfinite(endmembers).all(axis=0)
    spectra = jnp.where(good, endmembers, 0).astype(dtype)
    peaks = jnp.abs(spectra).max(axis=1)
    unit = jnp.maximum(peaks.max(), jnp.finfo(dtype).tiny)
    spectra = spectra / unit
    # A band that is 1 in every spectrum and pixel changes no sum-to-one answer, and carries its
    # multiplier. A trace of each spectrum in a band of its own tells equal spectra apart.
    spectra = jnp.column_stack([spectra, jnp.full(count, summed, dtype)])
    sizes = jnp.where(spectra.any(axis=1), norm(spectra), 1)
    trace = 30 * jnp.finfo(dtype).eps * jnp.eye(count, dtype=dtype)
    matrix = jnp.hstack([spectra / sizes[:, None], trace]).T
    with jax.default_matmul_precision("highest"):
        basis, triangle = jnp.linalg.qr(matrix)
        reduced = triangle.T * (sizes[:, None] if summed else 1)
        tableaux = Tableaux.of(reduced)
        guesser = Guesser.of(reduced, summed) if count >= _FEWEST_GUESSED else None
    bands, extra = basis[: len(good)] / unit, basis[len(good)]
    return _Solver(good, bands, extra, sizes, peaks / unit, tableaux, guesser)


@jax.jit(static_argnames="method")
def _solved(solver: _Solver, coordinates: Array, method: Method) -> Array:
    batch, count = coordinates.shape[:-1], coordinates.shape[-1]
    summing, guesser = solver.extra if method == "fcls" else None, solver.guesser
    coordinates = coordinates if summing is None else coordinates + summing
    if guesser is None:
        first = jnp.zeros(batch, jnp.int32)
    else:
        first = map_chunks(lambda rows: support_of(guesser(rows.T)), coordinates, batch, _GUESSES)

    def solved(rows: tuple[Array, Array]) -> Array:
        found = amounts(solver.tableaux, rows[0].T, summing, rows[1]).T
        return found / solver.sizes if summing is None else found

    found = map_chunks(solved, (coordinates, first), batch, _ENTRIES // count**2)
    return shading_free(found, solver.peaks) if method == "shading-free" else found


def _product_on_host(pixels: np.ndarray, good: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Do as `_product`, on the host."""
    rows, bands = pixels.reshape(-1, len(good)), slice(None) if good.all() else good
    basis, size = basis[bands].astype(np.result_type(basis, pixels)), 1 + _VALUES // len(good)
    found = np.empty((len(rows), basis.shape[1]), basis.dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        for part in (slice(first, first + size) for first in range(0, len(rows), size)):
            np.matmul(rows[part, bands], basis, out=found[part])
    return found.reshape(*pixels.shape[:-1], basis.shape[1])


def _product(pixels: Array, good: Array, basis: Array) -> Array:
    """Multiply without a copy of the pixels, which would take longer than all the rest."""

    def masked(rows: Array) -> Array:
        return jnp.where(good, rows, 0).astype(basis.dtype) @ basis

    def in_chunks() -> Array:
        return map_chunks(masked, pixels, pixels.shape[:-1], 1 + _VALUES // len(good))

    return jax.lax.cond(
        good.all() & (pixels.dtype == basis.dtype), lambda: pixels @ basis, in_chunks
    )
