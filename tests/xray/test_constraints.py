"""Fixed and bounded parameters, in a stated frame."""

import astropy.units as u
import numpy as np
import pytest
from scipy.optimize import least_squares

from jaxtopo import Status, xray
from tests.xray.flares import UV, chi2_of, observe

CIRCLE = xray.Circle(30.0, -10.0, 5.0, 14.0)
ELLIPSE = xray.Ellipse(30.0, -10.0, 5.0, 30.0, 12.0, 20.0)
LOOP = xray.Loop(40.0, -30.0, 9.0, 12.0, 7.0, 175.0, 0.04)
ARC = xray.Arc(20.0, 31.0, 5.0, 40.0, 22.0, 30.0, -75.0)
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("truth", "fixed", "bounds"),
    [
        (CIRCLE, {"fwhm": 10.1}, {}),
        (CIRCLE, {"x": 33.3, "flux": 4.7}, {"y": (-8, 0), "fwhm": (None, 12)}),
        (ELLIPSE, {"angle": 110}, {}),
        (ELLIPSE, {"fwhm_major": 18}, {"fwhm_minor": (14, None)}),
        pytest.param(ELLIPSE, {"fwhm_minor": 35}, {}, marks=slow),
        pytest.param(LOOP, {"curvature": -0.02}, {}, marks=slow),
        pytest.param(LOOP, {"eccentricity": 5}, {"angle": (178, 200)}, marks=slow),
        pytest.param(LOOP, {"curvature": 0}, {"eccentricity": (8, 20)}, marks=slow),
        pytest.param(ARC, {"fwhm_minor": 24}, {"loop_angle": (10, 60)}, marks=slow),
    ],
)
def test_the_fit_is_the_best_within_its_bounds(truth, fixed, bounds):
    observation, kind = observe(truth, seed=0), type(truth)
    fit = xray.fit(observation, kind.__name__, fixed=fixed, bounds=bounds, frame="offset")
    (found,), (errors,) = fit.sources, fit.errors
    assert {name: getattr(found, name) for name in fixed} == pytest.approx(fixed, rel=1e-14)
    assert [name for name in kind._fields if getattr(errors, name) == 0] == [
        name for name in kind._fields if name in fixed
    ]
    assert fit.dof == 48 - len(truth) + len(fixed)
    assert fit.chi2 == pytest.approx(chi2_of(found, observation), rel=1e-3)
    assert getattr(found, "fwhm_minor", 0) <= getattr(found, "fwhm_major", 0)

    free = [name for name in kind._fields if name not in fixed]
    ends = np.array([bounds.get(name, (None, None)) for name in free], float).T
    low, high = np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends)
    start = np.array([getattr(found, name) for name in free])
    assert np.all((low <= start) & (start <= high))

    def misfit(values):
        source = found._replace(**dict(zip(free, values, strict=True)))
        if kind is xray.Ellipse:
            source = source._replace(fwhm_major=max(source.fwhm_major, source.fwhm_minor))
        return ((np.array(xray.visibilities(source, UV)) - observation.values) / 0.1).view(float)

    for first in (start, np.clip([getattr(truth, name) for name in free], low, high)):
        best = least_squares(misfit, first, bounds=(low, high), diff_step=1e-3, x_scale="jac")
        assert fit.chi2 < 2 * best.cost * 1.003 + 0.1


def test_a_bound_that_holds_is_flagged_and_a_fixed_value_is_not():
    fit = xray.fit(observe(CIRCLE), "circle", fixed={"flux": 5}, bounds={"fwhm": (1, 12)})
    assert (fit.sources[0].fwhm, tuple(fit.on_bound[0])) == (12, (False, False, False, True))
    assert not any(fit.unconstrained[0])
    assert "fixed" in fit.summary()


def test_bounds_may_lie_far_outside_the_presets():
    observation = observe(CIRCLE._replace(x=-640.0, y=415.0), seed=0)
    assert "No significant source lies near" in xray.fit(observation, "circle").summary()
    wide = {"x": (-1000, 1000), "y": (-1000, 1000), "flux": (0, 1e30)}
    fit = xray.fit(observation, "circle", bounds=wide, frame="offset")
    np.testing.assert_allclose(fit.sources[0], [-640, 415, 5, 14], atol=0.5)


def test_with_everything_fixed_the_fit_judges_that_source():
    observation = observe(CIRCLE, seed=0)
    fit = xray.fit(observation, "circle", fixed=CIRCLE._asdict(), frame="offset")
    assert (fit.dof, fit.status) == (48, Status.OK)
    assert fit.chi2 == pytest.approx(chi2_of(CIRCLE, observation), rel=1e-4)


def test_new_bounds_compile_nothing(compilations):
    observation = observe(CIRCLE)
    xray.fit(observation, "circle")
    compilations.clear()
    xray.fit(observation, "circle", fixed={"x": 3}, bounds={"fwhm": (2, 9)}, frame="offset")
    assert compilations == []


def test_sources_with_bounds_of_their_own_keep_their_places():
    observation = observe([CIRCLE, xray.Circle(-20, 35, 2, 9)])
    fit = xray.fit(observation, "circle+circle", bounds=[{"x": (-50, 0)}, None], frame="offset")
    np.testing.assert_allclose([source.flux for source in fit.sources], [2, 5], rtol=1e-3)


def test_samples_leave_fixed_values_alone():
    fixed = {"x": 30.0, "y": -10.0, "fwhm": 14.0}
    options = {"fixed": fixed, "frame": "offset"}
    fit = xray.fit(observe(CIRCLE), "circle", samples=512, **options)
    assert set(fit.samples[0].x) == {30.0}
    exact = 0.1 / np.linalg.norm(xray.visibilities(CIRCLE._replace(flux=1.0), UV))
    assert fit.errors[0] == pytest.approx((0, 0, exact, 0), rel=0.15)


@pytest.mark.parametrize("roll", [0.0, 37.0, -160.0])
def test_bounds_hold_in_the_frame_that_they_are_given_in(roll):
    observation = observe(ELLIPSE).with_meta(centre=(900, -250), roll=roll, stix_centre=(50, 70))
    free = xray.fit(observation, "ellipse").in_frame("helioprojective").sources[0]
    fixed, bounds = {"x": free.x + 1, "angle": free.angle - 183}, {"y": (free.y + 1, free.y + 9)}
    fit = xray.fit(observation, "ellipse", fixed=fixed, bounds=bounds, frame="helioprojective")
    assert fit.chi2 == pytest.approx(chi2_of(fit.sources, observation), rel=1e-3)
    placed = fit.in_frame("helioprojective")
    (found,), (errors,) = placed.sources, placed.errors
    assert (found.x, found.y, found.angle) == pytest.approx(
        (free.x + 1, free.y + 1, fixed["angle"])
    )
    assert (errors.x, errors.angle, placed.on_bound[0].y) == (0, 0, True)
    assert xray.fit(observation, "ellipse", fixed={"y": 61}, frame="stix").sources[0].y == -9


def test_quantities_are_converted():
    observation = observe(CIRCLE).with_meta(unit="ct / s")
    fixed = {"fwhm": 0.25 * u.arcmin, "flux": 300 * u.ct / u.min}
    fit = xray.fit(
        observation, "circle", fixed=fixed, bounds={"x": [0, 0.4] * u.arcmin}, frame="offset"
    )
    assert fit.sources[0]._replace(y=0) == pytest.approx((24, 0, 5, 15))


@pytest.mark.parametrize(
    ("shapes", "options", "cause"),
    [
        ("circle", {"bounds": {"fwhm": (30, 5)}}, "from 30 down to 5: swap them"),
        ("circle", {"bounds": {"fwhm": (5, 30)}, "fixed": {"fwhm": 2}}, "outside its bounds"),
        ("arc", {"fixed": {"fwhm_major": 5}, "bounds": {"fwhm_minor": (9, 20)}}, "at least 9"),
        ("circle", {"fixed": {"x": 5}}, "say which frame x"),
        ("circle", {"fixed": {"x": 5}, "frame": "hpc"}, "frame must be one of"),
        ("circle", {"fixed": {"x": 5}, "frame": "helioprojective"}, r"with_meta\(centre=..., roll"),
        ("circle", {"fixed": {"angle": 5}}, "parameters of circle are x, y, flux, fwhm"),
        ("circle", {"fixed": {"flux": -1}}, "flux can be from 0"),
        ("circle", {"fixed": {"fwhm": np.nan}}, "so not nan"),
        ("circle", {"fixed": {"fwhm": (1, 2)}}, "must be given as a number"),
        ("circle", {"fixed": {"fwhm": 3 * u.km}}, "fwhm is in km"),
        ("circle", {"bounds": {"fwhm": 3}}, r"must be \(low, high\)"),
        ("circle", {"bounds": {"x": (-5e4, 5e4)}, "frame": "offset"}, "narrow them"),
        ("loop", {"bounds": {"angle": (5, None)}, "frame": "offset"}, "both bounds"),
        ("loop", {"bounds": {"fwhm": (5, 9)}, "refine": False}, "need refine=True"),
        ("circle+circle", {"fixed": [{}]}, "1 entries, but there are 2"),
        ("auto", {"fixed": [{}]}, "one dict for them all"),
    ],
)
def test_contradictions_say_what_to_do(shapes, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        xray.fit(observe(CIRCLE), shapes, **options)
