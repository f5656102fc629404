"""Starts for the solver. Each source is drawn as a loop, whatever its kind."""

import jax
import numpy as np
from jaxtyping import Float

from jaxtopo.xray.configuration import Box
from jaxtopo.xray.peaks import GROUND, SUMMITS, Peaks
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.problems import Problems
from jaxtopo.xray.shapes import extent, like
from jaxtopo.xray.sources import Loop

# One scattered start in this many goes to a summit, which finds a source in a wide field.
_SUMMIT_EVERY = 8


def coordinates_of(problems: Problems, loops: list[Loop]) -> Float[np.ndarray, "batch starts n"]:
    """Turn a loop for each source, with axes (observation, start), into the solver's starts."""
    configuration = problems.configuration
    sources = [like(part.kind, loop) for part, loop in zip(configuration.parts, loops, strict=True)]
    return configuration.coordinates(sources, Box(*(side[:, None] for side in problems.box)))


def spread_draws(count: int, rng: np.random.Generator) -> Float[np.ndarray, "count 5"]:
    """Return points of the unit cube that cover it evenly: a randomly shifted Kronecker lattice."""
    # The root of x^6 = x + 1 is to five dimensions what the golden ratio is to one.
    strides = 1.1347241384 ** -np.arange(1.0, 6.0)
    return (rng.random(5) + np.arange(count)[:, None] * strides) % 1


def scattered(preset: Preset, peaks: Peaks, flux: np.ndarray, draws: np.ndarray) -> Loop:
    """Return loops of every shape, on the high ground of each observation's back-projection."""
    width, length, turn, bend, place = draws.T
    x, y = np.moveaxis(peaks.ground[:, (GROUND * place).astype(int)], -1, 0)
    chosen = np.arange(len(draws))[_SUMMIT_EVERY - 1 :: _SUMMIT_EVERY][:SUMMITS]
    x[:, chosen], y[:, chosen] = (axis[:, : len(chosen)] for axis in peaks.summits[:2])
    # The minima that are hard to reach are thin, long and nearly straight, so those are favoured.
    narrowest, widest = preset.fwhm[0], min(preset.fwhm[1], 30.0)
    fields = Loop(
        x=x,
        y=y,
        flux=flux[:, None],
        fwhm=narrowest * (widest / narrowest) ** width,
        eccentricity=preset.eccentricity * (0.1 + 0.9 * length**0.6),
        angle=180 * turn,
        curvature=preset.curvature * (2 * bend - 1) ** 3,
    )
    return Loop(*np.broadcast_arrays(*fields))


def on_summits(peaks: Peaks, shapes: Loop) -> Loop:
    """Put `shapes` on the summits, nearly round. The higher a summit, the more starts it gets."""
    count = shapes.x.shape[1]
    rank = np.maximum(np.arange(count) - count // 4, 0) * SUMMITS // count
    x, y, flux, fwhm = (field[:, rank] for field in peaks.summits)
    length = shapes.eccentricity * np.where(np.arange(count) % 2, 0.5, 0.03)
    return Loop(x, y, flux, fwhm, length, shapes.angle, shapes.curvature)


def halves(parent: Loop, shapes: Loop, draws: np.ndarray) -> tuple[Loop, Loop]:
    """Split `parent` in two about its centroid: as two footpoints, or as a core and a halo."""
    gap, turn, share, kept, width = draws.T
    share, gap = 0.1 + 0.4 * share, 1.5 * gap * extent(parent)
    x, y = gap * np.cos(2 * np.pi * turn), gap * np.sin(2 * np.pi * turn)
    shrunk = 0.5 + 0.5 * kept
    first = parent._replace(
        x=parent.x - share * x,
        y=parent.y - share * y,
        flux=(1 - share) * parent.flux,
        fwhm=shrunk * parent.fwhm,
        eccentricity=shrunk * parent.eccentricity,
    )
    second = shapes._replace(
        x=first.x + x,
        y=first.y + y,
        flux=share * parent.flux,
        fwhm=0.2 * 20**width * parent.fwhm,
        eccentricity=0.2 * shapes.eccentricity,
    )
    return first, second


def choose(index: np.ndarray, options: list[Loop]) -> Loop:
    """Return, for each start, the loop of the option that `index` gives it."""
    return jax.tree.map(lambda *fields: np.choose(index, fields), *options)
