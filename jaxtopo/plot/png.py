"""Figures as PNG, with no window."""

import io

import numpy as np
from matplotlib import image
from matplotlib.backends.backend_agg import FigureCanvasAgg

DPI = 100


def png(canvas: FigureCanvasAgg) -> bytes:
    """Return what has been drawn on `canvas`."""
    buffer = io.BytesIO()
    pixels = np.asarray(canvas.buffer_rgba())
    image.imsave(buffer, pixels, format="png", origin="upper", pil_kwargs={"compress_level": 1})
    return buffer.getvalue()
