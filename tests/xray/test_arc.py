"""IDL's loop, and the moments by which shapes compare."""

import math

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from jaxtopo import xray

UV = xray.stix_uv(finest=True)
AXIS = np.arange(-130, 130.1, 0.5)
FWHM = math.sqrt(8 * math.log(2))
WEIGHTS = np.array([math.comb(20, k) for k in range(5, 16)]) / 1036184
ARC = xray.Arc(9.0, -14.0, 3.0, 40.0, 22.0, 25.0, 80.0)


def by_definition(arc):
    """Put eleven points on a circle, and search for the radius that gives the two widths."""
    steps = np.arange(-5, 6)
    turns = steps * np.radians(abs(arc.loop_angle)) / (FWHM * np.sqrt(WEIGHTS @ steps**2))
    ring = np.sign(arc.loop_angle) * np.exp(1j * turns)
    ring -= WEIGHTS @ ring
    radial, lengthwise = FWHM**2 * WEIGHTS @ ring.real**2, FWHM**2 * WEIGHTS @ ring.imag**2
    excess = arc.fwhm_major**2 - arc.fwhm_minor**2
    radius = brentq(lambda r: r**2 * (lengthwise - radial) - excess, 0, 1e7)
    width = math.sqrt(max(arc.fwhm_major**2 - radius**2 * lengthwise, 1))
    places = arc.x + 1j * arc.y + radius * ring * np.exp(1j * np.radians(arc.angle))
    circles = xray.Circle(places.real, places.imag, arc.flux * WEIGHTS, width)
    return np.sum(xray.visibilities(circles, UV), axis=0)


@given(
    st.floats(2, 60),
    st.floats(1.01, 3),
    st.floats(-360, 360),
    st.floats(0.1, 180) | st.floats(-180, -0.1),
)
def test_an_arc_is_its_eleven_circles(minor, ratio, angle, loop_angle):
    arc = xray.Arc(9.0, -14.0, 1.0, ratio * minor, minor, angle, loop_angle)
    with jax.enable_x64(True):
        expected = np.asarray(by_definition(arc))
        np.testing.assert_allclose(xray.visibilities(arc, UV), expected, atol=1e-9)
    np.testing.assert_allclose(xray.visibilities(arc, UV), expected, atol=3e-4)


def test_the_angle_points_to_the_apex():
    picture = np.asarray(xray.image(ARC, AXIS, AXIS))
    row, column = np.unravel_index(picture.argmax(), picture.shape)
    direction = np.degrees(np.arctan2(AXIS[row] - ARC.y, AXIS[column] - ARC.x))
    assert direction == pytest.approx(ARC.angle, abs=8)


def test_straight_and_round_arcs_have_finite_slopes():
    def size(arc):
        return abs(xray.visibilities(arc, UV)).sum()

    for arc in (ARC._replace(loop_angle=0.0), ARC._replace(fwhm_major=22.0)):
        assert np.isfinite(jax.grad(size)(arc)).all()
    circle = xray.visibilities(xray.Circle(*ARC[:3], 22.0), UV)
    np.testing.assert_allclose(xray.visibilities(arc, UV), circle, atol=1e-5)


@pytest.mark.parametrize(
    "source",
    [
        ARC,
        xray.Loop(9.0, -14.0, 3.0, 8.0, 6.0, 160.0, -0.03),
        xray.Loop(0.0, 5.0, 3.0, 6.0, 9.0, 20.0, 0.3),
        xray.Ellipse(1.0, 2.0, 3.0, 10.0, 30.0, 120.0),
    ],
    ids=["arc", "loop", "folded loop", "ellipse"],
)
def test_moments_are_those_of_the_image(source):
    picture = np.asarray(xray.image(source, AXIS, AXIS), float).ravel()
    points = np.stack(np.meshgrid(AXIS, AXIS)).reshape(2, -1)
    variances, axes = np.linalg.eigh(np.cov(points, aweights=picture, ddof=0))
    angle = np.degrees(np.arctan2(*axes[::-1, 1])) % 180
    centroid = np.average(points, axis=1, weights=picture)
    expected = *centroid, picture.sum() / 4, *FWHM * np.sqrt(variances[::-1]), angle
    np.testing.assert_allclose(xray.moments(source), expected, atol=2e-3)


def test_moments_keep_the_batch():
    loops = xray.Loop(np.zeros((2, 3)), 0, 1e80, 8, [0, 1, 2], 0, 0)
    whole = xray.moments(loops)
    assert (whole.fwhm_major.shape, whole.fwhm_major[1, 0], whole.flux[0, 0]) == ((2, 3), 8, 1e80)
