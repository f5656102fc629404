"""How well each fitted source is known: quick errors, samples of the posterior, and refits."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxtopo import batching
from jaxtopo.inverse.errors import step_errors
from jaxtopo.inverse.sampling import sample_steps
from jaxtopo.numerics import matrix_product, outer
from jaxtopo.solve import Quadratic
from jaxtopo.xray.configuration import Box, Configuration
from jaxtopo.xray.descent import Minimum
from jaxtopo.xray.problems import Problems
from jaxtopo.xray.search import Method, search

# Each observation is already a batch of walkers, so a few at a time fill the processor.
_CHUNKS = (2, 32)

Draws = Float[np.ndarray, "batch draws parameters"]


def quick_errors(
    problems: Problems, best: Minimum
) -> tuple[Float[np.ndarray, "batch n n"], Bool[np.ndarray, "batch n"]]:
    """Return the covariance of the parameters, and which of them are on a bound."""
    kernel = functools.partial(_quick_errors, problems.configuration)
    models = Quadratic(best.chi2, best.gradient, best.information)  # pyright: ignore[reportArgumentType]
    arrays = best.coordinates, models, problems.box
    return batching.map_rows(kernel, arrays, problems.rows.chunk_sizes)


def sampled(method: Method, problems: Problems, best: Minimum) -> Draws:
    """Return draws from each observation's posterior."""
    configuration, rows, box = problems
    kernel = functools.partial(_sample, configuration, method.samples, method.seed, rows.uv)
    arrays = rows.values, rows.weights, box, best.coordinates, np.arange(problems.flares)
    return batching.map_rows(kernel, arrays, _CHUNKS)


def refitted(method: Method, problems: Problems, dof: np.ndarray, best: Minimum) -> Draws:
    """Return the best fits to copies of each observation, each with noise of its sigma added."""
    owners = np.repeat(np.arange(problems.flares), method.refits)
    copies = problems.subset(owners)
    # Every observation gets the same draws, so its errors do not depend on its place in a list.
    shape = len(copies.rows.uv), method.refits, 2
    noise = (np.random.default_rng([*method.seed, 1]).normal(size=shape) @ [1, 1j]).T
    sigma = 1 / np.where(copies.rows.weights > 0, copies.rows.weights, np.inf)
    copies.rows.values[:] += np.tile(noise, (problems.flares, 1)) * sigma
    found = search(method, copies, dof[owners], best.coordinates[owners])
    return found.best.parameters.reshape(problems.flares, method.refits, -1)


@batching.host_jit("configuration")
def _quick_errors(configuration: Configuration, minima: tuple) -> tuple[Array, Array]:
    space = configuration.space

    def one(coordinates: Array, model: Quadratic, box: Box) -> tuple[Array, Array]:
        point = configuration.point(coordinates)
        # A nearly round source shows its second moments, which go as the cone's radius squared.
        errors, covariance = step_errors(space, point, model, order=2)
        slopes = jax.jacfwd(lambda at: configuration.parameters(configuration.point(at), box))
        # A fixed parameter's row is 0, even if the source's other widths would move it.
        free = jnp.greater(box.high, box.low)
        scaled = slopes(coordinates) * outer(free) * errors * jax.lax.rsqrt(jnp.diag(covariance))
        lowest, highest = space.room(point)
        pressed = free & ((lowest == 0) | (highest == 0))
        return matrix_product(matrix_product(scaled, covariance), scaled.T), pressed

    return jax.vmap(one)(*minima)


# Not `host_jit`, whose code would make the chains twice as slow.
@functools.partial(jax.jit, static_argnames=("configuration", "count"))
def _sample(configuration: Configuration, count: int, seed: Array, uv: Array, rows: tuple) -> Array:
    space = configuration.space

    def one(values: Array, weights: Array, box: Box, coordinates: Array, row: Array) -> Array:
        point = configuration.point(coordinates)
        key = jax.random.fold_in(jax.random.wrap_key_data(seed), row)
        residual = configuration.residual(uv, values, weights, box)
        steps = sample_steps(residual, space, point, key, count, held=box.high == box.low)
        return configuration.parameters(space.step(point, steps), box)

    return jax.vmap(one)(*rows)
