"""A guess at which spectra each pixel uses, which spares the exact solver most of its rounds.

It is Douglas-Rachford splitting, in which every pixel shares one small matrix.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxtopo.numerics import inverse_factor, norm

# The penalty is this share of the geometric mean of the eigenvalues, and each step overshoots.
_PENALTY, _OVERSHOOT = 0.25, 1.8
# Steps for each spectrum. More leave fewer wrong guesses, but cost more than mending those.
_STEPS = 2


class Guesser(NamedTuple):
    """One step is v += pull @ pixel + offset + feedback @ |v| - overshoot * max(v, 0)."""

    pull: Float[Array, "k k"]
    offset: Float[Array, " k"]
    feedback: Float[Array, "k k"]

    @classmethod
    def of(cls, spectra: Float[Array, "k k"], summed: bool) -> Self:
        """Prepare for `spectra` that form a triangle. If `summed`, the amounts sum to 1."""
        spectra = jax.lax.stop_gradient(spectra)
        sizes, identity = norm(spectra), jnp.eye(len(spectra), dtype=spectra.dtype)
        units = spectra / sizes[:, None]
        penalty = _PENALTY * jnp.exp(jnp.log(units.diagonal() ** 2).mean()).clip(min=1e-4)
        factor = inverse_factor(units @ units.T + penalty * identity)
        inverse, offset = factor.T @ factor, 0 * sizes
        if summed:
            along = inverse @ (1 / sizes)
            offset = along / jnp.sum(along / sizes)
            inverse -= jnp.outer(offset, along)
        parts = inverse @ units, offset, penalty * inverse
        return cls(*((_OVERSHOOT * part).astype(jnp.float32) for part in parts))

    def __call__(self, pixels: Float[Array, "k pixels"]) -> Bool[Array, "k pixels"]:
        """Return which spectra seem to be in use."""
        with jax.default_matmul_precision("highest"):
            pixels = jax.lax.stop_gradient(pixels).astype(jnp.float32)
            drive = self.pull @ pixels + self.offset[:, None]

            def step(_: Array, size: Array) -> Array:
                return size + drive + self.feedback @ jnp.abs(size) - _OVERSHOOT * size.clip(0)

            return jax.lax.fori_loop(0, _STEPS * len(pixels), step, drive) > 0
