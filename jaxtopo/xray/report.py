"""Fits as text for a terminal."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxtopo.status import Status, explained, tally
from jaxtopo.xray.frames import lacking
from jaxtopo.xray.shapes import CANDIDATES, name_of
from jaxtopo.xray.sources import UNITS, Arc, Circle, Loop, Source

if TYPE_CHECKING:
    import pandas

    from jaxtopo.xray.result import Fit

_FRAME_TITLES = {"offset": "", "stix": ", in STIX's frame", "helioprojective": ", helioprojective"}
_NO_SOURCE = (
    "No significant source lies near the phase centre. If that is the peak of a back-projection, "
    "it may be a sidelobe: widen the bounds on x and y."
)


def summary(fit: "Fit", truth: Source | None) -> str:
    """Return one fit in full, or the statuses of a batch."""
    title = (f"{fit.name}: " if fit.name else "") + fit.shape
    if np.ndim(fit.chi2):
        return f"{title} fits, batch {np.shape(fit.chi2)}\n{tally(fit.status)}"

    headings = ["value", "error", *["truth"] * (truth is not None)]
    lines = [title + _FRAME_TITLES[fit.frame], " " * 14 + "".join(f"{h:>12}" for h in headings)]
    for index, source in enumerate(fit.sources):
        if len(fit.sources) > 1:
            lines.append(f"source {index + 1}, {name_of(type(source))}")
        lines += _parameter_lines(fit, index, truth if type(truth) is type(source) else None)
        lines += _derived_lines(fit, index)
    status = Status(int(fit.status))
    lines += [
        f"chi-square {fit.chi2:.1f} for {fit.dof} degrees of freedom",
        f"rows used: {fit.used.sum()}; left out: {fit.left_out}",
        explained(status),
    ]
    if status == Status.NO_SIGNAL:
        lines.append(textwrap.fill(_NO_SOURCE, 80))
    if fit.poor:
        lines.append(f"The errors are too small by a factor of about {fit.reduced_chi2**0.5:.2g}.")
    if fit.candidates:
        lines.append(f"{'candidate':<16}{'chi-square':>10}{'dof':>6}{'BIC':>10}  status")
        lines += [
            f"  {one.shape:<14}{one.chi2:>10.1f}{one.dof:>6}{one.bic:>10.1f}  {one.status}"
            for one in fit.candidates
        ]
    return "\n".join(lines)


def overview(table: Any) -> str:
    """Return rows of `xray.table` as text, a line each, with the meaning of their statuses."""
    if table["shape"].nunique() == 1 and table["source"].max() == 1:
        measures = [name for name in UNITS if name in table]
    else:
        measures = ["shape", "source", "x", "y", "flux", "fwhm_max", "fwhm_min"]
    placed = [name for name in ("hpc_x", "hpc_y") if name in table]
    verdicts = ["chi2", "dof", "status", "on_bound", "unconstrained"]
    statuses = [status for status in Status if str(status) in set(table["status"])]
    lines = as_text(table[["name", *measures, *placed, *verdicts]]).splitlines()
    return "\n".join([*lines, *map(explained, statuses)])


def side_by_side(fits: Sequence["Fit"]) -> "pandas.DataFrame":
    """Return a row for each "auto" fit, with how far each candidate's BIC is above the best."""
    import pandas

    rows: Any = pandas.DataFrame(
        {one.shape: one.bic - fit.bic for one in fit.candidates} for fit in fits
    )
    shapes = [name_of(*kinds) for kinds in CANDIDATES]
    return rows[shapes].set_axis([fit.name for fit in fits]).reset_index(names="BIC above the best")


def as_text(table: "pandas.DataFrame") -> str:
    """Return a table with four figures to a number."""
    lines = table.to_string(index=False, float_format="%.4g").splitlines()
    return "\n".join(map(str.rstrip, lines))


def _parameter_lines(fit: "Fit", index: int, truth: Any) -> list[str]:
    source, lines = fit.sources[index], []
    for at, name in enumerate(source._fields):
        error = fit.errors[index][at]
        numbers = f"{source[at]:>12.5g}{error:>12.2g}" + (f"{truth[at]:>12.5g}" if truth else "")
        flags = {
            "fixed": error == 0 and not fit.on_bound[index][at],
            "on a bound": fit.on_bound[index][at],
            "unconstrained": fit.unconstrained[index][at],
        }
        remarks = ", ".join(remark for remark, flag in flags.items() if flag)
        unit = UNITS[name] or fit.meta.unit or ""
        lines.append(f"  {name:<12}{numbers}  {unit:<9} {remarks}".rstrip())
    return lines


def _derived_lines(fit: "Fit", index: int) -> list[str]:
    lines = []
    if isinstance(fit.sources[index], Loop | Arc):
        whole = fit.moments[index]
        lines.append(
            f"  centroid ({whole.x:.1f}, {whole.y:.1f}), "
            f"overall FWHM {whole.fwhm_major:.1f} by {whole.fwhm_minor:.1f} arcsec"
        )
    if fit.frame != "helioprojective" and not lacking("helioprojective", fit.meta):
        view = fit.in_frame("helioprojective")
        source, error = view.sources[index], view.errors[index]
        place = f"x {source.x:.1f} +- {error.x:.2g}, y {source.y:.1f} +- {error.y:.2g} arcsec"
        turn = "" if isinstance(source, Circle) else f", angle {source.angle:.1f} deg"
        lines.append(f"  helioprojective {place}{turn}")
    return lines
