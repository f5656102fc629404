"""Pictures of a flare's sources, and of a whole fit."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from jaxtopo.plot.colours import SKY
from jaxtopo.plot.png import DPI, png
from jaxtopo.plot.visibilities import amplitudes, phases, residuals
from jaxtopo.xray import Fit, Observation
from jaxtopo.xray.pixels import narrowest, pixel_means, widened
from jaxtopo.xray.shapes import extent
from jaxtopo.xray.sources import Source, listed
from jaxtopo.xray.tables import known_frames

Sources = Source | Sequence[Source]

_FIGURE_SIZE, _PIXELS = (12.0, 5.6), 200
# Anything under this many pixels wide would hardly show.
_LEAST_PIXELS = 4
_AXIS_LABELS = {
    "offset": "{} from the phase centre (arcsec)",
    "stix": "STIX {} (arcsec)",
    "helioprojective": "helioprojective {} (arcsec)",
}


class _Sheet(NamedTuple):
    figure: Figure
    sky: Axes
    rows: list[Axes]


def flare(
    observation: Observation, fit: Fit, truth: Sources | None = None, figure: Figure | None = None
) -> Figure:
    """Draw the fitted sources, the measured against the fitted visibilities, and the residuals.

    The image is helioprojective if the fit's metadata allow and there is no `truth`, which is taken
    to be in the fit's own frame.

    >>> from jaxtopo import xray
    >>> observation, truth = xray.demo_flare()
    >>> figure = flare(observation, xray.fit(observation, "loop"), truth)
    """
    sheet = _blank_sheet(figure or pyplot.figure(figsize=_FIGURE_SIZE))
    _fill(sheet, observation, fit, truth)
    return sheet.figure


def flare_pngs(
    results: Iterable[tuple[Observation, Fit]], truth: Sources | None = None
) -> Iterator[bytes]:
    """Yield the picture of `flare` for each observation and its fit as PNG, with no window.

    >>> from jaxtopo import xray
    >>> observation, _ = xray.demo_flare()
    >>> [png[1:4] for png in flare_pngs([(observation, xray.fit(observation, "loop"))])]
    [b'PNG']
    """
    # Text takes most of the time, so like flares share a sheet, and the text that stays the same.
    for _, alike in itertools.groupby(
        results, lambda pair: (pair[0].labels, pair[1].used.tobytes())
    ):
        sheet, background = _blank_sheet(Figure(_FIGURE_SIZE, dpi=DPI)), None
        canvas = FigureCanvasAgg(sheet.figure)
        for observation, fit in alike:
            _fill(sheet, observation, fit, truth)
            background = background or _background(sheet, canvas)
            canvas.restore_region(background)
            sheet.figure.draw(canvas.get_renderer())
            yield png(canvas)
            for ax in (sheet.sky, *sheet.rows):
                for artist in (*ax.lines, *ax.collections, *ax.patches, *ax.texts):
                    artist.remove()
                ax.containers.clear()
                ax.relim()


def source(
    shown: Sources, truth: Sources | None = None, ax: Axes | None = None, frame: str = "offset"
) -> Axes:
    """Draw the image of one source or several, with the half-maximum contours of any `truth`.

    `frame` names the frame that they are in, for the axes' labels.

    >>> from jaxtopo import xray
    >>> source(xray.Loop(0, 0, 100, 8, 5, 30, 0.05)).get_xlabel()
    'x from the phase centre (arcsec)'
    """
    sources = listed(shown)
    if any(np.ndim(field) or not np.isfinite(field) for one in sources for field in one):
        raise ValueError("a picture needs sources with finite fields, not a batch or a failed fit")
    ax = ax or pyplot.subplots()[1]
    x, y = _view(sources)
    pixel = x[1] - x[0]
    least, finest = _LEAST_PIXELS * pixel, min(map(narrowest, sources))
    remark = f"drawn at least {least:.1f} arcsec wide; the narrowest FWHM is {finest:.1f}"
    ax.set_title(remark if finest < least else "", fontsize=9, y=1)

    def brightness(of: list[Source]) -> np.ndarray:
        return pixel_means([widened(one, least) for one in of], x, y, pixel)

    total = brightness(sources)
    box = (x[0] - pixel / 2, x[-1] + pixel / 2, y[0] - pixel / 2, y[-1] + pixel / 2)
    if not ax.images:
        picture = ax.imshow(total, origin="lower", cmap="inferno", interpolation="nearest")
        ax.figure.colorbar(picture, ax=ax, label="flux per arcsec²", fraction=0.046, pad=0.03)
    ax.images[-1].set(data=total, extent=box, clim=(0, total.max() or 1))
    ax.set(xlim=box[:2], ylim=box[2:])
    ax.set(xlabel=_AXIS_LABELS[frame].format("x"), ylabel=_AXIS_LABELS[frame].format("y"))

    def outline(one: Source, **style: Any) -> None:
        shape = brightness([one._replace(flux=1.0)])
        ax.contour(x, y, shape, [shape.max() / 2], **style)

    # A wide source beside a compact one is too faint to see, so each is outlined and numbered.
    for number, one in enumerate(sources if len(sources) > 1 else (), start=1):
        outline(one, colors="white", linewidths=0.6)
        top = float(one.y) + 0.5 * max(float(extent(one)), least)
        ax.text(float(one.x), top + pixel, str(number), color="white", ha="center", va="bottom")
    if truth is not None:
        for one in listed(truth):
            outline(one, colors=SKY, linestyles="dashed")
        ax.plot([], [], "--", color=SKY, label="truth, at half maximum")
        ax.legend(loc="upper right")
    return ax


def _view(sources: list[Source]) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres of the columns and rows of a square that holds all the sources."""
    places = np.array([one[:2] for one in sources], float)
    reach = np.array([[max(1.2 * float(extent(one)), 1)] for one in sources])
    low, high = np.min(places - reach, axis=0), np.max(places + reach, axis=0)
    half = np.max(high - low) * (0.55 if len(sources) > 1 else 0.5)
    x, y = (middle + np.linspace(-half, half, _PIXELS) for middle in (low + high) / 2)
    return x, y


def _blank_sheet(figure: Figure) -> _Sheet:
    # Fixed margins: a layout engine would draw everything twice.
    left = figure.add_gridspec(left=0.07, right=0.42, bottom=0.11, top=0.89)
    right = figure.add_gridspec(3, left=0.56, right=0.985, bottom=0.11, top=0.89, hspace=0.1)
    rows = [figure.add_subplot(right[row]) for row in range(3)]
    for ax in rows[:2]:
        ax.xaxis.set_visible(False)
    for ax in rows:
        ax.patch.set_visible(False)
        ax.set_title("", y=1)
        ax.yaxis.set_label_coords(-0.115, 0.5)
    return _Sheet(figure, figure.add_subplot(left[0]), rows)


def _fill(sheet: _Sheet, observation: Observation, fit: Fit, truth: Sources | None) -> None:
    for panel, ax in zip((amplitudes, phases, residuals), sheet.rows, strict=True):
        panel(observation, fit, ax)
    if truth is None and "helioprojective" in known_frames(fit.meta):
        fit = fit.in_frame("helioprojective")
    source(fit.sources, truth, sheet.sky, fit.frame)
    summary = f"{fit.shape}, χ² = {fit.chi2:.1f} for {fit.dof} degrees of freedom ({fit.status})"
    sheet.figure.suptitle(f"{fit.name}: {summary}" if fit.name else summary, parse_math=False)


def _background(sheet: _Sheet, canvas: FigureCanvasAgg) -> Any:
    """Draw what is the same for every flare on the sheet, hide it, and return the pixels."""
    top, middle, bottom = sheet.rows
    labels = top.yaxis.label, bottom.yaxis.label
    legends = filter(None, (ax.get_legend() for ax in sheet.rows))
    for artist in (sheet.figure.patch, middle.yaxis, bottom.xaxis, *labels, *legends):
        artist.draw(canvas.get_renderer())
        artist.set_visible(False)
    return canvas.copy_from_bbox(sheet.figure.bbox)
