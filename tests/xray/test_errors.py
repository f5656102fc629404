"""A fit's errors and samples hold the truth as often as they claim."""

import numpy as np
import pytest

from benchmarks.coverage import coverage, simulated
from jaxtopo import Status, xray

UV = xray.paper_uv()


def observed(source, sigma=150.0):
    return xray.Observation(UV, xray.visibilities(source, UV), sigma)


@pytest.mark.parametrize("samples", [0, pytest.param(256, marks=pytest.mark.slow)])
def test_intervals_cover_on_two_thousand_flares(samples):
    truth, observation = simulated("paper", seed=11)
    fit = xray.fit(observation, "loop", preset="paper", samples=samples)
    for name, (one_sigma, wide) in coverage(truth, fit).items():
        assert 63 <= one_sigma <= 73, name
        assert 92 <= wide <= 98, name


@pytest.mark.parametrize("samples", [0, 256])
def test_a_round_source_has_no_angle(samples):
    fit = xray.fit(observed(xray.Circle(3, 4, 5000, 10)), "loop", preset="paper", samples=samples)
    assert fit.errors[0].angle > 45
    assert fit.unconstrained[0].angle
    assert fit.errors[0].eccentricity < 1.5


def test_an_interval_runs_over_the_seam_and_stops_at_a_bound():
    fit = xray.fit(observed(xray.Loop(0, 0, 9000, 8, 4, 179.9, 0.05)), preset="paper", samples=256)
    (low,), (high,) = fit.interval(0.95)
    assert 170 < low.angle < 180 < high.angle < 190
    assert 0 < low.curvature < 0.05 < high.curvature
    assert 8 < low.fwhm < high.fwhm < 9.5


def test_samples_keep_the_flux_unit_and_the_major_axis():
    flares = [
        observed(xray.Ellipse(0, 0, 5e7, 20.5, 20, 1), 1e6),
        observed(xray.Circle(0, 0, 1, 9), 0),
    ]
    good, empty = xray.fit(flares, "ellipse", samples=256, exclude=())
    drawn = good.samples[0]
    assert drawn.flux.mean() == pytest.approx(5e7, rel=0.01)
    assert (drawn.fwhm_major >= drawn.fwhm_minor).all()
    assert 25 < good.errors[0].angle < 55
    assert np.isnan(empty.samples[0].x).all()


def test_the_network_alone_flags_a_flare_outside_its_ranges():
    loops = xray.Loop([0, 0, 60, 0], 0, [5e3, 5e4, 5e3, 5e3], [10, 10, 10, 40], 3, 20, 0.0)
    fit = xray.fit(observed(loops), preset="paper", refine=False)
    assert fit.status.tolist() == [Status.UNREFINED] + 3 * [Status.UNFAMILIAR]


def test_misuse_of_samples_is_named():
    flare = observed(xray.Circle(3, 4, 5000, 10))
    with pytest.raises(ValueError, match="need refine=True"):
        xray.fit(flare, samples=8, refine=False)
    with pytest.raises(ValueError, match="samples must be"):
        xray.fit(flare, samples=10**9)
    with pytest.raises(ValueError, match="intervals need samples"):
        xray.fit(flare, preset="paper").interval()
