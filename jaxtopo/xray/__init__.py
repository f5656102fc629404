"""Solar X-ray imaging: fit a flare's shape to its visibilities.

Lengths are in arcsec, angles in degrees, and (u, v) in 1/arcsec.
"""

from jaxtopo.xray.fitting import fit
from jaxtopo.xray.forward import image, visibilities
from jaxtopo.xray.observation import Observation
from jaxtopo.xray.reader import read
from jaxtopo.xray.result import Fit
from jaxtopo.xray.simulation import demo_flare
from jaxtopo.xray.sources import Circle, Ellipse, Loop
from jaxtopo.xray.stix import STIX_LABELS, paper_uv, stix_uv

__all__ = [
    "STIX_LABELS",
    "Circle",
    "Ellipse",
    "Fit",
    "Loop",
    "Observation",
    "demo_flare",
    "fit",
    "image",
    "paper_uv",
    "read",
    "stix_uv",
    "visibilities",
]
