import numpy as np
import pytest
from matplotlib.figure import Figure

from jaxtopo import plot, xray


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


def test_a_batch_is_refused():
    one, _ = xray.demo_flare()
    batch = xray.Observation(one.uv, [one.values] * 2, one.sigma)
    with pytest.raises(ValueError, match="not a batch"):
        plot.flare(batch, xray.fit(batch), figure=Figure())
