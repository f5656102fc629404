"""Grouping the pairs of points that a search found into a few findings."""

import dataclasses
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxtopo.batching import take
from jaxtopo.inverse.topology import wording
from jaxtopo.inverse.topology.table import LEAST_SUPPORT, Edge, Table
from jaxtopo.spaces.base import Point, Space
from jaxtopo.spaces.points import ranges

# A pattern must hold for this share of the points where it is found. Rarer ones are the echoes of
# another: next to a collapse point, for one, the data hardly see the angle either.
_COMMON = 0.1


class Pairs(NamedTuple):
    """Candidate points, with axes (row, candidate), and which of them show a fault."""

    points: Point
    faulty: Any


class Finding(NamedTuple):
    """One place where a space is wrong.

    Attributes:
        kind: "missed" if distant points give the same data, "false" if glued points do not.
        parameters: The names of those that differ between such points.
        message: What was found, and what to declare instead.
        points: One such pair.

    >>> Finding("missed", ("phase",), "The data do not depend on phase.", (0.0, 1.0)).parameters
    ('phase',)
    """

    kind: Literal["missed", "false"]
    parameters: tuple[str, ...]
    message: str
    points: tuple[Point, Point]


@dataclasses.dataclass(frozen=True, repr=False)
class TopologyReport:
    """The result of `check_topology`. It prints as a paragraph for each finding.

    >>> TopologyReport(findings=()).ok
    True
    """

    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        """Whether nothing was found."""
        return not self.findings

    def __repr__(self) -> str:
        paragraphs = [f"{f.kind.capitalize()} gluing: {f.message}" for f in self.findings]
        lines = [textwrap.fill(text, 100, subsequent_indent="  ") for text in paragraphs]
        return "\n".join(lines) or "No missed or false gluing was found."


def missed_gluings(space: Space, survey: Point, ignored: Pairs, twins: Pairs) -> list[Finding]:
    """Describe the axes that the data ignore, and then the other twins of the `survey`'s points."""
    edges = Table(space, survey, survey, survey).edges()
    rows, along = _faults(space, survey, ignored)
    unseen = [{} for _ in edges]
    for pair, names in enumerate(along.differing(glued=False)):
        unseen[rows[pair]].update(dict.fromkeys(names, pair))
    collapses = _collapses(along, edges, unseen)

    owners, table = _faults(space, survey, twins)
    # The two ends of one parameter tell the same story, so twins are grouped by its name alone.
    places, groups = [edge and edge[0] for edge in edges], defaultdict(list)
    for pair, (row, names) in enumerate(zip(owners, table.differing(glued=False), strict=True)):
        names = tuple(name for name in names if name not in unseen[row])
        if names and (edges[row] is None or edges[row] not in collapses):
            groups[places[row], names].append(pair)

    findings, told = list(collapses.values()), []
    for place, names in sorted(groups, key=lambda group: (bool(group[0]), -len(groups[group]))):
        pairs = groups[place, names]
        common = len(set(owners[pairs])) >= max(LEAST_SUPPORT, _COMMON * places.count(place))
        # What holds inside the space holds on its edges too.
        repeats = any(
            not said.isdisjoint(names) if where == place else where is None and said <= set(names)
            for where, said in told
        )
        if common and not repeats:
            told.append((place, set(names)))
            message = wording.twins(table, place, names, pairs)
            findings.append(_finding(table, "missed", names, message, pairs[0]))
    return findings


def false_gluings(space: Space, survey: Point, torn: Pairs) -> list[Finding]:
    """Describe the glued pairs, along the second axis of `torn`, whose data differ."""
    pairs = take(torn.points, torn.faulty)
    table = Table(space, survey, take(pairs, np.s_[:, 0]), take(pairs, np.s_[:, 1]))
    groups = defaultdict(list)
    for row, names in enumerate(table.differing(glued=True)):
        groups[names].append(row)
    findings = []
    for names, rows in sorted(groups.items(), key=lambda group: -len(group[1])):
        new = names and all(set(names).isdisjoint(found.parameters) for found in findings)
        if new and len(rows) >= LEAST_SUPPORT:
            message = wording.tear(table, names, rows)
            findings.append(_finding(table, "false", names, message, rows[0]))
    return findings


def _faults(space: Space, survey: Point, pairs: Pairs) -> tuple[np.ndarray, Table]:
    rows = np.nonzero(pairs.faulty)[0]
    return rows, Table(space, survey, take(survey, rows), take(pairs.points, pairs.faulty))


def _collapses(
    table: Table, edges: list[Edge], unseen: list[dict[str, int]]
) -> dict[Edge, Finding]:
    """Describe the parameters that the data ignore inside the space, or on most of one bound.

    For each point of the survey, `unseen` maps such a parameter to a pair of `table` that shows it.
    """
    findings = {}
    for edge in dict.fromkeys([None, *edges]):
        here = [ignored for ignored, on in zip(unseen, edges, strict=True) if on == edge]
        least = max(LEAST_SUPPORT, len(here) * (_COMMON if edge is None else 0.5))
        known = findings[None].parameters if None in findings else ()
        pairs = {name: [row[name] for row in here if name in row] for name in ranges(table.space)}
        names = [name for name in pairs if len(pairs[name]) >= least and name not in known]
        if names:
            throughout = all(len(pairs[name]) >= 0.9 * len(here) for name in names)
            message = wording.collapse(edge, names, throughout)
            findings[edge] = _finding(table, "missed", names, message, pairs[names[0]][0])
    return findings


def _finding(table: Table, kind: Any, names: Sequence[str], message: str, row: int) -> Finding:
    return Finding(kind, tuple(names), message, table.pair(row))
