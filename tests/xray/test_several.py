"""Fits of several sources, the choice among shapes, refits, and series."""

import datetime

import jax
import numpy as np
import pytest

from jaxtopo import Status, xray
from tests.xray.flares import UV, chi2_of, observe

TWO = ["circle", "circle"]
FEET = [xray.Circle(-20.0, 35.0, 5.0, 9.0), xray.Circle(14.0, 8.0, 3.0, 14.0)]
LOOP = xray.Loop(40.0, -30.0, 9.0, 12.0, 7.0, 60.0, 0.04)


def test_two_footpoints_come_back_brightest_first():
    flux = np.array([5.0, 1.5])
    fit = xray.fit(observe([FEET[0]._replace(flux=flux), FEET[1]]), TWO)
    np.testing.assert_allclose(np.array(fit.sources)[..., 0], FEET, atol=0.02)
    np.testing.assert_allclose(np.array(fit.sources)[:, 0, 1], [14, -20], atol=0.02)
    # The errors move with their sources.
    assert fit.errors[0].x[1] < fit.errors[1].x[1]
    assert (fit.status.tolist(), fit.dof.tolist()) == ([Status.OK] * 2, [40, 40])


@pytest.mark.parametrize(
    "truth",
    [
        [FEET[0]._replace(flux=1.5), LOOP],
        pytest.param([LOOP._replace(flux=2.0), FEET[0]], marks=pytest.mark.slow),
        pytest.param(
            [*FEET, xray.Circle(60, 60, 2, 30), xray.Circle(0, -70, 1, 8)], marks=pytest.mark.slow
        ),
        pytest.param(
            [
                FEET[0],
                xray.Ellipse(60, 60, 4, 30, 12, 20),
                LOOP,
                xray.Arc(-50, -40, 8, 30, 18, 40, 60),
            ],
            marks=pytest.mark.slow,
        ),
    ],
    ids=lambda truth: "+".join(type(source).__name__ for source in truth),
)
def test_any_mix_is_recovered_in_the_order_asked_for(truth):
    observation = observe(truth, sigma=0.01, seed=0)
    fit = xray.fit(observation, [type(source).__name__ for source in truth])
    assert fit.chi2 == pytest.approx(chi2_of(fit.sources, observation), rel=1e-3)
    assert fit.chi2 < chi2_of(truth, observation)
    gaps = np.concatenate(fit.sources) - np.concatenate(truth)
    assert np.all(np.abs(gaps) < 4 * np.concatenate(fit.errors))


def test_errors_and_correlations_match_the_scatter_of_repeated_fits():
    truth = [FEET[0]._replace(flux=np.full(200, 5.0)), FEET[1]]
    fit = xray.fit(observe(truth, seed=0), TWO, extra_starts=32)
    found = np.concatenate(fit.sources)
    np.testing.assert_allclose(found.std(1), np.concatenate(fit.errors).mean(1), rtol=0.15)
    np.testing.assert_allclose(np.corrcoef(found), fit.correlation.mean(0), atol=0.22)


def test_a_source_that_is_not_there_is_called_out():
    fit = xray.fit(observe(FEET[0]._replace(flux=np.full(30, 5.0)), seed=0), TWO)
    assert np.mean(fit.status == Status.OVERFITTED) > 0.9


def test_a_poor_fit_is_said_even_under_another_status():
    noisy = observe(FEET[0], sigma=0.2, seed=0)
    fit = xray.fit(xray.Observation(UV, noisy.values, 0.1), TWO)
    assert (fit.status, fit.poor) == (Status.OVERFITTED, True)
    assert f"too small by a factor of about {np.sqrt(fit.chi2 / 40):.1f}" in fit.summary()


def test_refits_are_seeded_and_agree_with_the_quick_errors():
    # Equal fluxes, so that the refits disagree on which source is the brighter.
    observation = observe([FEET[0], FEET[1]._replace(flux=5.0)], seed=0)
    options = {"refits": 60, "extra_starts": 16}
    first, again = xray.fit([observation] * 2, TWO, **options)
    assert first.errors == again.errors == xray.fit(observation, TWO, **options).errors
    assert first.errors != xray.fit(observation, TWO, key=jax.random.key(1), **options).errors
    assert first.errors[1].x == pytest.approx(np.std(first.samples[1].x, ddof=1))
    np.testing.assert_allclose(first.errors, xray.fit(observation, TWO).errors, rtol=0.3)


def test_refits_of_a_loop_on_the_seam_stay_together():
    fit = xray.fit(observe(LOOP._replace(angle=179.9)), refits=20)
    assert np.ptp(fit.samples[0].angle) < 6
    assert fit.samples[0].angle.min() < 180 < fit.samples[0].angle.max()
    assert fit.errors[0].curvature < 0.005


def test_auto_picks_each_flares_own_shape():
    truths = [[FEET[0]], [xray.Ellipse(5, 5, 9, 30, 12, 20)], [LOOP], FEET]
    values = [observe(truth, seed=1).values for truth in truths]
    fits = xray.fit(xray.Observation(UV, values, 0.1), "auto")
    assert [fit.shape for fit in fits] == ["circle", "ellipse", "loop", "circle+circle"]
    ranking = fits[2].ranking()
    assert ranking["bic"].is_monotonic_increasing
    np.testing.assert_allclose(ranking["bic"], ranking["chi2"] + (48 - ranking["dof"]) * np.log(48))
    assert all(shape in fits[2].summary() for shape in ranking["shape"])
    table = xray.table(fits)
    assert table["source"].tolist() == [1, 1, 1, 1, 2]
    assert table["curvature"].notna().tolist() == [False, False, True, False, False]


def test_auto_gives_the_winner_its_refits():
    fit = xray.fit(observe(FEET[0], seed=1), "auto", refits=3)
    assert (fit.shape, len(fit.samples[0].x), len(fit.candidates)) == ("circle", 3, 4)


def test_a_series_of_unequal_slices_is_one_call_and_one_table(capsys):
    slices = [
        observe(FEET[0]._replace(flux=n + 1.0), UV[:rows]).with_meta(
            time=[f"2022-11-12T00:1{n}", f"2022-11-12T00:1{n + 1}"], energy=(6, 12)
        )
        for n, rows in enumerate([24, 3, 20, 24])
    ]
    table = xray.table(xray.fit(slices, "circle", progress=True))
    assert "4/4" in capsys.readouterr().err
    np.testing.assert_allclose(table["flux"], [1, np.nan, 3, 4], rtol=1e-3)
    assert table["status"][1] == "too few data"
    assert table["rows_used"].tolist() == [24, 3, 20, 24]
    assert table["time"][2] == datetime.datetime(2022, 11, 12, 0, 12)
    assert set(table["energy"]) == {"6-12 keV"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"refits": 1}, "refits must be from 2"),
        ({"refits": 5, "samples": 8}, "ask for one of them"),
        ({"extra_starts": 0}, "extra_starts must be from 1"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        xray.fit(observe(FEET), TWO, **options)
