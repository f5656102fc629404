"""Pictures of results. Importing this loads Matplotlib, so `import jaxtopo` does not."""

from jaxtopo.plot.inverse import (
    data_manifold,
    error_boxes,
    evaluation,
    posterior,
    predicted_against_true,
    training_curves,
)
from jaxtopo.plot.xray import amplitudes, flare, flare_png, frequencies, phases, residuals, source

__all__ = [
    "amplitudes",
    "data_manifold",
    "error_boxes",
    "evaluation",
    "flare",
    "flare_png",
    "frequencies",
    "phases",
    "posterior",
    "predicted_against_true",
    "residuals",
    "source",
    "training_curves",
]
