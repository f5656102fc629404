"""Finding the best minimum: first from the network's start, then from many others."""

import functools
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxtopo import batching
from jaxtopo.inverse.refinement import highest_plausible_chi2
from jaxtopo.xray import proposal, starts
from jaxtopo.xray.constraints import Constraints
from jaxtopo.xray.descent import descend, finish
from jaxtopo.xray.exploration import Search, explore
from jaxtopo.xray.growth import grow
from jaxtopo.xray.peaks import find_peaks
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.problems import Problems
from jaxtopo.xray.rows import Rows, in_slots
from jaxtopo.xray.sources import Circle, Loop

# Steps in each stage of a descent. From the network's start, most end within the first.
_FIRST_STEPS, _LATER_STEPS = 4, (4, 12)
# A poor fit converges slowly, and only the winner is worth that long.
_LAST_STEPS = (30, 200, 1000)
# The search ends after a first round in which this share of the starts reach the same minimum.
_FIRST_ROUND, _AGREEMENT = 32, 0.53


class Method(NamedTuple):
    """What to fit, how hard to look, and where the errors come from."""

    constraints: Constraints
    preset: Preset
    refine: bool
    extra_starts: int
    samples: int
    refits: int
    seed: np.ndarray


def network_loops(
    preset: Preset, rows: Rows, judged: bool = False
) -> tuple[Int[np.ndarray, " served"], Loop | None, Any]:
    """Return the observations that have the rows that the network needs, and its proposals."""
    slots = in_slots(rows, preset)
    served = np.flatnonzero(np.count_nonzero(slots.weights, axis=1) >= preset.fewest_rows)
    if not len(served):
        return served, None, None
    propose = functools.partial(proposal.propose, preset, judged, proposal.shipped_network(preset))
    return served, *slots.subset(served).map(propose)


def search(
    method: Method, problems: Problems, dof: np.ndarray, known: np.ndarray | None = None
) -> Search:
    """Return the lowest minimum found for each observation, trying any `known` coordinates too."""
    rng = np.random.default_rng(method.seed)
    if len(problems.configuration.parts) == 1:
        found = _from_network(method.preset, problems)
        _from_scatter(method, problems, dof, found, rng)
    else:
        all_alike = len(method.constraints.alike) == 1
        # Two circles have few minima, and half as many starts find the best as often.
        count = -(-method.extra_starts // (2 if method.constraints.shapes == (Circle,) * 2 else 1))
        found = grow(method.preset, problems, all_alike, count, rng)
    if known is not None:
        explore(problems, known[:, None], found)
    finish(problems, np.arange(problems.flares), found.best, _LAST_STEPS)
    return found


def _from_network(preset: Preset, problems: Problems) -> Search:
    found = Search.begin(problems)
    served, loops, _ = network_loops(preset, problems.rows)
    if loops is not None:
        loops = batching.take(loops, np.s_[:, None])
        start = starts.coordinates_of(problems.subset(served), [loops])[:, 0]
        first = descend(problems, served, start, _FIRST_STEPS)
        finish(problems, served, first, _LATER_STEPS)
        batching.put(found.best, served, first)
        found.starts[served] = 1
    return found


def _from_scatter(
    method: Method, problems: Problems, dof: np.ndarray, found: Search, rng: np.random.Generator
) -> None:
    plausible = found.best.converged & (found.best.chi2 <= highest_plausible_chi2(dof))
    cases = np.flatnonzero(~plausible | method.preset.always_search)
    if not len(cases) or not method.extra_starts:
        return
    problems = problems.subset(cases)
    peaks = find_peaks(problems, 0, problems.rows.values)
    for draws in np.split(starts.spread_draws(method.extra_starts, rng), [_FIRST_ROUND]):
        if not len(draws) or not len(cases):
            break
        flux, so_far = np.abs(problems.rows.values).max(axis=1), batching.take(found, cases)
        loops = starts.scattered(method.preset, peaks, flux, draws)
        agreeing = explore(problems, starts.coordinates_of(problems, [loops]), so_far)
        batching.put(found, cases, so_far)
        unsure = np.flatnonzero(agreeing < _AGREEMENT)
        cases, problems, peaks = (
            cases[unsure],
            problems.subset(unsure),
            batching.take(peaks, unsure),
        )
