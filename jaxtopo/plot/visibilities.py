"""Pictures of a flare's visibilities, measured against fitted."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from jaxtopo.plot.colours import BLUE, GREEN, ORANGE, SKY
from jaxtopo.xray import Fit, Observation, visibilities
from jaxtopo.xray.rows import padded_length

# Up to this many rows, each has its own tick.
_MOST_TICKS = 32


class _Comparison(NamedTuple):
    """The rows that a fit used, from the coarsest to the finest."""

    measured: np.ndarray
    model: np.ndarray
    sigma: np.ndarray
    labels: list[str] | None


def amplitudes(observation: Observation, fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw the measured and fitted amplitudes of the rows used.

    >>> from jaxtopo import xray
    >>> observation, _ = xray.demo_flare()
    >>> amplitudes(observation, xray.fit(observation, "loop")).get_ylabel()
    'amplitude'
    """
    rows = _compare(observation, fit)
    ax = _versus(rows, np.abs, rows.sigma, "amplitude", ax)
    _legend(ax, loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, frameon=False)
    return ax


def phases(observation: Observation, fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw the measured and fitted phases of the rows used.

    >>> from jaxtopo import xray
    >>> observation, _ = xray.demo_flare()
    >>> phases(observation, xray.fit(observation, "loop")).get_ylabel()
    'phase (deg)'
    """
    rows = _compare(observation, fit)
    errors = np.degrees(rows.sigma / np.maximum(np.abs(rows.measured), rows.sigma / np.pi))
    ax = _versus(rows, lambda values: np.angle(values, deg=True), errors, "phase (deg)", ax)
    ax.set(ylim=(-200, 200), yticks=[-180, -90, 0, 90, 180])
    return ax


def residuals(observation: Observation, fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw measured minus fitted visibilities, in units of sigma.

    >>> from jaxtopo import xray
    >>> observation, _ = xray.demo_flare()
    >>> residuals(observation, xray.fit(observation, "loop")).get_ylabel()
    'residual / sigma'
    """
    rows = _compare(observation, fit)
    ax = _row_axes(rows, "residual / sigma", ax)
    scaled = (rows.measured - rows.model) / rows.sigma
    ax.axhspan(-1, 1, color="0.9")
    ax.plot(scaled.real, "s", color="0.15", markersize=4, label="real")
    ax.plot(scaled.imag, "^", color=GREEN, markersize=5, label="imaginary")
    # The top third is kept clear for the legend.
    reach = max(3, 1.1 * np.abs(scaled.view(float)).max())
    ax.set_ylim(-reach, 1.5 * reach)
    _legend(ax, loc="upper right", ncols=2, frameon=False, borderaxespad=0)
    return ax


def frequencies(uv: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw the (u, v) points that are measured, and their mirror images, which add nothing.

    >>> from jaxtopo import xray
    >>> frequencies(xray.stix_uv()).get_xlabel()
    'u (1/arcsec)'
    """
    ax, uv = ax or pyplot.subplots()[1], np.asarray(uv)
    ax.plot(*uv.T, "o", color=BLUE, markersize=4, label="measured")
    ax.plot(*-uv.T, "o", color=SKY, markersize=4, fillstyle="none", label="complex conjugate")
    ax.set(xlabel="u (1/arcsec)", ylabel="v (1/arcsec)", aspect="equal")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return ax


def _compare(observation: Observation, fit: Fit) -> _Comparison:
    if observation.batch_shape or fit.used.shape != observation.values.shape:
        raise ValueError("a picture needs one flare and its own fit, not a batch")
    used = np.flatnonzero(fit.used)
    # STIX's grids step by 1.43 from 0.0028. The orientations of each keep the user's order.
    steps = np.round(np.log(np.hypot(*observation.uv[used].T) / 0.0028 + 1e-9) / np.log(1.43))
    rows = used[np.argsort(steps, kind="stable")]
    # The flux is applied in float64, which holds any unit. Few lengths of padding compile less.
    uv = np.resize(observation.uv[rows], (padded_length(len(rows)), 2))
    model = sum(
        source.flux * np.asarray(visibilities(source._replace(flux=1.0), uv), complex)[: len(rows)]
        for source in fit.in_frame("offset").sources
    )
    labels = [observation.labels[row] for row in rows] if observation.labels else None
    measured, sigma = observation.values[rows], observation.sigma[rows]
    return _Comparison(measured, np.asarray(model), sigma, labels)


def _row_axes(rows: _Comparison, quantity: str, ax: Axes | None) -> Axes:
    ax = ax or pyplot.subplots()[1]
    ax.set(ylabel=quantity, xlim=(-0.7, len(rows.sigma) - 0.3))
    labelled = rows.labels and len(rows.labels) <= _MOST_TICKS
    ax.set_xlabel(f"{'sub-collimator' if labelled else 'row'}, coarse to fine")
    if labelled and ax.xaxis.get_visible():
        ticks = range(len(rows.sigma))
        ax.set_xticks(ticks, rows.labels, fontsize=8, rotation=90, parse_math=False)
    return ax


def _legend(ax: Axes, **options: Any) -> None:
    # Axes that are drawn on again keep the legend that they have.
    if ax.get_legend() is None:
        ax.legend(**options)


def _versus(
    rows: _Comparison, part: Callable, errors: np.ndarray, quantity: str, ax: Axes | None
) -> Axes:
    ax = _row_axes(rows, quantity, ax)
    places = np.arange(len(errors))
    ax.errorbar(places, part(rows.measured), errors, fmt="o", ms=4, color=BLUE, label="measured")
    ax.plot(places, part(rows.model), "x", color=ORANGE, zorder=3, label="fitted")
    return ax
