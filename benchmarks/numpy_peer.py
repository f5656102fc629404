"""The peers of the flare fit: the fastest float32 NumPy loop that we could write, under SciPy."""

import math

import numpy as np
from scipy.optimize import least_squares

# Keeps every temporary in the processor's cache; the fastest of the powers of two from 64 to 2048.
_CHUNK = 512
_PLACES = np.arange(1, 6, dtype="f4")[:, None]
_WEIGHTS = np.array([math.comb(20, 10)] + [2 * math.comb(20, k) for k in range(11, 16)], "f4")
_WEIGHTS /= _WEIGHTS.sum()
# Finite differences in float32 need this share of each parameter's range.
_DIFFERENCE = 2e-4


def visibilities(loops, uv):
    """Return the visibilities of `loops`, of shape (count, 7), at `uv`."""
    loops, waves = np.asarray(loops, "f4"), np.asarray(2 * np.pi * uv, "f4")
    taper = (waves**2).sum(axis=1, keepdims=True) / np.float32(-16 * math.log(2))
    out = np.empty((len(loops), len(uv)), "c8")
    for first in range(0, len(loops), _CHUNK):
        chunk = slice(first, first + _CHUNK)
        real, imaginary = _transform(np.ascontiguousarray(loops[chunk].T), waves, taper)
        out.real[chunk], out.imag[chunk] = real.T, imaginary.T
    return out


def _transform(fields, waves, taper):
    """Pair the centres about the vertex, with the batch last and every phase from BLAS."""
    x, y, flux, fwhm, eccentricity, angle, curvature = fields
    arc = _PLACES * eccentricity
    length = np.maximum(np.abs(2 * curvature * arc), 1e-4)
    slope = length / np.sqrt(np.sqrt(1 + length**2 * (2 / 3 + length / 10) / (1 + 0.4 * length)))
    for _ in range(2):
        slope = slope / 2 + (length - np.arcsinh(slope) / 2) / np.sqrt(1 + slope * slope)
    offset = arc * slope / length
    height = curvature * offset * offset

    radians = np.radians(angle)
    cos, sin = np.cos(radians), np.sin(radians)
    points = np.empty((11, 2, len(x)), "f4")
    points[0], points[1:6, 0], points[1:6, 1] = fields[:2], x - height * sin, y + height * cos
    points[6:, 0], points[6:, 1] = offset * cos, offset * sin
    phases = waves @ points
    sines, cosines = np.sin(phases[:6]), np.cos(phases, out=phases)
    sines[1:] *= cosines[6:]
    cosines[1:6] *= cosines[6:]
    amplitude = np.exp(taper * (fwhm * fwhm))
    amplitude *= flux
    return [
        amplitude * (_WEIGHTS @ part.reshape(6, -1)).reshape(amplitude.shape)
        for part in (cosines[:6], sines)
    ]


def scipy_fit(uv, values, sigma, low, high, start, batch_jacobian=False):
    """Return the chi-square that one `least_squares` run reaches, with `start` in the unit box.

    With `batch_jacobian`, the seven finite differences share one call of the model.
    """

    def residuals(shares):
        difference = (visibilities(low + shares * (high - low), uv) - values) / sigma
        return np.hstack([difference.real, difference.imag]).astype(float)

    def jacobian(shares):
        table = residuals(shares + _DIFFERENCE * np.eye(8, 7, -1))
        return (table[1:] - table[0]).T / _DIFFERENCE

    # The box is moved to [1, 2], since SciPy's step is relative. The angle is left unbounded.
    lowest, highest = np.ones(7), np.full(7, 2.0)
    lowest[5], highest[5] = -np.inf, np.inf
    result = least_squares(
        lambda moved: residuals(moved[None] - 1)[0],
        start + 1,
        jac=(lambda moved: jacobian(moved - 1)) if batch_jacobian else "2-point",
        bounds=(lowest, highest),
        diff_step=_DIFFERENCE,
        ftol=1e-5,
    )
    return 2 * result.cost
