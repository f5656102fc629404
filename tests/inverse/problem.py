"""A small inverse problem with two seams and a bounded gain."""

import jax.numpy as jnp

from jaxtopo import spaces

SPACE = spaces.Product(
    phase=spaces.Circle(), tilt=spaces.Circle(period=180.0), gain=spaces.Interval(1, 2)
)


def forward(point):
    probes = jnp.linspace(0, 3, 12).reshape(3, 4)
    contrast = 1.5 + jnp.cos(2 * (jnp.radians(point["tilt"]) - probes))
    return point["gain"] * contrast * jnp.exp(1j * (point["phase"] + probes))
