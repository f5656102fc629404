"""Images that keep their flux, however narrow a source is beside a pixel."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtopo.numerics import as_float
from jaxtopo.xray.arc import THINNEST, thinnest_minor
from jaxtopo.xray.forward import image
from jaxtopo.xray.sources import Arc, Ellipse, Source

# Points lie at most this share of a FWHM apart, which keeps the flux to 1e-6.
_SPACING = 0.5
# A source that needs more points a side in each pixel than the first is widened to suit. That may
# leave an arc on its floor as it was, so the second is the limit.
_USUAL_POINTS, _MOST_POINTS = 8, 32


def pixel_means(
    sources: Sequence[Source], x: np.ndarray, y: np.ndarray, pixel: float
) -> Float[np.ndarray, "y x"]:
    """Return the mean flux per square arcsec in square pixels with these centres."""
    total = np.zeros((len(y), len(x)))
    for source in sources:
        source = widened(source, pixel / (_SPACING * _USUAL_POINTS))
        points = min(math.ceil(pixel / (_SPACING * narrowest(source))), _MOST_POINTS)
        shifts = pixel * ((np.arange(points) + 0.5) / points - 0.5)
        for dx, dy in itertools.product(shifts, shifts):
            # The flux is applied in float64, which holds any unit.
            shape = np.asarray(image(source._replace(flux=1.0), x + dx, y + dy), float)
            total += float(source.flux) / points**2 * shape
    return total


def narrowest(source: Any) -> float:
    """Return the FWHM of the finest detail of one source."""
    if isinstance(source, Arc):
        # Its Gaussians have what the bend leaves of the minor axis, and a little more than this.
        used = float(thinnest_minor(as_float(source.fwhm_major), as_float(source.loop_angle)))
        return math.sqrt(max(source.fwhm_minor**2 - used**2, 0) + THINNEST**2)
    return float(min(source[3:5]) if isinstance(source, Ellipse) else source.fwhm)


def widened(source: Any, least: float) -> Source:
    """Return one source, blurred if need be so that no detail is finer than `least`."""
    finest = narrowest(source)
    if finest >= least:
        return source
    widths = {name: getattr(source, name) for name in source._fields if name.startswith("fwhm")}
    # An arc whose Gaussians are on their floor must first make up the whole of it.
    blur = least**2 - (0 if isinstance(source, Arc) else finest**2)
    return source._replace(**{name: math.sqrt(w**2 + blur) for name, w in widths.items()})
