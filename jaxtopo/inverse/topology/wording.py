"""Saying in plain words how pairs of points differ, and what to declare instead."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxtopo.inverse.topology.table import Edge, Table
from jaxtopo.spaces.points import in_words


class _Change(NamedTuple):
    """How a parameter differs between twins: a shift, mirror, reflection, swap or other change."""

    kind: str
    words: str
    period: float = 0.0


def collapse(edge: Edge, names: Sequence[str], throughout: bool) -> str:
    """Say that the data ignore `names` on an edge, throughout the space, or in part of it."""
    if edge:
        return (
            f"Where {edge[0]} = {edge[1]:.4g}, the data do not depend on {_listed(names, 'or')}. "
            "That edge is one point, as the apex of a Cone or the pole of a Sphere is."
        )
    where = "Everywhere" if throughout else "In part of the space"
    return (
        f"{where}, {_listed(names, 'and')} can change while the data stay the same. "
        "Leave out what the data cannot fix, or measure more."
    )


def twins(table: Table, bounded: str | None, names: tuple[str, ...], rows: list[int]) -> str:
    """Say how the twins in `rows` differ, in `names`. They lie on a bound of `bounded`, if any."""
    changes = {name: _change(table, name, names, rows) for name in names}
    kinds = {change.kind for change in changes.values()}
    shifted = [name for name, change in changes.items() if change.kind == "shift"]
    mirrored = [name for name, change in changes.items() if change.kind == "mirror"]
    ends = table.bounds.get(bounded or "", [])
    words = list(dict.fromkeys(change.words for change in changes.values()))
    found = f"the data stay the same when {_listed(words, 'and')}"

    if (
        len(ends) == 2
        and bounded in shifted
        and changes[bounded].period > np.ptp(ends) - table.slack[bounded]
    ):
        words.remove(changes[bounded].words)
        found = f"{bounded} = {ends[0]:.4g} and {bounded} = {ends[1]:.4g} give the same data"
        found += f" when {_listed(words, 'and')}" if words else ""
    elif bounded:
        values = [f"{value:.4g}" for value in np.unique(table.first[bounded][rows])]
        found = f"Where {bounded} = {_listed(values, 'or')}, {found}"
    else:
        found = f"T{found[1:]}"

    if kinds == {"shift"} and len(names) == 1:
        period = changes[names[0]].period
        return f"{found}. Declare {names[0]} as a Circle of period about {period:.4g}."
    if kinds == {"shift", "mirror"} and len(names) == 2:
        twisted = "Moebius strip" if table.bounds.get(mirrored[0]) else "KleinBottle"
        return f"{found}. Declare {shifted[0]} and {mirrored[0]} as one {twisted}."
    if kinds == {"swap"}:
        return f"{found}. Declare them as an UnorderedPair."
    if kinds == {"mirror"} and len(table.owned(names[0])) > 1:
        return f"{found}. Declare {names[0]} as Projective."
    if kinds <= {"mirror", "reflection"}:
        return f"{found}. Keep one half of the range."
    first, second = (in_words(table.space, point) for point in table.pair(rows[0]))
    return f"{found}, for example at ({first}) and ({second})."


def tear(table: Table, names: tuple[str, ...], rows: list[int]) -> str:
    """Say which glued points, those in `rows`, have different data."""
    edges = {edge for row, edge in enumerate(table.edges()) if row in rows}
    if len(edges) == 1 and (edge := edges.pop()):
        return (
            f"The space makes {edge[0]} = {edge[1]:.4g} one point, but there the data still depend "
            f"on {_listed(names, 'and')}. Use a Product instead of a Cone."
        )
    changes = {name: _change(table, name, names, rows) for name in names}
    words = list(dict.fromkeys(change.words for change in changes.values()))
    advice = (
        "Check the period and its unit, and whether another parameter changes sign there, as on a "
        "Moebius strip. If the ends really differ, use an Interval."
        if any(change.kind == "shift" for change in changes.values())
        else "Use a space that keeps them apart."
    )
    return f"The space glues points where {_listed(words, 'and')}, but their data differ. {advice}"


def _change(table: Table, name: str, names: Sequence[str], rows: list[int]) -> _Change:
    def gather(side: dict[str, Any], parameter: str) -> np.ndarray:
        return np.stack([side[n][rows] for n in table.owned(parameter)], axis=-1)

    def mostly(misfit: np.ndarray) -> bool:
        return bool(np.mean(np.all(np.abs(misfit) <= slack, axis=-1)) > 0.9)

    a, b = gather(table.first, name), gather(table.second, name)
    slack = np.array([table.slack[n] for n in table.owned(name)])
    period = float(np.quantile(np.abs(a - b), 0.05, method="nearest"))
    if (
        a.shape[1] == 1
        and period > 4 * slack[0]
        and mostly(a - b - period * np.round((a - b) / period))
    ):
        return _Change("shift", f"{name} shifts by {period:.4g}", period)
    if mostly(a + b):
        return _Change("mirror", f"{name} changes sign")
    for index, coordinate in enumerate(table.owned(name)):
        if mostly(a - np.where(np.arange(len(slack)) == index, -b, b)):
            return _Change("reflection", f"{coordinate} changes sign")
    if a.shape[1] == 1 and mostly(a + b - np.median(a + b)):
        return _Change("mirror", f"{name} is mirrored about {np.median(a + b) / 2:.4g}")
    for other in names:
        partner = gather(table.first, other)
        if other != name and partner.shape == b.shape and mostly(partner - b):
            first, second = sorted([name, other], key=names.index)
            return _Change("swap", f"{first} and {second} swap")
    return _Change("other", f"{name} changes")


def _listed(words: Sequence[str], joint: str) -> str:
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
