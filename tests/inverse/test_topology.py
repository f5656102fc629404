"""The check finds wrong spaces, names the parameters, and passes right ones."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxtopo as jt
from benchmarks.problems import PROBLEMS
from jaxtopo import xray
from jaxtopo.spaces import Circle, Cone, Interval, Product, Projective, Sphere, UnorderedPair
from jaxtopo.xray.loop_space import loop_at, loop_space
from jaxtopo.xray.presets import PAPER

slow = pytest.mark.slow
UNIT = Interval(0, 1)
MIX = np.random.default_rng(0).normal(size=(12, 3)).astype("f4")


def phasor(angle):
    return jnp.exp(1j * jnp.radians(angle))


def bump(at):
    return jnp.exp(-(((jnp.linspace(0, 1, 24) - at) / 0.1) ** 2))


@pytest.mark.slow
def test_the_loop_on_a_flat_box_has_a_twisted_seam_and_a_collapse():
    flat = {
        "eccentricity": Interval(0, 5),
        "angle": Interval(0, 180),
        "curvature": Interval(-0.1, 0.1),
    }
    box = Product(**dict(loop_space(PAPER).factors[:4]), **flat)
    report = jt.check_topology(lambda point: xray.visibilities(xray.Loop(**point), PAPER.uv), box)
    collapse, seam = report.findings
    assert collapse.message.startswith("Where eccentricity = 0, the data do not depend on angle or")
    assert seam.message == (
        "angle = 0 and angle = 180 give the same data when curvature changes sign. "
        "Declare angle and curvature as one Moebius strip."
    )
    first, second = (xray.visibilities(xray.Loop(**point), PAPER.uv) for point in seam.points)
    np.testing.assert_allclose(first, second, atol=0.5)


@pytest.mark.slow
def test_the_loop_on_its_cone_passes():
    def forward(point):
        return xray.visibilities(loop_at(point), PAPER.uv)

    assert repr(jt.check_topology(forward, loop_space(PAPER))).startswith("No missed or false")


@pytest.mark.parametrize(
    ("forward", "space", "kind", "words"),
    [
        (phasor, Interval(0, 360), "missed", "value = 0 and value = 360 give the same data"),
        (phasor, Circle(180), "false", "value shifts by 180, but their data differ"),
        (lambda p: bump(p["a"]) + bump(p["b"]), Product(a=UNIT, b=UNIT), "missed", "a and b swap"),
        (lambda p: (1 + p[0]) * phasor(p[1]), Cone(Circle(360)), "false", "radius = 0 one point"),
        *(
            pytest.param(*case, marks=slow)
            for case in [
                (phasor, Interval(0, 359), "missed", "Declare value as a Circle"),
                (phasor, Circle(720), "missed", "value shifts by 360"),
                (jnp.square, Interval(-1, 1), "missed", "value changes sign"),
                (lambda p: p["a"], Product(a=UNIT, b=UNIT), "missed", "Everywhere, b can change"),
                (lambda p: (MIX @ p) ** 2, Sphere(), "missed", "Projective"),
                (lambda p: MIX @ p, Projective(), "false", "value changes sign"),
                (lambda p: bump(p[0]) + 2 * bump(p[1]), UnorderedPair(UNIT), "false", "swap"),
            ]
        ),
    ],
)
def test_a_wrong_space_gives_one_finding(forward, space, kind, words):
    (finding,) = jt.check_topology(forward, space).findings
    assert finding.kind == kind
    assert words in finding.message


def in_any_units(point):
    """One tiny value, one huge, one on an offset, and one that is only rounding."""
    rounding = jnp.cos(point["a"]) ** 2 + jnp.sin(point["a"]) ** 2 - 1
    cos, sin = jnp.cos(point["a"]), jnp.sin(point["a"])
    return jnp.stack([1e-9 * cos, 1e9 * sin, 1000 + point["b"], rounding])


@pytest.mark.parametrize(
    ("forward", "space"),
    [
        (phasor, Circle(360)),
        (in_any_units, Product(a=Circle(), b=UNIT)),
        *(pytest.param(*problem[:2], marks=slow, id=name) for name, problem in PROBLEMS.items()),
    ],
)
def test_a_right_space_passes(forward, space):
    assert jt.check_topology(forward, space).ok


def test_a_model_that_gives_nan_is_named():
    with pytest.raises(ValueError, match=r"NaN or infinity on .* at value = -"):
        jt.check_topology(jnp.sqrt, Interval(-1, 1))
