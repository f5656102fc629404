"""Choosing among the ways to write one answer: alike sources can swap, and angles come round."""

import itertools

import numpy as np
from jaxtyping import Float, Int

from jaxtopo.xray.configuration import Configuration, joined
from jaxtopo.xray.constraints import Constraints
from jaxtopo.xray.shapes import extent
from jaxtopo.xray.sources import Circle, half_turned


def brightest_first(
    constraints: Constraints, parameters: Float[np.ndarray, "batch n"]
) -> Int[np.ndarray, "batch n"]:
    """Return the order of the parameters that puts alike sources by falling flux."""
    configuration = constraints.configuration
    flux = parameters[:, configuration.fields == "flux"]
    places = np.tile(np.arange(flux.shape[1]), (len(flux), 1))
    for group in constraints.alike:
        places[:, group] = np.array(group)[np.argsort(-flux[:, group], axis=1, kind="stable")]
    return _columns(configuration, places)


def aligned(
    constraints: Constraints,
    draws: Float[np.ndarray, "batch draws n"],
    best: Float[np.ndarray, "batch n"],
) -> Float[np.ndarray, "batch draws n"]:
    """Write each draw with its sources in the order, and its angles on the side, of `best`."""
    configuration = constraints.configuration
    targets = configuration.split(best[:, None])
    ours, theirs = (
        np.stack([joined([(s.x, s.y, extent(s))]) for s in sources], axis=-2)
        for sources in (configuration.split(draws), targets)
    )
    places = np.tile(np.arange(len(targets)), (*draws.shape[:2], 1))
    for group in constraints.alike:
        orders = np.array(list(itertools.permutations(group)))
        gaps = [np.sum((ours[:, :, o] - theirs[:, :, group]) ** 2, axis=(2, 3)) for o in orders]
        places[..., group] = orders[np.argmin(gaps, axis=0)]
    draws = np.take_along_axis(draws, _columns(configuration, places), axis=-1)

    sources = []
    for part, source, target in zip(
        configuration.parts, configuration.split(draws), targets, strict=True
    ):
        if part.kind is not Circle and part.period:
            rounds = np.round((target.angle - source.angle) / part.period)
            source = half_turned(source, rounds * (part.period // 180))
        sources.append(source)
    return joined(sources)


def _columns(configuration: Configuration, places: np.ndarray) -> np.ndarray:
    """Expand an order of the sources into one of their parameters."""
    firsts = np.array([place.start for place in configuration.slices])
    owners = np.cumsum(configuration.fields == "x") - 1
    return firsts[places[..., owners]] + np.arange(len(owners)) - firsts[owners]
