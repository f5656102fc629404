import jax
import jax.numpy as jnp
import numpy as np
import optimistix
import pytest
import scipy.optimize

from jaxtopo.solve import least_squares
from jaxtopo.spaces import Circle, Cone, ConePoint, Interval, Moebius, MoebiusPoint, Product

TIMES = np.linspace(0, 4, 30)
DECAY = 2 * np.exp(-0.7 * TIMES) + 0.5 + 0.02 * np.random.default_rng(0).normal(size=30)
NAMES = ("size", "rate", "floor")


def decay_residual(parameters):
    size, rate, floor = parameters
    return size * jnp.exp(-rate * TIMES) + floor - DECAY


def solve_decay(low, high, scale=1.0):
    space = Product(**{n: Interval(*bounds) for n, *bounds in zip(NAMES, low, high, strict=True)})
    start = dict(zip(NAMES, np.add(low, high) / 2, strict=True))
    solution = least_squares(lambda p: scale * decay_residual([p[n] for n in NAMES]), space, start)
    assert solution.converged
    return [solution.point[name] for name in NAMES]


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_free_minimum_matches_optimistix_at_any_scale(float64, scale):
    solver = optimistix.LevenbergMarquardt(rtol=1e-12, atol=1e-12)
    oracle = optimistix.least_squares(lambda p, _: decay_residual(p), solver, jnp.ones(3))
    np.testing.assert_allclose(solve_decay([0, 0, 0], [5, 5, 5], scale), oracle.value, rtol=1e-6)


@pytest.mark.parametrize("bounds", [([0, 1, 0], [5, 5, 5]), ([0, 0, 0], [1.5, 5, 0.3])])
def test_bounded_minimum_matches_scipy(float64, bounds):
    oracle = scipy.optimize.least_squares(
        decay_residual, np.mean(bounds, axis=0), bounds=bounds, ftol=1e-14, xtol=1e-14, gtol=1e-14
    )
    assert oracle.active_mask.any()
    np.testing.assert_allclose(solve_decay(*bounds), oracle.x, rtol=1e-6)


def test_it_follows_rosenbrocks_valley_in_float32():
    space = Product(x=Interval(-2, 2), y=Interval(-2, 2))
    solution = least_squares(
        lambda p: jnp.stack([10 * (p["y"] - p["x"] ** 2), 1 - p["x"]]), space, {"x": -1.2, "y": 1.0}
    )
    assert solution.converged
    np.testing.assert_allclose(list(solution.point.values()), [1, 1], atol=1e-5)


def test_it_crosses_the_twisted_seam():
    strip, truth = Moebius(0.1, 180.0), MoebiusPoint(5.0, 0.06)
    start = MoebiusPoint(170.0, -0.03)
    found = least_squares(lambda p: strip.embed(p) - strip.embed(truth), strip, start)
    np.testing.assert_allclose(found.point, truth, rtol=1e-4)
    assert found.steps < 15


@pytest.mark.parametrize("angle", [0.5, 2.0, 4.0])
def test_it_leaves_the_apex_where_every_gradient_is_zero(angle):
    def residual(point):
        return point.radius**2 * jnp.exp(1j * point.base) - 0.25 * jnp.exp(1j * angle)

    found = least_squares(residual, Cone(Circle()), ConePoint(0.0, 0.0), max_steps=200)
    np.testing.assert_allclose(found.point, (0.5, angle), rtol=1e-4)


def test_it_steps_back_from_nan_and_gives_up_only_on_a_nan_start():
    def solve(start):
        return least_squares(lambda x: jnp.log(x) - jnp.log(0.01), Interval(-5, 5), start)

    found = jax.vmap(solve)(jnp.array([3.0, -1.0]))
    assert found.converged.tolist() == [True, False]
    assert float(found.point[0]) == pytest.approx(0.01, rel=1e-4)
    assert found.model.cost[1] == np.inf
    assert found.steps[1] == 1


def test_a_small_answer_in_a_wide_range_keeps_its_precision():
    found = least_squares(lambda x: jnp.log(x / 1e-3), Interval(0, 1e6), 1.5e-3)
    assert float(found.point) == pytest.approx(1e-3, rel=1e-5)


def test_underdetermined_steps_land_on_the_nearest_zero():
    space = Product(x=Interval(-3, 3), y=Interval(-3, 3))
    found = least_squares(lambda p: p["x"] ** 2 + p["y"] ** 2 - 1, space, {"x": 1.2, "y": 1.6})
    np.testing.assert_allclose(list(found.point.values()), [0.6, 0.8], atol=0.03)
    assert found.model.cost < 1e-12
