"""Fits as tidy tables."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxtopo.status import Status
from jaxtopo.xray.frames import lacking
from jaxtopo.xray.metadata import Metadata
from jaxtopo.xray.shapes import name_of
from jaxtopo.xray.sources import BENDS, UNITS, Source

if TYPE_CHECKING:
    import pandas

    from jaxtopo.xray.result import Fit

PREFIXES = {"offset": "", "stix": "stix_", "helioprojective": "hpc_"}
"""What the columns of each frame start with."""

# The parameters that differ between frames. A bend changes sign if the angle passes 180.
_FRAMED = {
    "offset": tuple(UNITS),
    "stix": ("x", "y"),
    "helioprojective": ("x", "y", "angle", *BENDS),
}
_OVERALL = {
    "centroid_x": "x",
    "centroid_y": "y",
    "fwhm_max": "fwhm_major",
    "fwhm_min": "fwhm_minor",
}
_MEASURES = [
    *(name + end for name in UNITS for end in ("", "_error")),
    *_OVERALL,
    *(
        PREFIXES[frame] + name + end
        for frame in ("stix", "helioprojective")
        for name in (*_FRAMED[frame], "centroid_x", "centroid_y")
        for end in ("", "_error")
    ),
]
_LABELS = [
    "name",
    "time",
    "time_end",
    "energy",
    "energy_low",
    "energy_high",
    "shape",
    "source",
    "kind",
]


def table(fits: "Fit | Iterable[Fit]") -> "pandas.DataFrame":
    """Return any number of fits as one table, with a row for each source of each flare.

    A column appears only if some row has it. Those of the helioprojective frame start with `hpc_`.

    >>> from jaxtopo import xray
    >>> fits = xray.fit([xray.demo_flare(seed)[0] for seed in range(3)], "loop")
    >>> table(fits)[["shape", "source", "dof", "status"]].values.tolist()[2]
    ['loop', 1, 41, 'ok']
    """
    import pandas

    blocks, places, flares = [], [], 0
    for fit in fits if isinstance(fits, Iterable) else [fits]:
        count = np.size(fit.chi2)
        blocks += _blocks(fit)
        places += [flares + np.arange(count)] * len(fit.sources)
        flares += count
    present = dict.fromkeys(name for block in blocks for name in block)
    names = dict.fromkeys(name for name in (*_LABELS, *_MEASURES, *present) if name in present)
    order = np.argsort(np.concatenate([[], *places]), kind="stable")

    def column(name: str) -> list[Any]:
        cells = []
        for block, place in zip(blocks, places, strict=True):
            value = block.get(name)
            several = isinstance(value, list | np.ndarray)
            cells += np.ravel(value).tolist() if several else [value] * len(place)
        return cells

    columns = pandas.DataFrame({name: column(name) for name in names})
    return columns.iloc[order].reset_index(drop=True)


def ranking(fits: Sequence["Fit"]) -> "pandas.DataFrame":
    """Return the candidates that "auto" tried for each flare, the best first."""
    import pandas

    if not all(fit.candidates for fit in fits):
        raise ValueError('only a fit with shapes="auto" has candidates to rank')
    return pandas.DataFrame(
        {
            "name": fit.name,
            "shape": other.shape,
            "chi2": other.chi2,
            "dof": other.dof,
            "bic": other.bic,
            "bic_above_best": other.bic - fit.bic,
            "status": str(other.status),
        }
        for fit in fits
        for other in fit.candidates
    )


def column_unit(rows: "pandas.DataFrame", name: str) -> str:
    """Return the unit of a column of `table`, or "" if it has none that holds for every row."""
    name = name.removesuffix("_error").removeprefix("hpc_").removeprefix("stix_")
    if name == "flux" and "flux_unit" in rows:
        units = set(rows["flux_unit"].fillna(""))
        return units.pop() if len(units) == 1 else ""
    return "keV" if name.startswith("energy_") else UNITS.get(_OVERALL.get(name, name)) or ""


def known_frames(meta: Metadata) -> list[str]:
    """Return the frames that this metadata can place a source in."""
    return [frame for frame in PREFIXES if not lacking(frame, meta)]


def _blocks(fit: "Fit") -> list[dict[str, Any]]:
    """Return the columns of each source."""
    views = {frame: fit.in_frame(frame) for frame in known_frames(fit.meta)}
    overall = {frame: view.moments for frame, view in views.items() if frame != "stix"}
    offset, blocks = views["offset"], []
    for index, source in enumerate(fit.sources):
        block = {"name": fit.name, **_slice_columns(fit.meta), "shape": fit.shape}
        block |= {"source": index + 1, "kind": name_of(type(source))}
        for frame, view in views.items():
            for name in set(source._fields) & set(_FRAMED[frame]):
                block[PREFIXES[frame] + name] = getattr(view.sources[index], name)
                block[f"{PREFIXES[frame]}{name}_error"] = getattr(view.errors[index], name)
        for frame, (column, name) in itertools.product(overall, _OVERALL.items()):
            if name in _FRAMED[frame]:
                block[PREFIXES[frame] + column] = getattr(overall[frame][index], name)
        block |= {"flux_unit": fit.meta.unit} if fit.meta.unit else {}
        block |= {
            "chi2": fit.chi2,
            "dof": fit.dof,
            "reduced_chi2": fit.reduced_chi2,
            "bic": fit.bic,
            "status": [str(Status(code)) for code in np.ravel(fit.status)],
            "poor_fit": fit.poor,
            "on_bound": _flagged(offset.on_bound[index]),
            "unconstrained": _flagged(offset.unconstrained[index]),
            "rows_used": fit.used.sum(axis=-1),
            **{f"rows_{cause}": count for cause, count in fit.left_out._asdict().items()},
            "starts": fit.starts,
        }
        blocks.append(block)
    return blocks


def _slice_columns(meta: Metadata) -> dict[str, Any]:
    columns = {"time": meta.time, "energy": meta.energy}
    if isinstance(meta.time, tuple):
        columns["time"], columns["time_end"] = meta.time
    if isinstance(meta.energy, tuple):
        low, high = columns["energy_low"], columns["energy_high"] = meta.energy
        columns["energy"] = f"{low:g}-{high:g} keV"
    return {name: value for name, value in columns.items() if value is not None}


def _flagged(flags: Source) -> list[str]:
    rows = np.stack(flags, axis=-1).reshape(-1, len(flags)).tolist()
    return [" ".join(itertools.compress(flags._fields, row)) for row in rows]
