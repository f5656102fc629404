"""Choosing from a front, and drawing it. The front is x^2 against 10 (2 - x)^2."""

import copy
import pickle

import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib import pyplot

import jaxtopo as jt
from jaxtopo import plot


@pytest.fixture(scope="module")
def front():
    return jt.pareto_front(lambda x: [x[0] ** 2 + x[1] ** 2, 10 * (2 - x[0]) ** 2], [(-5, 5)] * 2)


def test_positions_are_even_and_keep_their_shape(front):
    designs = front.at(np.linspace(0, 1, 300).reshape(3, 100))
    assert (designs.point.shape, designs.piece.shape) == ((3, 100, 2), (3, 100))
    steps = np.hypot(*np.diff(designs.values.reshape(-1, 2) / [4, 40], axis=0).T)
    np.testing.assert_allclose(steps, steps.mean(), rtol=0.01)
    np.testing.assert_allclose(designs.point[[0, -1], [0, -1], 0], [0, 2], atol=1e-3)
    assert designs.stationarity.max() < 1e-6


def test_the_multipliers_are_the_slope(front):
    x, weights = front.points[5:-5, 0], front.multipliers.objectives[5:-5]
    np.testing.assert_allclose(weights[:, 0] / weights[:, 1], 10 * (2 - x) / x, rtol=1e-5)


@pytest.mark.parametrize(
    ("choose", "x"),
    [
        (lambda front: front.knee(), 1),
        (lambda front: front.best([1, 1]), 20 / 11),
        (lambda front: front.best([3, 1], relative=True), 0.5),
        (lambda front: front.best(limits=[0.49, None]), 0.7),
        (lambda front: front.best([1, 1], [None, 30]), 20 / 11),
        (lambda front: front.best([1, 1], [2.25, 30]), 1.5),
        (lambda front: front.towards([0, 20]), 0.5),
    ],
)
def test_a_choice_is_exact(front, choose, x):
    np.testing.assert_allclose(choose(front).point, [x, 0], atol=2e-4)


def test_a_limit_is_never_passed(front):
    assert all(front.best(limits=[most, None]).values[0] <= most for most in (0.01, 0.49, 3))


def test_the_hypervolume_nears_the_integral(front):
    assert 0.99 < front.hypervolume([4, 40]) / (160 * 5 / 6) < 1


def test_a_copy_answers_and_a_pickle_keeps_the_designs(front):
    np.testing.assert_array_equal(copy.deepcopy(front).knee().point, front.knee().point)
    back = pickle.loads(pickle.dumps(front))
    assert (repr(back), back.table().equals(front.table())) == (repr(front), True)
    with pytest.raises(ValueError, match="not its functions"):
        back.knee()


def test_the_table_and_the_rows_are_the_front(front):
    table = front.table(["a", "b"], ["mass", "=cost"])
    np.testing.assert_array_equal(table[["mass", "=cost"]], front.values)
    assert (table["a"][7], len(table)) == (front[7].point[0], 100)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda front: front.at(1.5), "from 0 to 1"),
        (lambda front: front.at(np.nan), "finite"),
        (lambda front: front.towards([1, 2, 3]), "each of 2 objectives"),
        (lambda front: front.best([1, -1]), "at least 0"),
        (lambda front: front.best(limits=[0.1, 1]), "no design on the front"),
        (lambda front: front.table(["a"]), "2 names"),
    ],
)
def test_a_bad_question_names_its_cause(front, ask, message):
    with pytest.raises(ValueError, match=message):
        ask(front)


def test_the_pictures_hold_the_front_and_keep_names_as_text(front):
    ax = plot.front(front, names=["$ per m$^", "cost"])
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), front.values)
    ax.figure.canvas.draw()
    np.testing.assert_array_equal(plot.pareto_set(front).lines[0].get_xydata(), front.points)
    assert len(plot.parallel_coordinates(front).collections[0].get_segments()) == 100
    pyplot.close("all")


@pytest.mark.slow
def test_a_concave_surface_has_a_balanced_knee():
    ball = jt.pareto_front(lambda x: x, [(0, 2)] * 3, inequalities=lambda x: 1 - jnp.sum(x**2))
    np.testing.assert_allclose([ball.knee().values, ball.at([0.5] * 3).values], 3**-0.5, atol=1e-3)
    assert plot.front(ball).name == "3d"
    pyplot.close("all")
