"""The standard problems are pymoo's, and their fronts are even and exact."""

import jax
import numpy as np
import pytest

import jaxtopo as jt
from benchmarks.fronts import __main__ as script
from benchmarks.fronts import peers
from benchmarks.fronts.constrained import MW
from benchmarks.fronts.problems import TWO
from benchmarks.fronts.scores import scores
from jaxtopo.pareto.problem import Problem
from tests.conftest import slow

pytestmark = pytest.mark.usefixtures("data")


def solved(name, count=100, seed=0):
    return jt.pareto_front(n_points=count, key=jax.random.key(seed), **peers.ALL[name]._asdict())


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in peers.ALL if name not in peers.OURS_ALONE])
def test_a_problem_has_the_values_of_pymoos(name, float64):
    problem, theirs = Problem.of(*peers.ALL[name]), peers.theirs(name)
    np.testing.assert_allclose(problem.bounds.T, theirs.bounds(), atol=1e-20)
    points = np.random.default_rng(0).uniform(*theirs.bounds(), (200, theirs.n_var))
    rows = problem.rows_at(problem.inward(points))
    values, limits = theirs.evaluate(points, return_values_of=["F", "G"])
    np.testing.assert_allclose(rows[:, : theirs.n_obj], values, rtol=1e-9, atol=1e-12)
    ours = rows[:, theirs.n_obj :]
    # The paper's Case III lists TNK's constraints the other way round, and scales one.
    ours = ours[:, ::-1] * [1, 2] if name == "tnk" else ours
    np.testing.assert_allclose(ours, limits, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("name", ["bnh", *slow(*(name for name in TWO if name != "bnh"))])
def test_two_objectives_are_even_and_exact(name):
    for count, seed in ((100, 1), (100, 2), (1000, 3)):
        front = solved(name, count, seed)
        figures = scores(name, front.values)
        assert (len(front), figures["IGD / floor"] < 1.1) == (count, True)
        assert figures["distance"] < (1e-4 if name == "kursawe" else 1e-5)
        assert front.violation.max() <= 1e-8
        assert front.status == (jt.Status.NOT_STATIONARY if name == "truss2d" else jt.Status.OK)


@pytest.mark.parametrize(
    "goal", [("dtlz7", 0.032, 4), *slow(("dtlz1", 0.038, 1), ("dtlz2", 0.05, 1))]
)
def test_three_objectives_are_covered(goal):
    name, most, pieces = goal
    front = solved(name)
    assert (len(front), front.n_pieces) == (100, pieces)
    assert scores(name, front.values)["IGD"] < most


@pytest.mark.slow
@pytest.mark.parametrize("name", MW)
def test_narrow_feasible_regions_are_covered_better_than_by_nsga2(name):
    rival = peers.nsga2(peers.theirs(name), 100)[0]
    worst = scores(name, rival)["IGD"] if len(rival) else np.inf
    assert scores(name, solved(name).values)["IGD"] < min(worst, 0.005)


@pytest.mark.slow
def test_the_papers_figures_are_drawn(tmp_path, capsys):
    script.main(["paper"], tmp_path, steps=20)
    assert len(list(tmp_path.glob("fronts_figure_*.png"))) == 3
    assert capsys.readouterr().out.count("| Case I") == 3
