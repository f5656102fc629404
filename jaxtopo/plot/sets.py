"""Pictures of solution sets, meshes and indicators, in one, two and three dimensions."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from jaxtopo.implicit import Indicator, Mesh, ZeroSet
from jaxtopo.plot.axes import chosen, framed, with_legend
from jaxtopo.plot.colours import BLUE, CYCLE, GREEN, ORANGE, SKY
from jaxtopo.precision import working_in
from jaxtopo.tracing import Function, evaluate

_LINE, _IMAGE = 2000, 500


def zero_set(
    zeros: ZeroSet, h: Function | None = None, ax: Any = None, *, show: Sequence[int] | None = None
) -> Axes:
    """Draw a set, with a colour for each curve or surface and a ring on each singular point.

    Args:
        zeros: From `zero_set` or `intersect`.
        h: Also draw the equations: their graphs for one unknown, and their zeros for two.
        ax: Where to draw. Three unknowns need 3-D axes.
        show: The unknowns to draw, up to three. The default is the first three.

    >>> import jaxtopo as jt
    >>> zero_set(jt.zero_set(lambda x: x @ x - 1, [(-2, 2), (-2, 2)])).get_ylabel()
    'x[1]'
    """
    size = len(zeros.bounds)
    show = chosen(show, size, "unknowns")
    ax = framed(ax, zeros.bounds, show)

    def axes(points: np.ndarray) -> Any:
        return points[:, show].T if len(show) > 1 else (points[:, show[0]], 0 * points[:, 0])

    if h is not None and show == [0] == list(range(size)):
        _graphs(ax, zeros.bounds, h, "h", color=SKY)
        ax.set_ylabel("h")
    elif h is not None and show == [0, 1] == list(range(size)):
        x, y, points = _grid(zeros.bounds)
        for values in _values(h, points).T:
            if (values < 0).any() and (values > 0).any():
                ax.contour(x, y, values.reshape(x.shape), [0], colors="0.7", linewidths=1)
    extended = np.flatnonzero(zeros.dimensions)
    colours = dict(zip(extended.tolist(), itertools.cycle(CYCLE), strict=False))
    for curve in zeros.curves:
        points = np.vstack([curve.points, curve.points[: int(curve.closed)]])
        ax.plot(*axes(points), color=colours[curve.component], linewidth=2, zorder=3)
    for component in np.flatnonzero(zeros.dimensions > 1).tolist():
        points = zeros.points[zeros.component == component]
        ax.plot(*axes(points), ".", color=colours[component], markersize=3)
    marks = {
        "root": (zeros.points[zeros.dimensions[zeros.component] == 0], "o", 6, BLUE),
        "singular point": (zeros.singular_points, "o", 12, "none"),
        "closest, but no root": (zeros.closest[None][: not len(zeros.points)], "X", 9, ORANGE),
    }
    for label, (points, marker, across, face) in marks.items():
        if len(points):
            edge = "black" if face == "none" else face
            ax.plot(*axes(points), marker, ms=across, mfc=face, mec=edge, label=label, zorder=4)
    return with_legend(ax)


def mesh(surface: Mesh, ax: Any = None, *, colour: str = SKY, opacity: float = 0.9) -> Axes:
    """Draw a triangle mesh on 3-D axes.

    >>> import jaxtopo as jt
    >>> mesh(jt.surface_mesh(lambda x: x @ x - 1, [(-2, 2)] * 3, resolution=12)).name
    '3d'
    """
    ax = ax or pyplot.figure().add_subplot(projection="3d")
    if len(surface.faces):
        style = {"color": colour, "alpha": opacity, "linewidth": 0, "zorder": 1}
        ax.plot_trisurf(*surface.vertices.T, triangles=surface.faces, **style)
    ax.set_aspect("equal")
    return ax


def indicator(learned: Indicator, h: Function | None = None, ax: Any = None) -> Axes:
    """Draw an indicator: a graph for one unknown, an image for two, and flagged points for more.

    For one unknown the learned h is drawn too, beside the true `h` if that is given.

    >>> import jaxtopo as jt
    >>> indicator(jt.learn_indicator(lambda x: x**2 - 1, [(-2, 2)], steps=500)).get_xlabel()
    'x[0]'
    """
    bounds = np.asarray(learned.bounds)
    ax = framed(ax, bounds, range(min(len(bounds), 3)))
    if len(bounds) == 1:
        if h is not None:
            _graphs(ax, bounds, h, "true h", color=SKY, linewidth=4)
        _graphs(ax, bounds, learned.h, "learned h", color="black", linewidth=1)
        _graphs(ax, bounds, learned, "indicator", color=ORANGE)
    elif len(bounds) == 2:
        x, y, points = _grid(bounds)
        values = np.reshape(learned(points), x.shape)
        image = ax.pcolormesh(x, y, values, cmap="Oranges", vmin=0, vmax=1, rasterized=True)
        ax.figure.colorbar(image, ax=ax, label="indicator")
    else:
        ax.plot(*learned.sample(4096)[:, :3].T, ".", color=GREEN, markersize=3, label="flagged")
    return with_legend(ax)


def _graphs(ax: Axes, bounds: np.ndarray, function: Function, label: str, **style: Any) -> None:
    points = np.linspace(bounds[:, 0], bounds[:, 1], _LINE)
    ax.plot(points, _values(function, points), **style)[0].set_label(label)


def _grid(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, y = np.meshgrid(*np.linspace(bounds[:, 0], bounds[:, 1], _IMAGE).T)
    return x, y, np.column_stack([x.ravel(), y.ravel()])


def _values(function: Function, points: np.ndarray) -> np.ndarray:
    with working_in():
        return np.asarray(jax.jit(jax.vmap(lambda point: evaluate(function, point, "h")))(points))
