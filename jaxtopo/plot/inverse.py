"""Pictures of an inverse problem: its data, its training, its errors and its posterior."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from jaxtopo.inverse import Evaluation, Inverse, Posterior
from jaxtopo.numerics import principal_axes
from jaxtopo.plot.colours import BLUE, GREEN, ORANGE
from jaxtopo.spaces.points import conform, coordinates

# Each series on one set of axes takes the next of these.
_STYLES = ((BLUE, "o"), (ORANGE, "x"), (GREEN, "+"))
_COLUMNS, _MOST_PANELS = 4, 23
# More points than this add nothing to a cloud but the time to draw it.
_LARGEST_CLOUD = 30_000


def evaluation(report: Evaluation, figure: Figure | None = None) -> Figure:
    """Draw predicted against true for each coordinate, up to 23, and the errors as box plots.

    >>> import jaxtopo as jt
    >>> len(evaluation(jt.evaluate(jt.spaces.Circle(), [0.1, 3.0], [6.2, 3.1])).axes)
    2
    """
    names = list(coordinates(report.space, report.truth))[:_MOST_PANELS]
    columns, rows = min(_COLUMNS, len(names) + 1), math.ceil((len(names) + 1) / _COLUMNS)
    figure = figure or pyplot.figure(figsize=(3.3 * columns, 3.1 * rows), layout="constrained")
    for place, name in enumerate(names, start=1):
        predicted_against_true(report, name, figure.add_subplot(rows, columns, place))
    error_boxes(report, ax=figure.add_subplot(rows, columns, len(names) + 1))
    return figure


def predicted_against_true(
    report: Evaluation,
    coordinate: str | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    colour: ArrayLike | None = None,
) -> Axes:
    """Draw the answers against the truth. Points in opposite corners are close across a seam.

    Args:
        report: From `evaluate`, or `inverse.test`.
        coordinate: Its name, such as "spine.base.angle". The default is the first.
        ax: Where to draw. Pass it again with another report to compare the two.
        label: The entry in the legend or, with `colour`, the name of the colour bar.
        colour: A number for each point.

    >>> import jaxtopo as jt
    >>> predicted_against_true(jt.evaluate(jt.spaces.Circle(), [0.1], [6.2])).get_xlabel()
    'true value'
    """
    name, truth = _pick(coordinates(report.space, report.truth), coordinate)
    found = coordinates(report.space, report.found)[name]
    ax = ax or pyplot.subplots()[1]
    if not ax.collections:
        ax.axline((truth[0], truth[0]), slope=1, color="0.7", linewidth=1, zorder=0)
    _scatter(ax, (truth, found), label, colour)
    _name_axes(ax, f"true {name}", f"predicted {name}")
    return ax


def error_boxes(
    report: Evaluation, parameters: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a box plot of each parameter's error, as a percentage of its range or of a turn.

    >>> import jaxtopo as jt
    >>> error_boxes(jt.evaluate(jt.spaces.Circle(), [0.1, 3.0], [6.2, 3.1])).get_ylabel()
    'error (% of range)'
    """
    errors = report.relative_errors
    names, columns = zip(*(_pick(errors, name) for name in parameters or errors), strict=True)
    ax = ax or pyplot.subplots()[1]
    fliers = {"markersize": 2, "markeredgecolor": "0.5", "rasterized": True}
    percentages = [100 * column[np.isfinite(column)] for column in columns]
    ax.boxplot(percentages, flierprops=fliers, medianprops={"color": ORANGE})
    ax.set_xticks(range(1, len(names) + 1), names, rotation=30, ha="right", parse_math=False)
    ax.set_ylabel("error (% of range)")
    return ax


def data_manifold(
    data: ArrayLike,
    colour: ArrayLike | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
) -> Axes:
    """Draw measurements on their three principal axes, where the space's shape often shows.

    Args:
        data: Real or complex measurements, along the first axis. The first 30,000 are drawn.
        colour: A number for each, such as one parameter.
        ax: Where to draw: three-dimensional axes, or flat ones for two components.
        label: The name of the colour bar.

    >>> angles = np.linspace(0, 2 * np.pi, 100)
    >>> data_manifold(np.exp(1j * np.outer(angles, [1, 2])), angles, label="angle").name
    '3d'
    """
    data = np.asarray(data)[:_LARGEST_CLOUD]
    if not np.isfinite(data).all():
        raise ValueError("the data hold NaN or infinity: leave those measurements out")
    rows = data.reshape(len(data), -1)
    rows = np.hstack([np.real(rows), np.imag(rows)]) if np.iscomplexobj(rows) else rows
    rows = rows - rows.mean(axis=0, dtype=float)
    components = rows @ principal_axes(rows, 3)
    components = np.pad(components, ((0, 0), (0, 3 - components.shape[1])))
    ax = ax or pyplot.figure().add_subplot(projection="3d")
    shown = 3 if ax.name == "3d" else 2
    _scatter(
        ax, components.T[:shown], label, None if colour is None else np.asarray(colour)[: len(rows)]
    )
    shares = np.sum(components**2, axis=0) / (np.sum(rows**2) or 1)
    ax.set(**{f"{'xyz'[k]}label": f"PC {k + 1} ({shares[k]:.0%})" for k in range(shown)})
    ax.locator_params(nbins=4)
    return ax


def training_curves(inverse: Inverse, ax: Axes | None = None) -> Axes:
    """Draw the training and validation losses, and mark the weights that were kept.

    >>> import jaxtopo as jt
    >>> inverse = jt.load(jt.xray.presets.PAPER.network_path)
    >>> training_curves(inverse).get_yscale()
    'log'
    """
    steps, training, validation = map(np.asarray, inverse.history)
    ax = ax or pyplot.subplots()[1]
    ax.plot(steps, training, color=BLUE, label="training")
    ax.plot(steps, validation, "--", color=ORANGE, label="validation")
    ax.plot(steps[validation.argmin()], validation.min(), "o", color=ORANGE, label="kept")
    ax.set(xlabel="step", ylabel="loss", yscale="log")
    ax.legend()
    return ax


def posterior(
    result: Posterior,
    x: str | None = None,
    y: str | None = None,
    truth: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one measurement's samples: a histogram of the coordinate `x`, or `y` against it.

    The axes run on over any seam, so that one cloud stays whole.

    >>> import jaxtopo as jt
    >>> result = jt.posterior(lambda x: x, jt.spaces.Interval(0, 9), 1.0, data=0.1, sigma=0.1)
    >>> posterior(result, truth=0.05).get_ylabel()
    'samples'
    """
    if np.ndim(result.status):
        raise ValueError("a picture needs the posterior of one measurement, not of a batch")
    space, ax = result.space, ax or pyplot.subplots()[1]

    def place(points: Any) -> list[tuple[str, np.ndarray]]:
        columns = coordinates(space, space.lift(conform(space, points), result.point))
        return [_pick(columns, name) for name in ([x] if y is None else [x, y])]

    names, cloud = zip(*place(result.samples), strict=True)
    if y is None:
        ax.hist(cloud[0], bins=30, color=BLUE)
    else:
        ax.scatter(*cloud, s=6, color=BLUE, alpha=0.5, linewidths=0)
    for label, point, colour in (("best", result.point, "black"), ("truth", truth, ORANGE)):
        if point is not None:
            at = [float(value) for _, value in place(point)]
            if y is None:
                ax.axvline(at[0], color=colour, label=label)
            else:
                ax.plot(*at, "P", color=colour, markersize=9, label=label)
    _name_axes(ax, names[0], "samples" if y is None else names[1])
    ax.legend()
    return ax


def _pick(columns: Mapping[str, Any], name: str | None) -> tuple[str, np.ndarray]:
    name = next(iter(columns)) if name is None else name
    if name not in columns:
        raise ValueError(f"there is no {name!r} here, only {list(columns)}")
    return name, np.asarray(columns[name])


def _name_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)


def _scatter(ax: Axes, places: Any, label: str | None, colour: ArrayLike | None) -> None:
    if colour is None:
        shade, marker = _STYLES[len(ax.collections) % len(_STYLES)]
        style = {"color": shade, "marker": marker, "linewidths": 0.8, "label": label}
        ax.scatter(*places, s=9, rasterized=True, **style)
        for text in ax.legend().get_texts() if label else ():
            text.set_parse_math(False)
    else:
        drawn = ax.scatter(*places, c=np.asarray(colour), s=4, linewidths=0, rasterized=True)
        room: dict[str, Any] = {"pad": 0.12, "shrink": 0.7} if ax.name == "3d" else {}
        ax.figure.colorbar(drawn, ax=ax, **room).set_label(label or "", parse_math=False)
