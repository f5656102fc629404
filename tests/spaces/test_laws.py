"""Every space keeps the laws, and the checker catches each way of breaking one."""

import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxtopo import spaces
from jaxtopo.spaces import Circle, Cone, Interval, Moebius, Product, Space, check_laws
from tests.spaces.own import Disc, Hours

SPACES = [
    Interval(-1, 3),
    spaces.LogInterval(1e-3, 1e4),
    Circle(),
    spaces.Torus(3, 360),
    Moebius(0.1, 180, "paper"),
    spaces.KleinBottle(),
    spaces.Sphere(),
    spaces.Projective(),
    spaces.Rotation(),
    spaces.Simplex(4),
    spaces.UnorderedPair(Circle()),
    Product(z=Circle(2.0), a=Product(spine=Cone(Moebius(0.5), radius=5))),
    Hours(),
]
RARER = [
    Disc(),
    spaces.Sphere(size=2),
    spaces.Projective(size=10),
    Cone(spaces.Sphere()),
    spaces.UnorderedPair(Product(x=Interval(0, 1e4), axis=spaces.Projective())),
]


# The slow test below takes them all.
@pytest.mark.parametrize("space", [*SPACES[:5], SPACES[6], *SPACES[-2:]], ids=repr)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**31 - 1))
def test_laws_hold(space, seed):
    check_laws(space, key=jax.random.key(seed), float64=space == Circle())


@pytest.mark.slow
@pytest.mark.parametrize("space", SPACES + RARER, ids=repr)
@given(seed=st.integers(0, 2**31 - 1))
def test_laws_hold_in_both_precisions(space, seed):
    check_laws(space, key=jax.random.key(seed))


@pytest.mark.parametrize("space", SPACES + RARER, ids=repr)
def test_description_survives_json(space):
    rebuilt = Space.from_description(json.loads(json.dumps(space.describe())))
    assert (rebuilt, hash(rebuilt)) == (space, hash(space))
    assert len(space.embedding_labels) == space.embedding_dimension


@pytest.mark.parametrize("space", SPACES[:-1], ids=repr)
def test_wrong_embedding_length_is_named(space):
    with pytest.raises(ValueError, match=f"embeds in {space.embedding_dimension} dimensions"):
        space.unembed(np.zeros(17))


class Torn(Circle):
    """Embedded as an interval, though its distance and its steps go round."""

    def embed(self, point):
        return jnp.stack([point / 3, 0 * point], axis=-1)

    def unembed(self, z):
        return jnp.clip(3 * z[..., 0], 0, self.period)


class Careless(Circle):
    """Its distance forgets the gluing, and its inverse is off and has no gradient at the origin."""

    def distance(self, a, b):
        return jnp.abs(a - b)

    def unembed(self, z):
        return (jnp.arctan2(z[..., 1], z[..., 0]) + 0.3) % self.period


class Unbounded(Interval):
    def unembed(self, z):
        return self.low + (z[..., 0] + 1) / 2 * (self.high - self.low)


class Unbatched(Hours):
    def embed(self, point):
        return jnp.stack([jnp.cos(point), jnp.sin(point)])


class Single(Circle):
    def embed(self, point):
        return super().embed(point).astype(jnp.float32)


@dataclasses.dataclass
class Mutable(Space):
    sample, embed, unembed = Hours.sample, Hours.embed, Hours.unembed


@pytest.mark.parametrize(
    ("space", "laws"),
    [
        (Torn(), ["does not jump at a seam"]),
        (Careless(), ["Round trip", "small across a seam", "unembeds near p", "Finiteness"]),
        (Unbounded(0, 1), ["any vector unembeds into the space"]),
        (Unbatched(), ["Batch shapes"]),
        (Single(), ["in float64", r"embed gives float32"]),
        (Mutable(), ["not hashable"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_broken_law_is_named(space, laws):
    with pytest.raises(AssertionError) as caught:
        check_laws(space)
    assert [law for law in laws if law not in str(caught.value)] == []
