"""Pictures of results. Importing this loads Matplotlib, so `import jaxtopo` does not."""

from jaxtopo.plot.xray import amplitudes, flare, flare_png, phases, residuals, source

__all__ = ["amplitudes", "flare", "flare_png", "phases", "residuals", "source"]
