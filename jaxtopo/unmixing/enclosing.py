"""Spectra for a scene that is a linear mix and noise: the smallest simplex about it."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtopo.precision import working_in
from jaxtopo.spacing import Points, lengths
from jaxtopo.unmixing.kernels import abundances

_PIXELS, _STEPS = 3072, 80
# Against the squared distances outside it, this weight on log(volume) puts each face where it
# belongs if the abundances are even, whatever the noise.
_VOLUME = 0.5
# The noise counts as at least each of these shares of the simplex in turn, to keep searches easy.
_BLURS = (3e-2, 3e-3, 3e-4)
# The size of the search's first step.
_STRIDE = 0.05
# A face is placed from the pixels this many noise widths from it, if those span under half the way.
_WINDOW = 4.0
# Crowding must raise the log likelihood by this.
_CONVINCING = 5.0


class _Flat(NamedTuple):
    """Pixels in the plane of the simplex, the noise of each, and the projection on that plane."""

    points: Points
    noises: Float[np.ndarray, " points"]
    along: Float[np.ndarray, "k k"]

    def blurs(self, corners: Points) -> Float[np.ndarray, " k"]:
        """Return the noise of each abundance, for unit noise in the pixels."""
        return lengths((self.along @ np.linalg.pinv(corners)).T)


def enclosed(points: Points, start: Points, noise: float) -> Points:
    """Return the corners, for `points` in as many dimensions as corners, with even `noise`."""
    flat, corners = _flattened(points, start, noise)
    for least in _BLURS:
        floor = least / flat.blurs(corners).max()
        corners = _smallest(flat, corners, floor)
        if flat.noises.min() > floor:
            break
    return _drawn_in(flat, corners)


def _flattened(points: Points, start: Points, noise: float) -> tuple[_Flat, Points]:
    centre, (sizes, axes) = points.mean(axis=0), np.linalg.eigh(np.cov(points.T))
    if sizes[0] < 2 * noise**2:
        # The abundances sum to 1, so brightness is evidence too.
        along = np.eye(len(centre)) - np.outer(axes[:, 0], axes[:, 0])
        points, start = ((each - centre) @ along + centre for each in (points, start))
        return _Flat(points, np.full(len(points), noise), along), start
    normal = centre / (centre @ centre)
    start, brightness = start / (start @ normal)[:, None], (points @ normal).clip(1e-3)
    along = np.eye(len(centre)) - np.outer(normal, centre)
    return _Flat(points / brightness[:, None], noise / brightness, along), start


def _smallest(flat: _Flat, start: Points, floor: float) -> Points:
    from scipy.optimize import minimize

    some, count = np.linspace(0, len(flat.points) - 1, _PIXELS).round().astype(int), len(start)
    points, weights = flat.points[some], 1 / (flat.noises[some, None] ** 2 + floor**2) / _PIXELS

    def balanced(matrix: np.ndarray) -> np.ndarray:
        return _STRIDE * (matrix - matrix.mean(axis=1, keepdims=True))

    def mixing(change: np.ndarray) -> np.ndarray:
        return np.eye(count) + balanced(change.reshape(count, count))

    def cost(change: np.ndarray) -> tuple[float, np.ndarray]:
        corners = mixing(change) @ start
        with working_in():
            shares = np.asarray(abundances(points, corners, "fcls"))
        misses = shares @ corners - points
        slope = (
            2 * shares.T @ (weights * misses) @ start.T + _VOLUME * np.linalg.inv(mixing(change)).T
        )
        volume = np.linalg.slogdet(mixing(change))[1]
        return np.sum(weights * misses**2) + _VOLUME * volume, balanced(slope).ravel()

    options = {"maxiter": _STEPS, "maxfun": 2 * _STEPS, "ftol": 1e-7}
    return (
        mixing(minimize(cost, np.zeros(count**2), jac=True, method="L-BFGS-B", options=options).x)
        @ start
    )


def _drawn_in(flat: _Flat, corners: Points) -> Points:
    """Move in each face on which pixels crowd, since their noise has pushed it out."""
    widths = flat.blurs(corners) * np.median(flat.noises)
    depths = flat.points @ np.linalg.pinv(corners) / widths
    edges, offsets, shapes = _profiles()
    counts = np.transpose([np.histogram(column, edges)[0] for column in depths.T])
    fits = (shapes @ counts).max(axis=0)
    gains = fits[:, : fits.shape[1] // 2].max(axis=(0, 1)) - fits[:, -2:].max(axis=(0, 1))
    crowded = (gains > _CONVINCING) & (_WINDOW * widths < 0.5)
    shifts = crowded * offsets[fits.max(axis=1).argmax(axis=0)] * widths
    return shifts @ corners + (1 - shifts.sum()) * corners


@functools.cache
def _profiles() -> tuple[np.ndarray, np.ndarray, Float[np.ndarray, "slopes offsets powers bins"]]:
    """Return bins of depth, offsets of a face, and the log chances of the bins for each profile."""
    from scipy.special import ndtr

    edges, offsets = np.linspace(-3, _WINDOW, 29), np.linspace(-0.5, 2.5, 31)
    cuts = np.linspace(0, 3, 60) ** 2
    depths = (cuts[1:] + cuts[:-1]) / 2
    blurred = np.diff(ndtr(edges - (offsets[:, None] + depths)[..., None]))
    # Near a face, a Dirichlet distribution grows as a power of the depth. The last power is even.
    slopes = np.exp(-(np.linspace(0, 1, 12)[:, None, None, None] ** 2) * depths)
    chances = slopes * np.diff(cuts ** np.linspace(0.01, 1, 12)[:, None]) @ blurred
    return edges, offsets, np.log(chances / chances.sum(axis=-1, keepdims=True) + 1e-4)
