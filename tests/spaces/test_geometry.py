"""What is particular to each space."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize
from scipy.spatial import transform

import jaxtopo as jt
from jaxtopo import spaces
from jaxtopo.spaces import Circle, Cone, ConePoint, Interval, Moebius, MoebiusPoint, Product
from tests.spaces.own import Hours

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


def vectors(size):
    return np.random.default_rng(0).normal(size=(100, size)).astype("f4")


def test_rotations_agree_with_scipy():
    space, matrices = spaces.Rotation(), vectors(9).reshape(-1, 3, 3)
    nearest = [transform.Rotation.align_vectors(m.T, np.eye(3))[0] for m in matrices]
    found = space.unembed(vectors(9))
    np.testing.assert_allclose(found, [r.as_matrix() for r in nearest], atol=1e-4)
    np.testing.assert_allclose(
        space.distance(found, np.eye(3)), [r.magnitude() for r in nearest], atol=1e-4
    )
    turned = transform.Rotation.from_rotvec(2 * np.pi * vectors(3)).as_matrix()
    np.testing.assert_allclose(space.step(np.eye(3), vectors(3)), turned, atol=1e-5)


def test_an_axis_is_the_top_eigenvector_with_no_sign():
    space, factors = spaces.Projective(), vectors(9).reshape(-1, 3, 3)
    z = space.embed(factors).sum(axis=1)
    top = np.linalg.eigh(factors.mT @ factors).eigenvectors[..., -1]
    assert space.distance(space.unembed(z), top).max() < 1e-4
    np.testing.assert_array_equal(space.embed(top), space.embed(-top))


def test_the_simplex_unembeds_to_its_nearest_point():
    for z in vectors(4)[:5].astype(float):
        whole = optimize.LinearConstraint(np.ones(4), 1, 1)
        best = optimize.minimize(
            lambda x, z=z: np.sum((x - z) ** 2),
            np.ones(4) / 4,
            bounds=[(0, 1)] * 4,
            constraints=whole,
            tol=1e-12,
        )
        np.testing.assert_allclose(spaces.Simplex(4).unembed(z), best.x, atol=1e-5)


def test_a_pair_forgets_its_order_but_not_who_has_what():
    space = spaces.UnorderedPair(Product(x=Interval(0, 1), y=Interval(0, 1)))
    a, b = {"x": 0.1, "y": 0.2}, {"x": 0.9, "y": 0.7}
    np.testing.assert_array_equal(space.embed((a, b)), space.embed((b, a)))
    crossed = a | {"y": b["y"]}, b | {"y": a["y"]}
    assert np.abs(space.embed((a, b)) - space.embed(crossed)).max() > 0.5


def test_a_klein_bottle_is_glued_with_a_twist_one_way_and_without_the_other():
    bottle = spaces.KleinBottle(180, 360)
    ends = bottle.embed(([180.0, 0.0, 0.0, 0.0], [40.0, -40.0, 320.0, 40.0]))
    np.testing.assert_allclose(ends[:2], ends[1:3], atol=2e-6)
    assert np.abs(ends[0] - ends[3]).max() > 1


def test_a_log_interval_draws_every_decade_alike():
    draws = spaces.LogInterval(1e-2, 1e2).sample(jax.random.key(0), (4000,))
    np.testing.assert_allclose(np.histogram(np.log10(draws), 4, (-2, 2))[0], 1000, rtol=0.1)


@pytest.mark.parametrize(
    ("space", "truth", "start"),
    [
        (Hours(), 23.5, 2.0),
        (spaces.Sphere(), [-0.6, 0.0, 0.8], [1.0, 0.0, 0.0]),
        (spaces.Simplex(3), [0.0, 0.3, 0.7], [0.9, 0.1, 0.0]),
        (spaces.LogInterval(1e-3, 1e3), 1e-3, 50.0),
    ],
    ids=repr,
)
def test_the_solver_crosses_the_space_and_reaches_its_bounds(space, truth, start):
    fit = jt.refine(space.embed, space, start, space.embed(jnp.array(truth)), sigma=0.01)
    assert fit.status == jt.Status.OK
    np.testing.assert_allclose(fit.point, truth, atol=1e-4)


def test_a_space_of_ones_own_knows_its_seam():
    np.testing.assert_allclose(
        Hours().lift(jnp.array([23.0, 5.0, 15.0]), 1.0), [-1, 5, -9], atol=1e-4
    )
    report = jt.evaluate(Hours(), [23.5, 12.0], [0.25, 13.0])
    np.testing.assert_allclose(report.errors["value"], [0.75, 1], atol=1e-4)
    assert report.near_seam.tolist() == [True, False]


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
        (lambda: spaces.LogInterval(0, 1), "positive low"),
        (lambda: spaces.Sphere(size=1), "size from 2"),
        (lambda: spaces.Simplex(10**6), "to 256"),
        (lambda: spaces.UnorderedPair(3), "must be a Space"),
        (lambda: spaces.Rotation().embed(np.ones(4)), r"shape \(3, 3\)"),
        (lambda: Interval(2459000, 2459001).embed(2459000.5), "subtract an offset"),
        (lambda: Product(), "at least one"),
        (lambda: Product(gain=(0, 1)), "gain must be a Space"),
        (lambda: Product(gain=Circle()).embed({"gian": 1.0}), r"\['gain'\], not \['gian'\]"),
    ],
)
def test_mistakes_are_named(build, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        build()
