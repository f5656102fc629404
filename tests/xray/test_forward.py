import math

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads
from scipy.integrate import quad

from jaxtopo import xray
from jaxtopo.xray import parabola

UV = xray.paper_uv()
LOOP = xray.Loop(12.0, -7.0, 3.0, 9.0, 6.0, 35.0, 0.04)
SOURCES = [xray.Circle(12.0, -7.0, 3.0, 9.0), xray.Ellipse(12.0, -7.0, 3.0, 30.0, 9.0, 35.0), LOOP]


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: type(source).__name__)
def test_visibilities_are_the_fourier_integral_of_the_image(float64, source):
    x, y = np.arange(-90.0, 110.0), np.arange(-100.0, 80.0)
    waves_x, waves_y = (
        np.exp(2j * np.pi * np.outer(f, a)) for f, a in zip(UV.T, (x, y), strict=True)
    )
    integral = np.einsum("yx,mx,my->m", xray.image(source, x, y), waves_x, waves_y)
    np.testing.assert_allclose(xray.visibilities(source, UV), integral, atol=1e-11)


@pytest.mark.parametrize("precise", [False, True])
def test_visibilities_match_the_papers_authors(xray_data, precise):
    data = np.load(xray_data / "paper_loops.npz")
    np.testing.assert_allclose(UV, data["uv"], atol=1e-10)
    with jax.enable_x64(precise):
        loops = xray.Loop(*data["loops"].T)
        errors = np.abs(np.asarray(xray.visibilities(loops, data["uv"])) - data["clean"])
    assert (errors / loops.flux[:, None])[np.abs(loops.curvature) > 0.001].max() < 2e-6


@given(arc=st.floats(0, 300), log_curvature=st.floats(-8, 1))
def test_points_lie_at_their_arc_length(arc, log_curvature):
    curvature = 10**log_curvature
    for precise, tolerance in ((False, 2e-6), (True, 1e-11)):
        with jax.enable_x64(precise):
            x = float(parabola.point_at(jnp.asarray(arc), jnp.asarray(curvature))[0])
        length = quad(lambda t: math.hypot(1, 2 * curvature * t), 0, x, epsabs=0, epsrel=1e-13)[0]
        assert length == pytest.approx(arc, rel=tolerance, abs=1e-30)


def test_orientation_is_counter_clockwise_and_positive_curvature_bends_left():
    axis = np.arange(-60.0, 61.0)
    picture = np.asarray(xray.image(xray.Loop(0, 0, 1, 4, 8, 90, 0.05), axis, axis))
    assert picture.sum(axis=0) @ axis < -3
    assert abs(picture.sum(axis=1) @ axis) < 1e-3
    diagonal = np.asarray(xray.image(xray.Ellipse(0, 0, 1, 30, 5, 45), axis, axis))
    assert diagonal[70, 70] > 100 * diagonal[50, 70]


def test_a_collapsed_loop_is_a_circle(float64):
    collapsed = xray.visibilities(LOOP._replace(eccentricity=0.0), UV)
    np.testing.assert_allclose(collapsed, xray.visibilities(SOURCES[0], UV), rtol=1e-14)


def test_a_straight_loop_is_eleven_circles_in_a_row(float64):
    places = 6.0 * np.arange(-5, 6) * np.exp(1j * np.radians(35))
    weights = np.array([math.comb(20, k) for k in range(5, 16)])
    circles = xray.Circle(12 + places.real, -7 + places.imag, 3 * weights / weights.sum(), 9.0)
    straight = xray.visibilities(LOOP._replace(curvature=0.0), UV)
    np.testing.assert_allclose(straight, xray.visibilities(circles, UV).sum(axis=0), atol=1e-14)


def test_half_a_turn_flips_the_curvature():
    twin = LOOP._replace(angle=215.0, curvature=-0.04)
    np.testing.assert_allclose(xray.visibilities(twin, UV), xray.visibilities(LOOP, UV), atol=1e-5)


@pytest.mark.parametrize(
    "change", [{}, {"curvature": 0.0}, {"eccentricity": 0.0}, {"curvature": 1e-3}], ids=str
)
def test_gradients_are_right_even_at_singular_points(change):
    loop = LOOP._replace(**change)
    slopes = jax.jacrev(lambda loop: xray.visibilities(loop, UV).imag)
    single = slopes(loop)
    with jax.enable_x64(True):
        check_grads(lambda loop: xray.visibilities(loop, UV), (loop,), order=2, eps=1e-6)
        for low, high in zip(single, slopes(loop), strict=True):
            np.testing.assert_allclose(low, high, atol=1e-4 * np.abs(high).max() + 1e-7)
    chex.assert_tree_all_finite(jax.grad(lambda s: xray.image(s, UV[:, 0], UV[:, 1]).sum())(loop))


def test_fields_broadcast_and_agree_with_vmap():
    loops = LOOP._replace(x=np.arange(3), angle=[[10.0], [20.0]])
    batch = xray.visibilities(loops, UV)
    assert batch.shape == (2, 3, 30)
    assert xray.image(loops, np.arange(4), np.arange(5)).shape == (2, 3, 5, 4)
    mapped = jax.vmap(lambda x: xray.visibilities(LOOP._replace(x=x, angle=20.0), UV))(
        jnp.arange(3)
    )
    np.testing.assert_allclose(batch[1], mapped, atol=1e-6)


@pytest.mark.parametrize("wrap", [lambda kernel: kernel, jax.jit])
def test_a_very_large_batch_gives_what_a_small_one_does(wrap):
    x = np.linspace(-50, 50, 140_001)
    large = wrap(xray.visibilities)(LOOP._replace(x=x), UV)
    np.testing.assert_allclose(
        large[::1000], xray.visibilities(LOOP._replace(x=x[::1000]), UV), 1e-5
    )


def test_precision_follows_the_inputs(float64):
    assert xray.visibilities(LOOP, UV).dtype == np.complex128
    assert xray.visibilities(LOOP, UV.astype("f4")).dtype == np.complex64


def test_phases_use_no_matrix_product():
    assert "dot_general" not in jax.jit(xray.visibilities).lower(LOOP, UV).as_text()


def test_stix_points_match_real_files(xray_data):
    for name, uv in {
        "stix_20200607_6-10keV": xray.stix_uv(before_2023=True),
        "stix_2211120013_4-16keV": xray.stix_uv(finest=True),
    }.items():
        (observation,) = xray.read(xray_data / "stix" / f"{name}.csv")
        np.testing.assert_allclose(uv, observation.uv, atol=1e-8)
        assert observation.labels == xray.STIX_LABELS[: len(uv)]


def test_wrong_arguments_are_named():
    with pytest.raises(ValueError, match=r"\(rows, 2\), not \(2, 30\)"):
        xray.visibilities(LOOP, UV.T)
    with pytest.raises(ValueError, match="do not broadcast"):
        xray.visibilities(LOOP._replace(x=np.ones(2), y=np.ones(3)), UV)
    with pytest.raises(TypeError, match="Loop or Arc, not a"):
        xray.visibilities(tuple(LOOP), UV)
    with pytest.raises(ValueError, match="one-dimensional"):
        xray.image(LOOP, UV, UV)
