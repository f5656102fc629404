"""What both kinds of loop are made of: eleven Gaussians, in pairs about a middle one."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

_BINOMIAL = [math.comb(20, k) for k in range(5, 16)]
LOOP_WEIGHTS = tuple(count / sum(_BINOMIAL) for count in _BINOMIAL)
MIDDLE_WEIGHT, *PAIR_WEIGHTS = LOOP_WEIGHTS[5:]

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
SPINE_FWHM = FWHM_PER_SIGMA * sum(w * (k - 5) ** 2 for k, w in enumerate(LOOP_WEIGHTS)) ** 0.5
"""The FWHM of the weights, in spacings of the centres."""


class Beads(NamedTuple):
    """The Gaussians of a loop, in a frame whose first axis lies along its chord.

    Attributes:
        fwhm: The width of each.
        angle: The direction of the chord.
        shift: How far across the chord the middle one is from the source's position.
        along: The five centres on one side, from the middle one.
        across: The same, across the chord.
    """

    fwhm: Float[Array, "*batch"]
    angle: Float[Array, "*batch"]
    shift: Float[Array, "*batch"] | None
    along: Float[Array, "5 *batch"]
    across: Float[Array, "5 *batch"]


def places(like: Array) -> Float[Array, "5 *ones"]:
    """Return 1 to 5 along a new first axis, to broadcast against `like`."""
    return jnp.arange(1, 6, dtype=like.dtype).reshape(5, *[1] * like.ndim)


def spread(along: Array, across: Array) -> tuple[Array, Array, Array]:
    """Return the centres' variance along the chord, and their mean and variance across it."""
    weights = 2 * jnp.asarray(PAIR_WEIGHTS, along.dtype).reshape(5, *[1] * (along.ndim - 1))
    lengthwise, mean, square = (jnp.sum(weights * x, axis=0) for x in (along**2, across, across**2))
    return lengthwise, mean, square - mean**2
