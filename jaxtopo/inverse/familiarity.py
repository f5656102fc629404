"""Judging whether a measurement is like those that a network was trained on.

A small regression predicts the data back from the network's answer. For familiar data the misfit is
like that of the training examples; for data off their manifold, or past its edge, it is larger.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtopo.numerics import cos_sin, principal_axes

# More waves follow the data more closely, and so notice smaller departures; the file grows with
# them. Past the leading directions, the misfit is judged by its size alone.
_WAVES, _DIRECTIONS, _EXAMPLES_PER_TERM = 256, 64, 8
# The waves' frequencies, in turns for each spread of the answer.
_SLOWEST, _FASTEST = 0.05, 0.5
_RIDGE = 1e-6
# A misfit below this share of the data's spread never counts: rounding differs between machines.
_LEAST_MISFIT = 1e-3
# The limit is this much above this quantile of held-out scores.
_MARGIN, _QUANTILE = 1.2, 0.999


class Familiar(NamedTuple):
    """The regression from answers to inputs, and the usual size of its misfit in each direction."""

    frequencies: Float[Array, "embedding waves"]
    coefficients: Float[Array, "terms inputs"]
    directions: Float[Array, "inputs leading"]
    limits: Float[Array, " leading+1"]

    @jax.jit
    def novelty(
        self, inputs: Float[Array, "*batch inputs"], answers: Float[Array, "*batch embedding"]
    ) -> Float[Array, "*batch"]:
        """Return the misfit as a share of the limit."""
        with jax.default_matmul_precision("highest"):
            misfit = inputs - _terms(self.frequencies, answers) @ self.coefficients
            leading = misfit @ self.directions
            rest = misfit - leading @ self.directions.T
        parts = leading / self.limits[:-1], rest / self.limits[-1]
        return jnp.sqrt(sum(jnp.sum(part**2, axis=-1) for part in parts))


def learn_familiar(
    examples: tuple[np.ndarray, np.ndarray], held_out: tuple[np.ndarray, np.ndarray]
) -> Familiar:
    """Fit to `examples` and set the limit on `held_out`. Each is scaled inputs, then answers."""
    inputs, answers = examples
    random, budget = np.random.default_rng(0), max(1, len(inputs) // _EXAMPLES_PER_TERM)
    speeds = np.geomspace(_SLOWEST, _FASTEST, min(_WAVES, budget) // 2) / answers.shape[1] ** 0.5
    frequencies = (random.normal(size=(answers.shape[1], len(speeds))) * speeds).astype(
        inputs.dtype
    )

    terms = np.asarray(_terms(frequencies, answers), float)
    normal = terms.T @ terms + _RIDGE * len(terms) * np.eye(terms.shape[1])
    coefficients = np.linalg.solve(normal, terms.T @ inputs)
    misfit = inputs - terms @ coefficients

    directions = principal_axes(misfit, min(_DIRECTIONS, budget))
    leading = misfit @ directions
    others = max(1, inputs.shape[1] - directions.shape[1])
    rest = (np.sum(misfit**2) - np.sum(leading**2)) / (len(misfit) * others)
    sizes = np.sqrt(np.append(np.mean(leading**2, axis=0), rest) + _LEAST_MISFIT**2)

    parts = frequencies, coefficients, directions, sizes
    familiar = Familiar(*(jnp.asarray(part.astype(inputs.dtype)) for part in parts))
    limit = _MARGIN * max(1.0, float(np.quantile(familiar.novelty(*held_out), _QUANTILE)))
    return familiar._replace(limits=jnp.asarray((limit * sizes).astype(inputs.dtype)))


def familiar_shapes(embedding: int, inputs: int, waves: int, leading: int) -> Familiar:
    """Return zeros of the shapes that a `Familiar` of these sizes has."""
    shapes = (embedding, waves), (1 + embedding + 2 * waves, inputs), (inputs, leading), leading + 1
    return Familiar(*map(jnp.zeros, shapes))


@jax.jit
def _terms(frequencies: Array, answers: Array) -> Float[Array, "*batch terms"]:
    waves = cos_sin(jnp.matmul(answers, frequencies, precision="highest"))
    return jnp.concatenate([jnp.ones_like(answers[..., :1]), answers, *waves], axis=-1)
