"""Samples of where the truth may be: from the forward model, or from the network alone."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jax.typing import ArrayLike
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from jaxtopo.batching import map_chunks, static, take
from jaxtopo.inverse import model
from jaxtopo.inverse.forward import Forward, data_shape
from jaxtopo.inverse.model import Inverse
from jaxtopo.inverse.refinement import refine, weighted_residual
from jaxtopo.inverse.sampling import require_samples, sample_steps
from jaxtopo.numerics import ONE_SIGMA, as_float, central_interval, key_or_default
from jaxtopo.spaces.base import Point, Space
from jaxtopo.spaces.points import conform, coordinates, parameters
from jaxtopo.status import Status, explained, tally

# Rows handled at once: by the chains, and by the search for neighbours.
_CHAIN_CHUNK, _NEIGHBOUR_CHUNK = 32, 256
# The most test examples to search. More give closer neighbours, and take longer.
_MOST_CANDIDATES = 4096


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Posterior:
    """An answer for each row of the data, and samples of where the truth may be. It is a pytree.

    Attributes:
        point: The best answer.
        samples: Points of the space. Their axes are the batch's, and then one of samples.
        status: A `Status` code for each row.
        space: Where the points live.

    >>> import jaxtopo as jt
    >>> forward, circle = lambda angle: jnp.exp(1j * jnp.radians(angle)), jt.spaces.Circle(360)
    >>> low, high = posterior(forward, circle, 350.0, forward(359.0), sigma=0.1).interval(0.95)
    >>> bool(340 < low < 355), bool(365 < high < 380)  # it runs on over the seam
    (True, True)
    """

    point: Point
    samples: Point
    status: Int[Array, "*batch"]
    space: Space = static()

    @property
    def errors(self) -> PyTree:
        """The root-mean-square distance of the samples from `point`, in each parameter."""
        return _errors(self)

    def interval(self, level: float = ONE_SIGMA) -> tuple[Point, Point]:
        """Return the ends of each coordinate's central interval, in coordinates near `point`."""
        return _interval(self, level)

    def covers(self, truth: Any, level: float = ONE_SIGMA) -> PyTree:
        """Return whether each coordinate of `truth` lies in its interval, seams allowed for."""
        lifted = self.space.lift(conform(self.space, truth), self.point)
        return jax.tree.map(
            lambda x, low, high: (low <= x) & (x <= high), lifted, *self.interval(level)
        )

    def __repr__(self) -> str:
        if self.status.ndim:
            return f"Posterior, batch {self.status.shape}\n{tally(self.status)}"
        errors = parameters(self.space, self.errors)
        columns = [coordinates(self.space, part) for part in (self.point, *self.interval(0.95))]
        rows = [("", "value", "error", "2.5%", "97.5%")]
        for name in columns[0] | errors:
            value, low, high = (f"{c[name]:.5g}" if name in c else "" for c in columns)
            rows.append((name, value, f"{errors[name]:.2g}" if name in errors else "", low, high))
        width = max(len(row[0]) for row in rows)
        lines = [row[0].ljust(width) + "".join(f"{cell:>12}" for cell in row[1:]) for row in rows]
        return "\n".join([*map(str.rstrip, lines), explained(Status(int(self.status)))])


def posterior(
    forward: Forward,
    space: Space,
    guess: Point,
    data: ArrayLike,
    sigma: ArrayLike,
    *,
    samples: int = 256,
    key: PRNGKeyArray | None = None,
) -> Posterior:
    """Refine `guess`, then sample the posterior about it, for Gaussian noise and an even prior.

    The samples are right across a seam, at a bound and at a collapse point. They do not reach a
    separate minimum far away: `check_topology` finds those that the model always has.

    Args:
        forward: Maps one point of `space` to a real or complex array.
        space: Where the parameters live. Its `sample` is the prior.
        guess: Where to start. Its leading axes broadcast against those of `data`.
        data: Measurements, with any leading batch axes.
        sigma: The error of each value, as in `refine`.
        samples: How many to draw for each row.
        key: Seeds the chains. The default is fixed, so a rerun repeats.

    >>> import jaxtopo as jt
    >>> result = posterior(lambda x: x, jt.spaces.Interval(0, 9), guess=1.0, data=-0.1, sigma=0.1)
    >>> float(result.point), bool(result.samples.min() > 0), result.samples.shape
    (0.0, True, (256,))
    """
    require_samples(samples)
    data, sigma = as_float(data), as_float(sigma)
    fit = refine(forward, space, guess, data, sigma)
    arguments = fit.point, data, sigma, key_or_default(key)
    drawn = _chains(Partial(forward), space, samples, *jax.lax.stop_gradient(arguments))
    return Posterior(fit.point, drawn, fit.status, space)


def predict_posterior(inverse: Inverse, data: ArrayLike, *, samples: int = 64) -> Posterior:
    """Return `predict`'s answer with errors, samples and a status, from the network alone.

    The samples repeat the errors that the network made on the test examples whose answers were
    nearest. So they hold for noise like the training examples', and include the network's own
    error. The status is `UNFAMILIAR` where `novelty` is above 1.

    Args:
        inverse: A trained inverse.
        data: Measurements, with any leading batch axes.
        samples: How many for each row, up to the number of test examples. Fewer are more local.

    >>> import jaxtopo as jt
    >>> inverse = jt.learn_inverse(jnp.square, jt.spaces.Interval(1, 2), noise=0.1, steps=300)
    >>> result = predict_posterior(inverse, [1.5**2, 99.0])
    >>> bool(0.02 < result.errors[0] < 0.05), [str(jt.Status(int(s))) for s in result.status]
    (True, ['ok', 'unfamiliar'])
    """
    require_samples(samples)
    return _from_neighbours(inverse, model.checked(inverse, data), samples)


@functools.partial(jax.jit, static_argnames="samples")
def _chains(
    forward: Partial,
    space: Space,
    samples: int,
    point: Point,
    data: Array,
    sigma: Array,
    key: Array,
) -> Point:
    batch, shape = space.embed(point).shape[:-1], data_shape(forward, space).shape
    data, sigma = (jnp.broadcast_to(part, (*batch, *shape)) for part in (data, sigma))

    @jax.vmap
    def draw(point: Point, data: Array, sigma: Array, row: Array) -> Point:
        residual = weighted_residual(forward, data, sigma)
        steps = sample_steps(residual, space, point, jax.random.fold_in(key, row), samples)
        return space.step(point, steps)

    rows = point, data, sigma, jnp.arange(np.prod(batch, dtype=int)).reshape(batch)
    return map_chunks(lambda chunk: draw(*chunk), rows, batch, _CHAIN_CHUNK)


@functools.partial(jax.jit, static_argnames="samples")
def _from_neighbours(inverse: Inverse, data: Array, samples: int) -> Posterior:
    space, held_out = inverse.space, model.required(inverse.held_out, "test examples")
    if samples > len(held_out.rows):
        raise ValueError(
            f"{samples} samples need as many test examples, but there are {len(held_out.rows)}: "
            "ask for fewer, or train with more"
        )
    found, truth = (part[: max(_MOST_CANDIDATES, samples)] for part in held_out[1:])
    candidates = inverse.targets.scaled(found)

    def draw(z: Array) -> Point:
        overlap = jnp.matmul(inverse.targets.scaled(z), candidates.T, precision="highest")
        nearness = overlap - jnp.sum(candidates**2, axis=-1) / 2
        nearest = jax.lax.top_k(nearness, samples)[1]
        moved = z[:, None] + (truth - found)[nearest]
        # An error that would carry a sample past a bound is mirrored in it.
        return space.unembed(2 * space.embed(space.unembed(moved)) - moved)

    z = model.estimate_embedding(inverse, model.flatten(data, inverse.data_shape))
    status = jnp.where(model.novelty(inverse, data) <= 1, Status.OK, Status.UNFAMILIAR)
    status = jnp.where(jnp.isfinite(z).all(axis=-1), status, Status.NOT_FINITE)
    drawn = map_chunks(draw, z, z.shape[:-1], _NEIGHBOUR_CHUNK)
    return Posterior(space.unembed(z), drawn, status, space)


def _samples_first(result: Posterior) -> Point:
    """Return the samples with their own axis first, where it broadcasts against `point`."""
    return jax.tree.map(lambda leaf: jnp.moveaxis(leaf, result.status.ndim, 0), result.samples)


@jax.jit
def _errors(result: Posterior) -> PyTree:
    gaps = result.space.separation(_samples_first(result), result.point)
    return jax.tree.map(lambda gap: jnp.sqrt(jnp.mean(gap**2, axis=0)), gaps)


@functools.partial(jax.jit, static_argnames="level")
def _interval(result: Posterior, level: float) -> tuple[Point, Point]:
    lifted = result.space.lift(_samples_first(result), result.point)
    ends = jax.tree.map(lambda leaf: central_interval(leaf, level, axis=0), lifted)
    return take(ends, 0), take(ends, 1)
