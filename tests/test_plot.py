import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

import jaxtopo as jt
from jaxtopo import plot, spaces, xray


def test_the_image_has_the_source_where_it_is():
    ax = Figure().subplots()
    assert plot.source(xray.Circle(30.0, -10.0, 1e50, 8.0), ax=ax) is ax
    (picture,) = ax.images
    left, right, bottom, top = picture.get_extent()
    assert ((left + right) / 2, (bottom + top) / 2) == pytest.approx((30, -10))
    assert picture.origin == "lower"
    assert picture.get_array().mean() * (right - left) * (top - bottom) == pytest.approx(1e50, 0.02)


def test_the_residuals_drawn_add_up_to_chi_square():
    observation, _ = xray.demo_flare()
    observation.values[3] = np.nan
    fit = xray.fit(observation)
    lines = plot.residuals(observation, fit, Figure().subplots()).lines
    drawn = np.concatenate([line.get_ydata() for line in lines])
    assert (len(drawn), np.sum(drawn**2)) == (46, pytest.approx(fit.chi2, rel=1e-3))


def test_a_sheet_that_is_used_again_shows_nothing_of_the_last_flare():
    first = xray.demo_flare()[0]
    second = xray.Observation(first.uv, 9 * first.values.conj(), first.sigma, first.labels)
    results = [(first, xray.fit(first, "circle+circle")), (second, xray.fit(second, "loop"))]
    assert list(plot.flare_pngs(results))[1] == next(plot.flare_pngs(results[1:]))


def test_a_series_draws_each_band_against_time():
    slices = [
        xray.demo_flare(n)[0].with_meta(time=f"2022-11-12T00:1{n // 2}", energy=f"${n % 2}^$")
        for n in (2, 3, 0, 1)
    ]
    fits = xray.fit(slices, "loop")
    figure = plot.series(fits, ["x"], Figure())
    figure.canvas.draw()
    line = figure.axes[0].containers[1].lines[0]
    assert list(line.get_ydata()) == [fits[3].sources[0].x, fits[1].sources[0].x]
    with pytest.raises(ValueError, match="no column of numbers 'hpc_x'"):
        plot.series(fits, ["hpc_x"], Figure())


def test_a_batch_is_refused():
    one, _ = xray.demo_flare()
    batch = xray.Observation(one.uv, [one.values] * 2, one.sigma)
    with pytest.raises(ValueError, match="not a batch"):
        plot.flare(batch, xray.fit(batch), figure=Figure())


def test_a_report_draws_each_coordinate_and_keeps_names_as_text():
    space = spaces.Product(**{"$cost^$": spaces.Interval(0, 4), "turn": spaces.Circle()})
    found, truth = ({"$cost^$": [x, 2.0], "turn": [1.0, 2.0]} for x in (2.0, 1.0))
    figure = plot.evaluation(jt.evaluate(space, found, truth))
    figure.canvas.draw()
    assert figure.axes[0].collections[0].get_offsets().tolist() == [[1, 2], [2, 2]]
    assert max(line.get_ydata().max(initial=0) for line in figure.axes[2].lines) == 25
    with pytest.raises(ValueError, match="no 'angle' here"):
        plot.predicted_against_true(jt.evaluate(space, found, truth), "angle")


def test_the_manifold_is_drawn_on_its_principal_axes():
    data = np.random.default_rng(0).normal(size=(200, 40)) * 0.7 ** np.arange(40)
    drawn = plot.data_manifold(data, ax=pyplot.subplots()[1]).collections[0].get_offsets()
    np.testing.assert_allclose(np.abs(drawn), np.abs(PCA(2).fit_transform(data)), atol=1e-6)


def test_a_cloud_across_the_seam_stays_whole():
    space = spaces.Torus(2, 360)
    cloud = jnp.array([[359.0, 5.0], [3.0, 6.0]])
    ax = plot.posterior(jt.Posterior(jnp.array([1.0, 5.0]), cloud, jnp.array(0), space), "0", "1")
    assert ax.collections[0].get_offsets().tolist() == [[-1, 5], [3, 6]]
