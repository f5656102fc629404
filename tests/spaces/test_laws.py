"""Laws that hold on every space."""

import json

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxtopo.spaces import Circle, Cone, Interval, Moebius, Product, Space

SPACES = {
    "interval": Interval(-1, 3),
    "circle": Circle(),
    "moebius": Moebius(0.1),
    "paper moebius": Moebius(0.1, embedding="paper"),
    "cone": Cone(Moebius(0.5), radius=5),
    "product": Product(z=Circle(2.0), a=Product(gain=Interval(1, 2), disc=Cone(Circle()))),
}
pytestmark = pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
seeds = st.integers(0, 2**31 - 1)


def sample(space, seed, shape=(200,)):
    return space.sample(jax.random.key(seed), shape)


@given(seed=seeds)
def test_unembed_inverts_embed(space, seed):
    point = sample(space, seed)
    assert space.distance(space.unembed(space.embed(point)), point).max() < 2e-5


def test_round_trip_is_exact_in_float64(space, float64):
    point = sample(space, 0)
    assert space.distance(space.unembed(space.embed(point)), point).max() < 1e-13


@given(seed=seeds)
def test_distance_is_a_metric(space, seed):
    a, b, c = (jax.tree.map(lambda x, i=i: x[i], sample(space, seed, (3, 200))) for i in range(3))
    assert space.distance(a, a).max() < 1e-6
    np.testing.assert_allclose(space.distance(a, b), space.distance(b, a), atol=1e-5)
    assert np.all(space.distance(a, c) <= space.distance(a, b) + space.distance(b, c) + 1e-5)


def test_a_walk_round_every_seam_is_continuous(space):
    def advance(point, _):
        point = space.step(point, jnp.full(space.dimension, 0.002) * direction)
        return point, space.embed(point)

    for direction in (1, -1):  # noqa: B007
        path = jax.lax.scan(lambda *x: advance(*x), sample(space, 1, (20,)), length=1100)[1]
        assert 0 < np.abs(np.diff(path, axis=0)).max() < 0.03


@given(seed=seeds)
def test_any_vector_unembeds_into_the_space(space, seed):
    point = space.unembed(
        3 * jax.random.normal(jax.random.key(seed), (200, space.embedding_dimension))
    )
    chex.assert_trees_all_equal(space.step(point, jnp.zeros(space.dimension)), point)


def test_gradients_are_finite_at_singular_points(space):
    origin = jnp.zeros(space.embedding_dimension)
    chex.assert_tree_all_finite(jax.jacrev(space.unembed)(origin))
    point = space.unembed(origin)
    chex.assert_tree_all_finite(jax.grad(space.distance)(point, point))


@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_batch_shapes_pass_through_jit(space, shape):
    @jax.jit
    def everything(space, key):
        point = space.sample(key, shape)
        return space.embed(point), space.distance(point, space.sample(key)), space.room(point)[0]

    shapes = [part.shape for part in everything(space, jax.random.key(0))]
    assert shapes == [(*shape, space.embedding_dimension), shape, (*shape, space.dimension)]


def test_description_survives_json(space):
    rebuilt = Space.from_description(json.loads(json.dumps(space.describe())))
    assert rebuilt == space
    assert hash(rebuilt) == hash(space)


def test_wrong_embedding_length_is_named(space):
    with pytest.raises(ValueError, match=f"embeds in {space.embedding_dimension} dimensions"):
        space.unembed(jnp.zeros(17))
