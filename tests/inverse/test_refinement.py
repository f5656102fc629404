import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxtopo as jt
from jaxtopo import Status, spaces
from jaxtopo.numerics import add_noise
from tests.inverse.problem import SPACE, forward

LINE = spaces.Interval(0, 10)


def level(x):
    return x * jnp.ones(3)


def test_noise_free_data_are_inverted_to_rounding(inverse, examples):
    points, data = examples
    fit = jt.refine(forward, SPACE, jt.predict(inverse, data), data, 0.01)
    assert SPACE.distance(fit.point, points).max() < 2e-4
    assert np.all(fit.status == Status.OK)


def test_chi_square_follows_its_distribution(examples):
    points, clean = examples
    fit = jt.refine(forward, SPACE, points, add_noise(jax.random.key(0), clean, 0.01), 0.01)
    assert np.all(fit.dof == 21)
    assert float(fit.chi2.mean()) == pytest.approx(21, abs=0.7)
    assert np.mean(fit.status == Status.OK) > 0.994


def test_each_bad_row_gets_its_own_status():
    data = np.array([[2, 2, 2], [2, np.nan, 2], [1, 2, 9], [2, 2, 2], [2, np.nan, 2], [2, 2, 2]])
    sigma = np.full((6, 3), 0.1)
    sigma[3, 0], sigma[4, 1], sigma[5] = 0, np.inf, np.inf
    fit = jt.refine(level, LINE, 5.0, data, sigma)
    names = ["ok", "not finite", "poor fit", "not finite", "ok", "too few data"]
    assert [str(Status(code)) for code in fit.status.tolist()] == names
    np.testing.assert_allclose(fit.point[np.array([0, 2, 4])], [2, 4, 2], rtol=1e-3)


def test_running_out_of_steps_is_reported():
    fit = jt.refine(jnp.exp, LINE, 9.0, 2.0, 0.1, max_steps=2)
    assert fit.status == Status.NOT_CONVERGED


def test_guesses_broadcast_against_data_under_jit_and_vmap():
    guesses, data = jnp.array([[1.0], [8.0]]), jnp.arange(12.0).reshape(4, 3)
    fit = jax.jit(lambda *x: jt.refine(level, LINE, *x, 1.0))(guesses, data)
    np.testing.assert_allclose(fit.point, [[1, 4, 7, 10]] * 2, rtol=2e-3)
    mapped = jax.vmap(lambda row: jt.refine(level, LINE, 1.0, row, 1.0))(data)
    chex.assert_trees_all_close(mapped.point, fit.point[0])


def test_gradient_is_that_of_the_minimum_even_for_closed_over_values(float64):
    def rate(data, stretch):
        def model(rate):
            return jnp.exp(-rate * stretch * jnp.arange(1.0, 4.0))

        return jt.refine(model, LINE, 1.0, data, 0.1).point

    data, step = jnp.array([0.7, 0.2, 0.3]), 1e-3
    by_data, by_stretch = jax.grad(rate, (0, 1))(data, 1.0)
    difference = (rate(data.at[0].add(step), 1.0) - rate(data.at[0].add(-step), 1.0)) / (2 * step)
    assert float(by_data[0]) == pytest.approx(float(difference), rel=1e-3)
    assert float(by_stretch) == pytest.approx(-float(rate(data, 1.0)), rel=1e-6)


def test_gradients_pass_through_a_batch_with_a_bad_row():
    data = jnp.array([[1.0, 2.0, 3.0], [1.0, np.nan, 3.0]])
    slopes = jax.grad(lambda data: jt.refine(level, LINE, 5.0, data, 1.0).point[0])(data)
    np.testing.assert_allclose(slopes, [[1 / 3] * 3, [0] * 3], rtol=1e-5)


def test_a_minimum_on_a_bound_has_no_gradient():
    value, slope = jax.value_and_grad(lambda d: jt.refine(level, LINE, 1, level(d), 1).point)(20.0)
    assert (value, slope) == (10, 0)


def test_precision_follows_the_data(float64):
    assert jt.refine(level, LINE, 1.0, np.full(3, np.pi), 1.0).point == pytest.approx(np.pi, 1e-14)
    assert jt.refine(jnp.square, LINE, 1.0, np.float32(2), 1.0).point.dtype == np.float32


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((1.0, np.ones(4), 1.0), r"shape \(3,\), but the data have \(4,\)"),
        ((np.ones(2), np.ones((5, 3)), 1.0), "do not broadcast"),
        ((1.0, np.ones((5, 3)), np.ones(5)), "do not broadcast"),
        ((1.0, np.ones(3, complex), 1.0), "data are complex"),
    ],
)
def test_wrong_shapes_are_named(arguments, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        jt.refine(level, LINE, *arguments)
