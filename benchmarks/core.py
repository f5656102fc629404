"""The general core, on a problem with two seams and a bound."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optimistix

import jaxtopo as jt
from benchmarks.harness import Case, Workload
from jaxtopo import spaces
from jaxtopo.numerics import add_noise, as_real

SPACE = spaces.Product(
    phase=spaces.Circle(), tilt=spaces.Circle(period=180.0), gain=spaces.Interval(1, 2)
)
_NOISE, _COUNT = 0.01, 10_000


def _forward(point):
    probes = jnp.linspace(0, 3, 16)
    contrast = 1.5 + jnp.cos(2 * (jnp.radians(point["tilt"]) - probes))
    return point["gain"] * contrast * jnp.exp(1j * (point["phase"] + probes))


def _examples():
    points = SPACE.sample(jax.random.key(1), (_COUNT,))
    return points, add_noise(jax.random.key(2), jax.vmap(_forward)(points), _NOISE)


def _worst_angle(truth, found):
    turns = [
        SPACE[n].distance(found[n], truth[n]).max() / SPACE[n].period for n in ("phase", "tilt")
    ]
    return {"worst angle error (% of a turn)": 100 * max(turns)}


def _round_trip():
    points = _examples()[0]
    run = jax.jit(lambda points: SPACE.unembed(SPACE.embed(points)))
    return Workload(partial(run, points), _COUNT, partial(_worst_angle, points))


def _learn():
    points, data = _examples()
    run = partial(jt.learn_inverse, _forward, SPACE, noise=_NOISE, progress=False)
    return Workload(run, 1, lambda inverse: _worst_angle(points, jt.predict(inverse, data)))


def _predict():
    points, data = _examples()
    inverse = jt.learn_inverse(_forward, SPACE, noise=_NOISE, progress=False)
    return Workload(partial(jt.predict, inverse, data), _COUNT, partial(_worst_angle, points))


def _refine(solver):
    points, data = _examples()
    guess = SPACE.step(points, 0.03 * np.random.default_rng(0).normal(size=(_COUNT, 3)))
    return Workload(partial(solver, guess, data), _COUNT, partial(_worst_angle, points))


def _ours(guess, data):
    return jt.refine(_forward, SPACE, guess, data, _NOISE).point


def _optimistix(guess, data):
    return _optimistix_rows(guess, data)


@jax.jit
@jax.vmap
def _optimistix_rows(guess, data):
    solver = optimistix.LevenbergMarquardt(rtol=1e-3, atol=1e-3)
    return optimistix.least_squares(
        lambda point, _: as_real(_forward(point) - data), solver, guess, max_steps=20, throw=False
    ).value


CASES = [
    Case("Embed and unembed 10,000 points", "jaxtopo", _round_trip),
    Case("`learn_inverse`, defaults", "jaxtopo", _learn),
    Case("`predict`, 10,000 rows", "jaxtopo", _predict),
    Case("`refine`, 10,000 rows", "jaxtopo", partial(_refine, _ours)),
    Case("`refine`, 10,000 rows", "optimistix", partial(_refine, _optimistix)),
]
