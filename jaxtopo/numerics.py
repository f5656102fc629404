"""Arithmetic that stays finite at singular points, and fast on a CPU."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Inexact, PRNGKeyArray

ONE_SIGMA = 0.6827
"""The share of a Gaussian that lies within one standard deviation of its mean."""

# Minimax fits on [-1/2, 1/2] turns, in powers of turns^2. Both are good to 1e-7 before rounding.
_COSINE = (1.0, -19.7392058, 64.9391622, -85.4507696, 60.1719067, -25.9814618, 6.54589337)
_SINE_OVER_TURNS = (6.28318282, -41.3414214, 81.5961839, -76.5801008, 41.2053959, -12.2712636)
_LONGEST_UNROLLED = 8

# Larger matrices are factored in blocks, by matrix products.
_BLOCK = 20


def as_float(x: Any) -> Inexact[Array, "..."]:
    """Return `x` as a JAX array, promoting integers and keeping floats as they are."""
    if isinstance(x, np.ndarray) and x.dtype.kind in "iu":
        # JAX would first cut them to 32 bits, and large counts would wrap round.
        x = x.astype(float)
    # `asarray` would compile a copy for each new shape.
    x = jax.device_put(x) if type(x) is np.ndarray else jnp.asarray(x)
    return x if jnp.issubdtype(x.dtype, jnp.inexact) else x.astype(float)


def as_points(points: Any, size: int) -> Float[Array, "*batch size"]:
    """Return `points` with `size` coordinates on the last axis, which one coordinate may omit."""
    points = as_float(points)
    if size == 1 and points.shape[-1:] != (1,):
        return points[..., None]
    if points.shape[-1:] != (size,):
        raise ValueError(
            f"points need {size} coordinates on the last axis, not shape {points.shape}"
        )
    return points


def require_counts(most: int = 10**9, /, **counts: Any) -> None:
    """Raise unless each named argument is a whole number, from 1 to `most`."""
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < 1:
            raise ValueError(f"{name} must be a whole number, at least 1, not {count!r}")
        if count > most:
            raise ValueError(f"{name} is {count:,}, which is more than the limit of {most:,}")


def key_or_default(key: PRNGKeyArray | None) -> PRNGKeyArray:
    """Return `key`, or else a fixed one, so that a rerun repeats."""
    return jax.random.key(0) if key is None else key


def generator_for(key: PRNGKeyArray | None) -> np.random.Generator:
    """Return NumPy's generator for a driver's work on the host. None gives a fixed one."""
    return np.random.default_rng([0, 0] if key is None else np.asarray(jax.random.key_data(key)))


def for_jit(x: Any) -> Any:
    """Turn a list or the like into an array. Leave the rest to `jit`, which converts it faster."""
    return x if isinstance(x, jax.Array | np.ndarray | float | int) else jnp.asarray(x)


def as_real(x: Inexact[Array, "*batch n"]) -> Float[Array, "*batch m"]:
    """Lay the real and imaginary parts of `x` end to end; real input passes through."""
    return jnp.concatenate([x.real, x.imag], axis=-1) if jnp.iscomplexobj(x) else x


def stack(*columns: ArrayLike) -> Float[Array, "*batch n"]:
    """Broadcast `columns` together and stack them along a new last axis."""
    return jnp.stack(jnp.broadcast_arrays(*columns), axis=-1)


def polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """Evaluate a polynomial, constant term first, in a form that XLA fuses with its neighbours."""
    total = jnp.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


@jax.custom_jvp
@jax.jit
def cos_sin(turns: Float[Array, "*batch"]) -> tuple[Float[Array, "*batch"], Float[Array, "*batch"]]:
    """Return the cosine and sine of an angle in turns: to 7e-7 in float32, exact in float64."""
    turns = turns - jnp.round(turns)
    if turns.dtype == jnp.float64:
        return jnp.cos(2 * jnp.pi * turns), jnp.sin(2 * jnp.pi * turns)
    # XLA's own sine is scalar on a CPU before JAX 0.12; a polynomial vectorises.
    squared = turns * turns
    return polynomial(_COSINE, squared), turns * polynomial(_SINE_OVER_TURNS, squared)


@cos_sin.defjvp
def _cos_sin_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Any, Any]:
    cos, sin = cos_sin(*primals)
    radians = 2 * jnp.pi * tangents[0]
    return (cos, sin), (-sin * radians, cos * radians)


def wrap(x: ArrayLike, period: float) -> Float[Array, "*batch"]:
    """Return `x` modulo `period`, strictly below `period`."""
    x = as_float(x) % period
    # A tiny negative number rounds up to the period itself.
    return jnp.where(x >= period, x - period, x)


def clip(x: Array, low: ArrayLike, high: ArrayLike) -> Array:
    """Clip `x`, with slope 1 on a bound, where `jnp.clip` has 1/2."""
    return jnp.where(x < low, low, jnp.where(x > high, high, x))


def norm(x: Float[Array, "*batch n"]) -> Float[Array, "*batch"]:
    """Return the length of the last axis, with gradient 0 at the origin instead of NaN."""
    squared = jnp.sum(x * x, axis=-1)
    origin = squared == 0
    return jnp.where(origin, 0, jnp.sqrt(jnp.where(origin, 1, squared)))


def angle_between(a: Float[Array, "*batch n"], b: Float[Array, "*batch n"]) -> Array:
    """Return the angle between unit vectors in radians. Unlike arccos, it is exact near 0."""
    return 2 * jnp.arctan2(norm(a - b), norm(a + b))


def outer(a: Float[Array, "*batch n"]) -> Float[Array, "*batch n n"]:
    """Return the outer product of the last axis with itself."""
    return a[..., :, None] * a[..., None, :]


def matrix_product(a: Float[Array, "*batch n k"], b: Float[Array, "*batch k m"]) -> Array:
    """Multiply small matrices by multiply and add: exact on any device, and fast in a batch."""
    if a.shape[-1] > _LONGEST_UNROLLED:
        return jnp.matmul(a, b, precision="highest")
    return functools.reduce(
        jnp.add, (a[..., k, None] * b[..., None, k, :] for k in range(a.shape[-1]))
    )


def turns_of(x: Float[Array, "*batch"], y: Float[Array, "*batch"]) -> Float[Array, "*batch"]:
    """Return the direction of (x, y) in turns; 0, with a finite gradient, at the origin."""
    return jnp.arctan2(y, jnp.where(x * x + y * y == 0, 1, x)) / (2 * jnp.pi)


@jax.jit
def add_noise(key: PRNGKeyArray, clean: Inexact[Array, "*shape"], sigma: ArrayLike) -> Array:
    """Add Gaussian noise of `sigma` to each value: to both parts of a complex one."""
    # JAX's complex normal splits a unit variance between the two parts.
    parts = 2 if jnp.iscomplexobj(clean) else 1
    return clean + parts**0.5 * jax.random.normal(key, clean.shape, clean.dtype) * sigma


def solve_positive(matrix: Float[Array, "n n"], right: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """Solve a small positive-definite system by Gauss-Jordan elimination.

    Under `vmap` each pivot is one vector operation on the whole batch, where LAPACK would be
    called once for each matrix.
    """
    size = len(matrix)

    def eliminate(pivot: Array, system: Array) -> Array:
        row = system[pivot] / system[pivot, pivot]
        others = system - system[:, pivot, None] * row
        return jnp.where(jnp.arange(size)[:, None] == pivot, row, others)

    return jax.lax.fori_loop(0, size, eliminate, jnp.hstack([matrix, right]))[:, size:]


def cholesky(matrix: Float[Array, "n n"]) -> Float[Array, "n n"]:
    """Return the lower factor of a small positive-definite matrix, in a way that suits `vmap`."""

    def peel(pivot: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        rest, factor = state
        # Rounding can leave nothing, or less, of a direction that the others nearly explain.
        left = rest[pivot, pivot]
        column = jnp.where(left > 0, rest[pivot] * jax.lax.rsqrt(left), 0)
        return rest - outer(column), factor.at[:, pivot].set(column)

    return jax.lax.fori_loop(0, len(matrix), peel, (matrix, jnp.zeros_like(matrix)))[1]


def inverse_factor(matrix: Float[Array, "n n"]) -> Float[Array, "n n"]:
    """Return the inverse of the lower Cholesky factor, or NaN if `matrix` is not positive definite.

    It is for kernels that hold a user's function. Compiling a long one, JAX 0.10 can lose track of
    calls to LAPACK, which then fail to run.
    """
    size, half = len(matrix), len(matrix) // 2
    if size > _BLOCK:
        first = inverse_factor(matrix[:half, :half])
        below = matrix[half:, :half] @ first.T
        last = inverse_factor(matrix[half:, half:] - below @ below.T)
        return jnp.block([[first, jnp.zeros_like(below.T)], [-last @ (below @ first), last]])

    def eliminate(pivot: Array, system: Array) -> Array:
        place, scale = jnp.arange(size)[:, None], jax.lax.rsqrt(system[pivot, pivot])
        row, column = system[pivot] * scale, jnp.where(place > pivot, system[:, pivot, None], 0)
        return jnp.where(place == pivot, row, system - column * scale * row)

    system = jnp.hstack([matrix, jnp.eye(size, dtype=matrix.dtype)])
    return jax.lax.fori_loop(0, size, eliminate, system)[:, size:]


def principal_axes(rows: Float[np.ndarray, "rows n"], count: int) -> Float[np.ndarray, "n count"]:
    """Return up to `count` leading axes of centred `rows`, in time linear in their length."""
    # Subspace iteration. A few spare directions make the wanted ones settle fast.
    basis = np.random.default_rng(0).normal(size=(rows.shape[1], count + 8))
    for _ in range(3):
        basis = np.linalg.qr(rows.T @ (rows @ basis)).Q
    return basis @ np.linalg.svd(rows @ basis, full_matrices=False).Vh[:count].T


def central_interval(samples: Any, level: float, axis: int) -> Any:
    """Return the ends, along a new first axis, that hold a further draw with chance `level`."""
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level}")
    # n samples cut the line into n + 1 equally likely pieces; plain quantiles count n - 1.
    count = samples.shape[axis]
    tail = max(0.0, ((1 - level) / 2 * (count + 1) - 1) / (count - 1))
    arrays = samples.__array_namespace__()
    return arrays.quantile(samples, arrays.asarray([tail, 1 - tail]), axis=axis)


def unfused(compute: Callable[[], Array]) -> Array:
    """Return `compute()`, evaluated whole before whatever uses it.

    Before JAX 0.12 the CPU compiler fuses through an optimisation barrier, but not into a branch.
    """
    result = jax.eval_shape(compute)
    always = jax.lax.optimization_barrier(jnp.asarray(True))
    return jax.lax.cond(always, compute, lambda: jnp.zeros(result.shape, result.dtype))
