"""How well each fitted source is known: quick errors, and samples of the posterior."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxtopo import batching
from jaxtopo.inverse.errors import step_errors
from jaxtopo.inverse.sampling import sample_steps
from jaxtopo.solve import Quadratic
from jaxtopo.xray.descent import Minimum
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.rows import Rows
from jaxtopo.xray.shapes import Shape

# Each observation is already a batch of walkers, so a few at a time fill the processor.
_CHUNKS = (2, 32)


def quick_errors(
    shape: Shape, preset: Preset, rows: Rows, best: Minimum
) -> tuple[Float[np.ndarray, "batch parameters"], Bool[np.ndarray, "batch parameters"]]:
    """Return each parameter's error as a share of its range, and whether it is on a bound."""
    kernel = functools.partial(_quick_errors, shape, preset)
    models = Quadratic(best.chi2, best.gradient, best.information)  # pyright: ignore[reportArgumentType]
    return batching.map_rows(kernel, (best.parameters, models), rows.chunk_sizes)


def sample_sources(
    shape: Shape,
    preset: Preset,
    rows: Rows,
    parameters: Float[np.ndarray, "batch parameters"],
    count: int,
    seed: np.ndarray,
) -> Float[np.ndarray, "batch parameters samples"]:
    """Return `count` sources for each observation, in coordinates that run on over the seam."""
    kernel = functools.partial(_sample, shape, preset, count, seed, rows.uv)
    arrays = rows.values, rows.weights, parameters, np.arange(len(parameters))
    return batching.map_rows(kernel, arrays, _CHUNKS)


@functools.partial(jax.jit, static_argnames=("shape", "preset"))
def _quick_errors(
    shape: Shape, preset: Preset, minima: tuple[Array, Quadratic]
) -> tuple[Array, Array]:
    space = shape.space(preset)

    def one(parameters: Array, model: Quadratic) -> tuple[Array, Array]:
        point = shape.to_point(shape.kind(*parameters))
        lowest, highest = space.room(point)
        # A nearly round loop shows its second moments, which go as the eccentricity squared.
        return step_errors(space, point, model, order=2)[0], (lowest == 0) | (highest == 0)

    return jax.vmap(one)(*minima)


@functools.partial(jax.jit, static_argnames=("shape", "preset", "count"))
def _sample(
    shape: Shape, preset: Preset, count: int, seed: Array, uv: Array, rows: tuple[Array, ...]
) -> Array:
    space = shape.space(preset)

    def one(values: Array, weights: Array, parameters: Array, row: Array) -> Array:
        point = shape.to_point(shape.kind(*parameters))
        key = jax.random.fold_in(jax.random.wrap_key_data(seed), row)
        steps = sample_steps(shape.residual(uv, values, weights), space, point, key, count)
        return jnp.stack(shape.to_source(space.lift(space.step(point, steps), point)))

    return jax.vmap(one)(*rows)
