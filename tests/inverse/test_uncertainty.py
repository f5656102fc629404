"""Errors and samples, against closed forms and by their coverage."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxtopo as jt
from jaxtopo import spaces
from jaxtopo.numerics import add_noise, central_interval
from tests.conftest import slow
from tests.inverse.problem import SPACE, forward
from tests.spaces.own import Disc, Hours

ROWS = 16
DISC = spaces.Cone(spaces.Circle(360))


def phasor(angle):
    return jnp.exp(1j * jnp.radians(angle))


def polar(point):
    return point.radius * phasor(point.base)


def gap(samples, law):
    return stats.kstest(np.ravel(samples), law.cdf).statistic


def test_across_a_seam_the_posterior_is_von_mises():
    circle, data = spaces.Circle(360), jnp.full(ROWS, phasor(355.0))
    result = jt.posterior(phasor, circle, 20.0, data, sigma=0.5)
    assert gap(np.radians(circle.lift(result.samples, 355.0) - 355), stats.vonmises(4)) < 0.03
    assert result.covers(5.0).all()
    assert not result.covers(180.0, 0.99).any()
    assert 0 <= result.samples.min() < result.samples.max() < 360


@pytest.mark.parametrize("measured", [-0.3, 0.0, 0.05, 0.5])
def test_at_a_bound_the_posterior_is_a_truncated_gaussian(measured):
    law = stats.truncnorm(-measured / 0.1, (1 - measured) / 0.1, measured, 0.1)
    arguments = jnp.positive, spaces.Interval(0, 1), 0.5, jnp.full(ROWS, measured), 0.1
    assert gap(jt.posterior(*arguments).samples, law) < 0.03
    exact = np.sqrt(law.var() + (law.mean() - max(measured, 0)) ** 2)
    np.testing.assert_allclose(jt.refine(*arguments).errors, exact, rtol=0.02)


def test_at_a_collapse_the_angle_is_unknown_and_away_from_it_known():
    data = jnp.repeat(jnp.array([1e-4, 0.8 + 0j]), ROWS).reshape(2, ROWS)
    arguments = polar, DISC, (0.5, 10.0), data, 0.02
    result, fit = jt.posterior(*arguments), jt.refine(*arguments)
    assert gap(result.samples.base[0], stats.uniform(0, 360)) < 0.04
    assert gap(result.samples.radius[0], stats.halfnorm(scale=0.02)) < 0.04
    expected = [360 / 12**0.5, np.degrees(0.02 / 0.8)]
    for errors in (result.errors, fit.errors):
        np.testing.assert_allclose(errors.base.mean(axis=1), expected, rtol=0.15)


def test_a_bound_on_one_parameter_tightens_its_partner():
    def pair(point):
        return jnp.stack([point["a"] + point["b"], 0.1 * point["a"]])

    box = spaces.Product(a=spaces.Interval(0, 10), b=spaces.Interval(-10, 10))
    arguments = pair, box, {"a": 1.0, "b": 1.0}, jnp.array([0.0, -0.05]), 0.01
    quick, sampled = jt.refine(*arguments).errors, jt.posterior(*arguments, samples=2048).errors
    assert float(quick["b"]) == pytest.approx(float(sampled["b"]), rel=0.15)
    assert quick["b"] < 0.04  # without the bound it is 0.1


@pytest.mark.parametrize(
    "space",
    [
        spaces.Projective(),
        *slow(spaces.Rotation(), spaces.Simplex(3), spaces.KleinBottle(), Disc(), Hours()),
    ],
    ids=repr,
)
def test_without_information_the_samples_follow_the_prior(space):
    start, prior = space.sample(jax.random.key(3)), space.sample(jax.random.key(4), (20_000,))
    result = jt.posterior(space.embed, space, start, jnp.tile(space.embed(start), (ROWS, 1)), 1e4)
    found, wanted = (np.ravel(space.distance(part, start)) for part in (result.samples, prior))
    assert stats.ks_2samp(found, wanted).statistic < 0.04


def test_a_bad_row_gets_a_status_and_nan_alone():
    data = jnp.full(ROWS, phasor(355.0)).at[0].set(np.nan)
    result = jt.posterior(phasor, spaces.Circle(360), 20.0, data, sigma=0.5)
    assert result.status[0] == jt.Status.NOT_FINITE
    assert np.isnan(result.errors).tolist() == [True] + [False] * (ROWS - 1)
    assert "1 not finite" in repr(result)


def test_intervals_of_few_samples_hold_their_level():
    draws = np.random.default_rng(0).uniform(size=(40, 20_000))
    low, high = central_interval(draws, 0.9, axis=0)
    assert np.mean(high - low) == pytest.approx(0.9, abs=0.002)
    with pytest.raises(ValueError, match="between 0 and 1"):
        central_interval(draws, 95, axis=0)


def test_the_network_alone_covers_the_truth(inverse, examples):
    points, clean = examples
    result = jt.predict_posterior(inverse, add_noise(jax.random.key(5), clean, 0.01))
    for level, (least, most) in {0.6827: (0.61, 0.74), 0.95: (0.91, 0.98)}.items():
        assert all(least < hits.mean() < most for hits in result.covers(points, level).values())
    assert np.mean(result.status == jt.Status.OK) > 0.995


def test_the_network_alone_respects_seam_and_bound(inverse):
    result = jt.predict_posterior(inverse, forward({"phase": 0.0, "tilt": 90.0, "gain": 1.0}))
    assert result.errors["phase"] < 0.02
    assert np.ptp(result.samples["phase"]) > 6
    assert result.samples["gain"].min() > 1
    assert "phase" in repr(result)
    with pytest.raises(ValueError, match="but there are 4096"):
        jt.predict_posterior(inverse, forward(result.point), samples=5000)


def test_the_network_alone_leaves_the_angle_open_at_a_collapse():
    learnt = jt.learn_inverse(polar, DISC, noise=0.05, steps=400, network=jt.MLP(3, 32, 3))
    errors = jt.predict_posterior(learnt, jnp.array([0j, 0.9])).errors.base
    assert errors[0] > 75
    assert errors[1] < 6


def test_unfamiliar_data_are_flagged(inverse, examples):
    points, clean = examples
    beyond = jax.vmap(forward)(points | {"gain": jnp.full(1000, 2.3)})
    noisier = add_noise(jax.random.key(5), clean, 0.1)
    for data in (beyond, noisier, 0 * clean, clean.conj(), 1e30 * clean):
        assert np.mean(jt.predict_posterior(inverse, data).status != jt.Status.OK) > 0.99
    assert jt.predict_posterior(inverse, beyond).status[0] == jt.Status.UNFAMILIAR
    assert jt.predict_posterior(inverse, np.nan * clean).status[0] == jt.Status.NOT_FINITE


def test_quick_errors_are_the_scatter_of_refits(examples):
    truth = jax.tree.map(lambda leaf: leaf[0], examples[0])
    data = add_noise(jax.random.key(6), jnp.tile(forward(truth), (1000, 1, 1)), 0.01)
    fit = jt.refine(forward, SPACE, truth, data, 0.01)
    for name, gaps in SPACE.separation(fit.point, truth).items():
        assert np.sqrt(np.mean(gaps**2)) == pytest.approx(float(fit.errors[name].mean()), rel=0.07)
