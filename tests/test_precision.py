"""The drivers in float32 alone, and NumPy arrays that are used in both precisions."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxtopo as jt
from benchmarks.fronts.problems import THREE, TWO
from benchmarks.fronts.scores import scores
from benchmarks.sets.cases import cylinder, sphere
from jaxtopo import precision, sharding, unmixing
from jaxtopo.pareto import CASE_III
from tests.conftest import slow
from tests.implicit.test_roots import ONE_UNKNOWN, UNIT
from tests.implicit.test_shapes import CUBE, CURVES, SQUARE, SURFACES

# These lie within float32's rounding of other sets.
_UNRESOLVED = ("fourfold, multiplied out", "close")


@pytest.fixture
def as_on_a_tpu(monkeypatch):
    """Pretend to be on a TPU. Afterwards, check all that was compiled against what one can do."""
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    jax.config.update("jax_dump_ir_to", "compiled")
    yield
    jax.config.update("jax_dump_ir_to", "")
    text = "".join(path.read_text() for path in Path("compiled").iterdir())
    assert ("f32>" in text, "f64>" in text) == (True, False)
    assert [
        line for line in re.findall("stablehlo.dot_general.*", text) if "HIGH" not in line
    ] == []


def test_vivianis_curve_on_a_tpu(as_on_a_tpu):
    zeros = jt.intersect(sphere, cylinder, CUBE)
    assert (zeros.n_components, zeros.length) == (1, pytest.approx(15.280791, rel=1e-5))
    np.testing.assert_allclose(zeros.singular_points, [[2, 0, 0]], atol=1e-2)


def test_a_front_and_its_queries_on_a_tpu(as_on_a_tpu):
    front = jt.pareto_front(lambda x: [x @ x, 10 * (2 - x[0]) ** 2], [(-5, 5)] * 2, 20)
    assert (front.dtype, front.status, len(front)) == (np.float32, jt.Status.OK, 20)
    np.testing.assert_allclose(front.best([1, 1]).point, [20 / 11, 0], atol=1e-3)
    np.testing.assert_allclose(front.best(limits=[0.49, None]).point, [0.7, 0], atol=1e-3)


@pytest.mark.slow
def test_the_smallest_simplex_on_a_tpu(as_on_a_tpu):
    generator, spectra = np.random.default_rng(0), unmixing.demo_scene().endmembers
    shares = generator.dirichlet(np.ones(4), 9000)
    mixture = jt.unmix(generator.normal(shares[shares.max(axis=1) < 0.8] @ spectra, 0.003), 4)
    assert (mixture.enclosed, unmixing.match(mixture.endmembers, spectra).sad < 0.01) == (True,) * 2


def test_float64_work_leaves_a_tpu(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    with precision.working_in("float64", jax.make_mesh((1,), ("batch",))):
        assert (jax.config.jax_default_device.platform, sharding.current()) == ("cpu", None)
    assert jax.config.jax_default_device is None


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in ONE_UNKNOWN if name not in _UNRESOLVED])
def test_roots(name):
    h, roots, _ = ONE_UNKNOWN[name]
    found = jt.zero_set(h, UNIT, dtype="float32").points[:, 0]
    np.testing.assert_allclose(found, roots, rtol=0, atol=3e-4 if "double" in name else 3e-7)


@pytest.mark.slow
@pytest.mark.parametrize("name", CURVES)
def test_curves(name):
    h, length, components, singular = CURVES[name]
    zeros = jt.zero_set(h, SQUARE, dtype="float32")
    assert zeros.length == pytest.approx(length, rel=1e-3)
    assert (zeros.n_components, len(zeros.singular_points)) == (components, singular)


@pytest.mark.slow
@pytest.mark.parametrize("name", SURFACES)
def test_surfaces(name):
    h, inequalities, dimensions, singular = SURFACES[name]
    zeros = jt.zero_set(h, CUBE, inequalities=inequalities, dtype="float32")
    assert (zeros.dimensions.tolist(), len(zeros.singular_points)) == (dimensions, singular)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*TWO, *THREE])
def test_standard_fronts(name, data):
    front = jt.pareto_front(**(TWO | THREE)[name]._asdict(), dtype="float32")
    figures = scores(name, front.values)
    if name in TWO:
        assert (figures["IGD / floor"] < 1.1, figures["distance"] < 1e-4) == (True, True)
    else:
        assert figures["IGD"] < {"dtlz1": 0.038, "dtlz2": 0.05, "dtlz7": 0.032}[name]


@pytest.mark.slow
def test_pieces_and_equalities():
    assert jt.pareto_front(**CASE_III._asdict(), dtype="float32").n_pieces == 5
    ring = jt.pareto_front(
        lambda x: x[:2], SQUARE * 2, equalities=lambda x: x @ x - 1, dtype="float32"
    )
    np.testing.assert_allclose(np.hypot(*ring.values.T), 1, atol=1e-4)


def test_points_stay_inside_bounds_that_float32_cannot_hold():
    ends = jt.zero_set(lambda x: (x - 0.7) * (x - 1.1), [(0.7, 1.1)], dtype="float32").points
    assert 0.7 <= ends[0, 0] < 0.7 + 2e-7
    assert 1.1 - 2e-7 < ends[1, 0] <= 1.1


@pytest.mark.parametrize("driver", [jt.zero_set, jt.pareto_front])
def test_what_float32_cannot_do_is_refused(driver):
    for bounds in ((1000, 1001), (0, 1e30), (0, 1e-30)):
        with pytest.raises(ValueError, match=r"float32 cannot resolve the bounds of x\[0\]"):
            driver(jnp.sin, [bounds], dtype="float32")
    for dtype in ("float16", "double precision"):
        with pytest.raises(ValueError, match="dtype must be"):
            driver(jnp.sin, UNIT, dtype=dtype)


@pytest.mark.parametrize("jit_first", [True, False])
@pytest.mark.parametrize("convert", [np.asarray, *slow(jnp.asarray)])
def test_a_users_array_serves_their_jit_and_our_float64(jit_first, convert):
    root = np.array([0.1])
    h = jax.jit(lambda x: x - convert(root))
    if jit_first:
        h(jnp.ones(1))
    assert jt.zero_set(h, UNIT).points.tolist() == [[0.1]]
    assert h(jnp.zeros(1)).tolist() == [np.float32(-0.1)]
