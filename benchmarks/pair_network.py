"""Whether a network for two circles would help the search. None is shipped, because it does not."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxtopo as jt
from jaxtopo import spaces, xray
from jaxtopo.numerics import add_noise
from jaxtopo.xray import proposal
from jaxtopo.xray.presets import STIX
from jaxtopo.xray.rows import arrange, in_slots
from jaxtopo.xray.simulation import stix_sigma

_STEPS = 15_000


def _pairs(reach, flux):
    position, width = spaces.Interval(-reach, reach), spaces.Interval(*STIX.fwhm)
    one = spaces.Product(x=position, y=position, flux=spaces.Interval(0, flux), fwhm=width)
    return spaces.UnorderedPair(one)


def pair_flare(key):
    """Draw two circles of unit total flux, mostly close together, and their noisy visibilities."""
    draws_key, sigma_key, noise_key = jax.random.split(key, 3)
    x, y, gap, turn, share, *widths = jax.random.uniform(draws_key, (7,))
    x, y, share = 60 * (x - 0.5), 60 * (y - 0.5), 0.05 + 0.45 * share
    apart = (5 + 40 * gap + 25 * gap**4) * jnp.exp(2j * jnp.pi * turn)
    first, second = (5 + 30 * width + 70 * width**10 for width in widths)
    pair = [
        xray.Circle(x, y, 1 - share, first),
        xray.Circle(x + apart.real, y + apart.imag, share, second),
    ]
    clean = xray.visibilities(pair, STIX.uv)
    sigma = stix_sigma(sigma_key, clean)
    return pair, add_noise(noise_key, clean, sigma), sigma


def _example(key):
    pair, values, sigma = pair_flare(key)
    inputs, frame = proposal.features(STIX, STIX.uv, values, 1 / sigma)
    return inputs, spaces.Pair(*(_moved(one, -frame.x, -frame.y, 1 / frame.scale) for one in pair))


def _moved(circle, x, y, scale):
    return circle._replace(x=circle.x + x, y=circle.y + y, flux=circle.flux * scale)._asdict()


def train(steps=_STEPS):
    """Train a network like the loop's, on the space of unordered pairs."""
    space = _pairs(1.5 * STIX.reach, 5)
    network = jt.MLP(space.embedding_dimension, width=128, depth=7)
    options = {"steps": steps, "batch_size": 512, "network": network, "progress": False}
    return jt.learn_inverse_from_simulator(_example, space, **options)


def _forward(uv, pair):
    return xray.visibilities([xray.Circle(**one) for one in pair], uv)


def refined_chi2(network, observation):
    """Return the chi-square that the solver reaches from the network's start, for a batch."""
    arrays = observation.uv, observation.values, observation.sigma
    uv, values, weights = in_slots(arrange(*arrays, observation.sigma > 0, STIX)[0], STIX)
    inputs, frame = jax.vmap(lambda *row: proposal.features(STIX, uv, *row))(values, weights)
    guess = [_moved(xray.Circle(**one), *frame) for one in jt.predict(network, inputs)]
    forward, space = jax.tree_util.Partial(_forward, uv), _pairs(STIX.reach, STIX.flux[1])
    return np.asarray(jt.refine(forward, space, spaces.Pair(*guess), values, 1 / weights).chi2)
