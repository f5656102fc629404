"""Finding several sources, by adding one at a time to the best fit of those before.

Sources still to come are held at a flux of 0, so one compiled solver serves throughout.
"""

import numpy as np

from jaxtopo import batching
from jaxtopo.xray import starts
from jaxtopo.xray.descent import Minimum, descend
from jaxtopo.xray.exploration import Search, explore
from jaxtopo.xray.peaks import Peaks, find_peaks
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.problems import Problems
from jaxtopo.xray.shapes import as_loop
from jaxtopo.xray.sources import Loop

# The ways to add a source, in the proportions that they are tried: on a summit of what the others
# leave unexplained, by splitting one of the others, or with every source placed afresh.
_ADD, _SPLIT, _AFRESH = range(3)
_MOVES = np.array([_ADD, _SPLIT, _AFRESH, _ADD, _SPLIT, _ADD, _SPLIT, _AFRESH])
# The first source is the easiest to find, and takes this share of the starts.
_FIRST_SHARE = 0.125
# Steps for the other sources to settle once one is taken away.
_SETTLING_STEPS = 20


def grow(
    preset: Preset, problems: Problems, all_alike: bool, count: int, rng: np.random.Generator
) -> Search:
    """Search with `count` starts for each source that is added."""
    slots = list(range(len(problems.configuration.parts)))
    grounds = [
        find_peaks(problems, slot, problems.rows.values)
        for slot in slots[: 1 if all_alike else None]
    ]
    grounds *= len(slots) // len(grounds)

    def add(parent: Minimum, lit: list[int], slot: int, found: Search) -> None:
        loops = _scattered(preset, problems, grounds, len(lit) + 1, count, rng)
        loops = _grown(problems, parent, lit, slot, loops, rng)
        loops = loops if all_alike else _shuffled(loops, [*lit, slot], rng)
        now = problems.only([*lit, slot])
        explore(now, starts.coordinates_of(now, loops), found)

    found, first = Search.begin(problems), problems.only([0])
    loops = _scattered(preset, problems, grounds, 1, int(np.ceil(_FIRST_SHARE * count)), rng)
    explore(first, starts.coordinates_of(first, loops), found)
    for slot in slots[1:]:
        before = found
        found = Search.begin(problems)._replace(starts=before.starts, fewer=before.best.chi2)
        add(before.best, slots[:slot], slot, found)

    # The order in which the sources came may have misled, so each is taken away and found again.
    for slot in slots if len(slots) > 2 or not all_alike else ():
        lit, owners = [other for other in slots if other != slot], np.arange(problems.flares)
        rest = descend(problems.only(lit), owners, found.best.coordinates, _SETTLING_STEPS)
        np.minimum(found.fewer, rest.chi2, out=found.fewer)
        add(rest, lit, slot, found)
    return found


def _scattered(
    preset: Preset,
    problems: Problems,
    grounds: list[Peaks],
    sharing: int,
    count: int,
    rng: np.random.Generator,
) -> list[Loop]:
    """Return fresh starts for every source, with the flux divided among `sharing` of them."""
    flux = np.abs(problems.rows.values).max(axis=1) / sharing
    return [
        starts.scattered(preset, ground, flux, rng.permutation(starts.spread_draws(count, rng)))
        for ground in grounds
    ]


def _grown(
    problems: Problems,
    parent: Minimum,
    lit: list[int],
    slot: int,
    fresh: list[Loop],
    rng: np.random.Generator,
) -> list[Loop]:
    """Return starts that add the source in `slot` to those `lit` in `parent`."""
    count = fresh[0].x.shape[1]
    moves = np.resize(_MOVES, count)
    # A start's number among those that make the same move.
    turns = np.choose(moves, [np.cumsum(moves == move) - 1 for move in range(3)])
    parents = list(map(as_loop, problems.configuration.split(parent.parameters[:, None])))
    split = np.array(lit)[turns % len(lit)]
    draws = starts.spread_draws(count, rng)[turns]
    kept, shed = starts.halves(starts.choose(split, parents), fresh[slot], draws)

    peaks = find_peaks(problems, slot, problems.unexplained(parent.parameters))
    added = starts.on_summits(peaks, batching.take(fresh[slot], np.s_[:, moves == _ADD]))
    added = batching.take(added, np.s_[:, np.where(moves == _ADD, turns, 0)])

    loops = list(fresh)
    loops[slot] = starts.choose(moves, [added, shed, fresh[slot]])
    for other in lit:
        own_moves = np.where((moves == _SPLIT) & (split != other), _ADD, moves)
        loops[other] = starts.choose(own_moves, [parents[other], kept, fresh[other]])
    return loops


def _shuffled(loops: list[Loop], lit: list[int], rng: np.random.Generator) -> list[Loop]:
    """In some starts, deal the places out among the sources again, since their kinds differ."""
    count = loops[0].x.shape[1]
    order = np.tile(np.arange(len(loops)), (count, 1))
    dealt = np.ix_(rng.random(count) < 2 / 3, lit)
    order[dealt] = rng.permuted(order[dealt], axis=1)
    return [starts.choose(column, loops) for column in order.T]
