"""What is particular to each space."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtopo.spaces import Circle, Cone, ConePoint, Interval, Moebius, MoebiusPoint, Product

EMBEDDINGS = ["balanced", "paper"]


def test_paper_embedding_is_its_equation_16():
    a, c = np.radians(70.0), 0.08
    radius = 1 + c * np.sin(a)
    expected = [radius * np.cos(2 * a), radius * np.sin(2 * a), c * np.cos(a)]
    found = Moebius(0.1, 180.0, "paper").embed(MoebiusPoint(70.0, c))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("embedding", EMBEDDINGS)
def test_strip_is_glued_with_a_twist(embedding):
    strip = Moebius(0.1, 180.0, embedding)
    end = strip.embed(MoebiusPoint(180.0, 0.05))
    np.testing.assert_allclose(end, strip.embed(MoebiusPoint(0.0, -0.05)), atol=1e-6)
    assert np.abs(end - strip.embed(MoebiusPoint(0.0, 0.05))).max() > 0.09


@pytest.mark.parametrize("embedding", EMBEDDINGS)
def test_offset_is_stable_at_ninety_degrees(embedding):
    strip = Moebius(0.1, 180.0, embedding)
    noise = 1e-3 * jax.random.normal(jax.random.key(0), (1000, strip.embedding_dimension))
    found = strip.unembed(strip.embed(MoebiusPoint(90.0, 0.05)) + noise)
    assert np.abs(found.offset - 0.05).max() < 0.005


@pytest.mark.parametrize(
    ("angle", "turns", "expected"),
    [(170.0, 0.1, (8.0, -0.05)), (10.0, -0.1, (172.0, -0.05)), (10.0, 2.0, (10.0, 0.05))],
)
def test_each_crossing_of_the_seam_flips_the_offset(angle, turns, expected):
    found = Moebius(0.1, 180.0).step(MoebiusPoint(angle, 0.05), jnp.array([turns, 0.0]))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_cone_apex_is_one_point_reported_at_zero():
    cone = Cone(Moebius(0.1, 180.0), radius=5)
    apex = cone.unembed(cone.embed(ConePoint(0.0, MoebiusPoint(40.0, 0.07))))
    assert jax.tree.leaves(apex) == [0, 0, 0]


def test_interval_clips_to_its_bounds():
    assert Interval(1, 2).unembed(jnp.array([[-7.0], [0.0], [7.0]])).tolist() == [1, 1.5, 2]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Interval(2, 1), "low < high"),
        (lambda: Interval(0, np.inf), "finite"),
        (lambda: Circle(0), "positive period"),
        (lambda: Moebius(1.0, embedding="paper"), "half_width < 1"),
        (lambda: Moebius(embedding="other"), "'balanced' or 'paper'"),
        (lambda: Cone((0, 1)), "must be a Space"),
        (lambda: Product(), "at least one"),
        (lambda: Product(gain=(0, 1)), "gain must be a Space"),
        (lambda: Product(gain=Circle()).embed({"gian": 1.0}), r"\['gain'\], not \['gian'\]"),
    ],
)
def test_mistakes_are_named(build, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        build()
