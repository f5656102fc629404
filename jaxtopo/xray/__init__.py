"""Solar X-ray imaging: fit a flare's shape to its visibilities.

Lengths are in arcsec, angles in degrees, and (u, v) in 1/arcsec.
"""

from jaxtopo.xray.fitting import fit
from jaxtopo.xray.forward import image, visibilities
from jaxtopo.xray.metadata import Metadata
from jaxtopo.xray.objects import as_observation
from jaxtopo.xray.observation import Observation
from jaxtopo.xray.overall import moments
from jaxtopo.xray.reader import read
from jaxtopo.xray.result import Fit
from jaxtopo.xray.saving import save, save_map
from jaxtopo.xray.simulation import demo_flare
from jaxtopo.xray.sources import Arc, Circle, Ellipse, Loop
from jaxtopo.xray.stix import STIX_LABELS, paper_uv, stix_uv
from jaxtopo.xray.tables import table

__all__ = [
    "STIX_LABELS",
    "Arc",
    "Circle",
    "Ellipse",
    "Fit",
    "Loop",
    "Metadata",
    "Observation",
    "as_observation",
    "demo_flare",
    "fit",
    "image",
    "moments",
    "paper_uv",
    "read",
    "save",
    "save_map",
    "stix_uv",
    "table",
    "visibilities",
]
