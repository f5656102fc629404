"""Simulated flares, for training, benchmarks and the demo."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from jaxtopo.numerics import add_noise
from jaxtopo.xray.forward import visibilities
from jaxtopo.xray.loop_space import loop_at, loop_space
from jaxtopo.xray.observation import Observation
from jaxtopo.xray.presets import PAPER, STIX
from jaxtopo.xray.sources import Loop
from jaxtopo.xray.stix import STIX_LABELS, SYSTEMATIC_ERROR


class Flare(NamedTuple):
    """A true loop, and its noisy visibilities on a preset's (u, v) points."""

    truth: Loop
    values: Complex[Array, " rows"]
    sigma: Float[Array, " rows"]


def paper_flare(key: PRNGKeyArray) -> Flare:
    """Draw a flare of the paper's complete scenario: uniform ranges, and noise of 2 sqrt(flux).

    >>> paper_flare(jax.random.key(0)).values.shape
    (30,)
    """
    loop_key, noise_key = jax.random.split(key)
    loop = loop_at(loop_space(PAPER).sample(loop_key))
    sigma = jnp.full(len(PAPER.uv), 2 * jnp.sqrt(loop.flux))
    return Flare(loop, add_noise(noise_key, visibilities(loop, PAPER.uv), sigma), sigma)


def stix_flare(key: PRNGKeyArray) -> Flare:
    """Draw a flare of unit flux, from ranges somewhat wider than those of real STIX flares.

    >>> stix_flare(jax.random.key(0)).values.shape
    (24,)
    """
    loop_key, sigma_key, noise_key = jax.random.split(key, 3)
    loop = _stix_loop(loop_key)
    clean = visibilities(loop, STIX.uv)
    sigma = stix_sigma(sigma_key, clean)
    return Flare(loop, add_noise(noise_key, clean, sigma), sigma)


def demo_flare(seed: int = 0) -> tuple[Observation, Loop]:
    """Return a simulated STIX observation of a bright loop near the seam, and the true loop.

    >>> demo_flare()[0]
    Observation('demo', 24 rows)
    """
    truth = Loop(
        x=32.0, y=-18.0, flux=50.0, fwhm=12.0, eccentricity=9.0, angle=175.0, curvature=0.03
    )
    clean = visibilities(truth, STIX.uv)
    sigma = np.hypot(0.5, SYSTEMATIC_ERROR * np.abs(np.asarray(clean)))
    values = add_noise(jax.random.key(seed), clean, sigma)
    return Observation(STIX.uv, values, sigma, STIX_LABELS[: len(clean)], "demo"), truth


def _stix_loop(key: PRNGKeyArray) -> Loop:
    """Real loops have a FWHM of 11, 20, 31 and an eccentricity of 4, 8, 21 (5%, 50%, 95%)."""
    x, y, width, length, turn, bend = jax.random.uniform(key, (6,), minval=-1)
    return Loop(
        x=STIX.reach * x,
        y=STIX.reach * y,
        flux=jnp.ones_like(x),
        # Odd powers crowd the draws about the usual values, yet reach from 2 to 86 and 0 to 30.
        fwhm=18 + 12 * width + jnp.where(width > 0, 56 * width**15, 4 * width**3),
        eccentricity=8 + 8 * length + 14 * jnp.maximum(length, 0) ** 4,
        angle=90 * (turn + 1),
        curvature=STIX.curvature * (bend + bend**3) / 2,
    )


def stix_sigma(key: PRNGKeyArray, clean: Array) -> Array:
    """Real flux over sigma is 4, 11, 25, and sigma varies 1.8, 2, 4.9 times between rows."""
    draws = jax.random.uniform(key, (3 + len(clean),))
    (brightness, unevenness, systematic), rows = draws[:3], draws[3:]
    counting = (1 / 4) * (4 / 150) ** brightness * 4 ** (unevenness * (rows - 0.5))
    return jnp.hypot(counting, jnp.where(systematic < 0.75, SYSTEMATIC_ERROR * jnp.abs(clean), 0))
