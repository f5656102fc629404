"""Spaces as a user would write them."""

import dataclasses

import jax
import jax.numpy as jnp

from jaxtopo.spaces import Space


@dataclasses.dataclass(frozen=True)
class Disc(Space):
    radius: float = 2.0

    def sample(self, key, shape=()):
        return self.radius * jax.random.ball(key, 2, shape=shape)

    def embed(self, point):
        return point / self.radius

    def unembed(self, z):
        return self.radius * z / jnp.sqrt(jnp.maximum(1, jnp.sum(z**2, axis=-1, keepdims=True)))


@dataclasses.dataclass(frozen=True)
class Hours(Space):
    def sample(self, key, shape=()):
        return 24 * jax.random.uniform(key, shape)

    def embed(self, point):
        return jnp.stack([jnp.cos(point * jnp.pi / 12), jnp.sin(point * jnp.pi / 12)], axis=-1)

    def unembed(self, z):
        x = jnp.where((z == 0).all(axis=-1), 1, z[..., 0])
        return jnp.arctan2(z[..., 1], x) * 12 / jnp.pi % 24
