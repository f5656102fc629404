"""The counterparts of the paper's figures."""

import numpy as np
from matplotlib.figure import Figure

from jaxtopo import plot, spaces, xray

BOXES = {"x": "x", "y": "y", "flux": "flux", "fwhm": "FWHM", "spine.radius": "eccentricity"}


def _figure(width, height):
    return Figure((width, height), layout="constrained")


def circle(reports):
    """Figure 2: the predicted angle above each point of the circle."""
    figure = _figure(10, 4.4)
    axes = figure.subplots(1, 2, subplot_kw={"projection": "3d"})
    for ax, (name, report) in zip(axes, reports.items(), strict=True):
        angles = np.radians(report.truth)
        style = {"c": report.found, "s": 4, "linewidths": 0, "depthshade": False}
        ax.scatter(np.cos(angles), np.sin(angles), report.found, **style)
        ax.set(
            xlabel="x",
            ylabel="y",
            zlabel="predicted angle (deg)",
            xticks=[-1, 0, 1],
            yticks=[-1, 0, 1],
        )
        ax.set_title(f"{name}: worst error {report.distance.max():.3g}°")
        ax.set_box_aspect(None, zoom=0.88)
    return figure


def frequencies():
    """Figure 4: the 30 points that STIX samples."""
    figure = _figure(5, 5)
    plot.frequencies(xray.paper_uv(), figure.subplots())
    return figure


def shapes():
    """Figure 5: an elliptical Gaussian and a loop."""
    figure = _figure(10, 4)
    sources = xray.Ellipse(0, 0, 1000, 26, 9, 30), xray.Loop(0, 0, 1000, 8, 5, 30, 0.06)
    for ax, source in zip(figure.subplots(1, 2), sources, strict=True):
        plot.source(source, ax=ax).set_title(type(source).__name__.lower())
    return figure


def strip(half_width):
    """Figure 7: the box of angle and curvature, and the strip that its glued ends make."""
    angle, across = np.meshgrid(np.linspace(0, 180, 181), np.linspace(-1, 1, 21))
    figure = _figure(10, 4)
    flat, glued = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2, projection="3d")
    mesh = flat.pcolormesh(angle, half_width * across, angle, cmap="twilight")
    flat.set(xlabel="angle (deg)", ylabel="curvature", title="the two arrows are one line")
    # The real strip is too thin to see, so it is drawn wider.
    z = spaces.Moebius(0.4, 180, "paper").embed(spaces.MoebiusPoint(angle, 0.4 * across))
    glued.plot_surface(*np.moveaxis(z, -1, 0), facecolors=mesh.to_rgba(angle), rstride=2, cstride=2)
    for end, way in ((0, 1), (180, -1)):
        arrow = {"arrowprops": {"color": "#D55E00", "width": 3}, "annotation_clip": False}
        flat.annotate("", (end, way * half_width), (end, -way * half_width), **arrow)
    glued.plot(*z[:, 0].T, color="#D55E00", linewidth=3, zorder=5)
    glued.set(aspect="equal", title="the strip, drawn 8 times too wide")
    glued.set_axis_off()
    return figure


def manifold(data, points):
    """Figure 8: the visibilities on three principal axes, from two sides."""
    figure = _figure(10, 8)
    rows = figure.subplots(2, 2, subplot_kw={"projection": "3d"})
    for axes, (name, label) in zip(
        rows, {"angle": "angle (deg)", "offset": "curvature"}.items(), strict=True
    ):
        for ax, view in zip(axes, ((25, -60), (55, -25)), strict=True):
            plot.data_manifold(data, points[name], ax, label=label).view_init(*view)
    return figure


def simple(reports):
    """Figure 9: predicted against true, for the naive and the embedded method."""
    figure = _figure(10, 4.4)
    labels = {"angle": "angle (deg)", "offset": "curvature"}
    for ax, (coordinate, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        for name, report in reports.items():
            plot.predicted_against_true(report, coordinate, ax, label=name)
        ax.set(xlabel=f"true {label}", ylabel=f"predicted {label}")
        ax.legend(loc="upper center")
    return figure


def loops(rows):
    """Figure 10: loops on the seam, and what each method makes of them."""
    figure, axis = _figure(10, 6.6), np.linspace(-30, 30, 121)
    for axes, (name, loops) in zip(figure.subplots(3, 5), rows.items(), strict=True):
        pictures = xray.image(loops, axis, axis)
        for ax, picture, angle, curvature in zip(
            axes, pictures, loops.angle, loops.curvature, strict=True
        ):
            ax.imshow(picture, origin="lower", cmap="inferno")
            ax.set(xticks=[], yticks=[], xlabel=f"{angle:.1f}°, curvature {curvature:.3f}")
        axes[0].set_ylabel(name)
    return figure


def complete(report):
    """Figure 11: the errors of five parameters, and the other two against the truth."""
    figure = _figure(13, 4)
    boxes, *axes = figure.subplots(1, 3)
    plot.error_boxes(report, list(BOXES), boxes).set_xticklabels(BOXES.values())
    labels = {"spine.base.angle": "angle (deg)", "spine.base.offset": "curvature"}
    for ax, (coordinate, label) in zip(axes, labels.items(), strict=True):
        eccentricity = report.truth["spine"].radius
        plot.predicted_against_true(
            report, coordinate, ax, label="eccentricity", colour=eccentricity
        )
        ax.set(xlabel=f"true {label}", ylabel=f"predicted {label}")
    return figure
