"""Pictures of an unmixed cube: its spectra, its maps, its simplex, and the count of materials."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from jaxtopo.plot.colours import BLUE, CYCLE, ORANGE
from jaxtopo.plot.png import DPI, png
from jaxtopo.status import labels
from jaxtopo.unmixing import Cube, Evidence, Mixture

# Larger maps and clouds are thinned to about this many pixels a side, and this many points.
_SIDE, _POINTS = 600, 10_000
_PER_ROW = 6


def spectra(
    found: Mixture, ax: Any = None, *, names: Sequence[str] | None = None, reference: Any = None
) -> Axes:
    """Draw the spectra. With a `reference`, draw that too, and scale all to a peak of 1.

    >>> import jaxtopo as jt
    >>> spectra(jt.unmix(jt.unmixing.demo_scene().cube, 4)).get_xlabel()
    'wavelength (nm)'
    """
    ax, lines = ax or pyplot.figure(layout="constrained").add_subplot(), found.endmembers
    places = np.arange(lines.shape[1]) + 1 if found.wavelengths is None else found.wavelengths
    if reference is not None:
        truth, lines = (
            a / np.nanmax(a, axis=1, keepdims=True) for a in (np.asarray(reference), lines)
        )
        ax.plot(places, truth.T, color="0.75", linewidth=4)[0].set_label("reference")
    styles = itertools.cycle(itertools.product(("-", "--", ":"), CYCLE))
    for line, name, (style, colour) in zip(lines, found.names(names), styles, strict=False):
        ax.plot(places, line, style, color=colour, label=name.replace("$", r"\$").lstrip("_"))
    ax.set_xlabel("band" if found.wavelengths is None else "wavelength (nm)")
    ax.set_ylabel("value, in the cube's units" if reference is None else "share of the peak")
    # Spectra fill the axes, so the legend goes above them.
    columns = 3 + len(lines) // 10
    ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, fontsize="small", frameon=False
    )
    return ax


def abundance_maps(
    abundances: Any, axes: Any = None, *, names: Sequence[str] | None = None
) -> Sequence[Axes]:
    """Draw a map for each material of a `Mixture`, or of an array. Masked pixels are grey.

    >>> import jaxtopo as jt
    >>> len(abundance_maps(jt.unmixing.demo_scene().abundances))
    4
    """
    maps = abundances.abundances if isinstance(abundances, Mixture) else np.asarray(abundances)
    count = maps.shape[-1]
    if axes is None:
        axes = _grid(pyplot.figure(figsize=_size(count), layout="constrained"), count)
    images = [
        _image(ax, maps[..., index], name, vmin=0, vmax=np.nanmax(maps, initial=1))
        for index, (ax, name) in enumerate(
            zip(axes, labels(names, "material {}", count), strict=True)
        )
    ]
    _colour_bar(axes[-1], images[-1], "abundance")
    return axes


def simplex(found: Mixture, cube: Any, ax: Any = None, *, show: Sequence[int] = (0, 1)) -> Axes:
    """Draw the pixels' unconstrained shares of two materials, which should fill the triangle.

    >>> import jaxtopo as jt
    >>> cube = jt.unmixing.demo_scene().cube
    >>> simplex(jt.unmix(cube, 4), cube).get_ylabel()
    'share of material 1'
    """
    count, cube = len(found.endmembers), Cube.of(cube)
    if len(set(show)) != 2 or not all(0 <= index < count for index in show):
        raise ValueError(f"show needs two materials from 0 to {count - 1}, not {show}")
    ax, good = ax or pyplot.figure().add_subplot(), np.isfinite(found.endmembers[0])
    step, lines = 1 + found.residual.size // _POINTS, found.endmembers[:, good]
    some = [cube.cleaned(rows.reshape(-1, len(good))[::step])[:, good] for rows in cube.blocks()]
    amounts = np.vstack(some) @ np.linalg.pinv(lines / lines.max(axis=1, keepdims=True))
    amounts = amounts[amounts.sum(axis=1) > 0]
    shares = (amounts / amounts.sum(axis=1, keepdims=True))[:, list(show)]
    ax.plot(*shares.T, ".", color=BLUE, markersize=2, alpha=0.3, rasterized=True)
    ax.plot([0, 1, 0, 0], [0, 0, 1, 0], "o-", color=ORANGE)
    across, up = (f"share of material {index}" for index in show)
    ax.set(xlabel=across, ylabel=up, xlim=(-0.3, 1.3), ylim=(-0.3, 1.3), aspect="equal")
    return ax


def material_count(evidence: Evidence, ax: Any = None) -> Axes:
    """Draw the power of each direction over the noise, and mark the count that it suggests.

    >>> import jaxtopo as jt
    >>> material_count(jt.unmixing.estimate_count(jt.unmixing.demo_scene().cube)).get_yscale()
    'log'
    """
    ax, powers = (
        ax or pyplot.figure().add_subplot(),
        evidence.powers[: max(15, 2 * evidence.n_endmembers)],
    )
    ax.semilogy(np.arange(len(powers)) + 1, powers, "o-", color=BLUE, markersize=4)
    ax.axvline(
        evidence.n_endmembers + 0.5, color=ORANGE, label=f"estimate: {evidence.n_endmembers}"
    )
    ax.set(xlabel="direction", ylabel="power over the noise")
    ax.locator_params("x", integer=True)
    ax.legend(fontsize="small")
    return ax


def mixture(found: Mixture, figure: Any = None, *, names: Sequence[str] | None = None) -> Figure:
    """Draw the spectra, the evidence for their count, the maps and the residual.

    >>> import jaxtopo as jt
    >>> mixture(jt.unmix(jt.unmixing.demo_scene().cube, 4)).axes[0].get_xlabel()
    'wavelength (nm)'
    """
    figure, count = figure or pyplot.figure(), len(found.endmembers)
    width, height = _size(count)
    figure.set(size_inches=(max(width, 12), height + 3.5), layout_engine="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=(3.5, height))
    left, middle, right = top.subplots(1, 3, width_ratios=(2, 1, 1.2))
    spectra(found, left, names=names)
    material_count(found.evidence, middle)
    most = np.nanquantile(found.residual.reshape(-1)[:: 1 + found.residual.size // 10**6], 0.99)
    residual = _image(right, found.residual, "residual", cmap="magma", vmin=0, vmax=most)
    _colour_bar(right, residual, "RMS, in the cube's units")
    abundance_maps(found, _grid(bottom, count), names=names)
    return figure


def mixture_png(found: Mixture, names: Sequence[str] | None = None) -> bytes:
    """Return that picture as PNG, with no window."""
    canvas = FigureCanvasAgg(mixture(found, Figure(dpi=DPI), names=names))
    canvas.draw()
    return png(canvas)


def _size(count: int) -> tuple[float, float]:
    return 2.8 * min(count, _PER_ROW) + 0.8, 2.8 * math.ceil(count / _PER_ROW)


def _grid(figure: Any, count: int) -> list[Axes]:
    shape = math.ceil(count / _PER_ROW), min(count, _PER_ROW)
    return [figure.add_subplot(*shape, index + 1) for index in range(count)]


def _image(ax: Axes, values: np.ndarray, title: str, **style: Any) -> Any:
    values = values.reshape(len(values), -1)
    steps = (slice(None, None, 1 + side // _SIDE) for side in values.shape)
    aspect = "equal" if max(values.shape) < 10 * min(values.shape) else "auto"
    extent = (-0.5, values.shape[1] - 0.5, len(values) - 0.5, -0.5)
    ax.set(facecolor="0.7", xlabel="column", ylabel="row")
    ax.locator_params(integer=True, nbins=5)
    ax.set_title(title, parse_math=False, fontsize="medium")
    return ax.imshow(
        values[*steps],
        origin="upper",
        extent=extent,
        aspect=aspect,
        interpolation="nearest",
        **style,
    )


def _colour_bar(ax: Axes, image: Any, label: str) -> None:
    ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.05, 1)), label=label)
