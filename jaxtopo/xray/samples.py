"""Samples of the posterior about each fitted source."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtopo import batching
from jaxtopo.inverse.sampling import sample_steps
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.rows import Rows
from jaxtopo.xray.shapes import Shape

# Each observation is already a batch of walkers, so a few at a time fill the processor.
_CHUNKS = (2, 32)


def sample_sources(
    shape: Shape,
    preset: Preset,
    rows: Rows,
    parameters: Float[np.ndarray, "batch parameters"],
    count: int,
    seed: np.ndarray,
) -> Float[np.ndarray, "batch parameters samples"]:
    """Return `count` sources for each observation, in coordinates that run on over the seam."""
    if not count:
        return np.zeros((*parameters.shape, 0))
    kernel = functools.partial(_sample, shape, preset, count, seed, rows.uv)
    arrays = rows.values, rows.weights, parameters.astype(rows.uv.dtype), np.arange(len(parameters))
    return batching.map_rows(kernel, arrays, _CHUNKS).astype(float)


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
