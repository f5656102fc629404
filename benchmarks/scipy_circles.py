"""The peer of the two-circle fit: SciPy from many starts, with an analytic Jacobian."""

import numpy as np
from scipy.optimize import least_squares

_TAPER = np.pi**2 / (4 * np.log(2))


def terms(circles, uv):
    """Return the visibilities of unit flux for `circles`, whose rows are (x, y, flux, fwhm)."""
    blur = _TAPER * circles[:, 3:] ** 2 * np.sum(uv**2, axis=1)
    return np.exp(2j * np.pi * circles[:, :2] @ uv.T - blur)


def chi2_of(circles, observation):
    """Return the chi-square of these circles."""
    circles = np.reshape(circles, (-1, 4))
    misfit = circles[:, 2] @ terms(circles, observation.uv) - observation.values
    return np.sum(np.abs(misfit / observation.sigma) ** 2)


def fit_two(observation, count):
    """Return the best of `count` starts, and its formal errors."""
    uv, values, sigma = observation.uv, observation.values, observation.sigma
    peak = np.abs(values).max()
    low, high = np.tile([[-100, -100, 0, 1], [100, 100, 3 * peak, 200]], 2)
    waves, blur = 2j * np.pi * uv.T, -2 * _TAPER * np.sum(uv**2, axis=1)

    def residuals(parameters):
        circles = parameters.reshape(2, 4)
        return ((circles[:, 2] @ terms(circles, uv) - values) / sigma).view(float)

    def jacobian(parameters):
        circles = parameters.reshape(2, 4)
        unit = terms(circles, uv) / sigma
        whole = circles[:, 2:3] * unit
        columns = whole * waves[0], whole * waves[1], unit, whole * circles[:, 3:] * blur
        return np.stack(columns, axis=1).reshape(8, -1).view(float).T

    # The first source starts near the phase centre, where these flares are: this favours SciPy.
    lowest = [-10, -10, 0.5 * peak, 10, -100, -100, 0.05 * peak, 1]
    highest = [10, 10, peak, 40, 100, 100, 0.5 * peak, 40]
    starts = np.random.default_rng(0).uniform(lowest, highest, (count, 8))
    options = {"bounds": (low, high), "x_scale": high - low, "ftol": 1e-5}
    runs = (least_squares(residuals, start, jacobian, **options) for start in starts)
    best = min(runs, key=lambda run: run.cost)
    return best.x, np.sqrt(np.diag(np.linalg.pinv(best.jac.T @ best.jac)))
