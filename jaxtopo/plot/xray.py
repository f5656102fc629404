"""Pictures of a flare's source and visibilities."""

import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from jaxtopo.plot.colours import BLUE, GREEN, ORANGE, SKY
from jaxtopo.xray import Ellipse, Fit, Observation, image, visibilities
from jaxtopo.xray.shapes import extent
from jaxtopo.xray.sources import Source

_FIGURE_SIZE, _PIXELS = (12.0, 5.6), 200
# Up to this many rows, each has its own tick.
_MOST_TICKS = 32


class _Comparison(NamedTuple):
    """The rows that a fit used, from the coarsest to the finest."""

    measured: np.ndarray
    model: np.ndarray
    sigma: np.ndarray
    labels: list[str] | None


def flare(
    observation: Observation, fit: Fit, truth: Source | None = None, figure: Figure | None = None
) -> Figure:
    """Draw the fitted source, the measured against the fitted visibilities, and the residuals.

    >>> from jaxtopo import xray
    >>> observation, truth = xray.demo_flare()
    >>> figure = flare(observation, xray.fit(observation, "loop"), truth)
    """
    figure = figure or pyplot.figure(figsize=_FIGURE_SIZE)
    # Fixed margins: a layout engine would draw everything twice.
    left = figure.add_gridspec(left=0.065, right=0.42, bottom=0.11, top=0.89)
    right = figure.add_gridspec(3, left=0.56, right=0.985, bottom=0.11, top=0.89, hspace=0.1)
    for row, panel in enumerate((amplitudes, phases, residuals)):
        ax = panel(observation, fit, figure.add_subplot(right[row]))
        if panel is not residuals:
            ax.set(xlabel="", xticks=[])
    source(fit.sources[0], truth, figure.add_subplot(left[0]))
    summary = f"{fit.shape}, χ² = {fit.chi2:.1f} for {fit.dof} degrees of freedom ({fit.status})"
    figure.suptitle(f"{fit.name}: {summary}" if fit.name else summary, parse_math=False)
    return figure


def flare_png(observation: Observation, fit: Fit, truth: Source | None = None) -> bytes:
    """Return the picture of `flare` as PNG, without opening a window.

    >>> from jaxtopo import xray
    >>> observation, _ = xray.demo_flare()
    >>> flare_png(observation, xray.fit(observation, "loop"))[1:4]
    b'PNG'
    """
    buffer = io.BytesIO()
    flare(observation, fit, truth, Figure(_FIGURE_SIZE)).savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()


def source(shown: Source, truth: Source | None = None, ax: Axes | None = None) -> Axes:
    """Draw the image of one source, with the half-maximum contour of `truth` if given.

    >>> from jaxtopo import xray
    >>> source(xray.Loop(0, 0, 100, 8, 5, 30, 0.05)).get_xlabel()
    'x from the phase centre (arcsec)'
    """
    if any(np.ndim(field) or not np.isfinite(field) for field in shown):
        raise ValueError(
            "a picture needs one source with finite fields, not a batch or a failed fit"
        )
    ax = ax or pyplot.subplots()[1]
    half = 1.2 * float(extent(shown))
    axis = np.linspace(-half, half, _PIXELS)
    # Anything under a few pixels wide would vanish between them.
    least, width = 8 * half / _PIXELS, "fwhm_minor" if isinstance(shown, Ellipse) else "fwhm"
    if getattr(shown, width) < least:
        ax.set_title(f"drawn {least:.1f} arcsec wide; its FWHM is {getattr(shown, width):.1f}")
        shown = shown._replace(**{width: least})
    x, y = float(shown.x) + axis, float(shown.y) + axis

    def brightness(of: Source) -> np.ndarray:
        # The flux is applied in float64, which holds any unit.
        return float(of.flux) * np.asarray(image(of._replace(flux=1.0), x, y), float)

    edge = (axis[1] - axis[0]) / 2
    box = (x[0] - edge, x[-1] + edge, y[0] - edge, y[-1] + edge)
    picture = ax.imshow(brightness(shown), origin="lower", extent=box, cmap="inferno", vmin=0)
    ax.figure.colorbar(picture, ax=ax, label="flux per arcsec²", fraction=0.046, pad=0.03)
    if truth is not None:
        true = brightness(truth)
        ax.contour(x, y, true, [true.max() / 2], colors=SKY, linestyles="dashed")
        ax.plot([], [], "--", color=SKY, label="truth, at half maximum")
        ax.legend(loc="upper right")
    ax.set(xlabel="x from the phase centre (arcsec)", ylabel="y from the phase centre (arcsec)")
    return ax


def amplitudes(observation: Observation, fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw the measured and fitted amplitudes of the rows used.

    >>> from jaxtopo import xray
    >>> observation, _ = xray.demo_flare()
    >>> amplitudes(observation, xray.fit(observation, "loop")).get_ylabel()
    'amplitude'
    """
    rows = _compare(observation, fit)
    ax = _versus(rows, np.abs, rows.sigma, "amplitude", ax)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, frameon=False)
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
    ax.legend(loc="upper right", ncols=2, frameon=False, borderaxespad=0)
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
    fitted = fit.sources[0]
    model = np.asarray(visibilities(fitted._replace(flux=1.0), observation.uv[rows]), complex)
    labels = [observation.labels[row] for row in rows] if observation.labels else None
    measured, sigma = observation.values[rows], observation.sigma[rows]
    return _Comparison(measured, fitted.flux * model, sigma, labels)


def _row_axes(rows: _Comparison, quantity: str, ax: Axes | None) -> Axes:
    ax = ax or pyplot.subplots()[1]
    ax.set(ylabel=quantity, xlim=(-0.7, len(rows.sigma) - 0.3), xlabel="row, coarse to fine")
    if rows.labels and len(rows.labels) <= _MOST_TICKS:
        ax.set_xticks(
            range(len(rows.labels)), rows.labels, fontsize=8, rotation=90, parse_math=False
        )
        ax.set_xlabel("sub-collimator, coarse to fine")
    return ax


def _versus(
    rows: _Comparison, part: Callable, errors: np.ndarray, quantity: str, ax: Axes | None
) -> Axes:
    ax = _row_axes(rows, quantity, ax)
    places = np.arange(len(errors))
    ax.errorbar(places, part(rows.measured), errors, fmt="o", ms=4, color=BLUE, label="measured")
    ax.plot(places, part(rows.model), "x", color=ORANGE, zorder=3, label="fitted")
    return ax
