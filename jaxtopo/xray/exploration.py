"""Descending from many starts for each observation, and keeping the best."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxtopo import batching
from jaxtopo.xray.configuration import Configuration
from jaxtopo.xray.descent import Minimum, descend, finish
from jaxtopo.xray.problems import Problems
from jaxtopo.xray.shapes import extent

# Scattered starts each take a few cautious steps, and only the most promising are followed down.
_SCOUT_STEPS, _SCOUT_DAMPING = 14, 10.0
_FOLLOWED, _FOLLOWING_STEPS = 16, (16,)


class Search(NamedTuple):
    """What has been found for each observation. Its arrays are updated in place.

    Attributes:
        best: The lowest minimum.
        starts: How many starts were tried.
        rival: The lowest chi-square with a source somewhere else.
        fewer: The lowest chi-square with one source fewer, if that leaves any.
    """

    best: Minimum
    starts: Int[np.ndarray, " batch"]
    rival: Float[np.ndarray, " batch"]
    fewer: Float[np.ndarray, " batch"]

    @classmethod
    def begin(cls, problems: Problems) -> "Search":
        """Return a search that has found nothing."""
        rival, fewer = np.full((2, problems.flares), np.inf)
        return cls(Minimum.unknown(problems), np.zeros(problems.flares, int), rival, fewer)


def explore(
    problems: Problems, starts: Float[np.ndarray, "batch starts parameters"], found: Search
) -> Float[np.ndarray, " batch"]:
    """Update `found` from these starts, and return the share of them that reach its best."""
    count, each, size = starts.shape
    owners = np.repeat(np.arange(count), each)
    pool = descend(problems, owners, starts.reshape(-1, size), _SCOUT_STEPS, _SCOUT_DAMPING)
    ranked = np.argsort(pool.chi2.reshape(count, each), axis=1, kind="stable")
    chosen = np.ravel(ranked[:, :_FOLLOWED] + each * np.arange(count)[:, None])
    followed = batching.take(pool, chosen)
    finish(problems, owners[chosen], followed, _FOLLOWING_STEPS)
    batching.put(pool, chosen, followed)

    def beside(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return np.concatenate([old[:, None], new.reshape(count, each, *new.shape[1:])], axis=1)

    pool = jax.tree.map(beside, found.best, pool)
    winner = batching.take(pool, (np.arange(count), pool.chi2.argmin(axis=1)))
    apart = _elsewhere(problems.configuration, pool.parameters, winner)
    # If the winner has moved, an earlier rival may be where it now is.
    found.rival[apart[:, 0]] = np.inf
    rival = np.min(pool.chi2, axis=1, where=apart, initial=np.inf)
    np.minimum(found.rival, rival, out=found.rival)
    batching.put(found.best, slice(None), winner)
    found.starts[:] += each
    return np.mean(pool.chi2 <= winner.chi2[:, None] + 1, axis=1)


def _elsewhere(configuration: Configuration, parameters: np.ndarray, winner: Minimum) -> np.ndarray:
    """Say which answers have nothing that overlaps one of the winner's sources."""
    others = [(other.x, other.y, extent(other)) for other in configuration.split(parameters)]
    apart = [
        [np.hypot(x - best.x, y - best.y) > size + extent(best) for x, y, size in others]
        for best in configuration.split(winner.parameters[:, None])
    ]
    return np.all(apart, axis=1).any(axis=0)
