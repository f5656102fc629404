"""Inverse problems of three parameters and a few dozen data values, on different spaces."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxtopo import spaces
from jaxtopo.numerics import add_noise

_PLACES = np.random.default_rng(0).uniform(-1, 1, (16, 3)).astype(np.float32)
_PROBES = np.linspace(0, 3, 16, dtype=np.float32)


class Problem(NamedTuple):
    """A forward model on its space, its noise, and the parameters that are angles."""

    forward: Callable
    space: spaces.Space
    noise: float
    angles: tuple[str, ...]

    def examples(self, count, seed=1):
        """Return new points, and their noisy data."""
        point_key, noise_key = jax.random.split(jax.random.key(seed))
        points = self.space.sample(point_key, (count,))
        return points, add_noise(noise_key, jax.vmap(self.forward)(points), self.noise)


def _polariser(point):
    contrast = 1.5 + jnp.cos(2 * (jnp.radians(point["tilt"]) - _PROBES))
    return point["gain"] * contrast * jnp.exp(1j * (point["phase"] + _PROBES))


def _camera(rotation):
    """Sixteen landmarks on a turned object, seen in perspective."""
    turned = _PLACES @ rotation.T
    return 4 * turned[:, :2] / (4 + turned[:, 2:])


def _antennas(point):
    """A plane wave on sixteen antennas, about a wavelength apart."""
    return point["strength"] * jnp.exp(1j * np.pi * (_PLACES @ point["direction"]))


def _grating(point):
    """Stripes of any direction, phase and spacing, sampled at 32 pixels."""
    angle, phase = point["stripes"]
    x, y = np.concatenate([_PLACES[:, :2], _PLACES[:, 1:]]).T
    return jnp.cos(point["frequency"] * (x * jnp.cos(angle) + y * jnp.sin(angle)) + phase)


def _two_tones(point):
    """Two sources on a ring of sensors, which cannot tell one from the other."""
    sensors = jnp.linspace(0, 2 * np.pi, 32, endpoint=False)
    return point["gain"] * sum(jnp.exp(3 * (jnp.cos(sensors - at) - 1)) for at in point["pair"])


PROBLEMS = {
    "two angles and a gain": Problem(
        _polariser,
        spaces.Product(
            phase=spaces.Circle(), tilt=spaces.Circle(period=180.0), gain=spaces.Interval(1, 2)
        ),
        0.01,
        ("phase", "tilt"),
    ),
    "a rotation": Problem(_camera, spaces.Rotation(), 0.005, ("value",)),
    "a direction and a strength": Problem(
        _antennas,
        spaces.Product(direction=spaces.Sphere(), strength=spaces.LogInterval(1, 10)),
        0.02,
        ("direction",),
    ),
    "a Klein bottle and a frequency": Problem(
        _grating,
        spaces.Product(stripes=spaces.KleinBottle(), frequency=spaces.Interval(2, 4)),
        0.01,
        ("stripes.angle", "stripes.offset"),
    ),
    "an unordered pair and a gain": Problem(
        _two_tones,
        spaces.Product(pair=spaces.UnorderedPair(spaces.Circle()), gain=spaces.Interval(1, 2)),
        0.001,
        ("pair.first", "pair.second"),
    ),
}
