"""The general machinery: spaces, learning, refining, uncertainty and the checks."""

from functools import partial

import jax
import numpy as np
import optimistix

import jaxtopo as jt
from benchmarks.harness import Case, Workload, three_sizes
from benchmarks.problems import PROBLEMS
from jaxtopo import spaces
from jaxtopo.inverse.model import flatten
from jaxtopo.numerics import add_noise, as_real
from jaxtopo.spaces.points import coordinates

_USUAL = PROBLEMS["two angles and a gain"]
_COUNT, _EXAMPLES = 10_000, 30_000


def _worst_angle(problem, truth, found):
    errors = jt.evaluate(problem.space, found, truth).relative_errors
    return {"worst angle error (% of a turn)": 100 * max(errors[n].max() for n in problem.angles)}


def _coverage(truth, result):
    hits = [
        [*coordinates(result.space, result.covers(truth, at)).values()] for at in (0.6827, 0.95)
    ]
    return {
        "coverage (%)": 100 * np.mean(hits, axis=(1, 2)),
        "% not ok": 100 * np.mean(result.status != 0),
    }


def _trained(problem):
    return jt.learn_inverse(problem.forward, problem.space, noise=problem.noise, progress=False)


def _learn(problem, run=None, predict=jt.predict):
    points, data = problem.examples(_COUNT)
    run = run or partial(_trained, problem)
    return Workload(run, 1, lambda learnt: _worst_angle(problem, points, predict(learnt, data)))


def _from_examples(count=_EXAMPLES, **options):
    points, data = _USUAL.examples(count, seed=2)
    return _learn(
        _USUAL,
        partial(
            jt.learn_inverse_from_examples, data, points, _USUAL.space, progress=False, **options
        ),
    )


def _scikit_learn(embedded, count=_EXAMPLES):
    """Regress on the same examples: on the parameters themselves, or with our embedding."""
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    points, data = _USUAL.examples(count, seed=2)
    box = spaces.Product(
        phase=spaces.Interval(0, 2 * np.pi), tilt=spaces.Interval(0, 180), gain=_USUAL.space["gain"]
    )
    space = _USUAL.space if embedded else box

    def inputs(data):
        return np.asarray(flatten(data, data.shape[1:]))

    # Its default tolerance would stop it far from its best.
    network = MLPRegressor(
        hidden_layer_sizes=(128,) * 5, batch_size=256, early_stopping=True, tol=1e-7, random_state=0
    )
    fit = make_pipeline(StandardScaler(), network).fit
    run = partial(fit, inputs(data), np.asarray(space.embed(points)))
    return _learn(_USUAL, run, lambda learnt, data: space.unembed(learnt.predict(inputs(data))))


def _predicted():
    (points, data), inverse = _USUAL.examples(_COUNT), _trained(_USUAL)
    alarms = {"% flagged": 100 * np.mean(jt.novelty(inverse, data) > 1)}
    run = partial(jt.predict_posterior, inverse, data)
    return Workload(run, _COUNT, lambda found: _coverage(points, found) | alarms)


def _from_guess(call, accuracy, count=_COUNT):
    points, data = _USUAL.examples(count)
    guess = _USUAL.space.step(points, 0.03 * np.random.default_rng(0).normal(size=(count, 3)))
    return Workload(partial(call, guess, data), count, partial(accuracy, points))


def _refine(guess, data):
    return jt.refine(_USUAL.forward, _USUAL.space, guess, data, _USUAL.noise).point


def _posterior(guess, data):
    return jt.posterior(_USUAL.forward, _USUAL.space, guess, data, _USUAL.noise)


def by_optimistix(guess, data):
    """Refine each row with optimistix."""
    return _optimistix_rows(guess, data)


@jax.jit
@jax.vmap
def _optimistix_rows(guess, data):
    solver = optimistix.LevenbergMarquardt(rtol=1e-3, atol=1e-3)
    return optimistix.least_squares(
        lambda point, _: as_real(_USUAL.forward(point) - data),
        solver,
        guess,
        max_steps=20,
        throw=False,
    ).value


def _beside_scikit_learn(count):
    peer = "scikit-learn, our embedding", partial(_scikit_learn, True, count)
    return _from_examples(count, steps=500)._replace(peer=peer)


def _steps(learn, arguments, steps):
    run = partial(learn, *arguments, steps=steps, progress=False)
    return _learn(_USUAL, run)._replace(items=steps)


def _simulate(key):
    point_key, noise_key = jax.random.split(key)
    point = _USUAL.space.sample(point_key)
    return add_noise(noise_key, _USUAL.forward(point), _USUAL.noise), point


def _from_model(steps):
    return _steps(
        partial(jt.learn_inverse, noise=_USUAL.noise), (_USUAL.forward, _USUAL.space), steps
    )


def _from_simulator(steps):
    return _steps(jt.learn_inverse_from_simulator, (_simulate, _USUAL.space), steps)


def _check_topology(points):
    run = partial(jt.check_topology, _USUAL.forward, _USUAL.space, points=points)
    return Workload(run, points, lambda report: {"findings": len(report.findings)})


def _check_laws():
    return Workload(partial(spaces.check_laws, _USUAL.space), 1)


_ANGLES = partial(_worst_angle, _USUAL)
_FROM_EXAMPLES = "`learn_inverse_from_examples`, 30,000"
CASES = [
    *(
        Case("`learn_inverse`", name, partial(_learn, problem), once=True)
        for name, problem in PROBLEMS.items()
    ),
    Case(_FROM_EXAMPLES, "jaxtopo", _from_examples),
    Case(_FROM_EXAMPLES, "scikit-learn", partial(_scikit_learn, False), once=True),
    Case("Predict 10,000 rows, with errors", "jaxtopo", _predicted),
    Case("Refine 10,000 rows", "jaxtopo", partial(_from_guess, _refine, _ANGLES)),
    Case("Refine 10,000 rows", "optimistix", partial(_from_guess, by_optimistix, _ANGLES)),
    Case("Sample 2,000 posteriors", "jaxtopo", partial(_from_guess, _posterior, _coverage, 2000)),
    *three_sizes("`learn_inverse`, steps", _from_model, 10),
    *three_sizes("`learn_inverse_from_simulator`, steps", _from_simulator, 10),
    *three_sizes("`learn_inverse_from_examples`, 500 steps, examples", _beside_scikit_learn, 300),
    *three_sizes("`check_topology`, points", _check_topology, 80),
    Case("`check_laws`", "jaxtopo", _check_laws),
]
