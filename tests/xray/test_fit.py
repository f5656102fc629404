"""Fits of simulated flares."""

import jax
import numpy as np
import pytest

import jaxtopo as jt
from jaxtopo import Status, xray
from jaxtopo.xray import retrain, simulation
from jaxtopo.xray.presets import PRESETS
from tests.conftest import slow
from tests.xray.flares import UV, chi2_of, observe

LOOP = xray.Loop(-61.0, 83.0, 7.0, 14.0, 8.0, 178.0, 0.03)


def simulated(draw, count):
    return jax.device_get(jax.jit(jax.vmap(draw))(jax.random.split(jax.random.key(7), count)))


@pytest.mark.parametrize(
    "truth",
    [
        LOOP,
        xray.Ellipse(40.0, -9.0, 2.0, 35.0, 12.0, 130.0),
        xray.Circle(-95.0, 3.0, 2.0, 25.0),
        xray.Arc(20.0, 31.0, 5.0, 40.0, 22.0, 3.0, -75.0),
    ],
    ids=lambda truth: type(truth).__name__,
)
def test_noise_free_sources_are_recovered(truth):
    fit = xray.fit(observe(truth), type(truth).__name__)
    np.testing.assert_allclose(fit.sources[0], truth, rtol=1e-3)
    assert (fit.status, fit.dof) == (Status.OK, 48 - len(truth))


def test_the_major_axis_comes_first():
    truth = xray.Ellipse(0.0, 0.0, np.ones(60), 20.0, 19.0, 30.0)
    observation = observe(truth, sigma=0.05, seed=0)
    fit = xray.fit(observation, "ellipse")
    assert np.all(fit.sources[0].fwhm_major >= fit.sources[0].fwhm_minor)
    np.testing.assert_allclose(chi2_of(fit.sources[0], observation), fit.chi2, rtol=1e-3)


def test_errors_match_the_scatter_of_repeated_fits():
    fit = xray.fit(observe(LOOP._replace(flux=np.full(250, 7.0), angle=60.0), seed=0))
    np.testing.assert_allclose(np.std(fit.sources[0], 1), np.mean(fit.errors[0], 1), rtol=0.15)


@pytest.mark.parametrize("before_2023", [False, True])
def test_the_network_alone_starts_flares_anywhere_in_the_field(before_2023):
    truth = simulated(simulation.stix_flare, 250).truth
    observation = observe(truth, xray.stix_uv(before_2023=before_2023), sigma=0.03, seed=0)
    observation.values[np.random.default_rng(0).random((250, 24)) < 0.05] = np.nan
    guess = xray.fit(observation, refine=False)
    assert np.all(guess.status == Status.UNREFINED)
    np.testing.assert_allclose(guess.chi2, chi2_of(guess.sources[0], observation), rtol=1e-3)
    assert np.median(np.hypot(guess.sources[0].x - truth.x, guess.sources[0].y - truth.y)) < 1.5
    fit = xray.fit(observation, extra_starts=0)
    assert np.mean(fit.chi2 < chi2_of(truth, observation)) > 0.98


@pytest.mark.parametrize("refine", [False, True])
def test_a_wild_row_with_a_large_sigma_is_ignored(refine):
    clean = observe(LOOP)
    values, sigma = clean.values.copy(), clean.sigma.copy()
    values[4], sigma[4] = 300j, 500
    found = xray.fit(xray.Observation(UV, values, sigma), refine=refine).sources[0]
    np.testing.assert_allclose(found[:5], LOOP[:5], rtol=0.1)


def test_the_paper_preset_fits_the_papers_flares():
    truth, values, sigma = simulated(simulation.paper_flare, 200)
    observation = xray.Observation(xray.paper_uv(), values, sigma)
    fit = xray.fit(observation, preset="paper")
    assert np.all(fit.chi2 < chi2_of(truth, observation) + 0.1)
    assert np.mean(fit.starts == 1) > 0.98


def test_the_paper_network_cannot_read_the_flux_off_sigma():
    _, values, sigma = simulated(simulation.paper_flare, 200)
    first, second = (
        xray.fit(xray.Observation(xray.paper_uv(), values, s), preset="paper", refine=False)
        for s in (sigma, 1.0)
    )
    np.testing.assert_array_equal(first.sources[0], second.sources[0])


@pytest.mark.parametrize("unit", [1e-60, 1.0, 1e4, 1e60])
def test_order_sign_and_unit_of_the_rows_do_not_matter(unit):
    plain, rng = observe(LOOP, seed=1), np.random.default_rng(0)
    order, sign = rng.permutation(24), rng.choice([-1, 1], 24)
    values = np.where(sign > 0, plain.values, plain.values.conj())
    changed = xray.Observation((UV * sign[:, None])[order], unit * values[order], unit * 0.1)
    found = xray.fit(changed).sources[0]
    np.testing.assert_allclose(
        found._replace(flux=found.flux / unit), xray.fit(plain).sources[0], 1e-4
    )


def test_bad_rows_are_left_out_and_counted():
    clean = observe(LOOP, xray.stix_uv(finest=True))
    uv, values, sigma = clean.uv.copy(), np.ma.array(clean.values), clean.sigma.copy()
    values[24:], values[0], values[1], uv[2, 0], sigma[3] = 99, np.nan, np.ma.masked, np.inf, np.nan
    values[4:6], sigma[4:6] = 99, (0, -1)
    observation = xray.Observation(uv, values, sigma, [f" {a.upper()}" for a in xray.STIX_LABELS])
    fit = xray.fit(observation)
    assert fit.left_out == (6, 4, 2)
    assert fit.used.tolist() == [False] * 6 + [True] * 18 + [False] * 6
    np.testing.assert_allclose(fit.sources[0], LOOP, rtol=1e-3)
    assert xray.fit(observation, exclude=()).status != Status.OK


def test_points_that_no_network_knows_are_fitted_from_many_starts():
    turned = UV @ np.array([[0.96, 0.28], [-0.28, 0.96]]) * 1.2
    fit = xray.fit(observe(LOOP, turned))
    np.testing.assert_allclose(fit.sources[0], LOOP, rtol=1e-3)
    assert fit.starts % 32 == 0
    with pytest.raises(ValueError, match="network does not fit these"):
        xray.fit(observe(LOOP, turned), refine=False)


def test_very_small_errors_are_met_in_float64():
    with jax.enable_x64(True):
        observation = observe(xray.Circle(*LOOP[:4]), sigma=1e-8, seed=0)
    assert xray.fit(observation, "circle").status == Status.OK
    assert not jax.config.jax_enable_x64


def test_what_does_not_hold_is_said():
    def verdict(source, uv=UV, shape="loop"):
        return xray.fit(observe(source, uv, seed=0), shape)

    assert verdict(LOOP._replace(flux=0.0)).status == Status.NO_SIGNAL
    assert xray.fit(xray.Observation(UV, np.zeros(24), 1.0)).status == Status.NO_SIGNAL
    assert verdict(LOOP._replace(x=400.0)).status == Status.NO_SIGNAL
    assert verdict(LOOP, shape="circle").status == Status.POOR_FIT
    # On a lattice of frequencies, sources 50 arcsec apart give the same data.
    lattice = 0.02 * np.array([(u, v) for u in range(-1, 2) for v in range(1, 4)])
    assert verdict(xray.Circle(5, 5, 7, 5), lattice, "circle").status == Status.AMBIGUOUS
    assert verdict(xray.Circle(5, 5, 30, 32), UV[15:], "circle").status == Status.AMBIGUOUS
    assert verdict(LOOP._replace(y=103.0)).on_bound[0].y
    assert xray.fit(observe(LOOP._replace(eccentricity=0.0))).unconstrained[0].angle


def test_one_bad_flare_spoils_neither_a_batch_nor_a_list():
    batch = observe(LOOP._replace(x=np.array([[1.0, 2.0], [3.0, 4.0]])))
    batch.values[0, 1, 5:] = np.nan
    fit = xray.fit(batch)
    np.testing.assert_allclose(fit.sources[0].x, [[1, np.nan], [3, 4]], atol=0.01)
    assert fit.table()["status"].tolist() == ["ok", "too few data", "ok", "ok"]

    rows = [xray.Observation(UV, v, 0.1, name=f"n{i}") for i, v in enumerate(batch.values[0])]
    fits = xray.fit([rows[0], observe(LOOP, UV[:20]), rows[1]])
    np.testing.assert_allclose([f.sources[0].x for f in fits], [1, LOOP.x, np.nan], atol=0.01)
    assert [f.name for f in fits] == ["n0", "", "n1"]
    with pytest.raises(ValueError, match=r"too few usable rows: 5.*19 not finite"):
        xray.fit(rows[1])


def test_nothing_in_gives_nothing_out():
    assert xray.fit([]) == []
    assert xray.fit(xray.Observation(UV, np.zeros((0, 24)), 1.0)).chi2.shape == (0,)


def test_a_new_batch_length_or_row_count_compiles_nothing(compilations):
    values = observe(LOOP._replace(flux=np.full(700, 7.0)), seed=0).values
    xray.fit(xray.Observation(UV, values[:520], 0.1), extra_starts=2)
    compilations.clear()
    for count, rows in ((3, 24), (77, 21), (700, 24)):
        xray.fit(xray.Observation(UV[:rows], values[:count, :rows], 0.1), extra_starts=2)
    assert compilations == []


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: xray.Observation(UV, np.ones(23), 1), r"24 rows, but values has shape \(23,\)"),
        (lambda: xray.Observation(UV, np.ones(24), np.ones(3)), "sigma of shape"),
        (lambda: xray.Observation(UV.T, np.ones(24), 1), r"\(rows, 2\)"),
        (lambda: xray.Observation(UV, np.ones(24), 1j), "sigma must hold real numbers"),
        (lambda: xray.Observation(UV, np.ones(24), 1, ["1a"]), "1 labels"),
        (lambda: xray.Observation(206265 * UV, np.ones(24), 1), "must be in 1/arcsec"),
        (lambda: xray.Observation(np.ones((10_001, 2)), 1, 1), "1 to 10,000 rows"),
        (lambda: xray.fit(observe(LOOP), "square"), "circle, ellipse, loop"),
        (lambda: xray.fit(observe(LOOP), ["loop"] * 5), "1 to 4 sources"),
        (lambda: xray.fit(observe(LOOP), preset="x"), "'stix' or 'paper'"),
        (lambda: xray.fit(observe(LOOP), "circle", refine=False), "propose loops"),
        (lambda: xray.fit(observe(LOOP), extra_starts=10**9), "extra_starts"),
        (lambda: xray.fit(observe(LOOP, sigma=1e-200)), "overflows"),
        (lambda: xray.fit("flare.csv"), "not str"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


@pytest.mark.parametrize("name", ["paper", *slow("stix")])
def test_the_script_trains_a_network_like_the_shipped_one(name, tmp_path):
    shipped = PRESETS[name].network_path
    assert shipped.stat().st_size < 1_500_000
    retrain.main(name, tmp_path / "new", seed=3, steps=50)
    new, old = jt.load("new"), jt.load(shipped)
    assert (new.network, new.space, new.data_shape) == (old.network, old.space, old.data_shape)
    # The same inputs in the same scale: the features have not drifted from the shipped weights.
    np.testing.assert_allclose(new.inputs.spread, old.inputs.spread, rtol=0.1)
    assert new.history.validation[-1] < 0.8 * new.history.validation[0]
